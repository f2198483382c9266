"""A first guess at the object from a transformer that saw no labels.

A ResNet's activations are larger on objects, so distilling can start from a random head. Normalised tokens are not.
"""

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Float

from cisod_jax.losses.saliency import Maps
from cisod_jax.ops.resize import resize_maps

_TEMPERATURE = 0.2  # Of the cosine between two patches.


def seed_maps(patches: Float[Array, "batch rows columns channels"], attention: Float[Array, "batch patches"]) -> Maps:
    """The class token's attention, averaged over the patches that are alike, from 0 to 1 in each image.

    Attention alone marks only an object's telling parts, such as a face. Spreading it further than this, as a linear
    measure of likeness does, takes in the surroundings of small objects.
    """
    x = (patches / jnp.linalg.norm(patches, axis=-1, keepdims=True)).reshape(*attention.shape, -1)
    spread = (jax.nn.softmax(x @ x.mT / _TEMPERATURE) @ attention[..., None])[..., 0]
    spread -= spread.min(1, keepdims=True)
    return lax.stop_gradient(spread / (spread.max(1, keepdims=True) + 1e-12)).reshape(patches.shape[:3])


def seeding(logits: Maps, seeds: Maps, ground: float, figure: float) -> Array:
    """BCE where the seed is below `ground` or above `figure`. The other losses decide the pixels between."""
    seeds = resize_maps(seeds, logits.shape[1:])
    return (optax.sigmoid_binary_cross_entropy(logits, seeds > figure) * ((seeds < ground) | (seeds > figure))).mean()
