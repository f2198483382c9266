"""Supervised learning: masks in, a model out. Fine-tuning is the same from a finished model."""

from ml_collections import ConfigDict

from cisod_jax.hub.store import digest
from cisod_jax.inference.detector import Detector
from cisod_jax.methods import labelled, networks, released
from cisod_jax.methods.checks import NOT_NEGATIVE, check_rules, parts_of, refuse_idle
from cisod_jax.methods.job import Job, finish_stage, pick_settings
from cisod_jax.methods.outcome import compare_held_out, finish_run
from cisod_jax.models import backbones
from cisod_jax.models.networks.base import Network

_AUTO = ("auto",)  # As the frozen parts: those that the backbone itself recommends.


def check(config: ConfigDict, job: Job) -> None:
    job.refuse(config.method, "teacher")
    rules = [*networks.MODEL_RULES, ("model.adapter_width model.adapted_blocks", NOT_NEGATIVE)]
    labelled.check_config(config, [config.method], rules if "model" in config else [])


def run(config: ConfigDict, job: Job) -> Detector:
    """The stage and its section of the config have the method's name."""
    name, size, level = config.method, config.data.size, labelled.level_of(config)
    is_tuning = job.base is not None or name == "finetune"
    source = released.default_base(job.workdir) if job.base is None else job.base
    base = job.open(source, config.precision, job.own.network) if is_tuning else None
    network = base.module if base else networks.build(config, config.model, job.own.network)
    _settle_frozen(config, network)
    caching = labelled.caches(config, job.own, name, network, level)
    idle = labelled.idle_settings(config, [name], job.own, caching)
    idle |= {"model weights detail_weights": "the base brings its own"} if base else networks.idle_settings(config)
    refuse_idle(job.overridden, idle)

    sources = {} if base else networks.weight_sources(network, config.weights, config.detail_weights)
    given = base.variables if base else networks.pretrained_variables(network, sources)
    found, tests = labelled.find(config, job, network.kinds)
    if new_kinds := labelled.kinds_in(found) - set(network.kinds):
        network = network.clone(inputs=tuple(sorted({*network.kinds, *new_kinds})))
    data = labelled.prepare(config, job, found, size)

    fixed = networks.early_adapters(network) if base and caching else []
    stage = labelled.stage(name, config, job.own, network, data, level, given, caching=caching, fixed=fixed)
    settings = pick_settings(config, data.sets, name, *([] if base else ["model"]), weights=list(sources.values()))
    model = finish_stage(stage, network, config, settings | ({"base": digest(given)} if base else {}), job)
    if base:
        compare_held_out(job, {"base": base, "new model": model}, data.validation)
    detectors = {"base": base, "fine-tuned": model} if base else {name: model}
    return finish_run(job, detectors, data.training, tests, labelled.protocol(config))


def _settle_frozen(config: ConfigDict, network: Network) -> None:
    section, variants = config[config.method], [reading.backbone for reading in network.readings.values()]
    if section.frozen == _AUTO:
        section.frozen = backbones.describe(variants[0]).finetune_frozen if variants else ()
    check_rules(config, [(f"{config.method}.frozen", parts_of(variants))])
