"""The nine measures, with the conventions of PySODMetrics."""

import numpy as np

from cisod_jax.metrics import histogram
from cisod_jax.metrics.weighted_f import WeightedF

MEASURES = ("s_measure", "max_f", "mean_f", "adaptive_f", "weighted_f", "max_e", "mean_e", "adaptive_e", "mae")
Terms = dict[str, np.ndarray | float]


class Truth:
    """A boolean mask, with everything that the measures need of it worked out once."""

    def __init__(self, mask: np.ndarray) -> None:
        self._codes = histogram.quadrant_codes(mask)
        self._weighted_f = WeightedF(mask) if mask.any() else None

    def compare(self, grey: np.ndarray, stretch: bool = True) -> Terms:
        """One image's terms for `Scores.add`, from an 8-bit map of the mask's size."""
        counts = histogram.count(self._codes, grey)
        values = histogram.stretched_values(counts) if stretch else np.arange(256) / 255
        f, e = histogram.f_and_e(counts, values)
        return {
            "s_measure": histogram.s_measure(counts, values),
            "f_curve": f[:-1],
            "adaptive_f": f[-1],
            "weighted_f": self._weighted_f(grey, values) if self._weighted_f else 0.0,
            "e_curve": e[:-1],
            "adaptive_e": e[-1],
            "mae": histogram.mae(counts, values),
        }


class Scores:
    """Averages over images, each of which weighs the same. Max F and max E are those of the averaged curves."""

    def __init__(self) -> None:
        self.images = 0
        self._sums: Terms = {}

    def add(self, terms: Terms) -> None:
        self.images += 1
        self._sums = {name: self._sums.get(name, 0.0) + term for name, term in terms.items()}

    def result(self) -> dict[str, float]:
        means = {name: total / self.images for name, total in self._sums.items()}
        for letter in "fe":
            curve = means.pop(f"{letter}_curve")
            means |= {f"max_{letter}": float(np.max(curve)), f"mean_{letter}": float(np.mean(curve))}
        return {name: float(means[name]) for name in MEASURES}
