"""A user's own network, loss and augmentation, and any backbone under any method."""

import shutil

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from conftest import REPOSITORY, cisod
from PIL import Image
from running import logged, weights

import cisod_jax
from cisod_jax.data.scenes import draw_scene
from cisod_jax.models import backbones, registry
from cisod_jax.training.logs import Logs

TINY = {"steps": 30, "batch_size": 4, "data.size": 64, "precision": "float32", "every.log": 1}


class Small(nn.Module):
    normalised: bool = False

    @nn.compact
    def __call__(self, images, train):
        x = nn.Conv(8, (5, 5))(images - 0.5)
        if self.normalised:
            x = nn.Dropout(0.1, deterministic=not train)(nn.BatchNorm(not train, momentum=0.5)(x))
        return nn.Conv(1, (3, 3))(nn.relu(x))[..., 0]


def cross_entropy(logits, masks):
    return optax.sigmoid_binary_cross_entropy(logits, masks).mean()


@pytest.mark.parametrize("normalised", [False, True])
def test_an_own_network_trains_resumes_reloads_and_is_scored(normalised, scenes, tmp_path, monkeypatch, capsys):
    def train(folder, **changes):
        own = {"network": Small(normalised), "loss": cross_entropy} | changes
        return cisod_jax.train("supervised", data=scenes, workdir=folder, overrides=TINY, **own)

    whole, log, broken = train(tmp_path / "whole"), Logs.training, tmp_path / "[v2] *"

    def crash(self, step, metrics):
        assert step < 25, "crash"
        log(self, step, metrics)

    with monkeypatch.context() as patch, pytest.raises(AssertionError, match="crash"):
        patch.setattr(Logs, "training", crash)
        train(broken)
    with pytest.raises(cisod_jax.InputError, match="To resume it, run the same"):
        cisod_jax.load(broken)
    with pytest.raises(cisod_jax.InputError, match="loss_of_a_fixed_batch"):
        train(broken, loss=lambda logits, masks: 2 * cross_entropy(logits, masks))
    train(broken)
    assert "resuming at step 20" in capsys.readouterr().out

    with pytest.raises(cisod_jax.InputError, match=r"network=Small\(\)"):
        cisod_jax.load(broken)
    reloaded, photo = cisod_jax.load(broken, network=Small(normalised)), scenes / "images/0000.png"
    np.testing.assert_allclose(reloaded(photo), whole(photo), atol=0.02)
    np.testing.assert_equal(jax.device_get(reloaded.variables), jax.device_get(whole.variables))
    losses = [loss for _, loss in logged(broken / "supervised")]
    assert np.mean(losses[-5:]) < 0.9 * losses[0]
    assert cisod_jax.evaluate(scenes, {"mine": reloaded}).rows[0]["images"] == 30


def test_a_student_of_an_own_network_starts_from_a_base_of_it(scenes, tmp_path):
    common = {"data": scenes, "network": Small()}
    base = cisod_jax.train("supervised", workdir=tmp_path / "base", overrides=TINY | {"steps": 2}, **common)
    overrides = TINY | {"steps": 1, "priors.enabled": False, "student": {"start": "base", "learning_rate": 0.0}}
    student = cisod_jax.train("hpl", workdir=tmp_path / "run", base=tmp_path / "base", overrides=overrides, **common)
    np.testing.assert_equal(jax.device_get(student.variables), jax.device_get(base.variables))


def test_an_own_augmentation_feeds_an_own_loss_and_soft_masks_stay_soft(scenes, tmp_path):
    cisod_jax.train(
        "supervised",
        data=scenes,
        workdir=tmp_path,
        overrides=TINY | {"steps": 2},
        network=Small(),
        loss=lambda logits, masks: masks.mean() + 0 * logits.mean(),
        augment=lambda image, mask, random: (image[:32], np.full_like(mask[:32], 0.2)),
    )
    assert [loss for _, loss in logged(tmp_path / "supervised")] == pytest.approx([0.2, 0.2], abs=1e-3)


def test_training_refuses_ambiguous_masks_takes_their_foreground_and_reports_overlap(scenes, tmp_path, capsys):
    data = shutil.copytree(scenes, tmp_path / "data")
    for path in data.glob("masks/*"):
        stripes = np.uint8([[255, 0, 0], [0, 0, 255], [0, 255, 0], [255, 255, 0]])
        Image.fromarray(np.tile(stripes.repeat(20, axis=0)[:, None], (1, 80, 1))).save(path)

    def train(**keywords):
        own = {"network": Small(), "loss": lambda logits, masks: masks.mean() + 0 * logits.mean()}
        overrides = TINY | {"steps": 1, "data.crop": 1, "data.scale": 1}
        cisod_jax.train("supervised", data=data, workdir=tmp_path / "run", overrides=overrides, **own, **keywords)

    with pytest.raises(cisod_jax.InputError, match=r"(?s)ambiguous.*--foreground"):
        train()
    train(foreground="#0000ff", test=data)
    assert logged(tmp_path / "run/supervised")[0][1] == pytest.approx(0.25, abs=0.01)
    assert "30 test images are also among the training images" in capsys.readouterr().out


