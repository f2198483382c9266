"""A first guess at the object from a transformer that saw no labels.

A ResNet's activations are larger on objects, so distilling can start from a random head. Normalised tokens are not.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jaxtyping import Array, Float

from cisod_jax.losses.saliency import Maps
from cisod_jax.ops.resize import resize_maps

_TEMPERATURE = 0.2  # Of the cosine between two patches.
_LEAST_FRAME = 0.02  # Added to a patch's likeness to the frame, which is near 0 all over an object.


def seed_maps(patches: Float[Array, "batch rows columns channels"], attention: Float[Array, "batch patches"]) -> Maps:
    """From 0 to 1 in each image: how much a patch's like draws attention, over how much of it lies along the frame.

    The class token attends to telling parts, such as a face, and passes over people. The square root and the frame make
    up for both. The frame leaves out the bottom edge, which objects often cross.
    """
    x = (patches / jnp.linalg.norm(patches, axis=-1, keepdims=True)).reshape(*attention.shape, -1)
    frame = np.ones(patches.shape[1:3], np.float32)
    frame[1:, 1:-1] = 0
    likeness = jax.nn.softmax(x @ x.mT / _TEMPERATURE)
    spread = (likeness @ jnp.sqrt(attention)[..., None])[..., 0] / (likeness @ frame.ravel() + _LEAST_FRAME)
    spread -= spread.min(1, keepdims=True)
    return lax.stop_gradient(spread / (spread.max(1, keepdims=True) + 1e-12)).reshape(patches.shape[:3])


def seeding(logits: Maps, seeds: Maps, ground: float, figure: float) -> Array:
    """BCE where the seed is below `ground` or above `figure`. The other losses decide the pixels between."""
    seeds = resize_maps(seeds, logits.shape[1:])
    return (optax.sigmoid_binary_cross_entropy(logits, seeds > figure) * ((seeds < ground) | (seeds > figure))).mean()
