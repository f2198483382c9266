"""Salient object detection in JAX that stays accurate on compressed images."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from cisod_jax.errors import InputError

if TYPE_CHECKING:
    from cisod_jax.inference.detector import Detector

__all__ = ["InputError", "load"]


def load(path: str | os.PathLike[str], *, precision: str = "auto") -> Detector:
    """Opens a model folder, or a run folder that holds one.

    `precision` is "float32", "bfloat16", or "auto" for bfloat16 where the hardware gains from it.
    """
    from cisod_jax.inference.detector import Detector  # Importing the package must not start JAX.

    return Detector.load(path, precision)
