"""Refuses settings and teachers that hybrid prior learning cannot use, before any work is done."""

import functools
import operator
from collections.abc import Callable, Collection
from typing import Any

from ml_collections import ConfigDict

from cisod_jax import hardware
from cisod_jax.data import hevc
from cisod_jax.errors import refuse_any
from cisod_jax.inference.detector import Detector
from cisod_jax.losses.priors import SHORT_RANGE
from cisod_jax.models.graph import REASONING
from cisod_jax.models.resnet import BLOCKS, PARTS

Rule = tuple[Callable[[Any], bool], str]


def _one_of(choices: Collection[Any]) -> Rule:
    return (lambda value: value in choices), f"one of {', '.join(map(str, choices))}"


def _some_of(choices: Collection[Any]) -> Rule:
    return (lambda values: set(values) <= set(choices)), f"drawn from {', '.join(map(str, choices))}"


_POSITIVE: Rule = (lambda value: value > 0), "above 0"
_NOT_NEGATIVE: Rule = (lambda value: value >= 0), "0 or more"
_SHARE: Rule = (lambda value: 0 <= value <= 1), "between 0 and 1"
_NOT_EMPTY: Rule = bool, "at least one value"
_RULES: list[tuple[str, Rule]] = [
    ("batch_size every.log every.validate every.checkpoint teacher.epochs student.epochs", _POSITIVE),
    ("model.width model.nodes priors.adaptation_width priors.relation_width priors.self_masking.block", _POSITIVE),
    ("seed data.seed data.validation_images priors.alpha priors.beta", _NOT_NEGATIVE),
    ("teacher.learning_rate teacher.backbone_learning_rate", _NOT_NEGATIVE),
    ("student.learning_rate student.backbone_learning_rate", _NOT_NEGATIVE),
    ("teacher.warmup student.warmup priors.self_masking.probability priors.self_masking.share", _SHARE),
    ("data.qps priors.levels", _NOT_EMPTY),
    ("data.size", ((lambda size: size >= 64 and size % 32 == 0), "a multiple of 32, from 64 up")),
    ("model.backbone", _one_of(BLOCKS)),
    ("model.reasoning", _one_of(REASONING)),
    ("teacher.frozen student.frozen", _some_of(PARTS)),
    ("student.start", _one_of(["weights", "teacher"])),
    ("priors.short_range", _one_of([*SHORT_RANGE, "none"])),
    ("priors.levels", _some_of([2, 3, 4, 5])),
]


def check_config(config: ConfigDict) -> None:
    problems = []
    for paths, (holds, wanted) in _RULES:
        for path in paths.split():
            if not holds(value := functools.reduce(operator.getitem, path.split("."), config)):
                problems.append(f"config.{path} must be {wanted}, not {value!r}")
    refuse_any("bad settings", problems)
    hevc.check_settings(config.data.qps, config.data.size)
    hardware.check_batch_size(config.batch_size)


def check_teacher(teacher: Detector, config: ConfigDict) -> None:
    """To imitate a teacher, the student needs its backbone. To start from one, it needs all of its layers."""
    keys = config.model if config.student.start == "teacher" else ["backbone"]
    found = {key: getattr(teacher.module, key, None) for key in keys}
    problems = [
        f"model.{key} is {value} there, {config.model[key]} here"
        for key, value in found.items()
        if value != config.model[key]
    ]
    refuse_any("the teacher does not fit this student", problems)
