"""Structural similarity of feature maps."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

_RADIUS, _SIGMA = 5, 1.5
_C1, _C2 = 0.01**2, 0.03**2


def ssim(x: Float[Array, "batch height width channels"], y: Float[Array, "batch height width channels"]) -> Array:
    """The mean SSIM under an 11x11 Gaussian, which is renormalised where it hangs over the border."""
    vertical, horizontal = _window(x.shape[1]), _window(x.shape[2])
    # With channels first, each blur is a product over the last axis. The second leaves the map transposed.
    x, y = jnp.moveaxis(x, -1, 1), jnp.moveaxis(y, -1, 1)

    def blur(z: Array) -> Array:
        z = jnp.matmul(z, horizontal.T, precision=lax.Precision.HIGHEST)
        return jnp.matmul(z.mT, vertical.T, precision=lax.Precision.HIGHEST)

    mean_x, mean_y = blur(x), blur(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    luminance = (2 * product + _C1) / (squares + _C1)
    structure = (2 * (blur(x * y) - product) + _C2) / (blur(x * x + y * y) - squares + _C2)
    return (luminance * structure).mean()


def _window(length: int) -> np.ndarray:
    distance = np.abs(np.arange(length)[:, None] - np.arange(length))
    weights = np.exp(-(distance**2) / (2 * _SIGMA**2)) * (distance <= _RADIUS)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
