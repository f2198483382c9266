"""The measures against PySODMetrics."""

import numpy as np
import py_sod_metrics
import pytest
from scipy import ndimage

from cisod_jax.metrics.scores import Scores, Truth

pytestmark = pytest.mark.filterwarnings("ignore:This class will be removed")


def ours(cases):
    scores = Scores()
    for grey, mask in cases:
        scores.add(Truth(mask).compare(grey))
    return scores.result()


def reference(cases):
    measures = [getattr(py_sod_metrics, n)() for n in ("Smeasure", "Fmeasure", "WeightedFmeasure", "Emeasure", "MAE")]
    found = {}
    for measure in measures:
        for grey, mask in cases:
            measure.step(grey, mask * np.uint8(255))
        found |= measure.get_results()
    scores = {"s_measure": found["sm"], "weighted_f": found["wfm"], "mae": found["mae"]}
    for letter in "fe":
        curve, adaptive = found[f"{letter}m"]["curve"], found[f"{letter}m"]["adp"]
        scores |= {f"max_{letter}": curve.max(), f"mean_{letter}": curve.mean(), f"adaptive_{letter}": adaptive}
    others = py_sod_metrics.FmeasureV2(
        {
            "iou": py_sod_metrics.IOUHandler(with_dynamic=False, with_adaptive=False, with_binary=True),
            "precision": py_sod_metrics.PrecisionHandler(with_dynamic=True, with_adaptive=False),
            "recall": py_sod_metrics.RecallHandler(with_dynamic=True, with_adaptive=False),
        }
    )
    for grey, mask in cases:
        others.step(grey, mask * np.uint8(255))
    found = others.get_results()
    precision, recall = found["precision"]["dynamic"], found["recall"]["dynamic"]
    pooled = 1.3 * precision * recall / (0.3 * precision + recall + 1e-30)
    return scores | {"iou": found["iou"]["binary"], "pooled_max_f": pooled.max()}


def random_case(seed):
    random = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(random.normal(size=random.integers(12, 70, 2)), random.uniform(1, 6))
    mask = field > np.quantile(field, random.uniform(0.3, 0.97))
    mask[5, 5] = True
    noisy = ndimage.gaussian_filter(mask + random.normal(0, random.uniform(0, 1), mask.shape), random.uniform(0, 2))
    low, high = np.sort(random.integers(0, 256, 2)) if seed % 2 else (0, 255)
    return (low + (high - low) * noisy.clip(0, 1)).astype(np.uint8), mask


def test_random_maps_one_by_one_and_together():
    cases = [random_case(seed) for seed in range(150)]
    for case in cases:
        assert ours([case]) == pytest.approx(reference([case]), abs=1e-6)
    assert ours(cases) == pytest.approx(reference(cases), abs=1e-6)


@pytest.mark.parametrize("mask_kind", ["object", "empty", "full", "one pixel"])
@pytest.mark.parametrize("map_kind", ["soft", "black", "white", "exact", "inverse"])
def test_extreme_maps_and_masks(mask_kind, map_kind):
    grey, mask = random_case(0)
    if mask_kind != "object":
        mask[:] = mask_kind == "full"
        mask[4, 7] |= mask_kind == "one pixel"
    maps = {"soft": grey, "black": 0 * grey, "white": 0 * grey + 255, "exact": 255 * mask, "inverse": 255 * ~mask}
    case = maps[map_kind].astype(np.uint8), mask
    assert ours([case]) == pytest.approx(reference([case]), abs=1e-6)


@pytest.mark.parametrize("edge", [np.s_[-1, 3:9], np.s_[3:9, -1]])
def test_an_object_in_the_last_row_or_column_scores_finitely(edge):
    mask = np.zeros((20, 30), bool)
    mask[edge] = True
    perfect, blank = (ours([(mask * np.uint8(value), mask)]) for value in (255, 0))
    assert perfect["s_measure"] == pytest.approx(1)
    assert np.isfinite(list(blank.values())).all()
    assert blank["s_measure"] < 0.9


@pytest.mark.parametrize("seed", range(20))
def test_scores_are_bounded_best_for_the_mask_itself_and_blind_to_transposing(seed):
    grey, mask = random_case(seed)
    scores, best = ours([(grey, mask)]), ours([(mask * np.uint8(255), mask)])
    assert all(0 <= value <= 1.01 for value in scores.values())  # E divides by one pixel fewer than there are.
    assert all(best[name] >= scores[name] - 1e-9 for name in ("s_measure", "max_f", "weighted_f", "max_e", "iou"))
    assert best["mae"] == 0
    transposed = ours([(grey.T.copy(), mask.T.copy())])
    del scores["weighted_f"], transposed["weighted_f"]  # It breaks ties between equally near pixels by their order.
    assert transposed == pytest.approx(scores, abs=1e-9)
