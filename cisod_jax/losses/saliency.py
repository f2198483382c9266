"""Losses between a predicted map and a mask."""

import jax
import optax
from jaxtyping import Array, Float

Maps = Float[Array, "batch height width"]


def bce(logits: Maps, masks: Maps) -> Array:
    return optax.sigmoid_binary_cross_entropy(logits, masks).mean()


def iou(logits: Maps, masks: Maps) -> Array:
    """One minus the soft IoU of each image. The added pixel rewards an empty map of an empty mask."""
    maps = jax.nn.sigmoid(logits)
    intersection = (maps * masks).sum((1, 2))
    union = (maps + masks).sum((1, 2)) - intersection
    return (1 - (intersection + 1) / (union + 1)).mean()


def saliency(logits: Maps, masks: Maps) -> Array:
    """L_S of HPL's Eq. 6."""
    return bce(logits, masks) + iou(logits, masks)
