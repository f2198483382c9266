"""Salient object detection in JAX that stays accurate on compressed images."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from cisod_jax.errors import InputError

if TYPE_CHECKING:
    from cisod_jax.inference.detector import Detector

__all__ = ["InputError", "load"]


def load(
    path: str | os.PathLike[str] | None = None,
    *,
    precision: str = "auto",
    backbone: str | os.PathLike[str] | None = None,
) -> Detector:
    """Opens a model folder, or a run folder that holds one. Without a path, it gives the ready-made detector.

    `precision` is "float32", "bfloat16", or "auto" for bfloat16 where the hardware gains from it. `backbone` is a local
    copy of the weights that the ready-made detector would otherwise download.
    """
    from cisod_jax.inference.detector import Detector  # Importing the package must not start JAX.

    return Detector.load(path, precision, backbone)
