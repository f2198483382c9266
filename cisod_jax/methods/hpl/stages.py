"""The two stages of hybrid prior learning, from a config and data."""

import dataclasses

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from cisod_jax.data.compressed import RANDOM_QP
from cisod_jax.data.samples import CLEAN
from cisod_jax.inference.detector import Detector
from cisod_jax.methods import labelled, networks
from cisod_jax.methods.hpl.objectives import student_loss
from cisod_jax.methods.labelled import Data
from cisod_jax.methods.own import Own
from cisod_jax.models.networks.base import Network
from cisod_jax.models.projections import Projections
from cisod_jax.training.stage import Stage, Variables


def build_teacher(config: ConfigDict, own: Own) -> Network:
    if config.teacher.backbone:
        return networks.build(config, _layers(config, "teacher") | {"backbone": config.teacher.backbone})
    return networks.build(config, _layers(config, "teacher"), own.network)


def build_student(config: ConfigDict, own: Own) -> Network:
    return networks.build(config, _layers(config, "student"), own.network)


def imitates(config: ConfigDict) -> bool:
    priors = config.priors
    return priors.enabled and any((priors.alpha, priors.beta, priors.soft_maps, priors.self_masking.probability))


def caches_student(config: ConfigDict, own: Own, network: Network) -> bool:
    is_masked = config.priors.enabled and config.priors.self_masking.probability
    return labelled.caches(config, own, "student", network, RANDOM_QP) and not is_masked


def teacher_stage(config: ConfigDict, own: Own, network: Network, data: Data, given: Variables) -> Stage:
    """The paper's hybrid prior generator, trained on clean images from the `given` submodules."""
    caching = labelled.caches(config, own, "teacher", network, CLEAN)
    return labelled.stage("teacher", config, own, network, data, CLEAN, given, caching=caching)


def student_stage(
    config: ConfigDict,
    own: Own,
    network: Network,
    data: Data,
    given: Variables,
    teacher: tuple[Detector, Data] | None,
) -> Stage:
    """The paper's target network, trained on compressed images from the `given` submodules.

    The `teacher` comes with the data at its size.
    """
    guide, caching = teacher if imitates(config) else None, caches_student(config, own, network)
    stage = labelled.stage("student", config, own, network, data, RANDOM_QP, given, caching=caching, teacher=guide)
    if not guide:
        return stage

    model, priors = guide[0], config.priors
    projections = Projections(priors.adaptation_width, priors.relation_width, network.operand_dtype)
    learned, fixed = (_initial_projections(projections, side, config) for side in (network, model.module))
    return dataclasses.replace(
        stage,
        initialise=lambda: stage.initialise() | {"projections": learned},
        loss=student_loss(network, model.module, projections, priors, own.loss),
        constants={"teacher": model.variables, "projections": fixed},
    )


def _layers(config: ConfigDict, stage: str) -> dict[str, object]:
    return config.model.to_dict() | {key: config[stage][key] for key in ("adapter_width", "adapted_blocks")}


def _initial_projections(projections: Projections, network: Network, config: ConfigDict) -> Variables:
    """Two sides whose features are equally wide start with the same ones."""
    shapes = networks.output_shapes(network, config.data.size).get("features", {})

    def initialise(key: jax.Array) -> Variables:
        features = {level: jnp.zeros(shapes[level].shape) for level in config.priors.levels if level in shapes}
        return dict(projections.init(key, features).get("params", {}))

    return networks.run_once(initialise, jax.random.key(config.seed))
