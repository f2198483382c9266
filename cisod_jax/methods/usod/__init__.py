"""Unsupervised detection (USOD): cues from a frozen backbone become pseudo-labels, which train a detector."""

from collections import Counter

from ml_collections import ConfigDict

from cisod_jax import hardware
from cisod_jax.data.layouts import Wanted
from cisod_jax.data.pipeline import concatenate
from cisod_jax.data.prepared import Preparation, PreparedSet
from cisod_jax.data.samples import FolderSet
from cisod_jax.evaluation.results import Protocol
from cisod_jax.inference.detector import check_kinds
from cisod_jax.methods.job import Job, as_detector, finish_run, finish_stage, pick_settings
from cisod_jax.methods.usod.checks import check_config, check_job, load_base
from cisod_jax.methods.usod.labels import make_labels, write_labels
from cisod_jax.methods.usod.stages import detector_stage, extractor_stage
from cisod_jax.models.cue_extractor import CueExtractor
from cisod_jax.models.midd import Midd
from cisod_jax.second_input import RGB
from cisod_jax.training.folders import pin_settings
from cisod_jax.weights.store import digest

__all__ = ["check_config", "run"]


def run(config: ConfigDict, job: Job) -> None:
    """`config` has passed `check_config`."""
    check_job(config, job)
    base, size, dtype = load_base(job.base, config), config.data.size, hardware.operand_dtype(config.precision)
    found = job.sources.find(
        job.data, "train", Wanted(masks=False, second=True, clips=config.data.clips), config.data.frame_step
    )
    kinds = Counter(pair.kind for pairs in found.values() for pair in pairs)
    print(f"Images: {', '.join(f'{count} {kind}' for kind, count in kinds.items())}")
    test_pairs = job.sources.find(job.test, "test", Wanted(second=set(kinds) != {RGB}, clips=config.data.clips))
    tests = [FolderSet(name, pairs, None).checked() for name, pairs in test_pairs.items()]
    for test in tests:
        check_kinds(tuple(kinds), test.kinds, test.name)
    sets = [PreparedSet(name, pairs, Preparation(size, ()), job.sources.cache) for name, pairs in found.items()]
    data, labels = concatenate(sets), job.workdir / "labels"

    if base:
        network = base.module.clone(adapter=True, zero_gain=config.adapter.zero_gain)
    else:
        network = CueExtractor(config.backbone, dtype=dtype)
    settings = pick_settings(config, sets, "backbone", "extractor", "adapter") | {
        "base": base and digest(base.variables)
    }
    extractor = finish_stage(extractor_stage(config, network, data, base), network, config, settings, job.workdir)

    settings = pick_settings(config, sets, "labels") | {"extractor_weights": digest(extractor.variables)}
    pin_settings(labels, settings, has_work=(labels / "first").exists())
    table = make_labels(extractor, data, config.labels, labels)
    print(f"Labels: {labels}")

    midd = Midd(
        tuple(sorted(kinds)), config.backbone, config.detector.second_backbone, config.detector.width, dtype=dtype
    )
    stage = detector_stage(config, midd, data, table)
    settings = pick_settings(config, sets, "backbone", "detector") | {"labels": digest({"table": table})}
    detector = finish_stage(
        stage,
        midd,
        config,
        settings,
        job.workdir,
        lambda last: write_labels(last["labels"]["table"], data, labels / "refined"),
    )

    others = {"base extractor": base} if base else {}
    if config.score_untrained:
        others["untrained"] = as_detector(midd, stage.initialise(), size)
    finish_run(job.workdir, others | {"extractor": extractor, "detector": detector}, tests, Protocol("usod"))
