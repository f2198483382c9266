"""The fully connected CRF of Krähenbühl and Koltun (2011), for two labels."""

from collections.abc import Callable

import cv2
import numpy as np
from jaxtyping import Bool, UInt8

from cisod_jax.ops.lattice import Lattice

Filter = Callable[[np.ndarray], np.ndarray]


def dense_crf(
    photo: UInt8[np.ndarray, "height width 3"],
    labels: Bool[np.ndarray, "height width"],
    *,
    confidence: float = 0.7,
    smoothness_sigma: float = 3.0,
    smoothness_weight: float = 3.0,
    position_sigma: float = 50.0,
    colour_sigma: float = 5.0,
    appearance_weight: float = 10.0,
    iterations: int = 10,
) -> Bool[np.ndarray, "height width"]:
    """Mean-field inference with Potts terms. Two labels need one number a pixel: the difference of their logits."""
    features = np.concatenate([np.indices(labels.shape)[::-1], np.moveaxis(photo, -1, 0)], dtype=np.float32)
    features /= np.array([position_sigma] * 2 + [colour_sigma] * 3, np.float32)[:, None, None]

    def blur(values: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(
            values.reshape(labels.shape), (0, 0), smoothness_sigma, borderType=cv2.BORDER_CONSTANT
        ).ravel()

    smoothness, appearance = _normalised(blur, labels.size), _normalised(Lattice(features.reshape(5, -1)), labels.size)
    logit = unary = np.where(labels.ravel(), 1, -1).astype(np.float32) * float(np.log(confidence / (1 - confidence)))
    for _ in range(iterations):
        lead = np.tanh(logit / 2)  # Q(object) - Q(background).
        logit = unary + smoothness_weight * smoothness(lead) + appearance_weight * appearance(lead)
    return (logit > 0).reshape(labels.shape)


def _normalised(kernel: Filter, pixels: int) -> Filter:
    scale = 1 / np.sqrt(kernel(np.ones(pixels, np.float32)))
    return lambda values: scale * kernel(scale * values)
