"""A labelled image at its compression levels, and the data set that reads such samples straight from files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from cisod_jax import images
from cisod_jax.data.layouts import Pair
from cisod_jax.errors import InputError

CLEAN = "clean"


@dataclass(frozen=True)
class Sample:
    name: str
    mask: images.Grey  # 0 or 255, but soft along the edges once it has been resized.
    photos: dict[str, images.Photo]  # By level.


class DataSet(Protocol):
    name: str
    names: list[str]  # Of its samples.
    levels: tuple[str, ...]

    def read(self, index: int, levels: Sequence[str]) -> Sample: ...


class FolderSet:
    """Clean images at their own size, or resized to `size`."""

    def __init__(self, name: str, pairs: list[Pair], size: int | None) -> None:
        self.name, self.names = name, [pair.name for pair in pairs]
        self.levels: tuple[str, ...] = (CLEAN,)
        self._pairs, self._size = pairs, size

    def read(self, index: int, levels: Sequence[str]) -> Sample:
        pair = self._pairs[index]
        mask = images.read_mask(pair.mask) * np.uint8(255)
        photos = {level: images.read_photo(pair.image) for level in levels}
        if photos and photos[CLEAN].shape[:2] != mask.shape:
            raise InputError(f"{pair.image} is {_size(photos[CLEAN])}, but its mask {pair.mask} is {_size(mask)}")
        height, width = (self._size, self._size) if self._size else mask.shape
        photos = {level: images.resize(photo, height, width) for level, photo in photos.items()}
        return Sample(pair.name, images.resize(mask, height, width), photos)


def names_of(folders: Sequence[Path]) -> list[str]:
    """Short names for tables: the last part of each path, and more of it where that would be ambiguous."""
    parts = [folder.absolute().parts for folder in folders]
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise InputError(f"a folder is named twice among {', '.join(map(str, folders))}")

    def shortest(own: tuple[str, ...]) -> str:
        depth = next(n for n in range(1, len(own) + 1) if sum(other[-n:] == own[-n:] for other in parts) == 1)
        return Path(*own[-depth:]).as_posix()

    return [shortest(own) for own in parts]


def _size(pixels: np.ndarray) -> str:
    return f"{pixels.shape[1]} x {pixels.shape[0]}"
