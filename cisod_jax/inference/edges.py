"""Enlarging a map so that its edges follow the full-size photo."""

import math

import cv2
import numpy as np
from jaxtyping import Float

from cisod_jax.io import images

_RADIUS, _FLATNESS = 2, 1e-3  # Pixels of the map; and the colour variance below which a window counts as flat.
_STEEPEST = 3  # The factor on distances from 0.5, where the map spans its whole range.
_STRIP = 1 << 21  # Pixels. Working through strips keeps the memory of a large photo near that of its pixels.


def follow_edges(saliency: Float[np.ndarray, "rows columns"], photo: images.Photo) -> Float[np.ndarray, "height width"]:
    """A fast guided filter (He and Sun, 2015).

    Around each pixel of the map it fits saliency as an affine function of colour, and applies those functions to the
    photo's own pixels. A flat map stays as it is.
    """
    height, width = photo.shape[:2]
    if saliency.size > height * width:
        saliency = cv2.resize(saliency, (math.isqrt(height * width),) * 2, interpolation=cv2.INTER_AREA)
    functions = _fit(saliency, cv2.resize(photo, saliency.shape[::-1], interpolation=cv2.INTER_AREA))
    functions = _steepened(functions, saliency)
    wide = cv2.resize(functions, (width, len(functions))).reshape(len(functions), -1)
    centres = ((np.arange(height, dtype=np.float32) + 0.5) * len(wide) / height - 0.5).clip(0, len(wide) - 1)
    result = np.empty((height, width), np.float32)
    for top in range(0, height, step := max(1, _STRIP // width)):
        rows = np.s_[top : top + step]
        share, above = np.modf(centres[rows, None])
        above = above[:, 0].astype(int)
        strip = wide[above] * (1 - share) + wide[np.minimum(above + 1, len(wide) - 1)] * share
        colours = cv2.cvtColor(photo[rows], cv2.COLOR_RGB2RGBA)  # Its alpha of 255 multiplies the constant term.
        result[rows] = cv2.transform(strip.reshape(colours.shape) * colours, np.full((1, 4), 1 / 255))
    return result.clip(0, 1, out=result)


def _steepened(functions: Float[np.ndarray, "rows columns 4"], saliency: np.ndarray) -> np.ndarray:
    """Where colour explains an outline only in part, the fit blurs it, and leaves a halo round the object."""
    reach = np.ones((4 * _RADIUS + 1,) * 2, np.uint8)
    gain = 1 + (_STEEPEST - 1) * cv2.morphologyEx(saliency, cv2.MORPH_GRADIENT, reach)[..., None]
    middle = np.float32([0, 0, 0, 0.5])
    return middle + gain * (functions - middle)


def _fit(saliency: np.ndarray, photo: images.Photo) -> Float[np.ndarray, "rows columns 4"]:
    """The ridge regression of each window, by Cramer's rule: three slopes and a constant."""

    def mean(x: np.ndarray) -> np.ndarray:
        return cv2.blur(x, (2 * _RADIUS + 1,) * 2)

    planes = [*(np.float32(1 / 255) * plane for plane in cv2.split(photo)), saliency]
    means = [mean(plane) for plane in planes]
    rr, rg, rb, rs, gg, gb, gs, bb, bs = (
        mean(planes[i] * planes[j]) - means[i] * means[j] + _FLATNESS * (i == j) for i in range(3) for j in range(i, 4)
    )
    a, b, c = gg * bb - gb * gb, gb * rb - rg * bb, rg * gb - gg * rb
    d, e, f = rr * bb - rb * rb, rg * rb - rr * gb, rr * gg - rg * rg
    determinant = rr * a + rg * b + rb * c
    slopes = [(x * rs + y * gs + z * bs) / determinant for x, y, z in ((a, b, c), (b, d, e), (c, e, f))]
    return mean(cv2.merge([*slopes, means[3] - sum(map(np.multiply, slopes, means[:3], strict=True))]))
