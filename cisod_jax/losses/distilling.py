"""The losses that draw saliency out of frozen features, with no labels (USOD's Eq. 1 to 4 and 11)."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from cisod_jax.losses.saliency import Maps
from cisod_jax.ops.resize import resize, resize_maps

_RADIUS, _BAND, _SHARPNESS = 5, 5, 200


def distilling(maps: Maps, margin: Array | float, exponent: Array | float) -> Array:
    """PCL-SD: pushes each pixel away from 0.5, except the hard ones, which lie within `margin` of it."""
    confidence = jnp.abs(maps - 0.5)
    return jnp.where(confidence >= margin, 0.5**exponent - (confidence + 1e-12) ** exponent, 0).mean()


def texture_matching(maps: Maps, guide: Float[Array, "batch height width channels"]) -> Array:
    """BTM: along the predicted boundary, pixels that look alike should be equally salient. At a quarter of the size."""
    size = maps.shape[1] // 4, maps.shape[2] // 4
    maps, guide = resize_maps(maps, size, corners=True), jnp.moveaxis(resize(guide, size, corners=True), -1, 0)
    inside = lax.stop_gradient(maps) > 0.5
    near = [
        lax.reduce_window(side, False, lax.bitwise_or, (1, _BAND, _BAND), (1, 1, 1), "SAME")
        for side in (inside, ~inside)
    ]
    boundary = near[0] & near[1]
    likeness = jnp.exp(-_SHARPNESS * sum(jnp.square(_windows(channel) - channel) for channel in guide))
    return (boundary * likeness * jnp.abs(_windows(maps) - maps)).sum() / jnp.maximum(boundary.sum(), 1)


def _windows(x: Maps) -> Float[Array, "rows columns batch height width"]:
    _, height, width = x.shape
    x = jnp.pad(x, ((0, 0), (_RADIUS, _RADIUS), (_RADIUS, _RADIUS)))
    x = jnp.stack([x[..., j : j + width] for j in range(2 * _RADIUS + 1)])
    return jnp.stack([x[..., i : i + height, :] for i in range(2 * _RADIUS + 1)])
