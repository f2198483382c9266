"""A finished model, ready to call."""

import functools
import itertools
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from cisod_jax import hardware, images
from cisod_jax.errors import InputError
from cisod_jax.models import registry
from cisod_jax.second_input import RGB, read_second
from cisod_jax.weights import store

BATCH_SIZE = 8


@functools.partial(jax.jit, static_argnums=0)
def _probabilities(module: nn.Module, variables: dict[str, Any], photos: Array) -> Array:
    outputs: Any = module.apply(variables, *jnp.split(photos, photos.shape[-1] // 3, axis=-1))
    return jax.nn.sigmoid(outputs["logits"])


def check_kinds(trained: Collection[str], given: Iterable[str], what: str) -> None:
    """A model that knows plain RGB can do without any second input. Others need one of their own kinds."""
    for kind in given:
        if kind not in trained and RGB not in trained:
            raise InputError(f"the model needs {' or '.join(trained)} beside each photo, but {what} has none")


class Detector:
    """Call it on a picture for the saliency map. `module` and `variables` are plain Flax."""

    def __init__(self, module: nn.Module, variables: dict[str, Any], input_size: int) -> None:
        self.module, self.variables, self.input_size = module, jax.device_put(variables), input_size
        self.inputs: tuple[str, ...] = module.inputs  # The kinds that it was trained on: rgb, depth, thermal, flow.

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

    def __call__(
        self,
        picture: images.Source,
        *,
        depth: images.Source | None = None,
        thermal: images.Source | None = None,
        flow: images.Source | None = None,
    ) -> Float[np.ndarray, "height width"]:
        """Probabilities in 0..1 at the picture's own size, from a path, a PIL image or an array. Not stretched."""
        given = {kind: x for kind, x in {"depth": depth, "thermal": thermal, "flow": flow}.items() if x is not None}
        self.check_given(given)
        photo = images.read_photo(picture)
        prepared = self.prepare(photo, {kind: read_second(source, photo) for kind, source in given.items()})
        (probabilities,) = self.run([prepared], batch_size=1)
        return np.array(images.resize(probabilities, *photo.shape[:2])).clip(0, 1)

    def check_given(self, kinds: Collection[str]) -> None:
        """A second input that a user names is never ignored, and one that the model needs is never done without."""
        if len(kinds) > 1:
            raise InputError(f"a photo can have one second input, not {' and '.join(kinds)}")
        if (kind := next(iter(kinds), RGB)) not in self.inputs:
            given = "photos alone" if kind == RGB else kind
            raise InputError(f"the model was trained on {' and '.join(self.inputs)} input, not on {given}")

    def prepare(self, photo: images.Photo, second: Mapping[str, images.Photo] | None = None) -> np.ndarray:
        """What `run` takes: the photo at the input size and, if the model uses one, a second picture behind it."""
        pictures = [photo]
        if self.inputs != (RGB,):
            pictures.append(next((x for kind, x in (second or {}).items() if kind in self.inputs), photo))
        return np.concatenate([images.resize(x, self.input_size, self.input_size) for x in pictures], axis=-1)

    def run(self, photos: Iterable[np.ndarray], batch_size: int = BATCH_SIZE) -> Iterator[np.ndarray]:
        """Probabilities for a stream of prepared photos, at the input size. A short last batch is padded."""
        stream = iter(photos)
        finished: Iterable[np.ndarray] = ()
        while batch := list(itertools.islice(stream, batch_size)):
            running = _probabilities(
                self.module, self.variables, np.stack(batch + batch[:1] * (batch_size - len(batch)))
            )
            yield from finished  # The caller works on the last batch while this one is computed.
            finished = np.asarray(running)[: len(batch)]
        yield from finished
