"""Starting JAX for a job."""

import logging
import os
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
from jax.experimental.compilation_cache import compilation_cache

from cisod_jax.runtime import cache_limit, hardware, limits
from cisod_jax.runtime.folders import cache_folder
from cisod_jax.runtime.pruning import COMPILED


def start_jax(precision: str, join: Callable[[], None] = lambda: None) -> None:
    """Tunes the process, and names the device so that a GPU left unused is noticed. `join` meets other processes.

    It may be called again. Once JAX has computed anything, its threads and XLA's flags stay as they are.
    """
    hardware.keep_freed_memory()
    limits.limit_threads()
    flags = os.environ.get("XLA_FLAGS", "")
    if Path("/dev/nvidiactl").exists() and hardware.QUICK_GPU_COMPILING not in flags:
        os.environ["XLA_FLAGS"] = f"{hardware.QUICK_GPU_COMPILING} {flags}"  # The user's own come last, and win.
    if cache_limit.hold(cache_programs()) == _own_folder():  # A job's small programs add up.
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    logging.getLogger("absl").setLevel(logging.CRITICAL)  # TFDS and orbax log what they raise, and much else.
    join()
    print(f"Device: {hardware.describe_devices(precision)}", flush=True)


def cache_programs() -> Path:
    """In our cache, unless JAX has been given one. Gives the folder. JAX keeps only what is slow to compile."""
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(_own_folder()))
        compilation_cache.reset_cache()  # JAX looks for a cache only once, and may have looked already.
    folder = Path(jax.config.values["jax_compilation_cache_dir"])
    if not isinstance(warnings.showwarning, _DropDamagedPrograms):
        warnings.showwarning = _DropDamagedPrograms(folder, warnings.showwarning)
    return folder


def _own_folder() -> Path:
    return cache_folder().absolute() / COMPILED


@dataclass(frozen=True)
class _DropDamagedPrograms:
    """JAX warns of an entry that a kill or a full disk cut short, but never replaces it. So the warning deletes it."""

    folder: Path
    show_others: Callable[..., None]

    def __call__(self, message: Any, *arguments: Any, **keywords: Any) -> None:
        if damaged := re.match(r"Error \w+ persistent compilation cache entry for '(\w+)'", str(message)):
            for entry in self.folder.glob(f"{damaged[1]}-*"):
                entry.unlink(missing_ok=True)
        else:
            self.show_others(message, *arguments, **keywords)
