"""What every method is asked to do, and the handling of a stage's folder that all of them share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from ml_collections import ConfigDict

from cisod_jax.data.samples import DataSet
from cisod_jax.data.sources import Sources
from cisod_jax.evaluation.picture import prediction_sheet
from cisod_jax.evaluation.scoring import detector_maps, score
from cisod_jax.inference.detector import Detector
from cisod_jax.training.folders import pin_settings
from cisod_jax.training.loop import Intervals, train
from cisod_jax.training.stage import Stage, Variables
from cisod_jax.weights.resnet import load_resnet
from cisod_jax.weights.store import is_model


@dataclass(frozen=True)
class Job:
    data: Sequence[str]
    test: Sequence[str]
    workdir: Path
    sources: Sources
    teacher: Path | None = None


def as_detector(module: nn.Module, variables: Variables, size: int) -> Detector:
    """Leaves out the collections that only training uses."""
    return Detector(module, {name: variables[name] for name in ("params", "batch_stats")}, size)


def fresh_variables(module: nn.Module, key: jax.Array, weights: str) -> Variables:
    """Random variables, with the backbone's taken from `weights` unless that is empty."""
    example = np.zeros((1, 32, 32, 3), np.uint8)
    backbone = {}
    if weights:
        shapes = jax.eval_shape(module.init, key, example)
        backbone = load_resnet(weights, {name: tree["backbone"] for name, tree in shapes.items()})

    def initialise(backbone: Variables) -> Variables:
        variables = module.init(key, example)
        return {name: {**tree, "backbone": backbone.get(name, tree["backbone"])} for name, tree in variables.items()}

    return jax.device_get(jax.jit(initialise)(backbone))


def validator(
    name: str, module: nn.Module, size: int, data: DataSet, levels: Sequence[str]
) -> Callable[[Variables], tuple[dict[str, float], np.ndarray]] | None:
    def validate(variables: Variables) -> tuple[dict[str, float], np.ndarray]:
        detector = as_detector(module, variables, size)
        by_level = score(detector_maps(detector, data, levels), "validating", len(data.names))
        scores = {f"{level}/{key}": value for level, found in by_level.items() for key, value in found.items()}
        return scores, prediction_sheet({name: detector}, data, levels)

    return validate if data.names else None


def finish_stage(
    stage: Stage, module: nn.Module, config: ConfigDict, settings: dict[str, Any], workdir: Path
) -> Detector:
    """Trains the stage, resumes it or finds it done. `settings` is everything that its weights depend on."""
    folder = workdir / stage.name
    pin_settings(folder, settings)
    if is_model(folder / "model"):
        print(f"{stage.name}: already trained")
        return Detector.load(folder / "model", config.precision)
    detector = as_detector(module, train(stage, folder, Intervals(**config.every)), config.data.size)
    detector.save(folder / "model")
    return detector
