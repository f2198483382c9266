"""The training loop."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jax
from tqdm import tqdm

from cisod_jax import hardware
from cisod_jax.errors import InputError
from cisod_jax.training.checkpoints import Checkpoints
from cisod_jax.training.logs import Logs
from cisod_jax.training.stage import Metrics, Stage, Variables, compile_step, initial_state


@dataclass(frozen=True)
class Intervals:
    """In steps. None of them changes the weights."""

    log: int
    validate: int
    checkpoint: int


def train(stage: Stage, folder: Path, every: Intervals) -> Variables:
    """Trains from the newest checkpoint in `folder`, if there is one, and returns the last step's variables."""
    copied, split = hardware.shardings()
    step_function = compile_step(stage)
    with Checkpoints(folder / "checkpoints") as checkpoints:
        start, state = checkpoints.restore(initial_state(stage))
        state, constants = jax.device_put((state, stage.constants), copied)
        batches = stage.batches(start)  # It may first fill a cache.
        print(f"{stage.name}: {f'resuming at step {start} of {stage.steps}' if start else f'{stage.steps} steps'}")
        bar = tqdm(desc=stage.name, total=stage.steps, initial=start, unit="step", smoothing=0.05, disable=None)
        with bar, Logs(folder, stage, start, bar) as logs, _deferred_interrupt() as interrupted:
            window: list[Metrics] = []
            began = time.perf_counter()
            for step, batch in enumerate(batches, start + 1):
                state, metrics = step_function(state, constants, jax.device_put(batch, split), step)
                jax.block_until_ready(
                    window[-1:]
                )  # One step stays queued: the device never idles, and the bar is true.
                window.append(metrics)
                bar.update()

                stopping, last = interrupted.is_set(), step == stage.steps
                saving = step % every.checkpoint == 0 or last or stopping
                validating = step % every.validate == 0 or last
                if step % every.log == 0 or saving or validating:
                    means = _finite_means(window, stage.name, step)
                    logs.training(step, means, (time.perf_counter() - began) / len(window))
                    if validating and stage.validate:
                        logs.validation(step, *stage.validate(jax.device_get(state.variables)))
                    if saving:
                        checkpoints.save(step, state)
                    window, began = [], time.perf_counter()
                if stopping:
                    raise KeyboardInterrupt(f"{stage.name} is saved at step {step}; the same command resumes it")
    return jax.device_get(state.variables)


def _finite_means(window: list[Metrics], stage: str, step: int) -> dict[str, float]:
    values = jax.device_get(window)
    means = {name: sum(float(metrics[name]) for metrics in values) / len(values) for name in values[0]}
    if not math.isfinite(means["loss"]):
        raise InputError(
            f"the {stage}'s loss is not finite by step {step}; try a lower learning rate in a new --workdir"
        )
    return means


@contextlib.contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turns Ctrl-C and SIGTERM into an event, so that the loop can save first. A second signal acts at once."""
    event = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.getsignal(number) for number in signals}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def defer(*_: object) -> None:
        event.set()
        restore()

    for number in signals:
        signal.signal(number, defer)
    try:
        yield event
    finally:
        restore()
