"""The stages of unsupervised detection, from a config and data."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import optax
from ml_collections import ConfigDict

from cisod_jax.data import pipeline
from cisod_jax.data.samples import CLEAN, DataSet
from cisod_jax.inference.detector import Detector
from cisod_jax.methods.job import fresh_variables, validator
from cisod_jax.methods.usod.objectives import View, detector_loss, extractor_loss
from cisod_jax.training import optimizers
from cisod_jax.training.stage import Stage, Variables

_BACKBONES = ("backbone", "second_backbone")


def extractor_stage(config: ConfigDict, network: nn.Module, data: DataSet, base: Detector | None) -> Stage:
    """Stage 1. It trains the head on a frozen backbone or, given a finished `base`, only the adapter."""

    def initialise() -> Variables:
        fresh = fresh_variables(network, jax.random.key(config.seed), {} if base else {"backbone": config.weights})
        return {name: tree | base.variables[name] for name, tree in fresh.items()} if base else fresh

    return _stage("extractor", config, network, data)(
        initialise=initialise,
        learns=lambda path: (
            path.startswith("params/adapter/") if base else path.startswith("params/") and "/backbone/" not in path
        ),
        loss=extractor_loss(network, config.extractor),
    )


def detector_stage(config: ConfigDict, network: nn.Module, data: DataSet, labels: np.ndarray) -> Stage:
    """Stage 2. It inherits nothing from the extractor but the labels, which it rewrites as it trains."""
    frozen = tuple(f"params/{backbone}/{part}/" for backbone in _BACKBONES for part in config.detector.frozen)
    weights = dict(zip(_BACKBONES, (config.weights, config.detector.second_weights or config.weights), strict=True))
    return _stage("detector", config, network, data)(
        initialise=lambda: (
            fresh_variables(network, jax.random.key(config.seed), weights) | {"labels": {"table": labels}}
        ),
        learns=lambda path: path.startswith("params/") and not path.startswith(frozen),
        loss=detector_loss(network, config.detector),
    )


def _stage(name: str, config: ConfigDict, network: nn.Module, data: DataSet) -> Callable[..., Stage]:
    own, seed = config[name], 2 * config.seed + (name == "detector")
    steps = pipeline.count_steps(data, own.epochs, own.least_steps, config.batch_size)

    def batches(start: int) -> Iterator[dict[str, Any]]:
        photos = pipeline.batches(data, [CLEAN], config.batch_size, seed, start, steps, second=True)
        for step, batch in enumerate(photos, start):
            view = View(int(np.random.default_rng([seed, step]).choice(own.views)))
            yield batch | {"view": view, "progress": np.full(config.batch_size, step / steps, np.float32)}

    return functools.partial(
        Stage,
        name=name,
        steps=steps,
        seed=seed,
        optimizer=_optimizer(own, steps),
        batches=batches,
        validate=validator(name, network, config.data.size, data, [CLEAN], labelled=False),
    )


def _optimizer(own: ConfigDict, steps: int) -> optax.GradientTransformation:
    backbone_rate = own.get("backbone_learning_rate", 0.0)
    if own.optimizer == "adam":
        return optimizers.adam(steps, 0.05, backbone_rate, own.learning_rate)
    delay = round(steps * own.get("backbone_delay", 0.0) / own.epochs)
    return optimizers.sgd(steps, own.weight_decay, backbone_rate, own.learning_rate, delay)
