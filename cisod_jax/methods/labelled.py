"""Learning from masks: the data, the rules and the stage that `supervised` and `hpl` share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxtyping import Array
from ml_collections import ConfigDict

from cisod_jax.data import codecs, pipeline
from cisod_jax.data.augment import Augment
from cisod_jax.data.compressed import RANDOM_QP, CompressedSet, TrainingSet
from cisod_jax.data.layouts import Pair, Wanted
from cisod_jax.data.prepared import PreparedSet
from cisod_jax.data.samples import CLEAN, DataSet, FolderSet
from cisod_jax.evaluation.protocols import Protocol
from cisod_jax.inference.detector import Detector
from cisod_jax.io.auxiliary import RGB, check_kinds
from cisod_jax.losses.saliency import saliency
from cisod_jax.methods import networks
from cisod_jax.methods.checks import NOT_NEGATIVE, POSITIVE, SHARE, Idle, Rules, check_rules, one_of
from cisod_jax.methods.job import Job
from cisod_jax.methods.outcome import report_overlap, validator
from cisod_jax.methods.own import Own, OwnLoss
from cisod_jax.models.backbones.base import WHOLE
from cisod_jax.models.networks.base import Network, Outputs
from cisod_jax.runtime import processes
from cisod_jax.training import optimizers
from cisod_jax.training.stage import Loss, LossResult, Metrics, Stage, Variables

TEACHER = "teacher"  # In a batch: the clean image, at the teacher's size.
_RULES: Rules = [
    ("data.seed data.validation_images", NOT_NEGATIVE),
    ("data.clean_share data.colour data.empty_share", SHARE),
    ("data.crop", ((lambda share: 0.1 <= share <= 1), "between 0.1 and 1")),
    ("data.scale", ((lambda factor: 1 <= factor <= 3), "between 1 and 3")),
]
_STAGE_RULES = {"epochs": POSITIVE, "warmup": SHARE, "optimizer": one_of(optimizers.WARMED)} | dict.fromkeys(
    ("least_steps", "learning_rate", "backbone_learning_rate", "weight_decay"), NOT_NEGATIVE
)


@dataclass(frozen=True)
class Data:
    training: DataSet
    validation: DataSet
    sets: Sequence[PreparedSet]
    cache: Path
    size: int


def check_config(config: ConfigDict, stages: Sequence[str], rules: Rules) -> None:
    of_stages = [(f"{name}.{key}", rule) for name in stages for key, rule in _STAGE_RULES.items()]
    optional: Rules = [("data.most_images", NOT_NEGATIVE)] if "most_images" in config.data else []
    check_rules(config, rules + _RULES + of_stages + optional)
    for levels in (codecs.HEVC.levels(config.data.qps), config.data.other_levels):
        codecs.check_levels(levels, config.data.size)


def idle_settings(config: ConfigDict, stages: Sequence[str], own: Own, caching: bool) -> Idle:
    """`caching` is whether any stage reads cached features."""
    idle = {f"{x}.backbone_learning_rate": "the backbone is frozen" for x in stages if WHOLE in config[x].frozen}
    if config.steps:
        idle[" ".join(f"{x}.epochs {x}.least_steps" for x in stages)] = "config.steps sets the length"
    if not degradations(config):
        idle["data.clean_share data.fresh_levels data.seed"] = "data.qps and data.other_levels name no compression"
    if config.data.cache_features and not caching:
        idle["data.cache_features"] = "only a frozen backbone is cached, and only if no augmentation changes the images"
    if config.data.flip and caching:
        idle["data.flip"] = "images with cached features are not flipped; pass --config.data.cache_features=False"
    if own.network is not None:
        idle["model weights detail_weights " + " ".join(f"{x}.frozen" for x in stages)] = "the network is your own"
    return idle


def degradations(config: ConfigDict) -> tuple[str, ...]:
    return (*codecs.HEVC.levels(config.data.qps), *config.data.other_levels)


def augmentation(config: ConfigDict, own: Own, caching: bool = False) -> Augment:
    data = config.data
    changes = data.flip and not caching, data.crop, data.scale, data.colour, data.empty_share, own.augment
    # An altered image has no stored compressed copy.
    return Augment(*changes, degradations(config) if data.fresh_levels or Augment(*changes).alters_pixels else ())


def caches(config: ConfigDict, own: Own, name: str, network: Network, level: str) -> bool:
    """Whether the stage's own network reads cached features of its images at this level."""
    augment = augmentation(config, own)
    is_unchanged = not augment.alters_pixels and (level == CLEAN or not augment.fresh_levels)
    return config.data.cache_features and is_unchanged and WHOLE in config[name].frozen and bool(network.readings)


