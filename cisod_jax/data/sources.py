"""From what a user names, a folder or "duts", to data sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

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
        import tensorflow_datasets as tfds  # Slow to import, and scoring clean folders does not need it.

        part = "DUTS-TR" if split == "train" else "DUTS-TE"
        url = f"{self.duts_url.rstrip('/')}/{part}.zip"
        try:
            manager = tfds.download.DownloadManager(download_dir=self.cache.absolute() / "downloads")
            return Path(manager.download_and_extract(url)) / part
        except Exception as error:  # TFDS passes on the errors of requests and of zipfile, besides its own.
            raise InputError(
                f"cannot download and unpack {url} ({type(error).__name__}); get it yourself and name its folder"
            ) from error
