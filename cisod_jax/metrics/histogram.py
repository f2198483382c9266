"""MAE, S, F and E from one joint histogram of (quadrant, mask value, map value), which is all they depend on."""

import numpy as np

EPSILON = np.spacing(1)
_BETA_SQUARED = 0.3


def quadrant_codes(mask: np.ndarray) -> np.ndarray:
    """256 x (2 x quadrant + mask value) for each pixel. S splits at the rounded centroid plus one."""
    codes = mask.astype(np.uint16) << 8
    if area := np.count_nonzero(mask):
        row, column = (round(mask.sum(1 - axis) @ np.arange(mask.shape[axis]) / area) + 1 for axis in (0, 1))
        codes[row:] += 1024
        codes[:, column:] += 512
    return codes


def count(codes: np.ndarray, grey: np.ndarray) -> np.ndarray:
    return np.bincount((codes + grey).ravel(), minlength=2048).reshape(4, 2, 256)


def stretched_values(counts: np.ndarray) -> np.ndarray:
    """What each of the 256 grey levels stands for, once the map spans 0..1. A constant map is left alone."""
    values = np.arange(256) / 255
    low, high = values[np.flatnonzero(counts.sum((0, 1)))[[0, -1]]]
    return ((values - low) / (high - low)).clip(0, 1) if high > low else values


def mae(counts: np.ndarray, values: np.ndarray) -> float:
    background, foreground = counts.sum(0)
    return (background @ values + foreground @ (1 - values)) / counts.sum()


def s_measure(counts: np.ndarray, values: np.ndarray) -> float:
    background, foreground = counts.sum(0)
    if not (background.any() and foreground.any()):
        return 1 - mae(counts, values)
    objects = _object_score(foreground, values) + _object_score(background, 1 - values)
    regions = sum(_region_score(quadrant, values) for quadrant in counts if quadrant.any())
    return max(0.0, (objects + regions) / (2 * counts.sum()))


def selected(counts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """False and true positives at the 256 fixed thresholds, at the adaptive one (twice the mean) and above 0.5."""
    by_class = counts.sum(0)
    adaptive = min(2 * (by_class.sum(0) @ values) / by_class.sum(), 1)
    first_fixed = np.searchsorted((values * 255).astype(np.uint8), np.arange(256))
    others = np.searchsorted(values, adaptive), np.searchsorted(values, 0.5, "right")
    at_least = np.concatenate([by_class[:, ::-1].cumsum(1)[:, ::-1], [[0], [0]]], axis=1)
    return at_least[:, np.append(first_fixed, others)]


def f_of(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    return (1 + _BETA_SQUARED) * precision * recall / np.maximum(_BETA_SQUARED * precision + recall, EPSILON)


def e_measure(false: np.ndarray, true: np.ndarray, area: int, pixels: int) -> np.ndarray:
    chosen = false + true
    if area in (0, pixels):
        aligned = chosen if area else pixels - chosen
    else:
        aligned = 0
        cells = (1, 1, true), (1, 0, false), (0, 1, area - true), (0, 0, pixels - area - false)
        for predicted, actual, number in cells:
            a, b = predicted - chosen / pixels, actual - area / pixels
            aligned = aligned + number * (1 + 2 * a * b / (a * a + b * b + EPSILON)) ** 2 / 4
    return aligned / max(pixels - 1, 1)


def _mean(counts: np.ndarray, values: np.ndarray) -> float:
    return (counts / counts.sum()) @ values  # Dividing first keeps the mean of a constant region exact.


def _object_score(counts: np.ndarray, values: np.ndarray) -> float:
    """Weighted by the number of pixels, like `_region_score`."""
    pixels, mean = counts.sum(), _mean(counts, values)
    deviation = np.sqrt(counts @ (values - mean) ** 2 / max(pixels - 1, 1))
    return pixels * 2 * mean / (mean**2 + 1 + deviation + EPSILON)


def _region_score(counts: np.ndarray, values: np.ndarray) -> float:
    pixels, area = counts.sum(), counts[1].sum()
    mean, share, degrees = _mean(counts.sum(0), values), area / pixels, max(pixels - 1, 1)
    variances = (counts.sum(0) @ (values - mean) ** 2 + area * (1 - share)) / degrees
    covariance = ((1 - share) * counts[1] - share * counts[0]) @ (values - mean) / degrees
    numerator, denominator = 4 * mean * share * covariance, (mean**2 + share**2) * variances
    return pixels * (numerator / (denominator + EPSILON) if numerator else float(denominator == 0))