def find(config: ConfigDict, job: Job, kinds: tuple[str, ...] = (RGB,)) -> tuple[dict[str, list[Pair]], list[DataSet]]:
    """The training files and the test sets, for a network that has been trained on these `kinds` of input."""
    reading = {"second": kinds != (RGB,), "clips": kinds == ("flow",), "foreground": job.foreground}
    training = job.sources.find(job.data, "train", Wanted(**reading, soft=config.data.soft_masks))  # type: ignore[arg-type]
    tests = job.sources.find(job.test, "test", Wanted(**reading))  # type: ignore[arg-type]
    for name, pairs in training.items():
        check_kinds(kinds, {pair.kind for pair in pairs} & {RGB}, name)
    for name, pairs in tests.items():
        check_kinds({*kinds, *kinds_in(training)}, {pair.kind for pair in pairs}, name)
    scoring = protocol(config)
    sets = [FolderSet(name, pairs, scoring.size).checked() for name, pairs in tests.items()]
    report_overlap(training, tests)
    return training, [CompressedSet(each, scoring.levels, job.sources.cache) for each in sets]


def kinds_in(found: Mapping[str, list[Pair]]) -> set[str]:
    return {pair.kind for pairs in found.values() for pair in pairs}


def prepare(config: ConfigDict, job: Job, found: Mapping[str, list[Pair]], size: int, compress: bool = True) -> Data:
    cache, levels = job.sources.cache, degradations(config) if compress else ()
    sets = [PreparedSet(name, pairs, size, cache) for name, pairs in found.items()]
    compressed = [TrainingSet(each, levels, cache, config.data.seed) for each in sets if levels]
    for each in [] if augmentation(config, job.own).fresh_levels else compressed:
        processes.spread(each.encode, len(each.names))
    counts = config.data.validation_images, config.data.get("most_images", 0)
    training, validation = pipeline.hold_out(compressed or sets, *counts)
    if size == config.data.size:
        print(f"Images: {len(training.names)} for training, {len(validation.names)} held out for validation")
    return Data(training, validation, sets, cache, size)


def protocol(config: ConfigDict) -> Protocol:
    """Compressed test sets are scored at the training size, and clean ones at each image's own."""
    levels = codecs.HEVC.levels(config.data.qps)
    return Protocol(size=config.data.size if levels else None, levels=levels)


def stage(
    name: str,
    config: ConfigDict,
    own: Own,
    network: Network,
    data: Data,
    level: str,
    given: Variables,
    *,
    caching: bool,
    teacher: tuple[Detector, Data] | None = None,
    fixed: Sequence[str] = (),
) -> Stage:
    """It learns from the images at `level`, starting with the `given` submodules, of which `fixed` stay as they are.

    With a `teacher` and the data at its size, batches also have the clean images under TEACHER.
    """
    section, seed = config[name], 2 * config.seed + (name == "student")
    steps = networks.count_steps(config, section, data.training)
    share = 0.0 if level == CLEAN else config.data.clean_share
    caching_teacher = teacher and config.data.cache_features and not augmentation(config, own).alters_pixels

    def batches(first: int) -> Iterator[dict[str, Any]]:
        frozen = {}
        if caching:
            levels = sorted({level, CLEAN} if share else {level})
            frozen[level] = networks.filled_caches(network, given, data.training, levels, data.size, data.cache, fixed)
        if teacher and caching_teacher:
            model, clean = teacher
            arguments = clean.training, [CLEAN], clean.size, clean.cache
            frozen[TEACHER] = networks.filled_caches(model.module, model.variables, *arguments)
        return pipeline.batches(
            *(data.training, [level], config.batch_size, seed, first, steps),
            second=any(reading.auxiliary for reading in network.readings.values()),
            frozen=frozen,
            clean_share=share,
            augment=augmentation(config, own, any(frozen.values())),
            copies={TEACHER: teacher[1].training} if teacher else None,
        )

    rates = section.backbone_learning_rate, section.learning_rate
    return Stage(
        name=name,
        steps=steps,
        seed=seed,
        initialise=lambda: networks.fresh_variables(network, seed, given, data.size),
        learns=networks.learns_unless_frozen(network, section.frozen, fixed),
        loss=_loss(network, level, own.loss),
        optimizer=optimizers.WARMED[section.optimizer](steps, section.warmup, section.weight_decay, *rates),
        batches=batches,
        micro_batches=config.micro_batches,
        validate=validator(name, network, data.size, data.validation, data.validation.levels),
    )


def level_of(config: ConfigDict) -> str:
    """That of a stage which sees compressed images, if the config names any compression."""
    return RANDOM_QP if degradations(config) else CLEAN


def saliency_terms(outputs: Outputs, masks: Array, own: OwnLoss | None) -> Metrics:
    """HPL's two saliency losses, or the user's in their place. A network without a side head has only the second."""
    loss: Callable[[Any, Array], Array] = own or saliency
    heads = {"sal1": outputs.get("side_logits"), "sal2": outputs["logits"]}
    return {name: loss(logits, masks) for name, logits in heads.items() if logits is not None}


def _loss(network: Network, level: str, own: OwnLoss | None) -> Loss:
    def loss(variables: Variables, _constants: None, batch: dict[str, Any], key: Array) -> LossResult:
        images = [batch[name] for name in (level, "second") if name in batch]
        outputs, changed = networks.apply_in_training(network, variables, images, key, networks.cached(batch, level))
        terms = saliency_terms(outputs, batch["mask"] / 255, own)
        return terms.get("sal1", 0) + terms["sal2"], (changed, terms)

    return loss
