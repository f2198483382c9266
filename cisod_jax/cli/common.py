"""Flags and start-up that the commands share."""

from __future__ import annotations

import argparse
import logging
import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cisod_jax.data.sources import Sources


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "cisod_jax"
    return Path(os.environ.get("CISOD_CACHE") or default).expanduser()


def sources() -> Sources:
    from cisod_jax.data.sources import DUTS_URL, Sources

    return Sources(cache_folder() / "data", os.environ.get("CISOD_DUTS_URL") or DUTS_URL)


def numbers(text: str) -> tuple[int, ...]:
    return tuple(int(number) for number in text.split(","))


def add_levels(parser: argparse.ArgumentParser, remark: str) -> None:
    parser.add_argument("--qp", type=numbers, default=(), metavar="22,27,...", help=f"HEVC levels; {remark}")
    text = "hevc, h264, jpeg, webp or avif, at five settings or at yours, as in jpeg:50,10; repeats"
    parser.add_argument("--codec", action="append", default=[], metavar="NAME[:SETTINGS]", help=text)


def levels(options: argparse.Namespace) -> tuple[str, ...]:
    from cisod_jax.data import codecs

    return (*codecs.HEVC.levels(options.qp), *(level for text in options.codec for level in codecs.ladder(text)))


def add_model(parser: argparse.ArgumentParser) -> None:
    text = "a model folder, such as runs/hpl/model (default: the ready-made detector)"
    parser.add_argument("--model", type=Path, metavar="DIR", help=text)
    add_backbone(parser)


def add_backbone(parser: argparse.ArgumentParser) -> None:
    text = "a local copy of the backbone that the ready-made detector would otherwise download"
    parser.add_argument("--backbone", type=Path, metavar="FILE", help=text)


def add_precision(parser: argparse.ArgumentParser) -> None:
    text = "of the network's products (default: bfloat16 where the hardware gains from it)"
    parser.add_argument("--precision", choices=("auto", "float32", "bfloat16"), default="auto", help=text)


def start_jax(precision: str, join: Callable[[], None] = lambda: None) -> None:
    """Tunes the process, and names the device so that a GPU left unused is noticed. `join` meets other processes."""

    from cisod_jax import hardware

    hardware.keep_freed_memory()
    if Path("/dev/nvidiactl").exists():  # The user's own flags come last, and win.
        os.environ["XLA_FLAGS"] = f"{hardware.QUICK_GPU_COMPILING} {os.environ.get('XLA_FLAGS', '')}"
    _cache_programs(cache_folder() / "compiled")
    logging.getLogger("absl").setLevel(logging.CRITICAL)  # TFDS and orbax log what they raise, and much else.
    join()
    print(f"Device: {hardware.describe_devices(precision)}", flush=True)


def _cache_programs(folder: Path) -> None:
    """JAX warns of an entry that a kill or a full disk cut short, but never replaces it. So the warning deletes it."""
    import jax

    def show(message: Any, *arguments: Any, **keywords: Any) -> None:
        if damaged := re.match(r"Error \w+ persistent compilation cache entry for '(\w+)'", str(message)):
            for entry in folder.glob(f"{damaged[1]}-*"):
                entry.unlink(missing_ok=True)
        else:
            others(message, *arguments, **keywords)

    others, warnings.showwarning = warnings.showwarning, show
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
