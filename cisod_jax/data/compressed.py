"""A data set at its compression levels. Training, evaluation and `cisod compress` all read it from here."""

import dataclasses
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cisod_jax.data import codecs
from cisod_jax.data.cache import PictureCache
from cisod_jax.data.samples import CLEAN, DataSet, Sample
from cisod_jax.files import map_threaded, progress
from cisod_jax.images import Photo

RANDOM_QP = "qp_random"


class CompressedSet:
    """Encodes a picture when it is first read. With a `seed`, each has the one level RANDOM_QP, drawn from `levels`."""

    def __init__(self, clean: DataSet, levels: Sequence[str], cache: Path, seed: int | None = None) -> None:
        self.name, self.names, self._clean, self._seed = clean.name, clean.names, clean, seed
        self.levels = (CLEAN, *(levels if seed is None else [RANDOM_QP]))
        self._codecs = {level: codecs.parse(level) for level in levels}
        self._caches = {x: PictureCache(cache / "bitstreams", [x, codecs.encoders([x])]) for x in levels}

    def true_level(self, name: str, level: str) -> str:
        """The draw depends on the name alone, so adding images changes no other image's level."""
        if level != RANDOM_QP:
            return level
        draw = np.random.default_rng([self._seed or 0, zlib.crc32(name.encode(errors="replace"))])
        return list(self._caches)[draw.integers(len(self._caches))]

    def damage(self, photo: Photo, level: str) -> tuple[Photo, int]:
        """The photo after encoding and decoding, and the bits that it took."""
        bitstream = self._bitstream(photo, level)
        return self._codecs[level][0].decode(bitstream), 8 * len(bitstream)

    def read(self, index: int, levels: Sequence[str]) -> Sample:
        sample = self._clean.read(index, [CLEAN] if levels else [])
        photos, bits = {}, {}
        for level in levels:
            photo = photos[level] = sample.photos[CLEAN]
            if level != CLEAN:
                photos[level], bits[level] = self.damage(photo, self.true_level(sample.name, level))
        return dataclasses.replace(sample, photos=photos, bits=bits)

    def encode(self, indices: range) -> None:
        """Encodes what is missing now, on all cores, so that training does not wait for it."""

        def encode(index: int) -> None:
            sample = self._clean.read(index, [CLEAN])
            for level in self.levels[1:]:
                self._bitstream(sample.photos[CLEAN], self.true_level(sample.name, level))

        for _ in progress(map_threaded(encode, indices), f"compressing {self.name}", len(indices)):
            pass

    def _bitstream(self, photo: Photo, level: str) -> bytes:
        cache, (codec, setting) = self._caches[level], self._codecs[level]
        return cache.get(photo) or cache.put(photo, codec.encode(photo, setting))
