"""A finished model, ready to call, and the one stream from an image to its map."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from PIL import Image

from cisod_jax.errors import InputError
from cisod_jax.inference.model import Model
from cisod_jax.inference.outputs import Outputs, read_background
from cisod_jax.inference.rendering import render
from cisod_jax.inference.steadying import Steadier
from cisod_jax.io import images
from cisod_jax.io.auxiliary import read_second
from cisod_jax.io.files import fork, map_threaded

type Map = Float[np.ndarray, "height width"]
type Decoded = tuple[images.Picture, Mapping[str, images.Photo]]  # With its auxiliary modalities, by kind.

_WORKERS = 8  # Each may hold a full-size image.
_KEPT_PIXELS = 1 << 26  # Tens of images wait for the network. Those beyond this total are decoded again instead.


class _Waiting(NamedTuple):
    item: Any
    prepared: np.ndarray | None = None
    picture: images.Picture | None = None
    error: InputError | None = None


def _decoded(item: tuple[images.Photo, Mapping[str, images.Photo]]) -> Decoded:
    photo, second = item
    return images.Picture(photo, photo), second


def _raise(item: Any, error: InputError) -> None:
    raise error


class Detector(Model):
    """Call it on an image for the saliency map. `module` and `variables` are plain Flax.

    An image is a path, the bytes of a file, a binary file, a PIL image or an array.
    """

    def __call__(
        self,
        picture: images.Source,
        *,
        depth: images.Source | None = None,
        thermal: images.Source | None = None,
        flow: images.Source | None = None,
        follow_edges: bool = True,
    ) -> Map:
        """Probabilities in 0..1 at the image's own size, not min-max normalised.

        Without `follow_edges`, the network's map is enlarged bilinearly, as benchmarks do.
        """
        return self._one(picture, {"depth": depth, "thermal": thermal, "flow": flow}, follow_edges)[0]

    def cutout(
        self,
        picture: images.Source,
        *,
        background: images.Source | None = None,
        crop: bool = False,
        margin: float | None = None,
        square: int | None = None,
        depth: images.Source | None = None,
        thermal: images.Source | None = None,
        flow: images.Source | None = None,
        follow_edges: bool = True,
    ) -> Image.Image:
        """The object in RGBA, with its own colours in soft edges. The options are those of `cisod predict`.

        On a `background`, which is a colour's name or an image, the result is RGB. Its `info` has the photo's ICC
        profile, dpi and credit, under the names that `save` takes.
        """
        behind = None if background is None else read_background(background)
        outputs = Outputs(("cutout",), background=behind, crop=crop, margin=margin, square=square)
        saliency, decoded = self._one(picture, {"depth": depth, "thermal": thermal, "flow": flow}, follow_edges)
        result = render("cutout", saliency, decoded, outputs)
        result.info.update(decoded.tags.options().items())
        return result

    def stream(
        self, pictures: Iterable[images.Source], *, follow_edges: bool = True, steady: bool = False
    ) -> Iterator[Map]:
        """The map of each image, in order, on all cores. `steady` is for the frames of a video: it stops flicker."""
        if isinstance(pictures, str | bytes):
            raise InputError("stream takes many images, such as a list of paths; for one, call the detector itself")
        self.check_given(())
        results = self.predict(
            map(images.snapshot, pictures),
            follow_edges,
            read=lambda source: (images.read_picture(source), {}),
            finish=lambda _, picture, saliency: (saliency, picture.photo if steady else None),
        )
        return itertools.starmap(Steadier(), results) if steady else (saliency for saliency, _ in results)

    def predict(
        self,
        inputs: Iterable[Any],
        follow_edges: bool = True,
        *,
        read: Callable[[Any], Decoded] = _decoded,
        finish: Callable[[Any, images.Picture, Map], Any] = lambda item, picture, saliency: saliency,
        fail: Callable[[Any, InputError], Any] = _raise,
    ) -> Iterator[Any]:
        """Decode, resize, network, refine, finish: every map is made here. The steps run side by side, in order.

        By default, an input is a photo with its auxiliary modalities by kind, and gives its full-size map. Others
        need a `read`, which may be called twice. One that is bad input gives what `fail` makes of it, in its turn.
        """
        lock, kept_pixels = threading.Lock(), 0

        def begin(item: Any) -> _Waiting:
            nonlocal kept_pixels
            try:
                picture, second = read(item)
                prepared = self.prepare(picture.photo, second)
            except InputError as error:
                return _Waiting(item, error=error)
            with lock:
                is_kept = kept_pixels < _KEPT_PIXELS
                kept_pixels += is_kept * picture.photo[..., 0].size
            return _Waiting(item, prepared, picture if is_kept else None)

        def end(job: tuple[_Waiting, np.ndarray]) -> Any:
            nonlocal kept_pixels
            waiting, coarse = job
            if waiting.error:
                return fail(waiting.item, waiting.error)
            with lock:
                kept_pixels -= waiting.picture.photo[..., 0].size if waiting.picture else 0
            try:
                picture = waiting.picture or read(waiting.item)[0]
                saliency = self.enlarge(coarse, picture.photo, np.asarray(waiting.prepared), follow_edges)
                return finish(waiting.item, picture, saliency)
            except InputError as error:
                return fail(waiting.item, error)

        items = iter(inputs)
        first = list(itertools.islice(items, 2))
        ahead, behind = fork(map_threaded(begin, itertools.chain(first, items), most=_WORKERS))
        maps = self.run((x.prepared for x in ahead if x.prepared is not None), 1 if len(first) == 1 else None)
        jobs = ((waiting, None if waiting.error else next(maps)) for waiting in behind)
        return map_threaded(end, jobs, most=_WORKERS, ahead=2)

    def _one(
        self, source: images.Source, auxiliary: Mapping[str, images.Source | None], follow_edges: bool
    ) -> tuple[Map, images.Picture]:
        given = {kind: x for kind, x in auxiliary.items() if x is not None}
        self.check_given(given)
        picture = images.read_picture(source)
        second = {kind: read_second(x, picture.photo) for kind, x in given.items()}
        (saliency,) = self.predict([(picture.photo, second)], follow_edges)
        return saliency, picture
