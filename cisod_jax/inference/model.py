"""A network with its weights: loading, saving, and its maps at the input size."""

import functools
import itertools
import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from cisod_jax.errors import InputError
from cisod_jax.hub import catalogue, outside, store
from cisod_jax.hub.catalogue import Location
from cisod_jax.inference.edges import follow_edges as guided_filter
from cisod_jax.inference.refiner import refine
from cisod_jax.inference.zoom import zoom
from cisod_jax.io import images
from cisod_jax.io.auxiliary import RGB
from cisod_jax.io.files import map_threaded
from cisod_jax.models import registry, traces
from cisod_jax.models.networks.base import Network
from cisod_jax.runtime import hardware
from cisod_jax.runtime.start import cache_programs

LEARNED, GUIDED = "learned", "guided"  # The refiner has seen masks. The guided filter serves models that have not.
_SMALL = 256**2  # Pixels. A larger photo gains from the edge steps even if the network sees all of its pixels.
_LOADING = threading.Lock()


def probabilities(module: nn.Module, variables: dict[str, Any], *inputs: Array, **keywords: Any) -> Array:
    """The network's part of a prediction, which is also what is exported."""
    outputs: Any = module.apply(variables, *inputs, **keywords)
    return jax.nn.sigmoid(outputs["logits"])


