"""The recipes on DINOv2, and fine-tuning, through the command line."""

import functools
import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from conftest import cisod, rows
from huggingface_hub import hf_hub_download
from running import logged

import cisod_jax
from cisod_jax.data.scenes import write_scenes
from cisod_jax.hub.store import digest
from cisod_jax.io import images
from cisod_jax.methods import networks
from cisod_jax.models.networks.base import frozen_states, variables_of

SMALL = "facebook/dinov2-small"
TINY = ["--config.data.size=64", "--config.precision=float32", "--config.every.log=1"]


def short(**steps):
    return [x for name, n in steps.items() for x in (f"--config.{name}.epochs=0.1", f"--config.{name}.least_steps={n}")]


@pytest.fixture(scope="module")
def run(scenes, tmp_path_factory):
    """With the priors on, so that all of the student's objective runs."""
    workdir, priors = (
        tmp_path_factory.mktemp("runs") / "fast",
        ["--config.priors.alpha=0.1", "--config.priors.beta=0.1"],
    )
    cisod("--config=hpl:fast", *TINY, *short(teacher=40, student=10), *priors, "--data", scenes, "--workdir", workdir)
    return workdir


def test_the_student_adds_adapters_to_an_unchanged_backbone(run):
    teacher, student = (cisod_jax.load(run / stage).variables["params"] for stage in ("teacher", "student"))
    assert student.keys() - teacher.keys() == {f"adapter{number}" for number in (9, 10, 11, 12)}
    assert all(student[name]["branch"]["up"]["kernel"].any() for name in student.keys() - teacher.keys())
    assert (
        digest(student["backbone"])
        == digest(teacher["backbone"])
        == digest(cisod_jax.load().variables["params"]["backbone"])
    )
    assert logged(run / "student", "short_range")
    assert logged(run / "student", "validation/clean/s_measure")[-1][1] > 0.7


def test_cached_features_give_the_maps_of_the_photos(run, scenes):
    detector = cisod_jax.load(run, precision="float32")
    photos = [detector.prepare(images.read_photo(path)) for path in sorted(scenes.glob("images/*"))[:8]]
    states = jax.jit(functools.partial(frozen_states, detector.module.readings["backbone"], np.float32))
    frozen = {"backbone": states(variables_of(detector.variables, "backbone"), np.stack(photos))}
    cached = jax.jit(detector.module.apply)(detector.variables, np.stack(photos), frozen=frozen)["logits"]
    assert 0 < np.abs(jax.nn.sigmoid(cached) - np.stack(list(detector.run(photos)))).mean() < 2e-3


@pytest.fixture(scope="module")
def deeper(run, scenes, tmp_path_factory):
    """A student of that run's, with an adapter in every block."""
    workdir = tmp_path_factory.mktemp("runs") / "deeper"
    settings = ["--config.steps=6", "--config.student.adapted_blocks=12", "--config.student.learning_rate=0.01"]
    cisod("--config=hpl:fast", *TINY, *settings, "--teacher", run, "--data", scenes, "--workdir", workdir)
    return workdir


def test_a_student_may_add_adapters_to_its_teacher_but_drop_none(deeper, scenes, tmp_path, refusal):
    params = cisod_jax.load(deeper).variables["params"]
    assert all(params[f"adapter{number}"]["branch"]["up"]["kernel"].any() for number in range(1, 13))
    said = refusal("--config=hpl:fast", *TINY, "--teacher", deeper, "--data", scenes, "--workdir", tmp_path)
    assert "adapted_blocks is 12 there, 4 here" in said


def test_a_student_starts_from_a_base_that_is_not_its_teacher(run, hpl_run, scenes, tmp_path):
    overrides = {"steps": 1, "batch_size": 4, "data.size": 64, "precision": "float32", "student.learning_rate": 0.0}
    student = cisod_jax.train(
        "hpl:taught", data=scenes, teacher=hpl_run, base=run, workdir=tmp_path, overrides=overrides
    )
    base = cisod_jax.load(run).variables["params"]
    assert digest({name: student.variables["params"][name] for name in base}) == digest(base)
    assert json.loads((tmp_path / "held-out.json").read_text())["s_measure"].keys() == {"base", "student"}


def test_the_stage_on_backgrounds_lowers_the_maps_of_object_free_images(run, scenes, tmp_path):
    settings = ["--config.steps=12", "--config.student.learning_rate=4e-3", "--config.data.empty_share=1.0"]
    cisod("--config=hpl:backgrounds", *TINY, *settings, "--teacher", run, "--data", scenes, "--workdir", tmp_path)
    noise = np.random.default_rng(0).integers(256, size=(2, 64, 64, 3), dtype=np.uint8)
    before, after = (cisod_jax.load(x, precision="float32").run_batch(noise).mean() for x in (run, tmp_path))
    assert after < before / 2


def test_the_quick_recipe_trains_a_decoder_on_some_of_the_images(scenes, tmp_path, capsys):
    settings = [*short(supervised=40), "--config.data.most_images=16"]
    cisod("--config=supervised:quick", *TINY, *settings, "--data", scenes, "--workdir", tmp_path)
    assert "Images: 16 for training, 3 held out" in capsys.readouterr().out
    assert not any(name.startswith("adapter") for name in cisod_jax.load(tmp_path).variables["params"])
    assert logged(tmp_path / "supervised", "validation/clean/s_measure")[-1][1] > 0.7


@pytest.mark.parametrize(
    ("config", "role"),
    [*((name, "--base") for name in ("finetune", "hpl:taught", "refiner", "usod:video")), ("hpl", "--teacher")],
)
def test_no_run_replaces_a_model_that_it_was_given(config, role, scenes, tmp_path, refusal):
    assert "would replace" in refusal(f"--config={config}", role, tmp_path, "--data", scenes, "--workdir", tmp_path)


