"""Scores of a detector, or of a folder of maps, on a data set."""

import itertools
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from tqdm import tqdm

from cisod_jax import images
from cisod_jax.data.samples import CLEAN, DataSet, Sample
from cisod_jax.errors import InputError, refuse_any
from cisod_jax.files import map_threaded
from cisod_jax.inference.detector import Detector
from cisod_jax.listing import by_name
from cisod_jax.metrics.scores import Scores, Terms, Truth

Maps = Iterable[tuple[images.Grey, dict[str, np.ndarray]]]  # Each image's mask, and its map at each level.


def detector_maps(detector: Detector, data: DataSet, levels: Sequence[str]) -> Maps:
    def read(index: int) -> tuple[images.Grey, list[images.Photo]]:
        sample = data.read(index, levels)
        return _mask(sample), [detector.prepare(sample.photos[level], sample.second) for level in levels]

    ahead, behind = itertools.tee(map_threaded(read, range(len(data.names))))
    maps = detector.run(photo for _, photos in ahead for photo in photos)
    return ((mask, {level: next(maps) for level in levels}) for mask, _ in behind)


def stored_maps(folder: Path, data: DataSet, levels: Sequence[str]) -> Maps:
    """Maps named like the masks: in `folder` itself, or in a subfolder for each level. Gaps are refused at once."""
    paths = {}
    for level in levels:
        place = folder if levels == (CLEAN,) and not (folder / CLEAN).is_dir() else folder / level
        if not place.is_dir():
            raise InputError(f"there is no folder {place}")
        paths[level] = _under_shared_folders(by_name(place, prefer_png=True), data.names)
        missing = [name for name in data.names if name not in paths[level]]
        refuse_any(f"{place} lacks {len(missing)} of the {len(data.names)} maps of {data.name}", missing)

    def read(index: int) -> tuple[images.Grey, dict[str, np.ndarray]]:
        sample = data.read(index, ())
        return _mask(sample), {level: images.read_map(paths[level][sample.name]) for level in levels}

    return map_threaded(read, range(len(data.names)))


def score(maps: Maps, label: str, count: int, stretch: bool = True) -> dict[str, dict[str, float]]:
    """The nine measures at each level. Maps are 8-bit or probabilities, and are resized to their masks."""

    def compare(job: tuple[images.Grey, dict[str, np.ndarray]]) -> dict[str, Terms]:
        mask, by_level = job
        truth = Truth(mask > 128)
        resized = {level: images.resize(pixels, *mask.shape) for level, pixels in by_level.items()}
        return {
            level: truth.compare(x if x.dtype == np.uint8 else images.to_grey(x), stretch)
            for level, x in resized.items()
        }

    totals: dict[str, Scores] = {}
    compared: Iterator[dict[str, Terms]] = map_threaded(compare, maps)
    for terms in tqdm(compared, label, count, leave=False, unit="image", disable=None):
        for level, term in terms.items():
            totals.setdefault(level, Scores()).add(term)
    return {level: total.result() for level, total in totals.items()}


def _under_shared_folders(maps: dict[str, Path], names: Sequence[str]) -> dict[str, Path]:
    """Maps usually lack the folders that all names start with, such as DAVIS's 480p or PASCAL-S's pascal."""
    shared = PurePosixPath(posixpath.commonpath([posixpath.dirname(name) for name in names]))
    return {str(folder / name): path for folder in (shared, *shared.parents) for name, path in maps.items()}


def _mask(sample: Sample) -> images.Grey:
    assert sample.mask is not None, "only labelled data can be scored"
    return sample.mask
