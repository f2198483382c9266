"""A training run, from the name of a config to a detector."""

import contextlib
import dataclasses
import functools
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from cisod_jax.data.scenes import write_scenes
from cisod_jax.errors import InputError
from cisod_jax.hub.store import COMMAND
from cisod_jax.inference.detector import Detector
from cisod_jax.io.files import write_whole
from cisod_jax.io.guards import exclusive
from cisod_jax.methods import released
from cisod_jax.methods.config import Overrides, as_texts, load_config
from cisod_jax.methods.job import Job
from cisod_jax.methods.own import Own
from cisod_jax.runtime import processes
from cisod_jax.runtime.start import start_jax

_METHODS = ("supervised", "finetune", "hpl", "usod", "refiner")  # Modules with `check(config, job)` and `run`.
_DEMO_SCENES = {"train": 480, "test": 48}


def default_workdir(name: str, demo: bool) -> Path:
    file, _, variant = name.partition(":")
    return Path("runs", "-".join(filter(None, [Path(file).stem, *variant.split(","), "demo" * demo])))


def train(
    name: str, overrides: Overrides, job: Job, join: Callable[[], None] = lambda: None, command: str = ""
) -> Detector:
    """Without data, it runs a demo. `join` meets other processes, and `command` is kept as the way to resume."""
    if not job.data and job.test:
        raise InputError("--test needs --data; to score a finished model, use cisod evaluate")
    config, job = configure(name, overrides, job)
    if not job.data:
        print("No --data: this is a short demo on generated scenes, and its scores say nothing about real photos.")
    start_jax(config.precision, join)
    released.adopt_run(config, job.workdir, job.overridden)
    method = method_of(config)
    method.check(config, job)
    with contextlib.ExitStack() as stack:
        processes.once(lambda: stack.enter_context(exclusive(job.workdir)))
        if command and not any(job.workdir.glob("*/checkpoints")):
            processes.once(lambda: write_whole(job.workdir / COMMAND, command.encode(errors="surrogateescape")))
        return method.run(config, job if job.data else _with_scenes(job, config.data.size))


def configure(name: str, overrides: Overrides, job: Job) -> tuple[ConfigDict, Job]:
    """The job gains the values that the config file names, unless it has its own."""
    config = load_config(name, overrides, demo=not job.data)
    job.protect_models()
    own = {key: config.get(key) if value is None else value for key, value in vars(job.own).items()}
    return config, dataclasses.replace(job, own=Own(**own), overridden=list(as_texts(overrides)))


def method_of(config: ConfigDict) -> Any:
    if config.get("method") not in _METHODS:
        raise InputError(f"config.method must be one of {', '.join(_METHODS)}")
    return importlib.import_module(f"cisod_jax.methods.{config.method}")


def _with_scenes(job: Job, size: int) -> Job:
    training, test = folders = [job.workdir / f"scenes-{split}" for split in _DEMO_SCENES]
    for seed, (folder, count) in enumerate(zip(folders, _DEMO_SCENES.values(), strict=True)):
        processes.once(functools.partial(write_scenes, folder, count, size, seed))
    return dataclasses.replace(job, data=[str(training)], test=[str(test)])
