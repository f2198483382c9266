"""Trees of NumPy arrays in orbax folders, wherever those lie."""

import contextlib
import glob
import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorstore
from flax.traverse_util import unflatten_dict


def save_arrays(folder: Path, name: str, tree: Any) -> None:
    """The folder appears only when it is whole. Like orbax, it must be called by every process."""
    from orbax.checkpoint import v1 as ocp  # Slow to import, and the package's own models do without it.

    folder.parent.mkdir(parents=True, exist_ok=True)
    with _plain_path(folder.parent) as parent:
        ocp.save_checkpointables(parent / folder.name, {name: tree})


def load_arrays(folder: Path, name: str) -> Any:
    from orbax.checkpoint import v1 as ocp

    unmerged = folder / name / "ocdbt.process_0"
    if unmerged.is_dir() and not (folder / name / "manifest.ocdbt").exists():
        # Release 0.1 left this under a path with brackets: orbax did not find the process's store, which is whole.
        with tempfile.TemporaryDirectory() as scratch:
            mended = shutil.copytree(folder, Path(scratch, "arrays"))
            shutil.copytree(unmerged, mended / name, dirs_exist_ok=True)
            return ocp.load_checkpointables(mended)[name]
    with _plain_path(folder) as plain:
        return ocp.load_checkpointables(plain)[name]


def load_shipped_arrays(folder: Path, name: str) -> Any:
    """`load_arrays` for the package's own folders, whose layout is fixed. Unlike orbax, it waits for no process."""
    leaves = json.loads((folder / name / "_METADATA").read_bytes())["tree_metadata"].values()
    paths = [tuple(part["key"] for part in leaf["key_metadata"]) for leaf in leaves]
    files = {"driver": "file", "path": f"{folder.absolute() / name}/"}
    store = tensorstore.KvStore.open({"driver": "ocdbt", "base": files}).result()
    spec = {"driver": "zarr3", "fill_missing_data_reads": False}
    opened = [tensorstore.open(spec, kvstore=store / f"{'.'.join(path)}/", read=True) for path in paths]
    reads = [array.result().read() for array in opened]
    return unflatten_dict({path: read.result() for path, read in zip(paths, reads, strict=True)})


@contextlib.contextmanager
def _plain_path(folder: Path) -> Iterator[Path]:
    """orbax takes its own path for a glob pattern, so a folder such as runs/[v2] is reached through a link."""
    folder = folder.absolute()
    if glob.escape(str(folder)) == str(folder):
        yield folder
        return
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "link").symlink_to(folder, target_is_directory=True)
        yield Path(scratch, "link")
