"""Guards on a run folder: one process at a time, and no resuming with other settings or data."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from flax.traverse_util import flatten_dict

from cisod_jax.errors import InputError, refuse_any
from cisod_jax.files import write_json


@contextlib.contextmanager
def exclusive(workdir: Path) -> Iterator[None]:
    workdir.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(workdir / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is using {workdir}; wait for it, or choose another --workdir") from None
    with lock:
        yield


def pin_settings(folder: Path, settings: dict[str, Any], *, has_work: bool) -> None:
    """Records what a folder's contents depend on, or refuses if the folder holds work that was done otherwise."""
    path = folder / "config.json"
    if not has_work:
        write_json(path, settings)
        return
    before, now = (flatten_dict(json.loads(text), sep=".") for text in (path.read_bytes(), json.dumps(settings)))
    refuse_any(
        f"{folder} was made with other settings; choose another --workdir, or delete that folder to make it anew",
        [
            f"{key}: {before.get(key)} then, {now.get(key)} now"
            for key in sorted(before | now)
            if before.get(key) != now.get(key)
        ],
    )
