"""Hybrid prior learning (HPL): a teacher learns from clean images, then guides a student on compressed ones."""

from typing import Any

from ml_collections import ConfigDict

from cisod_jax import images
from cisod_jax.data.pipeline import hold_out
from cisod_jax.data.prepared import Preparation, PreparedSet
from cisod_jax.data.samples import CLEAN
from cisod_jax.evaluation.picture import prediction_sheet
from cisod_jax.evaluation.results import report, score_rows
from cisod_jax.evaluation.scoring import detector_maps
from cisod_jax.inference.detector import Detector
from cisod_jax.methods.hpl_checks import check_config, check_teacher
from cisod_jax.methods.hpl_stages import build_network, student_stage, teacher_stage
from cisod_jax.methods.job import Job, finish_stage
from cisod_jax.weights.store import digest

__all__ = ["check_config", "run"]


def run(config: ConfigDict, job: Job) -> None:
    """`config` has passed `check_config`."""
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

    def settings(*sections: str) -> dict[str, Any]:
        keys = ("seed", "batch_size", "precision", "weights", "data", "model", *sections)
        return {key: config.to_dict()[key] for key in keys} | {"training_files": [each.digest for each in sets]}

    if needs_teacher and teacher is None:
        stage = teacher_stage(config, training, validation)
        teacher = finish_stage(stage, network, config, settings("teacher"), job.workdir)

    stage = student_stage(config, training, validation, teacher)
    taught_by = {"teacher_weights": digest(teacher.variables) if teacher and needs_teacher else None}
    student = finish_stage(stage, network, config, settings("student", "priors") | taught_by, job.workdir)
    student.save(job.workdir / "model")
    print(f"Model: {job.workdir / 'model'}")

    if tests:
        detectors = ({"teacher": teacher} if teacher else {}) | {
            "student" if config.priors.enabled else "control": student
        }
        rows = [
            row
            for data in tests
            for name, detector in detectors.items()
            for row in score_rows(name, data, detector_maps(detector, data, data.levels))
        ]
        report(job.workdir, rows, size, qps)
        images.write_png(
            job.workdir / "predictions.png", prediction_sheet(detectors, tests[0], [CLEAN, f"qp{max(qps)}"])
        )
        print(f"Picture: {job.workdir / 'predictions.png'}")
