"""Run folders that release 0.1 wrote, with the arguments that it was given. Never write them again.

The two half-finished ones keep the log of their last two steps, which an unbroken run of 0.1 took. To be
small, the finished extractor of usod-fast was rounded and saved again by 0.1, and its labels name the new digest.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import cisod
from patterns import write_patterned
from running import logged, weights

from cisod_jax.methods import released
from cisod_jax.methods.config import load_config

STORED = Path(__file__).parent / "stored/runs-0.1"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = shutil.copytree(STORED, tmp_path_factory.mktemp("released") / "runs")
    write_patterned("timm/resnet18.tv_in1k", folder / "resnet.safetensors")
    write_patterned("facebook/dinov2-small", folder / "dino.safetensors")
    return folder


@pytest.fixture
def again(home, monkeypatch, capsys):
    def run(name):
        monkeypatch.chdir(home)
        cisod(*(home / name / "arguments.txt").read_text().splitlines())
        return capsys.readouterr().out

    return run


def test_a_finished_run_opens_and_is_not_trained_again(home, again):
    before = weights(home / "hpl-fast")
    assert again("hpl-fast").count("already trained") == 2
    assert weights(home / "hpl-fast") == before


@pytest.mark.parametrize(("name", "stage"), [("hpl-cpu", "student"), ("usod-fast", "detector")])
def test_a_half_finished_run_goes_on_as_it_would_have(name, stage, home, again):
    assert f"{stage}: resuming at step 2 of 4" in again(name)
    # The compressed images differ by about one grey level from those of 0.1.
    np.testing.assert_allclose(logged(home / name / stage), logged(STORED / name / stage), rtol=0.01)
    assert weights(home / name) == weights(home / name / stage)


def test_a_fine_tune_keeps_the_length_and_the_rate_that_it_began_with(tmp_path):
    (tmp_path / "finetune").mkdir()
    (tmp_path / "finetune/config.json").write_text(
        json.dumps({"finetune": {"least_steps": 200, "learning_rate": 1e-3}})
    )
    released.adopt_run(config := load_config("finetune"), tmp_path, ())
    assert (config.finetune.least_steps, config.finetune.learning_rate) == (200, 1e-3)


def test_a_fine_tune_of_the_first_default_model_goes_on_from_it(scenes, tmp_path, capsys):
    command = ["--config=finetune", "--config.steps=1", "--config.data.size=64", "--config.precision=float32"]
    cisod(*command, "--data", scenes, "--workdir", tmp_path, "--base", "ready-made-0.1")
    cisod(*command, "--data", scenes, "--workdir", tmp_path)
    assert "finetune: already trained" in capsys.readouterr().out
