"""The model folder: an orbax checkpoint of NumPy variables, and model.json, which says what they are."""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict

from cisod_jax.errors import InputError, refuse_any
from cisod_jax.hub.catalogue import FOLDER, MODELS
from cisod_jax.io.files import write_json
from cisod_jax.runtime import processes
from cisod_jax.runtime.arrays import load_arrays, load_shipped_arrays, save_arrays

FORMAT_VERSION = 2
_DESCRIPTION = "model.json"
COMMAND = "command.txt"  # In a run folder: the command line that started it.


def is_model(folder: Path) -> bool:
    return (folder / _DESCRIPTION).is_file()


def save_model(folder: Path, description: dict[str, Any], variables: Mapping[str, Any]) -> None:
    """The folder appears under its name only when it is whole. Like orbax, it must be called by every process."""
    plain = hashlib.sha256(os.fsencode(folder.name)).hexdigest()[:8]  # The name itself may be a pattern to orbax.
    partial, replaced = (folder.absolute().with_name(f".model-{plain}.{state}") for state in ("partial", "replaced"))
    arrays = jax.tree.map(np.asarray, dict(variables))

    def clear() -> None:
        if folder.exists() and not is_model(folder) and any(folder.iterdir()):
            raise InputError(f"{folder} holds other files than a model, and will not be replaced")
        for leftover in (partial, replaced):
            shutil.rmtree(leftover, ignore_errors=True)

    def describe() -> None:
        for marker in partial.glob("commit_success.txt"):  # orbax puts the path in it, and models get shared.
            marker.write_bytes(b"")
        write_json(partial / _DESCRIPTION, {"format_version": FORMAT_VERSION, **description})

    def verify() -> None:
        if digest(load_model(partial)[1]) != digest(arrays):
            raise InputError(f"the model for {folder} reads back otherwise than it was written; check the disk")

    def finish() -> None:
        if folder.exists():
            folder.rename(replaced)
        partial.rename(folder)
        shutil.rmtree(replaced, ignore_errors=True)

    processes.once(clear)
    save_arrays(partial, "variables", arrays)
    processes.once(describe)
    processes.everywhere(verify)  # orbax waits for every process when it reads, too.
    processes.once(finish)


def load_model(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The description and the variables of a model folder, or of the one inside a run or stage folder."""
    found = next((candidate for candidate in (folder, folder / "model") if is_model(candidate)), None)
    if found is None:
        raise InputError(f"{folder} is not a finished model: {_why_unfinished(folder)}")
    try:
        description = json.loads((found / _DESCRIPTION).read_bytes())
        if (version := description.pop("format_version")) > FORMAT_VERSION:
            raise InputError(
                f"{found} has format {version}, but this cisod_jax reads up to {FORMAT_VERSION}; upgrade it"
            )
        return description, (load_shipped_arrays if found.parent == FOLDER else load_arrays)(found, "variables")
    except InputError:
        raise
    except Exception as error:  # orbax reports damage as a bare Exception.
        raise InputError(f"the model in {found} is damaged: {str(error).partition(chr(10))[0][:200]}") from error


def _why_unfinished(folder: Path) -> str:
    if not folder.exists():
        return f"no such folder, nor one of the models {', '.join(MODELS)}"
    if not any(folder.glob("*/config.json")) and not (folder / "checkpoints").is_dir():
        return f"it has no {_DESCRIPTION}"
    command = next((path for path in (folder / COMMAND, folder.parent / COMMAND) if path.is_file()), None)
    again = f": {command.read_text(errors='replace').strip()}" if command else ""
    return f"its training has not ended. To resume it, run the same command or call again{again}"


def check_shapes(source: object, found: Mapping[str, Any], expected: Mapping[str, Any]) -> None:
    """Flax ignores surplus variables and finds missing ones late, so every tree from a file is compared first."""
    have, want = ({key: x.shape for key, x in flatten_dict(tree, sep="/").items()} for tree in (found, expected))
    problems = [
        f"{key}: {have.get(key, 'missing')}, but the network has {want.get(key, 'no such tensor')}"
        for key in sorted(have.keys() | want.keys())
        if have.get(key) != want.get(key)
    ]
    refuse_any(f"{source} does not fit the network", problems)


def digest(variables: Mapping[str, Any]) -> str:
    state = hashlib.sha256()
    for leaf in jax.tree.leaves(variables):
        state.update(np.ascontiguousarray(leaf).data)
    return state.hexdigest()[:16]
