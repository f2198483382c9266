"""metrics.jsonl, TensorBoard events and the lines on the terminal."""

import json
from pathlib import Path
from typing import Self

import numpy as np
from tensorboardX import SummaryWriter
from tqdm import tqdm

from cisod_jax import processes
from cisod_jax.files import write_whole
from cisod_jax.training.stage import Stage


class Logs:
    """Forgets what was logged after step `start`, since those steps are about to run again."""

    def __init__(self, folder: Path, stage: Stage, start: int) -> None:
        self._path, self._stage, self._writes = folder / "metrics.jsonl", stage, processes.is_first()
        print(f"{stage.name}: {f'resuming at step {start} of {stage.steps}' if start else f'{stage.steps} steps'}")
        if self._writes:
            lines = self._path.read_bytes().splitlines(keepends=True) if self._path.exists() else []
            write_whole(self._path, b"".join(x for x in lines if x.endswith(b"\n") and json.loads(x)["step"] <= start))
        self._board = SummaryWriter(
            str(folder / "tensorboard"),
            purge_step=start + 1 if start else None,
            flush_secs=10,
            write_to_disk=self._writes,
        )
        self._bar = tqdm(desc=stage.name, total=stage.steps, initial=start, unit="step", smoothing=0.05, disable=None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()
        self._board.close()

    def advance(self) -> None:
        self._bar.update()

    def training(self, step: int, metrics: dict[str, float]) -> None:
        self._write(step, metrics)
        self._bar.set_postfix(loss=f"{metrics['loss']:.3f}", refresh=False)
        if self._bar.disable:  # Output goes to a file, where a bar would be noise.
            left = tqdm.format_interval(metrics["seconds_per_step"] * (self._stage.steps - step))
            print(f"{self._stage.name} {step}/{self._stage.steps}: loss {metrics['loss']:.3f}, {left} left", flush=True)

    def validation(self, step: int, scores: dict[str, float], picture: np.ndarray) -> None:
        self._board.add_image("validation/predictions", picture, step, dataformats="HWC")
        if scores:
            self._write(step, {f"validation/{name}": value for name, value in scores.items()})
            shown = ", ".join(f"{name} {value:.4f}" for name, value in scores.items() if name.endswith("s_measure"))
            tqdm.write(f"{self._stage.name} {step}/{self._stage.steps}: validation {shown}")

    def _write(self, step: int, values: dict[str, float]) -> None:
        if not self._writes:
            return
        with self._path.open("a") as file:
            file.write(json.dumps({"step": step, **values}) + "\n")
        for name, value in values.items():
            self._board.add_scalar(name, value, step)
