"""A finished model, ready to call."""

import functools
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Array, Float

from cisod_jax import hardware, images
from cisod_jax.errors import InputError
from cisod_jax.models import registry
from cisod_jax.weights import store

BATCH_SIZE = 8


@functools.partial(jax.jit, static_argnums=0)
def _probabilities(module: nn.Module, variables: dict[str, Any], photos: Array) -> Array:
    outputs: Any = module.apply(variables, photos)
    return jax.nn.sigmoid(outputs["logits"])


class Detector:
    """Call it on a picture for the saliency map. `module` and `variables` are plain Flax."""

    def __init__(self, module: nn.Module, variables: dict[str, Any], input_size: int) -> None:
        self.module, self.variables, self.input_size = module, jax.device_put(variables), input_size

    @classmethod
    def load(cls, path: str | os.PathLike[str], precision: str = "auto") -> Self:
        description, variables = store.load_model(Path(path).expanduser())
        try:
            module, size = registry.build(description, hardware.operand_dtype(precision)), description["input_size"]
            expected = jax.eval_shape(module.init, jax.random.key(0), np.zeros((1, size, size, 3), np.uint8))
        except (KeyError, TypeError) as error:
            raise InputError(f"the description of the model in {path} is damaged: {error!r}") from None
        store.check_shapes(f"the checkpoint in {path}", variables, expected)
        return cls(module, variables, size)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a model folder. It replaces an earlier model, but nothing else."""
        store.save_model(Path(path).expanduser(), registry.describe(self.module, self.input_size), self.variables)

    def __call__(self, picture: images.Source) -> Float[np.ndarray, "height width"]:
        """Probabilities in 0..1 at the picture's own size, from a path, a PIL image or an array. Not stretched."""
        photo = images.read_photo(picture)
        (probabilities,) = self.run([self.shrink(photo)], batch_size=1)
        return np.array(images.resize(probabilities, *photo.shape[:2])).clip(0, 1)

    def shrink(self, photo: images.Photo) -> images.Photo:
        return images.resize(photo, self.input_size, self.input_size)

    def run(self, photos: Iterable[images.Photo], batch_size: int = BATCH_SIZE) -> Iterator[np.ndarray]:
        """Probabilities for a stream of photos, both at the input size. A short last batch is padded."""
        stream, finished = iter(photos), np.empty(0)
        while batch := list(itertools.islice(stream, batch_size)):
            running = _probabilities(
                self.module, self.variables, np.stack(batch + batch[:1] * (batch_size - len(batch)))
            )
            yield from finished  # The caller works on the last batch while this one is computed.
            finished = np.asarray(running)[: len(batch)]
        yield from finished