def test_a_config_file_names_the_same_values(scenes, tmp_path):
    text = (REPOSITORY / "configs/supervised.py").read_text()
    own = "    import test_extending as own\n    config.network, config.loss = own.Small(), own.cross_entropy\n"
    (tmp_path / "mine.py").write_text(text.replace("    return config\n", f"{own}    return config\n"))
    flags = [f"--config.{path}={value}" for path, value in (TINY | {"steps": 2}).items()]
    cisod("--config", tmp_path / "mine.py", *flags, "--data", scenes, "--workdir", tmp_path / "run")
    assert cisod_jax.load(tmp_path / "run", network=Small()).input_size == 64


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"network": Small}, "an instance of"),
        ({"network": nn.Sequential([lambda images, train: images])}, "must give logits"),
        ({"network": Small(), "loss": lambda logits, masks: logits - masks}, "one finite number"),
        ({"network": Small(), "augment": lambda image, mask, random: (image / 255, mask)}, "uint8 image"),
    ],
)
def test_a_value_that_breaks_its_contract_is_named(own, message, scenes, tmp_path):
    with pytest.raises(cisod_jax.InputError, match=message):
        cisod_jax.train("supervised", data=scenes, workdir=tmp_path, overrides=TINY, **own)


@pytest.mark.slow
def test_a_resnet_student_learns_from_a_dinov2_teacher_of_another_size(scenes, tmp_path):
    overrides = TINY | {"steps": 24, "model.backbone": "resnet18", "data.qps": 37, "priors.levels": (3, 5)}
    overrides |= {"teacher": {"backbone": "dinov2_small", "size": 96, "frozen": "all", "learning_rate": 3e-3}}
    overrides |= {"student": {"learning_rate": 3e-3, "backbone_learning_rate": 1e-3}, "priors.soft_maps": 0.5}
    student = cisod_jax.train("hpl", data=scenes, workdir=tmp_path, overrides=overrides)
    teacher = cisod_jax.load(tmp_path / "teacher")
    assert [(x.module.backbone, x.input_size) for x in (teacher, student)] == [("dinov2_small", 96), ("resnet18", 64)]
    assert weights(tmp_path) != weights(tmp_path / "teacher")
    for term in ("short_range", "relation_features", "relation_matrix", "location", "soft_maps"):
        values = [value for _, value in logged(tmp_path / "student", term)]
        assert np.mean(values[-4:]) < 0.98 * np.mean(values[:4]), term


def networks_on(backbone):
    yield registry.create("vit", backbone=backbone, adapter_width=4)
    yield registry.create("fusion", backbone=backbone, adapter_width=4)
    if backbones.describe(backbone).is_pyramid:
        yield registry.create("hpl", backbone=backbone, adapter_width=4)
        yield registry.create("midd", backbone=backbone, second_backbone=backbone, adapter_width=4)
        yield registry.create("cue_extractor", backbone=backbone, adapters=(5,))


@pytest.mark.parametrize("backbone", backbones.BACKBONES)
def test_every_backbone_fits_every_network_that_finds_its_levels(backbone):
    images = np.zeros((1, 96, 96, 3), np.uint8)
    for network in networks_on(backbone):
        outputs, _ = jax.eval_shape(network.init_with_output, jax.random.key(0), images)
        assert outputs["logits"].shape == (1, 96, 96)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["hpl", "vit", "cue_extractor", "midd", "fusion", "refiner"])
@pytest.mark.slow
def test_forward_mode_agrees_with_reverse_mode(architecture):
    layers = {"vit": {"backbone": "resnet18"}, "refiner": {}, "fusion": {"backbone": "dinov2_small"}}
    layers |= {"midd": {"backbone": "resnet18", "second_backbone": "resnet18", "width": 8}}
    network = registry.create(architecture, **layers.get(architecture, {"backbone": "resnet18"}))
    random = np.random.default_rng(0)
    image, direction = draw_scene(random, 64)[0][None] / np.float32(255), random.normal(size=(1, 64, 64, 3))

    @jax.jit
    def both(variables):
        def loss(x):
            return jnp.square(network.apply(variables, x)["logits"]).mean()

        return jax.jvp(loss, [image], [jnp.asarray(direction)])[1], (jax.grad(loss)(image) * direction).sum()

    shapes = jax.eval_shape(network.init, jax.random.key(0), image)
    forward, reverse = both(jax.tree.map_with_path(lambda path, x: plausible(path[-1].key, x.shape, random), shapes))
    assert forward != 0
    assert float(forward) == pytest.approx(float(reverse), rel=1e-2)


def plausible(name, shape, random):
    noise = random.standard_normal(shape, np.float32)
    return (
        noise / np.float32(np.prod(shape[:-1]) ** 0.5) if name == "kernel" else (name in ("var", "scale")) + noise / 20
    )
