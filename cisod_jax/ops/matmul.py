"""Matrix products in the forms that XLA hands to its fast CPU library."""

import contextlib
import contextvars
from collections.abc import Iterator

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

_NATIVE = contextvars.ContextVar("native_operations", default=False)


def uses_products() -> bool:
    """Whether convolutions and attention are traced as our own products, which pays on a CPU only."""
    return jax.default_backend() == "cpu" and not _NATIVE.get()


@contextlib.contextmanager
def native_operations() -> Iterator[None]:
    """Within this, tracing gives XLA's own convolutions and attention on a CPU too. Other runtimes prefer those."""
    token = _NATIVE.set(True)
    try:
        yield
    finally:
        _NATIVE.reset(token)


def matmul(left: Array, right: Array, *, transpose_right: bool = False) -> Array:
    """The product over the last two axes, summed in float32."""
    spec = "...mk,...nk->...mn" if transpose_right else "...mk,...kn->...mn"
    return jnp.einsum(spec, left, right, preferred_element_type=jnp.float32)


def pixels_last(x: Array, batch_axes: int = 0) -> Array:
    """(..., rows, columns, channels) as (..., channels, pixels), really transposed in memory.

    A transposed left operand that XLA folds into the product sends it down a float32 path at a third of the speed.
    The barrier prevents the folding, and the reshape after it restores the layout that the fast path asks for.
    """
    moved = lax.optimization_barrier(jnp.moveaxis(x, -1, batch_axes))
    return moved.reshape(*moved.shape[: batch_axes + 1], -1)
