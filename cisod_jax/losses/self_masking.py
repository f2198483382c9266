"""Self-masked learning (SML): the student must produce the teacher's features from a part of the object."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

_GREY = 114  # Near the mean colour of photos, so near zero after normalisation.


def self_mask(
    key: Array,
    images: UInt8[Array, "batch height width 3"],
    masks: Float[Array, "batch height width"],
    probability: float,
    share: float,
    block: int,
) -> Array:
    """In each image with `probability`, blanks about `share` of the object, in squares of `block` pixels."""
    batch, height, width = masks.shape
    image_key, block_key = jax.random.split(key)
    blocks = jax.random.bernoulli(block_key, share, (batch, -(-height // block), -(-width // block)))
    blocks &= jax.random.bernoulli(image_key, probability, (batch, 1, 1))
    blank = blocks.repeat(block, axis=1).repeat(block, axis=2)[:, :height, :width] & (masks > 0.5)
    return jnp.where(blank[..., None], jnp.uint8(_GREY), images)
