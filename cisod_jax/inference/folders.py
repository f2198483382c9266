"""Saliency maps for files and folders."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cisod_jax import images
from cisod_jax.errors import InputError, refuse_any
from cisod_jax.files import map_threaded
from cisod_jax.inference.detector import BATCH_SIZE, Detector
from cisod_jax.listing import by_name, find_files, name_in
from cisod_jax.second_input import SecondInput


def plan_outputs(inputs: Sequence[Path], out: Path) -> dict[Path, Path]:
    """The map's path for each picture. Folders keep their subfolders. Refuses whatever would lose a file."""
    refuse_any("there is no such file or folder", [str(path) for path in inputs if not path.exists()])
    plan = {}
    for given in inputs:
        if not given.is_dir():
            plan[given] = out / f"{given.stem}.png"
            continue
        if out.resolve().is_relative_to(given.resolve()):
            raise InputError(f"--out {out} lies in the input folder {given}; choose one outside it")
        plan |= {path: out / path.relative_to(given).with_suffix(".png") for path in find_files(given)}
    if not plan:
        raise InputError(f"there are no pictures in {', '.join(map(str, inputs))}")

    writers = defaultdict(list)
    for source, target in plan.items():
        writers[str(target).casefold()].append(source)  # Many disks ignore case.
    clashes = [f"{' and '.join(map(str, same))} -> {plan[same[0]]}" for same in writers.values() if len(same) > 1]
    refuse_any("these maps would overwrite each other; rename the pictures or predict them apart", clashes)
    # Beside a photo, a PNG of the same name is more likely the user's own picture than an earlier map.
    sources = {source.resolve() for source in plan}
    folders = {source.parent.resolve() for source in plan}
    at_risk = [
        str(t) for t in plan.values() if t.exists() and (t.resolve() in sources or t.parent.resolve() in folders)
    ]
    refuse_any("these pictures would be overwritten; choose another --out", at_risk)
    return plan


def match_seconds(plan: dict[Path, Path], out: Path, kind: str, given: Path) -> dict[Path, SecondInput]:
    """The second input of each picture: `given` itself for a single one, or its namesake in that folder."""
    if given.is_file() and len(plan) == 1:
        files = {name_in(out, target): given for target in plan.values()}
    elif given.is_dir():
        files = by_name(given)
    else:
        raise InputError(f"{given} must be a folder of {kind} pictures, or one such picture for one photo")
    found = {source: files.get(name_in(out, target)) for source, target in plan.items()}
    refuse_any(f"these have no {kind} picture in {given}", [str(source) for source, path in found.items() if not path])
    if out.resolve() == (given if given.is_dir() else given.parent).resolve() and any(
        t.exists() for t in plan.values()
    ):
        raise InputError(f"maps in {out} could overwrite the {kind} pictures; choose another --out")
    return {source: SecondInput(kind, path) for source, path in found.items() if path}


def write_maps(detector: Detector, plan: dict[Path, Path], seconds: dict[Path, SecondInput]) -> list[str]:
    """Writes the map of every readable picture, and returns what is wrong with the others."""
    problems: list[str] = []

    def read(source: Path) -> tuple[images.Photo, tuple[int, ...], Path] | None:
        try:
            photo = images.read_photo(source)
            second = {seconds[source].kind: seconds[source].read(photo)} if seconds else {}
        except InputError as error:
            problems.append(str(error))
            return None
        return detector.prepare(photo, second), photo.shape[:2], plan[source]

    def write(probabilities: np.ndarray, job: tuple[images.Photo, tuple[int, ...], Path]) -> None:
        _, size, target = job
        images.write_png(target, images.to_grey(images.resize(probabilities, *size)))

    ahead, behind = itertools.tee(filter(None, map_threaded(read, plan)))
    maps = detector.run((photo for photo, _, _ in ahead), BATCH_SIZE if len(plan) >= BATCH_SIZE else 1)
    for _ in tqdm(map_threaded(write, maps, behind), "predicting", len(plan), unit="image", disable=None):
        pass
    return sorted(problems)
