"""The 1x1 convolutions through which teacher and student are compared. They exist in training only."""

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array

from cisod_jax.ops.conv import conv
from cisod_jax.ops.norm import standardise


class Projections(nn.Module):
    """For each feature, keyed by its level: phi of Eq. 1, and theta, psi and varphi of Eq. 2 and 3, standardised.

    Constant outputs would minimise the imitation losses. So the teacher keeps the initial, orthogonal weights, and
    only the student's copy learns. Psi starts equal to theta, which makes the relation matrix one of similarities.
    """

    adaptation_width: int
    relation_width: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: dict[int, Array]) -> list[list[Array]]:
        edges = [self.adaptation_width + index * self.relation_width for index in range(3)]

        def initialise(key: Array, channels: int) -> Array:
            columns = nn.initializers.orthogonal()(key, (channels, edges[-1]))
            phi, theta, varphi = jnp.split(columns, edges[:2], axis=-1)
            return jnp.concatenate([phi, theta, theta, varphi], axis=-1)[None, None]

        projected = []
        for level, feature in features.items():
            kernel = self.param(f"level{level}", initialise, feature.shape[-1])
            projected.append(jnp.split(standardise(conv(feature, kernel, 1, self.dtype)), edges, axis=-1))
        return projected
