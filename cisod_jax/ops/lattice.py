"""Gaussian filtering in many dimensions on the permutohedral lattice (Adams, Baek and Davis, 2010)."""

import itertools

import numpy as np
from jaxtyping import Float
from scipy import sparse

_BITS = 12  # For each coordinate of a vertex, packed linearly so that a neighbour is a constant away.


class Lattice:
    """Approximates sum_j exp(-|f_i - f_j|^2 / 2) v_j over all pairs, up to a constant factor, in linear time."""

    def __init__(self, features: Float[np.ndarray, "dimensions points"]) -> None:
        dimensions, points = features.shape
        corners = dimensions + 1
        strides = np.append(1 << _BITS * np.arange(dimensions), 0)  # Coordinates sum to 0, so the last is implied.
        keys, weights = _enclosing_simplices(_elevation(dimensions) @ features.astype(np.float32), strides)

        order = keys.ravel().argsort()
        ordered = keys.ravel()[order]
        is_new = np.append(True, ordered[1:] != ordered[:-1])
        vertices, indices = ordered[is_new], np.empty(keys.size, np.int32)
        indices[order] = is_new.cumsum(dtype=np.int32) - 1
        # One more vertex than there are, always 0, stands for every missing neighbour.
        self._slice = sparse.csr_array(
            (weights.T.ravel(), indices.reshape(keys.shape).T.ravel(), np.arange(0, keys.size + 1, corners, np.int32)),
            shape=(points, len(vertices) + 1),
        )
        self._neighbours = np.full((corners, 2, len(vertices) + 1), len(vertices))
        for (ahead, behind), stride in zip(self._neighbours, strides, strict=True):
            wanted = vertices + (corners * stride - strides.sum())
            position = vertices.searchsorted(wanted).clip(max=len(vertices) - 1)
            (found,) = (vertices[position] == wanted).nonzero()
            ahead[found], behind[position[found]] = position[found], found

    def __call__(self, values: Float[np.ndarray, " points"]) -> np.ndarray:
        splatted = self._slice.T @ values
        for ahead, behind in self._neighbours:
            splatted += np.float32(0.5) * (splatted.take(ahead) + splatted.take(behind))
        return self._slice @ splatted


def _elevation(dimensions: int) -> np.ndarray:
    """Orthogonal columns that sum to 0, scaled so that splatting, blurring and slicing add up to unit variance."""
    index = np.arange(1, dimensions + 1)
    basis = np.triu(np.ones((dimensions + 1, dimensions)))
    basis[index, index - 1] = -index
    return (basis * np.sqrt(2 / 3 / (index * (index + 1))) * (dimensions + 1)).astype(np.float32)


def _enclosing_simplices(elevated: np.ndarray, strides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The packed vertices around each point, and its barycentric weights. Both are (corners, points)."""
    corners, points = elevated.shape
    scaled = elevated / np.float32(corners)
    origin = np.rint(scaled)
    residual = scaled - origin
    rank = np.repeat(origin.sum(0).astype(np.int8)[None], corners, axis=0)
    for i, j in itertools.combinations(range(corners), 2):
        smaller = residual[i] < residual[j]
        rank[i] += smaller
        rank[j] += ~smaller
    # Rounding may leave the plane of zero sum. Stepping back along the extreme residuals returns to it.
    shift = (rank < 0).astype(np.int8) - (rank >= corners)
    rank, origin, residual = rank + corners * shift, origin + shift, residual - shift

    slots = (corners - 1 - rank).astype(np.intp) * points + np.arange(points)  # By rising residual.
    rising, steps = np.empty((corners, points), np.float32), np.empty((corners, points), np.int64)
    rising.ravel()[slots] = residual
    steps.ravel()[slots] = (strides.sum() - corners * strides)[:, None]
    keys = np.empty_like(steps)
    keys[0] = (origin.astype(np.int64) * (corners * strides)[:, None]).sum(0)
    for corner in range(1, corners):
        keys[corner] = keys[corner - 1] + steps[corner - 1]
    # Vertex r lies between the r-th residual and the one before it, round the circle.
    weights = np.concatenate([1 + rising[:1] - rising[-1:], np.diff(rising, axis=0)])
    return keys, weights
