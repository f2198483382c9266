"""Finding pictures and videos in folders."""

import unicodedata
from collections import defaultdict
from pathlib import Path

from cisod_jax.errors import refuse_any

PICTURES = frozenset(".jpg .jpeg .jfif .png .webp .bmp .tif .tiff .gif .avif .heic .heif .ppm .pgm".split())  # noqa: SIM905
VIDEOS = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi"})


def visible(folder: Path) -> list[Path]:
    """The folder's entries, sorted, without the hidden ones that archives bring."""
    return [path for path in sorted(folder.iterdir()) if not path.name.startswith(".") and path.name != "__MACOSX"]


def find_files(folder: Path, suffixes: frozenset[str] = PICTURES) -> list[Path]:
    found: list[Path] = []
    for path in visible(folder):
        if path.is_dir():
            if not folder.resolve().is_relative_to(path.resolve()):  # A link may point back up the tree.
                found += find_files(path, suffixes)
        elif path.suffix.lower() in suffixes:
            found.append(path)
    return found


def name_in(folder: Path, path: Path) -> str:
    """What pairs a file with others: its path below `folder`, without the suffix."""
    return unicodedata.normalize("NFC", path.relative_to(folder).with_suffix("").as_posix())


def by_name(folder: Path, *, prefer_png: bool = False) -> dict[str, Path]:
    """The pictures below `folder`. With `prefer_png`, a stray JPEG beside a PNG of the same name is passed over."""
    candidates = defaultdict(list)
    for path in find_files(folder):
        candidates[name_in(folder, path)].append(path)
    if prefer_png:
        for paths in candidates.values():
            paths[:] = [path for path in paths if path.suffix.lower() == ".png"] or paths
    clashes = [" and ".join(map(str, paths)) for paths in candidates.values() if len(paths) > 1]
    refuse_any("files are told apart by name, but these share one", clashes)
    return {name: paths[0] for name, paths in candidates.items()}