def test_a_cache_reaches_past_the_early_adapters(deeper, scenes, tmp_path):
    detector = cisod_jax.load(deeper, precision="float32")
    photos = [detector.prepare(images.read_photo(path)) for path in sorted(scenes.glob("images/*"))[:8]]
    exact = np.stack(list(detector.run(photos)))

    def error(variables):
        fixed = networks.early_adapters(detector.module)
        cache = networks.frozen_caches(detector.module, variables, 64, tmp_path, fixed)["backbone"]
        assert cache.read(photos[0]).keys() == {"4", "8"}
        return np.abs(list(detector.run(photos, frozen=lambda photo: {"backbone": cache.read(photo)})) - exact).mean()

    params = detector.variables["params"]
    others = {"adapter1": jax.tree.map(lambda x: 3 * x, params["adapter1"])}
    assert 0 < error(detector.variables) < 2e-3 < error(detector.variables | {"params": params | others})


@pytest.mark.parametrize(("caching", "kept"), [(True, range(1, 9)), (False, ())])
def test_fine_tuning_on_cached_features_keeps_the_early_adapters(caching, kept, deeper, scenes, tmp_path):
    overrides = {"steps": 2, "data.size": 64, "precision": "float32", "data.cache_features": caching}
    tuned = cisod_jax.train("finetune", data=scenes, base=deeper, workdir=tmp_path, overrides=overrides)
    before, after = (model.variables["params"] for model in (cisod_jax.load(deeper), tuned))
    assert [n for n in range(1, 13) if digest(before[f"adapter{n}"]) == digest(after[f"adapter{n}"])] == list(kept)


def test_a_model_that_names_its_backbone_takes_that_file_alone(run, scenes, hpl_run, tmp_path):
    whole, photo = cisod_jax.load(run, precision="float32"), scenes / "images/0000.png"
    whole.save(tmp_path / "slim", backbone=SMALL)
    assert sum(path.stat().st_size for path in (tmp_path / "slim").rglob("*")) < 5e6
    local = Path(shutil.copy(hf_hub_download(SMALL, "model.safetensors"), tmp_path / "dino.safetensors"))
    slim = cisod_jax.load(tmp_path / "slim", precision="float32", backbone=local)
    np.testing.assert_allclose(slim(photo), whole(photo), atol=0.01)
    local.write_bytes(local.read_bytes()[:-1000])
    with pytest.raises(cisod_jax.InputError, match=r"dino\.safetensors is damaged"):
        cisod_jax.load(tmp_path / "slim", backbone=local)
    with pytest.raises(cisod_jax.InputError, match="must be saved with it"):
        cisod_jax.load(hpl_run).save(tmp_path / "other", backbone="timm/resnet18.tv_in1k")


@pytest.mark.parametrize("base", ["ready-made", "resnet"])
def test_fine_tuning_is_a_new_run_that_improves_on_its_base(base, hpl_run, scenes, tmp_path, refusal):
    write_scenes(unseen := tmp_path / "unseen", 20, 80, seed=1)
    command = ["--config=finetune", *TINY, *short(finetune=30), "--data", scenes, "--test", unseen]
    if base == "resnet":
        command += ["--base", hpl_run, "--config.finetune.optimizer=adam", "--config.finetune.frozen=all"]
        assert "would replace" in refusal(*command, "--workdir", hpl_run)
    cisod(*command, "--workdir", tmp_path)
    assert logged(tmp_path / "finetune")[0][0] == 1
    before, after = (row["s_measure"] for row in rows(tmp_path) if row["level"] == "qp_mean")
    assert after > before + 0.03
    assert json.loads((tmp_path / "held-out.json").read_text())["images"] == 3


def test_a_model_that_ends_worse_than_its_base_is_called_so(run, scenes, tmp_path, capsys):
    cisod_jax.train(
        "finetune",
        data=scenes,
        base=run,
        workdir=tmp_path / "run",
        overrides={"steps": 30, "data.size": 64, "precision": "float32", "finetune.learning_rate": 0.03},
        loss=lambda logits, masks: jax.nn.softplus(logits).mean(),
    )
    said = capsys.readouterr().out
    assert "The new model is WORSE than the base" in said
    assert "maps are flat" in said


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--config=hpl:fast", "--config.teacher.backbone_learning_rate=1"], "the backbone is frozen"),
        (["--config=usod:fast", "--config.detector.second_backbone=resnet18"], "has one backbone"),
        (["--config=usod:fast", "--config.detector.epochs=0.5"], "would never be refined"),
        (["--config=hpl:fast", "--base=ready-made"], "pass --config.student.start=base"),
        (["--config=supervised", "--config.data.clean_share=0.2"], "name no compression"),
        (["--config=hpl:fast", "--config.data.other_levels=png9"], "no level 'png9'"),
        (["--config=usod:fast,video", "--base=ready-made"], "may have learned from masks"),
        (["--config=usod:video", "--base=unsupervised"], "add the variant fast"),
        (["--config=usod:fast,video", "--base=unsupervised", "--config.backbone=dinov2_base"], "another backbone"),
        (["--config=usod:fast,video", "--base=unsupervised", "--config.detector.width=8"], "the base has settled it"),
        (["--config=usod:fast", "--config.extractor.seeding.cues.base=1"], "there is no base"),
        (["--config=usod:fast", "--config.extractor.seeding.cues.attention=0"], "would have no seeds"),
        (["--config=finetune", "--base=nowhere"], "not a finished model"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(flags, message, scenes, tmp_path, refusal):
    assert message in refusal(*flags, "--data", scenes, "--workdir", tmp_path)
