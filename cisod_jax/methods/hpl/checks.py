"""Refuses settings and teachers that hybrid prior learning cannot use, before any work is done."""

from ml_collections import ConfigDict

from cisod_jax.data.samples import CLEAN
from cisod_jax.errors import InputError, refuse_any
from cisod_jax.io.auxiliary import RGB
from cisod_jax.losses.priors import SHORT_RANGE
from cisod_jax.methods import labelled, networks
from cisod_jax.methods.checks import (
    BACKBONE,
    IMAGE_SIZE,
    NOT_EMPTY,
    NOT_NEGATIVE,
    POSITIVE,
    SHARE,
    Idle,
    Rules,
    check_rules,
    each,
    one_of,
    optional,
    parts_of,
    refuse_idle,
)
from cisod_jax.methods.hpl import stages
from cisod_jax.methods.job import Job
from cisod_jax.models import registry
from cisod_jax.models.networks.base import Network
from cisod_jax.models.networks.graph import REASONING

_STAGES = "teacher", "student"
_RULES: Rules = [
    *networks.MODEL_RULES,
    ("model.nodes priors.adaptation_width priors.relation_width priors.self_masking.block", POSITIVE),
    ("priors.alpha priors.beta priors.soft_maps", NOT_NEGATIVE),
    ("teacher.adapter_width student.adapter_width teacher.adapted_blocks student.adapted_blocks", NOT_NEGATIVE),
    ("priors.self_masking.probability priors.self_masking.share", SHARE),
    ("priors.levels data.qps", NOT_EMPTY),
    ("teacher.backbone", optional(BACKBONE)),
    ("teacher.size", optional(IMAGE_SIZE)),
    ("model.reasoning", one_of(REASONING)),
    ("student.start", one_of(["weights", "teacher", "base"])),
    ("priors.short_range", one_of([*SHORT_RANGE, "none"])),
]


def check(config: ConfigDict, job: Job) -> None:
    labelled.check_config(config, _STAGES, _RULES)
    if job.base is not None and config.student.start != "base":
        raise InputError("hpl takes no base, unless the student starts from it: pass --config.student.start=base")
    built = {"teacher": stages.build_teacher(config, job.own), "student": stages.build_student(config, job.own)}
    variants = {name: [reading.backbone for reading in network.readings.values()] for name, network in built.items()}
    check_rules(config, [(f"{name}.frozen", parts_of(own)) for name, own in variants.items() if own])
    refuse_idle(job.overridden, _idle(config, job, built))


def check_pair(config: ConfigDict, teacher: Network, student: Network, base: Network | None) -> None:
    """To imitate a teacher, the student needs the outputs that the priors compare. To start from one, its layers."""
    if config.student.start != "weights":
        _check_same_layers(config.student.start, base or teacher, student)
    if not config.priors.enabled:
        return
    if RGB not in teacher.kinds:
        raise InputError(f"the teacher needs {' or '.join(teacher.kinds)} input, and here it gets images alone")
    for role, network in zip(_STAGES, (teacher, student), strict=True):
        outputs = networks.output_shapes(network, config.data.size)
        for weight, key in (("alpha", "features"), ("beta", "location")):
            if config.priors[weight] and key not in outputs:
                raise InputError(f"the {role}'s outputs have no {key!r} to compare; pass --config.priors.{weight}=0")
        if config.priors.alpha:
            check_rules(config, [("priors.levels", each(one_of(list(outputs["features"]))))])


def _check_same_layers(role: str, start: Network, student: Network) -> None:
    """The student may add adapters, since they start at zero, but drop none."""
    there, here = (registry.describe(network, 0) for network in (start, student))
    there, here = ({"architecture": each["architecture"], **each["arguments"]} for each in (there, here))
    free = [] if there.get("adapter_width") else ["adapter_width", "adapted_blocks"]
    if here.get("adapted_blocks", 0) > there.get("adapted_blocks", 0):
        free.append("adapted_blocks")
    refuse_any(
        f"the student cannot start from this {role}; make them alike, or pass --config.student.start=weights",
        [
            f"{key} is {value} there, {here[key]} here"
            for key, value in there.items()
            if here.get(key, value) != value and key not in free
        ],
    )


def _idle(config: ConfigDict, job: Job, built: dict[str, Network]) -> Idle:
    caches_teacher = config.data.cache_features and not labelled.augmentation(config, job.own).alters_pixels
    caching = (
        labelled.caches(config, job.own, "teacher", built["teacher"], CLEAN)
        or stages.caches_student(config, job.own, built["student"])
        or (caches_teacher and stages.imitates(config))
    )
    idle = labelled.idle_settings(config, _STAGES, job.own, caching) | networks.idle_settings(config)
    idle |= {f"{x}.adapted_blocks": "it has no adapters" for x in _STAGES if not config[x].adapter_width}
    if job.teacher is not None:
        idle["teacher.backbone teacher.weights teacher.size"] = "the teacher is given"
    elif not config.teacher.backbone:
        idle["teacher.weights"] = "without teacher.backbone, the teacher has config.weights"
    return idle
