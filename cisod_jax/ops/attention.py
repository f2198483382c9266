"""Attention over thousands of pixels without holding the matrix of all pairs."""

import functools
import math

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from cisod_jax.ops.matmul import matmul, pixels_last

Tokens = Float[Array, "batch tokens channels"]


def attention(queries: Tokens, keys: Tokens, values: Tokens, dtype: DTypeLike) -> Tokens:
    """softmax(queries keys^T) values. The caller scales the queries. Operands are cast to `dtype`."""
    queries, keys, values = (x.astype(dtype) for x in (queries, keys, values))
    keys, values = _transposed(keys), _with_ones(values)
    return _join(lax.map(lambda chunk: _attend(chunk, keys, values)[0], _split(queries)))


@functools.partial(jax.custom_vjp, nondiff_argnums=(4,))
def attention_error(queries: Tokens, keys: Tokens, values: Tokens, target: Tokens, dtype: DTypeLike) -> Array:
    """The mean squared error of `attention` against a constant `target`.

    Each chunk's error is known as soon as its output is, so the gradient is taken in the same pass, and the
    weights are neither kept nor computed twice.
    """
    return jnp.square(attention(queries, keys, values, dtype) - target).mean()


def _error_and_gradients(
    queries: Array, keys: Array, values: Array, target: Array, dtype: DTypeLike
) -> tuple[Array, tuple[Array, ...]]:
    queries, keys, values = (x.astype(dtype) for x in (queries, keys, values))
    keys_transposed, values_transposed, values_and_ones = _transposed(keys), _transposed(values), _with_ones(values)

    def step(sums: tuple[Array, Array], chunks: tuple[Array, Array]) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        chunk, wanted = chunks
        output, weights, total = _attend(chunk, keys_transposed, values_and_ones)
        pull = ((output - wanted) / total).astype(dtype)
        baseline = (output * pull).sum(-1, keepdims=True)
        scores_grad = (weights * (matmul(pull, values_transposed) - baseline)).astype(dtype)
        sums = sums[0] + matmul(_transposed(chunk), scores_grad), sums[1] + matmul(_transposed(pull), weights)
        return sums, (jnp.square(output - wanted), matmul(scores_grad, keys))

    zeros = jnp.zeros(keys_transposed.shape), jnp.zeros(values_transposed.shape)
    (keys_grad, values_grad), (errors, queries_grad) = lax.scan(step, zeros, (_split(queries), _split(target)))
    return errors.mean(), tuple(2 / target.size * g for g in (_join(queries_grad), keys_grad.mT, values_grad.mT))


attention_error.defvjp(_error_and_gradients, lambda _, gradients, grad: (*(grad * g for g in gradients), None))


def _attend(queries: Array, keys_transposed: Array, values_and_ones: Array) -> tuple[Array, Array, Array]:
    """The output, the weights before their division, and the divisor."""
    scores = matmul(queries, keys_transposed)
    weights = jnp.exp(scores - lax.stop_gradient(scores.max(-1, keepdims=True))).astype(queries.dtype)
    sums, totals = jnp.split(matmul(weights, values_and_ones), 2, axis=-1)
    return sums / totals, weights, totals


def _with_ones(values: Array) -> Array:
    """Doubles the width with ones, so that the product with the weights sums them too. An odd width is slower."""
    return jnp.concatenate([values, jnp.ones_like(values)], axis=-1)


def _split(x: Array) -> Array:
    batch, count, channels = x.shape
    chunk = 64 if jax.default_backend() == "cpu" else 1024  # On a CPU, a chunk's scores should stay in the cache.
    return x.reshape(batch, -1, math.gcd(count, chunk), channels).swapaxes(0, 1)


def _join(chunks: Array) -> Array:
    return chunks.swapaxes(0, 1).reshape(chunks.shape[1], -1, chunks.shape[3])


def _transposed(x: Array) -> Array:
    return pixels_last(x.reshape(len(x), math.gcd(x.shape[1], 2), -1, x.shape[2]), batch_axes=1)
