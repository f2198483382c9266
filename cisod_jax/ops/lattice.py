"""Gaussian filtering in many dimensions on the permutohedral lattice (Adams, Baek and Davis, 2010)."""

import itertools
import math

import numpy as np
from jaxtyping import Float
from scipy import sparse

from cisod_jax.errors import InputError


class Lattice:
    """Approximates sum_j exp(-|f_i - f_j|^2 / 2) v_j over all pairs, up to a constant factor, in linear time."""

    def __init__(self, features: Float[np.ndarray, "dimensions points"]) -> None:
        origin, order, weights = _enclosing_simplices(np.einsum("cd,dp->cp", _elevation(len(features)), features))
        corners, points = order.shape
        bits = order.size.bit_length()
        key, steps = _pack(origin, room=63 - bits)

        # Sorting numbers is several times faster than argsort, so each carries its own position in its low bits.
        entries = np.empty(points * corners, np.int64)
        key = (key << bits) + np.arange(0, order.size, corners)
        for corner in range(corners):
            entries[corner::corners] = key
            key += ((steps << bits) + 1).take(order[corner])
        entries.sort()
        positions = entries & ((1 << bits) - 1)
        entries >>= bits
        starts = np.append(0, np.flatnonzero(entries[1:] != entries[:-1]) + 1)
        vertices = entries[starts]

        # One more vertex than there are, always 0, stands for every missing neighbour.
        rows = np.append(starts, [order.size, order.size]).astype(np.int32)
        self._splat = sparse.csr_array(
            (weights.T.ravel().take(positions), positions.astype(np.int32) // corners, rows),
            (len(vertices) + 1, points),
        )
        self._neighbours = np.full((corners, 2, len(vertices) + 1), len(vertices))
        for (ahead, behind), step in zip(self._neighbours, steps, strict=True):
            wanted = vertices + step
            position = vertices.searchsorted(wanted).clip(max=len(vertices) - 1)
            (found,) = (vertices.take(position) == wanted).nonzero()
            ahead[found], behind[position[found]] = position[found], found

    def __call__(self, values: Float[np.ndarray, " points"]) -> np.ndarray:
        splatted = self._splat @ values
        for ahead, behind in self._neighbours:
            splatted += np.float32(0.5) * (splatted.take(ahead) + splatted.take(behind))
        return self._splat.T @ splatted


def _elevation(dimensions: int) -> np.ndarray:
    """Orthogonal columns that sum to 0, scaled so that splatting, blurring and slicing add up to unit variance."""
    index = np.arange(1, dimensions + 1)
    basis = np.triu(np.ones((dimensions + 1, dimensions)))
    basis[index, index - 1] = -index
    return (basis * np.sqrt(2 / 3 / (index * (index + 1)))).astype(np.float32)


def _enclosing_simplices(elevated: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's first vertex, the axes along which its further vertices follow, and its weight on each of them."""
    corners, points = elevated.shape
    origin = np.rint(elevated)
    residual = elevated - origin
    rank = np.repeat(origin.sum(0).astype(np.int8)[None], corners, axis=0)
    for i, j in itertools.combinations(range(corners), 2):
        smaller = residual[i] < residual[j]
        rank[i] += smaller
        rank[j] += ~smaller
    # Rounding may leave the plane of zero sum. Stepping back along the extreme residuals returns to it.
    shift = (rank < 0).astype(np.int8) - (rank >= corners)
    rank += corners * shift
    origin += shift
    residual -= shift

    axes = np.arange(corners, dtype=np.int8)[:, None]
    order = np.stack([((rank == place) * axes).sum(0, dtype=np.int8) for place in reversed(range(corners))])
    rising = np.stack([residual.take(axis * np.intp(points) + np.arange(points)) for axis in order])
    return origin, order, np.concatenate([1 + rising[:1] - rising[-1:], np.diff(rising, axis=0)])


def _pack(origin: np.ndarray, room: int) -> tuple[np.ndarray, np.ndarray]:
    """Numbers the vertices linearly, so that a step along an axis adds a constant. Gives `origin` and the steps."""
    coordinates = (origin[:-1] - origin[-1]).astype(np.int32)
    coordinates -= coordinates.min(1, keepdims=True) - 2  # A simplex and its neighbours reach two further each way.
    extents = (coordinates.max(1) + 3).tolist()
    if math.prod(extents) >> room:
        raise InputError("the CRF's sigmas are too small for an image of this size")
    strides = np.cumprod([1, *extents[:-1]])
    return np.einsum("d,dp->p", strides, coordinates), np.append(-strides, strides.sum())
