"""Convolution that is fast on a CPU too.

XLA's CPU convolutions ignore bfloat16 and are slow backwards, while its plain matrix products run near the
processor's peak. So on a CPU a convolution and both of its gradients are written as such products.
"""

import functools

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from cisod_jax.ops.matmul import matmul, pixels_last, uses_products


def conv(
    x: Float[Array, "batch height width inputs"],
    kernel: Float[Array, "k k inputs outputs"],
    stride: int,
    dtype: DTypeLike,
) -> Float[Array, "batch rows columns outputs"]:
    """Pads by k // 2 on every side, as PyTorch does. Operands are cast to `dtype`; the result is float32."""
    if not uses_products():
        return native_conv(x.astype(dtype), kernel.astype(dtype), stride).astype(jnp.float32)
    if kernel.shape[0] == 1:
        x, stride = x[:, ::stride, ::stride], 1
    return _product_conv(x, kernel, stride, dtype)


def dense(x: Float[Array, "*rows inputs"], kernel: Float[Array, "inputs outputs"], dtype: DTypeLike) -> Array:
    """A 1x1 convolution over any leading axes."""
    if not uses_products():
        return jnp.matmul(x.astype(dtype), kernel.astype(dtype), preferred_element_type=jnp.float32)
    return _product_dense(x, kernel, dtype)


@functools.partial(jax.jit, static_argnums=2)  # Traced once for each shape, which shortens every start.
def _product_dense(x: Array, kernel: Array, dtype: DTypeLike) -> Array:
    return _product_conv(x.reshape(-1, 1, *x.shape[-2:]), kernel[None, None], 1, dtype).reshape(*x.shape[:-1], -1)


def native_conv(x: Array, kernel: Array, stride: int) -> Array:
    pad = kernel.shape[0] // 2
    return lax.conv_general_dilated(
        x, kernel, (stride, stride), [(pad, pad)] * 2, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def _patches(x: Array, size: int, stride: int) -> Array:
    """The size x size window around each output pixel, laid along the channels."""
    if size == 1:
        return x
    _, height, width, _ = x.shape
    pad = size // 2
    # XLA widens bfloat16 to float32 in order to move it, but moves integers as they are.
    bits = lax.bitcast_convert_type(x, jnp.uint16) if x.dtype == jnp.bfloat16 else x
    bits = jnp.pad(bits, ((0, 0), (pad, pad), (pad, pad), (0, 0)))
    bits = jnp.concatenate([bits[:, :, j : j + width : stride] for j in range(size)], axis=-1)
    bits = jnp.concatenate([bits[:, i : i + height : stride] for i in range(size)], axis=-1)
    return lax.bitcast_convert_type(bits, x.dtype)


def _rows(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1])


def _forward(x: Array, kernel: Array, stride: int, dtype: DTypeLike) -> tuple[Array, tuple[Array, Array]]:
    x, kernel = x.astype(dtype), kernel.astype(dtype)
    patches = _patches(x, kernel.shape[0], stride)
    return matmul(_rows(patches), _rows(kernel)).reshape(*patches.shape[:3], -1), (x, kernel)


def _backward(stride: int, dtype: DTypeLike, saved: tuple[Array, Array], grad: Array) -> tuple[Array, Array]:
    x, kernel = saved
    size, _, inputs, outputs = kernel.shape
    if stride > 1:
        transposed = jax.linear_transpose(
            lambda x: native_conv(x, kernel.astype(jnp.float32), stride), jax.ShapeDtypeStruct(x.shape, jnp.float32)
        )
        return transposed(grad)[0], _sum_of_outer(_patches(x, size, stride), grad.astype(dtype)).reshape(kernel.shape)
    # At stride 1 the patches of the gradient serve both results, so those of x need not be kept.
    patches = _patches(grad.astype(dtype), size, 1)
    mirrored = kernel[::-1, ::-1].transpose(2, 0, 1, 3).reshape(inputs, -1)
    x_grad = matmul(_rows(patches), mirrored, transpose_right=True).reshape(x.shape)
    kernel_grad = _sum_of_outer(x, patches).reshape(inputs, size, size, outputs)
    return x_grad, kernel_grad.transpose(1, 2, 0, 3)[::-1, ::-1]


def _sum_of_outer(a: Array, b: Array) -> Array:
    """The sum over all pixels of the outer product of their channels. The narrower side is the one transposed."""
    if a.shape[-1] > b.shape[-1]:
        return lax.optimization_barrier(_sum_of_outer(b, a)).T
    return matmul(pixels_last(a), _rows(b))


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _product_conv(x: Array, kernel: Array, stride: int, dtype: DTypeLike) -> Array:
    return _forward(x, kernel, stride, dtype)[0]


_product_conv.defvjp(_forward, _backward)
