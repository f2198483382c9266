"""Resized training sets, built once by TFDS and kept under a digest of their files and their size."""

import contextlib
import functools
import io
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from filelock import FileLock

from cisod_jax.data.cache import digest_of
from cisod_jax.data.layouts import Pair
from cisod_jax.data.samples import CLEAN, FolderSet, Sample, digest_pairs

_SHARD = 1000  # Samples. TFDS holds one shard in memory while it writes.


class CisodPairs(tfds.core.ShardBasedBuilder):
    """Raw pixels of each image, mask and second input, which cost nothing to decode.

    A GeneratorBasedBuilder would need TensorFlow as soon as the data outgrew a gigabyte.
    """

    VERSION = tfds.core.Version("2.0.0")

    def __init__(self, files: FolderSet, size: int, digest: str, cache: Path) -> None:
        self._files, self._size = files, size
        config = tfds.core.BuilderConfig(name=digest, description=f"{files.name} at {size} px")
        super().__init__(data_dir=cache, config=config, file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        # A mask or a second input that a sample lacks is stored empty.
        shapes = {CLEAN: (self._size, self._size, 3), "mask": (None,), "second": (None,)}
        features = {key: tfds.features.Tensor(shape=s, dtype=np.uint8, encoding="bytes") for key, s in shapes.items()}
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _shard_iterators_per_split(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        examples, count = enumerate(self._files.read_all(_example)), len(self._files.names)
        # The last shard takes all that is left, and so meets the refusal of bad files.
        lengths = [_SHARD] * ((count - 1) // _SHARD) + [None]
        return {"samples": [functools.partial(itertools.islice, examples, length) for length in lengths]}


class PreparedSet:
    """Builds the cache for these pairs unless it exists, and reads samples from it."""

    def __init__(self, name: str, pairs: list[Pair], size: int, cache: Path) -> None:
        files = FolderSet(name, pairs, size)
        self.name, self.names, self.levels = name, files.names, files.levels
        self._kinds = [pair.kind for pair in pairs]
        self.digest = digest_pairs(pairs)
        key = digest_of([self.digest, size])
        cache.mkdir(parents=True, exist_ok=True)
        tfds.disable_progress_bar()
        with FileLock(cache / f".{key}.lock"), contextlib.redirect_stdout(io.StringIO()):
            builder = CisodPairs(files, size, key, cache.absolute())
            builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
        # Unlike our builder, the plain one can be sent to worker processes.
        self._records = tfds.builder_from_directory(builder.data_dir).as_data_source("samples")

    def read(self, index: int, levels: Sequence[str]) -> Sample:
        record = self._records[index]
        shape, mask, second = record[CLEAN].shape, record["mask"], record["second"]
        seconds = {self._kinds[index]: second.reshape(shape)} if second.size else {}
        photos = {level: record[level] for level in levels}
        return Sample(self.names[index], mask.reshape(shape[:2]) if mask.size else None, photos, seconds)


def _example(sample: Sample) -> dict[str, np.ndarray]:
    nothing = np.empty(0, np.uint8)
    return {
        CLEAN: sample.photos[CLEAN],
        "mask": nothing if sample.mask is None else sample.mask.ravel(),
        "second": next(iter(sample.second.values()), nothing).ravel(),
    }
