"""Refuses settings and teachers that hybrid prior learning cannot use, before any work is done."""

from ml_collections import ConfigDict

from cisod_jax.data import hevc
from cisod_jax.errors import InputError, refuse_any
from cisod_jax.inference.detector import Detector
from cisod_jax.losses.priors import SHORT_RANGE
from cisod_jax.methods.checks import NOT_EMPTY, NOT_NEGATIVE, POSITIVE, SHARE, Rules, check_rules, each, one_of
from cisod_jax.models.graph import REASONING
from cisod_jax.models.hpl_network import HplNetwork
from cisod_jax.models.resnet import BLOCKS, PARTS

_RULES: Rules = [
    ("teacher.epochs student.epochs model.width model.nodes", POSITIVE),
    ("priors.adaptation_width priors.relation_width priors.self_masking.block", POSITIVE),
    ("data.seed data.validation_images priors.alpha priors.beta", NOT_NEGATIVE),
    ("teacher.learning_rate teacher.backbone_learning_rate", NOT_NEGATIVE),
    ("student.learning_rate student.backbone_learning_rate", NOT_NEGATIVE),
    ("teacher.warmup student.warmup priors.self_masking.probability priors.self_masking.share", SHARE),
    ("data.qps priors.levels", NOT_EMPTY),
    ("model.backbone", one_of(BLOCKS)),
    ("model.reasoning", one_of(REASONING)),
    ("teacher.frozen student.frozen", each(one_of(PARTS))),
    ("student.start", one_of(["weights", "teacher"])),
    ("priors.short_range", one_of([*SHORT_RANGE, "none"])),
    ("priors.levels", each(one_of([2, 3, 4, 5]))),
]


def check_config(config: ConfigDict) -> None:
    check_rules(config, _RULES)
    hevc.check_settings(config.data.qps, config.data.size)


def check_teacher(teacher: Detector, config: ConfigDict) -> None:
    """To imitate a teacher, the student needs its backbone. To start from one, it needs all of its layers."""
    if not isinstance(teacher.module, HplNetwork):
        raise InputError("the teacher must be a model of hybrid prior learning")
    keys = config.model if config.student.start == "teacher" else ["backbone"]
    found = {key: getattr(teacher.module, key) for key in keys}
    problems = [
        f"model.{key} is {value} there, {config.model[key]} here"
        for key, value in found.items()
        if value != config.model[key]
    ]
    refuse_any("the teacher does not fit this student", problems)
