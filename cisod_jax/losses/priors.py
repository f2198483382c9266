"""What the student imitates: relation priors (RPL, Eq. 1 to 4) and the location prior (LPL, Eq. 5)."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from cisod_jax.ops.attention import attention, attention_error
from cisod_jax.ops.pool import largest
from cisod_jax.ops.ssim import ssim

Features = Float[Array, "batch height width channels"]
Pixels = Float[Array, "batch pixels channels"]


def mse(student: Array, teacher: Array) -> Array:
    return jnp.square(student - teacher).mean()


# Eq. 1, and its replacements in Table 4.
SHORT_RANGE: dict[str, Callable[[Array, Array], Array]] = {
    "ssim": lambda student, teacher: 1 - ssim(student, teacher),
    "mae": lambda student, teacher: jnp.abs(student - teacher).mean(),
    "mse": mse,
}


def relation_matrix(student: Sequence[Features], teacher: Sequence[Features]) -> Array:
    """The first term of Eq. 3, from each side's (theta, psi), without the pixels x pixels matrices.

    A B^T - C D^T = [A - C, C] [B, B - D]^T, and |U V^T|^2 = <U^T U, V^T V>. Taking the differences first avoids
    the cancellation of three large terms when student and teacher are close.
    """
    a, b, c, d = map(_pixels, (*student, *teacher))
    _, pixels, width = a.shape
    left, right = jnp.concatenate([a - c, c], axis=-1), jnp.concatenate([b, b - d], axis=-1)
    grams = [jnp.matmul(x.mT, x, precision=lax.Precision.HIGHEST) / pixels for x in (left, right)]
    return (grams[0] * grams[1]).sum((1, 2)).mean() / width


def relation_features(student: Sequence[Features], teacher: Sequence[Features], dtype: DTypeLike) -> Array:
    """The second term of Eq. 3, from each side's (theta, psi, varphi). softmax(R) times varphi is attention."""

    def operands(theta: Features, psi: Features, varphi: Features) -> tuple[Pixels, Pixels, Pixels]:
        return _pixels(theta) * theta.shape[-1] ** -0.5, _pixels(psi), _pixels(varphi)

    return attention_error(*operands(*student), attention(*operands(*teacher), dtype), dtype)


def location(student: Features, teacher: Features, masks: Float[Array, "batch rows columns"] | None) -> Array:
    """Eq. 5. Without `masks`, the background counts too."""
    weight = 1 if masks is None else jax.image.resize(masks, student.shape[:3], "bilinear")
    return mse(weight * largest(student, -1), weight * teacher.max(-1))


def _pixels(x: Features) -> Pixels:
    return x.reshape(len(x), -1, x.shape[-1])
