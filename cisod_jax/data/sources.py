"""From what a user names, a folder or "duts", to data sets."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from cisod_jax.data.layouts import Pair, Split, find_pairs
from cisod_jax.data.samples import names_of
from cisod_jax.errors import InputError

DUTS_URL = "https://saliencydetection.net/duts/download"


@dataclass(frozen=True)
class Sources:
    cache: Path
    duts_url: str = DUTS_URL

    def find(self, names: Sequence[str], split: Split) -> dict[str, list[Pair]]:
        """The pairs of each data set, by its short name."""
        folders = [self._folder(name, split) for name in names]
        return {name: find_pairs(folder, split) for name, folder in zip(names_of(folders), folders, strict=True)}

    def _folder(self, name: str, split: Split) -> Path:
        if name != "duts" or Path(name).is_dir():
            return Path(name).expanduser()
        part = "DUTS-TR" if split == "train" else "DUTS-TE"
        folder = self.cache.absolute() / "downloads" / part
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                _download(f"{self.duts_url.rstrip('/')}/{part}.zip", folder)
        return folder


def _download(url: str, folder: Path) -> None:
    """`folder` appears only when the archive is unpacked whole. TFDS's own unpacking needs TensorFlow."""
    import tensorflow_datasets as tfds  # Slow to import, and scoring clean folders does not need it.

    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        try:
            archive = tfds.download.DownloadManager(download_dir=scratch).download(url)
            shutil.unpack_archive(archive, Path(scratch, "unpacked"), "zip")
        except Exception as error:  # TFDS passes on the errors of requests, besides its own.
            raise InputError(
                f"cannot download and unpack {url} ({type(error).__name__}); get it yourself and name its folder"
            ) from error
        Path(scratch, "unpacked").rename(folder)
