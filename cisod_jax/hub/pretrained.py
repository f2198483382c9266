"""Pretrained backbones, by Hugging Face id or from a file."""

import functools
import hashlib
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from cisod_jax.errors import InputError
from cisod_jax.hub.tensors import PYTORCH_SUFFIXES, read_tensors
from cisod_jax.models.backbones import BACKBONES

_FILE = "model.safetensors"


def load_backbone(variant: str, source: str, expected: Mapping[str, Any], sha256: str | None = None) -> dict[str, Any]:
    """Variables shaped like `expected`. Given `sha256`, only a file with that checksum will do."""
    path = _locate(source)
    with ThreadPoolExecutor(1) as beside:
        variables = beside.submit(
            lambda: BACKBONES[variant].module.import_weights(source, read_tensors(path), expected)
        )
        if sha256 and checksum(source) != sha256:
            raise InputError(
                f"{path} is damaged, or is not the backbone that this model was trained on (SHA-256 {sha256}); "
                "delete it and get it again"
            )
    return variables.result()


def checksum(source: str) -> str:
    path = _locate(source)
    return _checksum(path, path.stat().st_ctime_ns)


@functools.cache
def _checksum(path: Path, _changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def pinned(source: str) -> tuple[str, str | None]:
    """A Hub id and its revision: the one after an @, or else that in the table of backbones."""
    name, _, revision = source.partition("@")
    return name, revision or next((row.revision for row in BACKBONES.values() if row.hub_id == name), None)


def is_hub_id(source: str) -> bool:
    looks_like_a_file = Path(source).exists() or Path(source).suffix in (".safetensors", *PYTORCH_SUFFIXES)
    return not looks_like_a_file and bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+(@[\w.-]+)?", source))


def _locate(source: str) -> Path:
    """The file itself. The Hub's cache gives a link to it, and deleting that would leave a damaged file in place."""
    path = _download(*pinned(source)) if is_hub_id(source) else Path(source).expanduser()
    if not (path := path / _FILE if path.is_dir() else path).exists():
        raise InputError(f"there is no weight file {path}")
    return path.resolve() if is_hub_id(source) else path


def _download(name: str, revision: str | None) -> Path:
    """Once: a cached file is used without asking the Hub."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # Slow to import; a file does not need it.

    if isinstance(cached := try_to_load_from_cache(name, _FILE, revision=revision), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(name, _FILE, revision=revision))
    except Exception as error:  # The Hub's client passes on the errors of whichever HTTP library it uses.
        raise InputError(
            f"cannot download the weights {name} ({type(error).__name__}). Check the name, or save "
            f"https://huggingface.co/{name}/resolve/{revision or 'main'}/{_FILE} anywhere and name it: "
            "--config.weights=FILE to train, --backbone FILE to use a model, or load(backbone=FILE)"
        ) from error
