"""Writing files whole, and working through many of them at once."""

import json
import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

_Out = TypeVar("_Out")


def write_whole(path: Path, content: bytes) -> None:
    """Writes beside `path` and renames, so that a killed process leaves no half file under the real name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def write_json(path: Path, value: Any) -> None:
    write_whole(path, (json.dumps(value, indent=2) + "\n").encode())


def build_once(folder: Path, build: Callable[[Path], None]) -> Path:
    """Unless `folder` exists, lets `build` make it in a scratch folder and renames it. Other processes wait."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                build(Path(scratch, "partial"))
                Path(scratch, "partial").rename(folder)
    return folder


def map_threaded(function: Callable[..., _Out], *arguments: Iterable[Any]) -> Iterator[_Out]:
    """`map` on all cores. Unlike `Executor.map` it runs only a little ahead, so memory stays flat."""
    workers = os.cpu_count() or 1
    pending: deque[Future[_Out]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for items in zip(*arguments, strict=True):
            pending.append(pool.submit(function, *items))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
