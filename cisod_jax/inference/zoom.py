"""A second pass of the network, on the box round the object that the first found."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from cisod_jax.inference.refiner import Map
from cisod_jax.io import images

_MARGIN, _GRID = 0.12, 32  # Of the box's sides. It is rounded outwards to a grid, so that noise seldom moves it.
_LEAST_GAIN = 1.3  # In resolution, for the pass to be worth its time.
_LARGER = 1.5  # Times the input size, for a box that is at least twice that size in the photo.
_LEAST_OVERLAP = 0.6  # Below this IoU with the first map, the second has chosen another object, and is dropped.
_MOST_SIDE = 800  # Of the result.


def zoom(
    run: Callable[[np.ndarray], np.ndarray], coarse: Map, photo: images.Photo, takes_larger: bool, *others: images.Photo
) -> Map:
    """A square map like `coarse`, at a higher resolution if there is one to gain.

    `run` maps a batch of images. Behind their channels are those of the `others`, which show the scene at any size.
    """
    rows, columns = _span((coarse > 0.5).any(axis=1)), _span((coarse > 0.5).any(axis=0))
    crops = [x[_box(rows, columns, x.shape)] for x in (photo, *others)]
    crop, size = crops[0], len(coarse)
    if takes_larger and crop[..., 0].size >= (2 * size) ** 2:
        size = round(_LARGER * size)
    side = _GRID * round(min(_MOST_SIDE, size / math.sqrt(np.ptp(rows) * np.ptp(columns))) / _GRID)
    if side < _LEAST_GAIN * len(coarse) or coarse.max() <= 0.5 or min(crop.shape[:2]) < _GRID:
        return coarse

    result = cv2.resize(coarse, (side, side))
    first = result[_box(rows, columns, result.shape)]
    views = [images.resize(x, size, size) for x in crops]
    second = images.resize(run(np.concatenate(views, axis=-1)[None])[0], *first.shape)
    if np.sum((first > 0.5) & (second > 0.5)) < _LEAST_OVERLAP * np.sum((first > 0.5) | (second > 0.5)):
        return coarse
    first += np.outer(_fade(rows, first.shape[0]), _fade(columns, first.shape[1])) * (second - first)
    return result


def _span(is_object: np.ndarray) -> tuple[float, float]:
    """Along one axis, with its margin, in shares of the length."""
    start, stop = is_object.argmax() / len(is_object), 1 - is_object[::-1].argmax() / len(is_object)
    margin = _MARGIN * (stop - start) + 0.25 / _GRID
    return max(0, math.floor((start - margin) * _GRID) / _GRID), min(1, math.ceil((stop + margin) * _GRID) / _GRID)


def _box(rows: tuple[float, float], columns: tuple[float, float], shape: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(
        slice(round(a * length), round(b * length)) for (a, b), length in zip((rows, columns), shape, strict=False)
    )


def _fade(span: tuple[float, float], length: int) -> np.ndarray:
    """The second map's weight, which falls to 0 within the margin, except at the photo's own border."""
    ramp = (np.linspace(0, 2 / _MARGIN, length, dtype=np.float32)).clip(max=1)
    return np.minimum(ramp if span[0] > 0 else 1, ramp[::-1] if span[1] < 1 else np.ones_like(ramp))
