"""Resized and compressed data sets, built once by TFDS and kept under a digest of their files and settings."""

import contextlib
import dataclasses
import functools
import hashlib
import io
import itertools
import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from filelock import FileLock

from cisod_jax.data import hevc
from cisod_jax.data.layouts import Pair
from cisod_jax.data.samples import CLEAN, FolderSet, Sample
from cisod_jax.files import map_threaded

RANDOM_QP = "qp_random"
_SHARD = 1000  # Samples. TFDS holds one shard in memory while it writes.


@dataclasses.dataclass(frozen=True)
class Preparation:
    size: int
    qps: tuple[int, ...]
    seed: int | None = None  # With a seed, each image is coded at one random QP. Without, at all of them.

    @property
    def levels(self) -> tuple[str, ...]:
        return tuple(self.qps_of(""))

    def qps_of(self, name: str) -> dict[str, int]:
        """By level. The draw depends on the name alone, so adding images changes no other image's QP."""
        if self.seed is None or not self.qps:
            return {f"qp{qp}": qp for qp in self.qps}
        draw = np.random.default_rng([self.seed, zlib.crc32(name.encode(errors="replace"))])
        return {RANDOM_QP: int(draw.choice(self.qps))}


class CisodPairs(tfds.core.ShardBasedBuilder):
    """Raw pixels of each clean image and mask, which cost nothing to decode, and an HEVC bitstream for each level.

    A GeneratorBasedBuilder would need TensorFlow as soon as the data outgrew a gigabyte.
    """

    VERSION = tfds.core.Version("1.1.0")

    def __init__(self, files: FolderSet, preparation: Preparation, digest: str, cache: Path) -> None:
        self._files, self._preparation = files, preparation
        config = tfds.core.BuilderConfig(name=digest, description=f"{files.name}: {preparation}")
        super().__init__(data_dir=cache, config=config, file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        size = self._preparation.size
        # A mask or a second input that a sample lacks is stored empty.
        shapes = {CLEAN: (size, size, 3)} | dict.fromkeys(("mask", "second", *self._preparation.levels), (None,))
        features = {key: tfds.features.Tensor(shape=s, dtype=np.uint8, encoding="bytes") for key, s in shapes.items()}
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _shard_iterators_per_split(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        examples, count = enumerate(self._files.read_all(self._example)), len(self._files.names)
        # The last shard takes all that is left, and so meets the refusal of bad files.
        lengths = [_SHARD] * ((count - 1) // _SHARD) + [None]
        return {"samples": [functools.partial(itertools.islice, examples, length) for length in lengths]}

    def _example(self, sample: Sample) -> dict[str, np.ndarray]:
        photo, qps, nothing = sample.photos[CLEAN], self._preparation.qps_of(sample.name), np.empty(0, np.uint8)
        return {
            CLEAN: photo,
            "mask": nothing if sample.mask is None else sample.mask.ravel(),
            "second": next(iter(sample.second.values()), nothing).ravel(),
            **{level: np.frombuffer(hevc.encode(photo, qp), np.uint8) for level, qp in qps.items()},
        }


class PreparedSet:
    """Builds the cache for these pairs unless it exists, and reads samples from it."""

    def __init__(self, name: str, pairs: list[Pair], preparation: Preparation, cache: Path) -> None:
        hevc.check_settings(preparation.qps, preparation.size)
        files = FolderSet(name, pairs, preparation.size)
        self.name, self.names = name, files.names
        self._kinds = [pair.kind for pair in pairs]
        self.levels = (CLEAN, *preparation.levels)
        self.digest = _digest([self.names, list(map_threaded(_contents, pairs))])
        key = _digest([self.digest, dataclasses.astuple(preparation), hevc.ENCODER])
        cache.mkdir(parents=True, exist_ok=True)
        tfds.disable_progress_bar()
        with FileLock(cache / f".{key}.lock"), contextlib.redirect_stdout(io.StringIO()):
            builder = CisodPairs(files, preparation, key, cache.absolute())
            builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
        self._records = builder.as_data_source("samples")

    def read(self, index: int, levels: Sequence[str]) -> Sample:
        record = self._records[index]
        photos = {level: record[level] if level == CLEAN else hevc.decode(record[level].tobytes()) for level in levels}
        shape, mask, second = record[CLEAN].shape, record["mask"], record["second"]
        seconds = {self._kinds[index]: second.reshape(shape)} if second.size else {}
        return Sample(self.names[index], mask.reshape(shape[:2]) if mask.size else None, photos, seconds)


def _contents(pair: Pair) -> list[str]:
    """Contents rather than times of change: a copy of a data set is the same data set, and an edit never is."""
    paths = pair.image, pair.mask, pair.second and pair.second.path
    kind = [f"{pair.kind} {pair.second.frames_ahead}"] if pair.second else []
    return [hashlib.sha256(path.read_bytes()).hexdigest() for path in paths if path] + kind


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
