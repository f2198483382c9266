"""Hybrid prior learning (HPL): a teacher learns from clean images, then guides a student on compressed ones."""

from ml_collections import ConfigDict

from cisod_jax.hub.store import digest
from cisod_jax.inference.detector import Detector
from cisod_jax.methods import labelled, networks
from cisod_jax.methods.hpl import stages
from cisod_jax.methods.hpl.checks import check, check_pair
from cisod_jax.methods.job import Job, finish_stage, pick_settings
from cisod_jax.methods.outcome import compare_held_out, finish_run

__all__ = ["check", "run"]


def run(config: ConfigDict, job: Job) -> Detector:
    teacher = None if job.teacher is None else job.open(job.teacher, config.precision)
    network = stages.build_student(config, job.own)
    teacher_network = teacher.module if teacher else stages.build_teacher(config, job.own)
    needs_teacher = config.priors.enabled or config.student.start == "teacher"
    teacher_size = teacher.input_size if teacher else config.teacher.size or config.data.size
    base = job.open(job.base, config.precision, job.own.network) if config.student.start == "base" else None
    check_pair(config, teacher_network, network, base.module if base else None)
    found, tests = labelled.find(config, job)
    data = clean = labelled.prepare(config, job, found, config.data.size)
    if needs_teacher and teacher_size != data.size:
        clean = labelled.prepare(config, job, found, teacher_size, compress=False)

    if needs_teacher and teacher is None:
        weights = config.teacher.weights if config.teacher.backbone else config.weights
        sources = networks.weight_sources(teacher_network, weights, config.detail_weights)
        settings = pick_settings(config, data.sets, "model", "teacher", weights=list(sources.values()))
        given = networks.pretrained_variables(teacher_network, sources)
        stage = stages.teacher_stage(config, job.own, teacher_network, clean, given)
        settings["weights"] = sources.get("backbone")
        teacher = finish_stage(stage, teacher_network, config, settings, job, size=teacher_size)

    start = teacher if config.student.start == "teacher" else base
    sources = {} if start else networks.weight_sources(network, config.weights, config.detail_weights)
    settings = pick_settings(config, data.sets, "model", "student", "priors", weights=list(sources.values()))
    settings["weights"] = sources.get("backbone")
    settings["teacher_weights"] = digest(teacher.variables) if teacher and needs_teacher else None
    settings |= {"base": digest(base.variables)} if base else {}
    given = start.variables if start else networks.pretrained_variables(network, sources)
    stage = stages.student_stage(config, job.own, network, data, given, (teacher, clean) if teacher else None)
    student = finish_stage(stage, network, config, settings, job)

    name = "student" if config.priors.enabled else "control"
    detectors = ({"teacher": teacher} if teacher else {}) | {name: student}
    if start and not job.shared:
        compare_held_out(job, {config.student.start: start, name: student}, data.validation)
    return finish_run(job, detectors, data.training, tests, labelled.protocol(config))
