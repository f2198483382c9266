"""Hybrid prior learning (HPL): a teacher learns from clean images, then guides a student on compressed ones."""

from ml_collections import ConfigDict

from cisod_jax.data.pipeline import hold_out
from cisod_jax.data.prepared import Preparation, PreparedSet
from cisod_jax.errors import InputError
from cisod_jax.evaluation.results import Protocol
from cisod_jax.inference.detector import Detector
from cisod_jax.methods.hpl.checks import check_config, check_teacher
from cisod_jax.methods.hpl.stages import build_network, student_stage, teacher_stage
from cisod_jax.methods.job import Job, finish_run, finish_stage, pick_settings
from cisod_jax.weights.store import digest

__all__ = ["check_config", "run"]


def run(config: ConfigDict, job: Job) -> None:
    """`config` has passed `check_config`."""
    if job.base:
        raise InputError("--base is for unsupervised transfer; a finished teacher is named with --teacher")
    network, size, qps = build_network(config), config.data.size, config.data.qps
    needs_teacher = config.priors.enabled or config.student.start == "teacher"
    teacher = Detector.load(job.teacher, config.precision) if job.teacher else None
    if teacher:
        check_teacher(teacher, config)

    training_pairs, test_pairs = job.sources.find(job.data, "train"), job.sources.find(job.test, "test")
    cache = job.sources.cache
    tests = [PreparedSet(name, pairs, Preparation(size, qps), cache) for name, pairs in test_pairs.items()]
    sets = [
        PreparedSet(name, pairs, Preparation(size, qps, config.data.seed), cache)
        for name, pairs in training_pairs.items()
    ]
    training, validation = hold_out(sets, config.data.validation_images)
    print(f"Images: {len(training.names)} for training, {len(validation.names)} held out for validation")

    if needs_teacher and teacher is None:
        stage = teacher_stage(config, training, validation)
        teacher = finish_stage(stage, network, config, pick_settings(config, sets, "model", "teacher"), job.workdir)

    stage = student_stage(config, training, validation, teacher)
    taught_by = {"teacher_weights": digest(teacher.variables) if teacher and needs_teacher else None}
    student = finish_stage(
        stage, network, config, pick_settings(config, sets, "model", "student", "priors") | taught_by, job.workdir
    )

    detectors = ({"teacher": teacher} if teacher else {}) | {"student" if config.priors.enabled else "control": student}
    finish_run(job.workdir, detectors, tests, Protocol(size=size, qps=qps))
