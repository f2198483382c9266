"""The weighted F-measure of Margolin et al., split so that maps share the work on their mask."""

import numpy as np
from scipy import ndimage

from cisod_jax.metrics.histogram import EPSILON

_RADIUS = 3
_GAUSSIAN = np.exp(-(np.arange(-_RADIUS, _RADIUS + 1) ** 2) / (2 * 5**2))
_GAUSSIAN /= _GAUSSIAN.sum()


class WeightedF:
    """Built from a mask that is not empty, then called with each map."""

    def __init__(self, mask: np.ndarray) -> None:
        distance, (rows, columns) = ndimage.distance_transform_edt(~mask, return_indices=True)
        self._background_weight = np.where(mask, 0, 2 - np.exp2(-distance / 5)).ravel()
        # Blurred errors are read on the object only, so a box around it is enough.
        (box,) = ndimage.find_objects((distance <= _RADIUS).view(np.uint8))
        self._nearest = rows[box] * mask.shape[1] + columns[box]
        self._inside = mask[box]

    def __call__(self, grey: np.ndarray, values: np.ndarray) -> float:
        """`values` says what each grey level stands for."""
        error = blurred = (1 - values)[grey.take(self._nearest)]
        for axis in (0, 1):
            blurred = ndimage.correlate1d(blurred, _GAUSSIAN, axis, mode="constant")
        missed = np.minimum(error, blurred)[self._inside]
        true = missed.size - missed.sum()
        false = np.bincount(grey.ravel(), self._background_weight, 256) @ values
        recall, precision = true / missed.size, true / (true + false + EPSILON)
        return 2 * recall * precision / (recall + precision + EPSILON)
