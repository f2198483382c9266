"""Training batches through grain, and the images held out of them."""

import hashlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import cv2
import grain
import jax
import numpy as np

from cisod_jax.data import codecs
from cisod_jax.data.augment import Augment
from cisod_jax.data.frozen import FrozenCache
from cisod_jax.data.samples import CLEAN, DataSet, Sample
from cisod_jax.errors import InputError
from cisod_jax.io import images
from cisod_jax.io.files import cpu_count
from cisod_jax.runtime import processes

_MOST_WORKERS, _WORTH_WORKERS = 8, 20_000  # Processes; and the samples that repay the seconds which they take to start.


class Subset:
    """Chosen samples of one or more data sets, as one."""

    def __init__(self, name: str, members: list[tuple[DataSet, int]], levels: tuple[str, ...]) -> None:
        self.name, self.levels, self._members = name, levels, members
        self.names = [f"{source.name}/{source.names[index]}" for source, index in members]

    def read(self, index: int, levels: Sequence[str]) -> Sample:
        source, position = self._members[index]
        return source.read(position, levels)


def concatenate(sets: Sequence[DataSet]) -> Subset:
    return Subset("training", _members(sets), sets[0].levels)


def _members(sets: Sequence[DataSet]) -> list[tuple[DataSet, int]]:
    return [(source, index) for source in sets for index in range(len(source.names))]


def hold_out(sets: Sequence[DataSet], most: int, most_training: int = 0) -> tuple[Subset, Subset]:
    """Training and validation images. The latter are at most a tenth of all. A `most_training` of 0 takes the rest.

    Names alone decide, so every seed holds out the same images and a reused teacher has seen none of them.
    """
    members = _members(sets)
    members.sort(key=lambda member: hashlib.sha256(member[0].names[member[1]].encode(errors="replace")).digest())
    held = min(most, len(members) // 10)
    training = members[held:][: most_training or None]
    return Subset("training", training, sets[0].levels), Subset("validation", members[:held], sets[0].levels)


def count_steps(data: DataSet, epochs: float, least: int, batch_size: int) -> int:
    if len(data.names) < batch_size:
        raise InputError(
            f"{len(data.names)} training images do not fill a batch of {batch_size}; lower --config.batch_size"
        )
    return max(1, least, round(epochs * len(data.names) / batch_size))


def batches(
    data: DataSet,
    levels: Sequence[str],
    batch_size: int,
    seed: int,
    start: int,
    stop: int,
    second: bool = False,
    frozen: Mapping[str, Mapping[str, FrozenCache]] | None = None,
    clean_share: float = 0.0,
    augment: Augment = Augment(),  # noqa: B008
    copies: Mapping[str, DataSet] | None = None,
) -> Iterator[dict[str, Any]]:
    """Batches for `batches_of`, with each level and any "mask" as uint8, all "flipped" alike, and each "index".

    With `second`, they also have "second", which repeats the photo unless the sample "has_second". Each of `copies`,
    the same clean images at another size, has a key too. `frozen` has the caches of each backbone for some of these
    keys, whose states are then under "frozen". In a `clean_share` of the samples, every level is the clean photo.
    """
    sizes = {key: copy.read(0, [CLEAN]).photos[CLEAN].shape[:2] for key, copy in (copies or {}).items()}

    def read(index: int, generator: np.random.Generator) -> dict[str, Any]:
        facts: dict[str, Any] = {"index": np.int32(index), "flipped": generator.random() < 0.5 and augment.flip}
        spared = generator.random() < clean_share
        sample = data.read(index, [CLEAN] if spared or augment.alters_pixels or augment.fresh_levels else levels)
        photos, mask, auxiliary = dict(sample.photos), sample.mask, next(iter(sample.second.values()), None)
        if augment.alters_pixels and mask is not None:
            photos[CLEAN], mask, auxiliary = augment(photos[CLEAN], mask, auxiliary, generator)
            others = {key: images.resize(photos[CLEAN], *size) for key, size in sizes.items()}
        else:
            others = {key: copy.read(index, [CLEAN]).photos[CLEAN] for key, copy in (copies or {}).items()}
        for level in levels:
            if level not in photos:
                drawn = None if spared else generator.choice(augment.fresh_levels)
                photos[level] = codecs.degrade(photos[CLEAN], str(drawn)) if drawn else photos[CLEAN]

        pictures = {level: photos[level] for level in levels} | others
        if frozen:
            facts["frozen"] = {
                key: {name: cache.read(pictures[key]) for name, cache in caches.items()}
                for key, caches in frozen.items()
            }
        if mask is not None:
            pictures["mask"] = mask
        if second:
            pictures["second"] = pictures[levels[0]] if auxiliary is None else auxiliary
            facts["has_second"] = auxiliary is not None
        return facts | {key: cv2.flip(pixels, 1) if facts["flipped"] else pixels for key, pixels in pictures.items()}

    return batches_of(read, len(data.names), batch_size, seed, start, stop, on_threads=bool(frozen))


def batches_of(
    read: Callable[[int, np.random.Generator], dict[str, Any]],
    count: int,
    batch_size: int,
    seed: int,
    start: int,
    stop: int,
    on_threads: bool = False,
) -> Iterator[dict[str, Any]]:
    """This process's share of steps `start` to `stop`. A step's batch never depends on `start` or on the processes.

    `on_threads` is for a `read` that cannot be sent to another process.
    """
    epochs = -(-stop * batch_size // count)
    samples = grain.MapDataset.range(count).seed(seed).shuffle().repeat(epochs).random_map(read)
    own = processes.share(batch_size)

    def read_step(step: int) -> dict[str, Any]:
        return jax.tree.map(lambda *x: np.stack(x), *(samples[step * batch_size + place] for place in own))

    steps = grain.MapDataset.range(stop)[start:].map(read_step)
    on_cpu = jax.default_backend() == "cpu"
    if on_threads or on_cpu or len(steps) * len(own) < _WORTH_WORKERS:
        threads = 1 if on_cpu and not on_threads else 2  # One is far ahead of a CPU's whole network, and costs less.
        yield from steps.to_iter_dataset(grain.ReadOptions(threads, prefetch_buffer_size=8))
    else:  # Threads would hold the interpreter's lock for longer than an accelerator's step takes.
        workers = grain.MultiprocessingOptions(min(_MOST_WORKERS, cpu_count()), per_worker_buffer_size=2)
        yield from steps.to_iter_dataset(grain.ReadOptions(0, 0)).mp_prefetch(workers, _follow_parent)


def _follow_parent(*_: int) -> None:
    """A worker outlasts the signals that its parent saves on, but never the parent."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
