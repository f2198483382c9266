"""The ablations of the named studies, and what the student may and may not change."""

from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import cisod_jax
from cisod_jax.data.scenes import draw_scene
from cisod_jax.methods import hpl
from cisod_jax.methods.config import load_config
from cisod_jax.methods.hpl import stages
from cisod_jax.methods.job import Job
from cisod_jax.methods.labelled import Data
from cisod_jax.methods.own import Own
from cisod_jax.methods.studies import STUDIES
from cisod_jax.models.networks.hpl_network import HplNetwork
from cisod_jax.models.projections import Projections
from cisod_jax.training.stage import compile_step, initial_state

PHOTOS, MASKS = map(np.stack, zip(*(draw_scene(np.random.default_rng(seed), 64) for seed in range(4)), strict=True))
BATCH = {"teacher": PHOTOS, "qp_random": PHOTOS // 16 * 16, "mask": MASKS * np.uint8(255)}
DATA = Data(*[SimpleNamespace(names=[""] * 40, levels=())] * 2, [], None, 64)


def student(teacher, overrides):
    config = load_config("hpl", {"precision": "float32", "student.frozen": "stem"} | overrides, demo=True)
    hpl.check(config, Job([], [], Path()))
    network = stages.build_student(config, Own())
    return network, stages.student_stage(config, Own(), network, DATA, teacher.variables, (teacher, DATA))


def test_every_ablation_is_a_different_computation(hpl_run):
    rows = [row for n in (3, 4, 5) for row in STUDIES[f"hpl-table{n}"].rows.values() if row]
    rows += [{}, {"priors.soft_maps": 1}, *(next(iter(STUDIES[f"hpl-table{n}"].rows.values())) for n in (6, 7))]
    teacher, programs = cisod_jax.load(hpl_run / "teacher"), set()
    for overrides in rows:
        network, stage = student(teacher, {"priors.levels": 5} | overrides)
        variables = {"projections": stage.constants["projections"]}
        variables |= jax.eval_shape(network.init, jax.random.key(0), PHOTOS)
        programs.add(jax.jit(stage.loss).lower(variables, stage.constants, BATCH, jax.random.key(0)).as_text())
    assert len(programs) == len(rows) == 17


@pytest.mark.parametrize("reasoning", ["graph", "cross_attention", "concat", "none"])
def test_the_saliency_maps_depend_on_every_decoder_layer(reasoning):
    network = HplNetwork("resnet18", reasoning=reasoning, connection=reasoning == "graph")
    shapes = jax.eval_shape(network.init, jax.random.key(0), PHOTOS)
    random = np.random.default_rng(0)
    variables = jax.tree.map(lambda x: 0.2 * random.standard_normal(x.shape, np.float32), shapes)
    backbone = {"backbone": variables["params"].pop("backbone")}

    def loss(decoder, backbone, statistics):
        variables = {"params": decoder | backbone, "batch_stats": statistics}
        outputs, _ = network.apply(variables, PHOTOS, train=True, mutable=["batch_stats"])
        return ((outputs["logits"] + outputs["side_logits"]) * MASKS).mean()

    gradients = jax.jit(jax.grad(loss))(variables["params"], backbone, variables["batch_stats"])
    kernels = [g for path, g in jax.tree.leaves_with_path(gradients) if path[-1].key == "kernel"]
    assert all(np.isfinite(g).all() and np.any(g) for g in kernels)


def test_imitation_neither_collapses_the_projections_nor_moves_what_is_frozen(hpl_run):
    teacher = cisod_jax.load(hpl_run / "teacher")
    overrides = {"priors.levels": 3, "priors.alpha": 100, "student.epochs": 8, "student.learning_rate": 0.02}
    _, stage = student(teacher, overrides)
    state, step, losses = jax.device_put(initial_state(stage)), compile_step(stage), []
    for number in range(stage.steps):
        state, metrics = step(state, stage.constants, BATCH, number)
        losses.append(float(metrics["short_range"]))
    assert losses[-1] < 0.8 * losses[0]

    @jax.jit
    def project(variables):
        outputs, _ = teacher.module.apply(variables, PHOTOS, train=True, mutable=["batch_stats"])
        return Projections(64, 16).apply({"params": variables["projections"]}, {3: outputs["features"][3]})

    def effective_rank(variables):
        ((phi, *_),) = project(variables)
        spectrum = np.linalg.svd(phi.reshape(-1, 64), compute_uv=False)
        return spectrum.sum() ** 2 / (spectrum**2).sum()

    fixed = teacher.variables | {"projections": stage.constants["projections"]}
    assert effective_rank(state.variables) > 0.6 * effective_rank(fixed) > 10
    before, after = teacher.variables["params"]["backbone"], state.variables["params"]["backbone"]
    np.testing.assert_equal(jax.device_get(after["stem"]), jax.device_get(before["stem"]))
    assert not jax.tree.all(jax.tree.map(np.array_equal, after["stage1"], before["stage1"]))