@traces.kept_jit
def _probabilities(module: nn.Module, variables: dict[str, Any], photos: Array, **keywords: Any) -> Array:
    return probabilities(module, variables, *jnp.split(photos, photos.shape[-1] // 3, axis=-1), **keywords)


@functools.partial(jax.jit, static_argnums=1)
def _as_type(kernels: Any, dtype: DTypeLike) -> Any:
    return jax.tree.map(lambda x: x.astype(dtype), kernels)


class Model:
    """`module` and `variables` are plain Flax."""

    def __init__(self, module: Network, variables: dict[str, Any], input_size: int, edges: str = LEARNED) -> None:
        self.module, self.variables, self.input_size = module, jax.device_put(variables), input_size
        self.inputs = module.kinds  # The kinds that it was trained on: rgb, depth, thermal, flow.
        self.edges = edges  # The step that makes its maps follow a photo's edges.
        self.refiner: Model | None = None  # One that you trained, in place of the package's.
        self._cast: tuple[list[Any], dict[tuple[str, ...], Array]] = [], {}  # What was last cast, and the result.

    @classmethod
    def load(
        cls,
        path: Location | None = None,
        precision: str = "auto",
        backbone: Location | Sequence[Location] | None = None,
        network: nn.Module | None = None,
    ) -> Self:
        """`path` may be a name in the catalogue. `backbone` is a file, or several, to use in place of a download."""
        cache_programs()
        folder = catalogue.locate(path)
        description, variables = store.load_model(folder)
        files = [backbone] if isinstance(backbone, str | os.PathLike) else backbone or ()
        try:
            module = registry.build(description, hardware.operand_dtype(precision), network)
            size = description["input_size"]
            expected = traces.variable_shapes(module, size)
            outside.put_back(module, description, variables, expected, list(map(str, files)))
        except (KeyError, TypeError) as error:
            if network:
                raise
            raise InputError(f"the description of the model in {folder} is damaged: {error!r}") from None
        store.check_shapes(f"the checkpoint in {folder}", variables, expected)
        widened = jax.tree.map(lambda x: x.astype(np.float32) if x.dtype == np.float16 else x, variables)
        return cls(module, widened, size, description.get("edges", LEARNED))

    def save(self, path: Location, backbone: str | None = None) -> None:
        """Writes a model folder. It replaces an earlier model, but nothing else.

        Given the Hub id that its frozen `backbone` came from, the folder only names its backbones, and is in float16.
        """
        description = registry.describe(self.module, self.input_size) | {"edges": self.edges}
        variables = jax.device_get(self.variables)
        if backbone:
            entries, variables = outside.leave_out(self.module, variables, backbone)
            description |= entries
        store.save_model(Path(path).expanduser(), description, variables)

    def check_given(self, kinds: Collection[str]) -> None:
        """An auxiliary modality that a user names is never ignored, and one that the model needs is never left out."""
        if len(kinds) > 1:
            raise InputError(f"a photo can have one auxiliary modality, not {' and '.join(kinds)}")
        if (kind := next(iter(kinds), RGB)) not in self.inputs:
            given = "photos alone" if kind == RGB else kind
            raise InputError(f"the model was trained on {' and '.join(self.inputs)} input, not on {given}")

    def prepare(self, photo: images.Photo, second: Mapping[str, images.Photo] | None = None) -> np.ndarray:
        """What `run` takes: the photo at the input size and, if the model uses one, a second picture behind it."""
        pictures = [photo]
        if self.inputs != (RGB,):
            pictures.append(next((x for kind, x in (second or {}).items() if kind in self.inputs), photo))
        return np.concatenate([images.resize(x, self.input_size, self.input_size) for x in pictures], axis=-1)

    def run_batch(self, photos: np.ndarray) -> np.ndarray:
        """Probabilities for prepared photos, at the input size."""
        return np.asarray(_probabilities(self.module, self._operands(), photos))

    def run(
        self,
        photos: Iterable[np.ndarray],
        batch_size: int | None = None,
        frozen: Callable[[np.ndarray], Any] | None = None,
    ) -> Iterator[np.ndarray]:
        """`run_batch` for a stream of any length. `frozen` gives the cached features of a photo.

        On a CPU, each core takes two photos at a time: they stay in the cache, and no core waits for another. An
        accelerator has one batch waiting behind the running one. A short last batch is padded.
        """
        usual, at_once = (2, 8) if jax.default_backend() == "cpu" else (8, 2)
        stream, size, variables = iter(photos), batch_size or usual, self._operands()

        def predict(batch: list[np.ndarray]) -> np.ndarray:
            padded = batch + batch[:1] * (size - len(batch))
            cached = {"frozen": jax.tree.map(lambda *x: np.stack(x), *map(frozen, padded))} if frozen else {}
            return np.asarray(_probabilities(self.module, variables, np.stack(padded), **cached))[: len(batch)]

        batches = iter(lambda: list(itertools.islice(stream, size)), [])
        for maps in map_threaded(predict, batches, most=at_once, ahead=2):
            yield from maps

    def enlarge(
        self, coarse: np.ndarray, photo: images.Photo, prepared: np.ndarray, follow_edges: bool
    ) -> Float[np.ndarray, "height width"]:
        """The map that `run` made of `prepared`, at the photo's size. Several threads may call it at once."""
        if not follow_edges or photo[..., 0].size <= min(coarse.size, _SMALL):
            return images.resize(coarse, *photo.shape[:2]).clip(0, 1)
        auxiliary = [] if self.inputs == (RGB,) else [np.ascontiguousarray(prepared[..., 3:])]
        coarse = zoom(self.run_batch, coarse, photo, self.module.takes_larger_images, *auxiliary)
        if self.edges == GUIDED:
            return guided_filter(coarse, photo)
        with _LOADING:
            refiner = self.refiner or _shipped_refiner(jnp.dtype(self.module.operand_dtype).name)
        return refine(refiner.module, refiner.variables, coarse, photo)

    def _operands(self) -> dict[str, Any]:
        """`variables` with the backbone's kernels in the type of its products, cast anew only if one was replaced."""
        flat, dtype, readings = flatten_dict(self.variables), self.module.operand_dtype, self.module.readings
        if dtype == jnp.float32:
            return self.variables
        kernels = {path: jnp.asarray(x) for path, x in flat.items() if path[1] in readings and path[-1] == "kernel"}
        sources, (earlier, cast) = [dtype, *kernels.values()], self._cast
        if list(map(id, sources)) != list(map(id, earlier)):
            self._cast = sources, (cast := _as_type(kernels, dtype))
        return unflatten_dict(flat | cast)


@functools.cache
def _shipped_refiner(precision: str) -> Model:
    return Model.load(catalogue.REFINER, precision)
