"""The pixel refiner (USOD's Eq. 5 to 7), which spreads a map along similar colours."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

_OFFSETS = [(d * i, d * j) for d in (1, 2, 4, 8) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]
_REACH, _SPREAD, _POSITION_WEIGHT, _ITERATIONS = 8, 0.3, 0.01, 6


def refine(maps: Float[Array, "batch height width"], guide: Float[Array, "batch height width channels"]) -> Array:
    """Not normalised: each iteration multiplies a constant map by 1.01."""
    guide = jnp.moveaxis(guide, -1, 0)
    differences = jnp.stack(_neighbours(guide)) - guide
    spread = _SPREAD * (differences.std(0, ddof=1) + 1e-8)
    distances = np.hypot(*np.transpose(_OFFSETS))
    position = jax.nn.softmax(-((distances / (_SPREAD * distances.std(ddof=1))) ** 2))
    affinity = jax.nn.softmax(-jnp.square(differences / spread).mean(1), axis=0)
    affinity += _POSITION_WEIGHT * position[:, None, None, None]
    return lax.fori_loop(0, _ITERATIONS, lambda _, maps: sum(map(jnp.multiply, affinity, _neighbours(maps))), maps)


def _neighbours(x: Array) -> list[Array]:
    height, width = x.shape[-2:]
    padded = jnp.pad(x, [(0, 0)] * (x.ndim - 2) + [(_REACH, _REACH)] * 2, mode="edge")
    return [padded[..., _REACH + i : _REACH + i + height, _REACH + j : _REACH + j + width] for i, j in _OFFSETS]
