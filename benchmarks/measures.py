"""Times our measures against PySODMetrics', on maps in memory, in turns on one core.

    python benchmarks/measures.py DUTS-TE [--images 100]

The maps are the masks, coarsened to six degrees, shifted and given noise.
"""

import argparse
import os
import warnings
from pathlib import Path

import numpy as np
import py_sod_metrics
from timing import seconds

from cisod_jax import images
from cisod_jax.data.layouts import find_pairs
from cisod_jax.metrics.scores import Scores, Truth

_PEERS = {"Smeasure": "s_measure", "Fmeasure": "max_f", "Emeasure": "max_e", "MAE": "mae"}


def ours(totals, mask, maps, weighted):
    truth = Truth(mask > 128, weighted)
    for grey in maps:
        totals.add(truth.compare(grey))


def theirs(measures, mask, maps):
    for grey in maps:
        for measure in measures:
            measure.step(grey, mask)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=100)
    options = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    warnings.filterwarnings("ignore", "This class will be removed")
    pairs, random, cases = find_pairs(options.data, "test"), np.random.default_rng(0), []
    for index in np.linspace(0, len(pairs) - 1, options.images).astype(int):
        mask = images.read_mask(pairs[index].mask) * np.uint8(255)
        blurred = (images.resize(images.resize(mask, side, side), *mask.shape) for side in (96, 64, 48, 32, 24, 16))
        cases.append((mask, [np.roll(x, 5, 1) // 8 * 7 + random.integers(0, 30, x.shape, np.uint8) for x in blurred]))

    for title, levels, weighted in (("MAE, S, F and E", 1, False), ("With weighted F, six levels", 6, True)):
        peers = _PEERS | ({"WeightedFmeasure": "weighted_f"} if weighted else {})
        totals, measures, spent = Scores(), [getattr(py_sod_metrics, name)() for name in peers], np.zeros(2)
        for mask, maps in cases:
            spent += (
                seconds(ours, totals, mask, maps[:levels], weighted),
                seconds(theirs, measures, mask, maps[:levels]),
            )
        found = [next(iter(measure.get_results().values())) for measure in measures]
        found = [value["curve"].max() if isinstance(value, dict) else value for value in found]
        error = np.abs(np.subtract(found, [totals.result()[name] for name in peers.values()])).max()
        mine, other = 1000 * spent / len(cases) / levels
        print(f"{title}: {mine:.2f} ms a map against {other:.2f}, {other / mine:.1f} times as fast, within {error:.0e}")


if __name__ == "__main__":
    main()
