"""Finds the images and masks of a data set, in the folder layouts of the public ones, and pairs them by name."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cisod_jax.errors import InputError, refuse_any
from cisod_jax.images import find_pictures, is_hidden

Split = Literal["train", "test"]

# A folder's name is an optional prefix, such as "DUTS-TR" or "train", and then its role.
_ROLES = {
    "images": "images?|imgs?|rgb|jpegimages",
    "masks": "masks?|gts?|labels?|annotations?|ground_?truth(?:_mask)?|gt_object_level|pixelwisegt-new-png",
}
_SPLIT_WORDS: dict[Split, set[str]] = {"train": {"train", "training", "tr"}, "test": {"test", "testing", "te"}}
_DEEPEST = 3


@dataclass(frozen=True)
class Pair:
    name: str  # The path below the image folder, without its suffix.
    image: Path
    mask: Path


def find_pairs(root: Path, split: Split) -> list[Pair]:
    """`split` decides only where `root` holds a training and a test part side by side."""
    if not root.is_dir():
        raise InputError(f"{root} is a file, not a folder" if root.exists() else f"there is no folder {root}")
    pairs, problems = [], []
    image_folders = _image_folders(root, split)
    for image_folder in image_folders:
        mask_folder = _sibling(image_folder, "masks")
        clip = f"{image_folder.parent.name}/" if len(image_folders) > 1 else ""
        images, masks = by_name(image_folder), by_name(mask_folder, prefer_png=True)
        pairs += [Pair(clip + name, image, masks[name]) for name, image in images.items() if name in masks]
        problems += [f"{mask} has no image" for name, mask in masks.items() if name not in images]
        # Video sets such as FBMS label only some frames of each clip.
        clips = {Path(name).parent for name in masks if "/" in name and image_folder.name == "JPEGImages"}
        unmasked = [name for name in images if name not in masks and Path(name).parent not in clips]
        problems += [f"{images[name]} has no mask" for name in unmasked]
    refuse_any(f"{root} has unpaired files", problems)
    if not pairs:
        raise InputError(f"there are no pictures in {image_folders[0]}")
    return pairs


def by_name(folder: Path, *, prefer_png: bool = False) -> dict[str, Path]:
    """The pictures below `folder`. With `prefer_png`, a stray JPEG beside a PNG of the same name is passed over."""
    candidates = defaultdict(list)
    for path in find_pictures(folder):
        candidates[unicodedata.normalize("NFC", path.relative_to(folder).with_suffix("").as_posix())].append(path)
    if prefer_png:
        for paths in candidates.values():
            paths[:] = [path for path in paths if path.suffix.lower() == ".png"] or paths
    clashes = [" and ".join(map(str, paths)) for paths in candidates.values() if len(paths) > 1]
    refuse_any("files are paired by name, but these share one", clashes)
    return {name: paths[0] for name, paths in candidates.items()}


def _prefix(folder: Path, role: str) -> str | None:
    match = re.fullmatch(f"(?:(.*?)[-_ ])??(?:{_ROLES[role]})", folder.name.lower())
    return match and (match[1] or "")


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if not is_hidden(path) and path.is_dir()]


def _search(folder: Path, depth: int) -> list[Path]:
    children = _subfolders(folder)
    found = [child for child in children if _prefix(child, "images") is not None]
    return found if found or depth == 1 else [match for child in children for match in _search(child, depth - 1)]


def _image_folders(root: Path, split: Split) -> list[Path]:
    found = _search(root, _DEEPEST)
    if not found:
        if _prefix(root.absolute(), "images") is not None:
            return [root.absolute()]
        raise InputError(f"{root} has no image folder; put the photos in images/ and their masks in masks/")
    of_split = [
        path for path in found if _SPLIT_WORDS[split] & set(re.split(r"[\W_]", str(path.relative_to(root)).lower()))
    ]
    found = of_split or found
    is_clips = all(path.name == "Imgs" and path.parent.parent == found[0].parent.parent for path in found)
    if len(found) > 1 and not is_clips:
        refuse_any(f"{root} holds several data sets; name each one that you want", [str(path) for path in found])
    return found


def _sibling(image_folder: Path, role: str) -> Path:
    found = [path for path in _subfolders(image_folder.parent) if _prefix(path, role) is not None]
    found = [path for path in found if _prefix(path, role) == _prefix(image_folder, "images")] or found
    if len(found) != 1:
        several = f", not {len(found)} ({', '.join(path.name for path in found)})" if found else ""
        raise InputError(f"{image_folder} needs one folder of {role} beside it, such as {role}/{several}")
    return found[0]
