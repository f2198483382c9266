"""The two stages of hybrid prior learning, from a config and data."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from cisod_jax import hardware
from cisod_jax.data import pipeline
from cisod_jax.data.prepared import RANDOM_QP
from cisod_jax.data.samples import CLEAN, DataSet
from cisod_jax.inference.detector import Detector
from cisod_jax.methods.hpl.objectives import student_loss, supervised_loss
from cisod_jax.methods.job import fresh_variables, run_once, validator
from cisod_jax.models.hpl_network import HplNetwork
from cisod_jax.models.projections import Projections
from cisod_jax.training import optimizers
from cisod_jax.training.stage import Stage, Variables


def build_network(config: ConfigDict) -> HplNetwork:
    return HplNetwork(**config.model, dtype=hardware.operand_dtype(config.precision))


def teacher_stage(config: ConfigDict, training: DataSet, validation: DataSet) -> Stage:
    """The paper's hybrid prior generator, trained on clean images."""
    return _supervised_stage("teacher", config, training, validation, [CLEAN])


def student_stage(config: ConfigDict, training: DataSet, validation: DataSet, teacher: Detector | None) -> Stage:
    """The paper's target network, trained on compressed images. `teacher` is None only if nothing needs it."""
    levels = [CLEAN, RANDOM_QP] if config.priors.enabled else [RANDOM_QP]
    stage = _supervised_stage("student", config, training, validation, levels)
    if teacher is None:
        return stage
    start = (lambda: teacher.variables) if config.student.start == "teacher" else stage.initialise
    if not config.priors.enabled:
        return dataclasses.replace(stage, initialise=start)

    network = build_network(config)
    projections = Projections(config.priors.adaptation_width, config.priors.relation_width, network.dtype)
    fixed = {"projections": _initial_projections(projections, teacher, config)}
    return dataclasses.replace(
        stage,
        initialise=lambda: start() | fixed,
        loss=student_loss(network, teacher.module, projections, config.priors),
        constants=teacher.variables | fixed,
    )


def _supervised_stage(
    name: str, config: ConfigDict, training: DataSet, validation: DataSet, levels: list[str]
) -> Stage:
    """Reads `levels`, and learns from the last of them."""
    own, network = config[name], build_network(config)
    steps = pipeline.count_steps(training, own.epochs, own.least_steps, config.batch_size)
    seed = 2 * config.seed + (name == "student")
    frozen = ("batch_stats/", *(f"params/backbone/{part}/" for part in own.frozen))
    return Stage(
        name=name,
        steps=steps,
        seed=seed,
        initialise=lambda: fresh_variables(network, jax.random.key(seed), {"backbone": config.weights}),
        learns=lambda path: not path.startswith(frozen),
        loss=supervised_loss(network, levels[-1]),
        optimizer=optimizers.adam(steps, own.warmup, own.backbone_learning_rate, own.learning_rate),
        batches=functools.partial(pipeline.batches, training, levels, config.batch_size, seed, stop=steps),
        validate=validator(name, network, config.data.size, validation, [CLEAN, RANDOM_QP]),
    )


def _initial_projections(projections: Projections, teacher: Detector, config: ConfigDict) -> Variables:
    def initialise(variables: Variables) -> Any:
        outputs: Any = teacher.module.apply(variables, np.zeros((1, 32, 32, 3), np.uint8))
        features = {level: outputs["features"][level] for level in config.priors.levels}
        return projections.init(jax.random.key(config.seed), features)["params"]

    return run_once(initialise, teacher.variables)
