"""Starting on machines of other kinds: containers, clusters, and systems without CUDA or without Linux."""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import jax
import pytest
from conftest import REPOSITORY, cisod

from cisod_jax.runtime import limits, processes
from cisod_jax.runtime.version import VERSION

MODEL = REPOSITORY / "tests/stored/format1/vit"
# As on Windows. asyncio and filelock choose their calls by the system, so they are imported first.
WITHOUT_LINUX = """
import asyncio, os, sys, filelock
sys.modules.update(dict.fromkeys(["array_record", "grain", "tensorflow_datasets", "fcntl", "resource"]))
del os.sysconf, os.sched_getaffinity
os.process_cpu_count = os.cpu_count
"""
MAIN = "\nfrom cisod_jax.cli import main; main()\n"


def python(script, *arguments, **environment):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=REPOSITORY, env=os.environ | environment)


def test_the_version_is_the_changelogs_latest(capsys):
    with pytest.raises(SystemExit):
        cisod("--version")
    assert capsys.readouterr().out == f"cisod {VERSION}\n"
    assert (REPOSITORY / "CHANGELOG.md").read_text().split("\n## ")[1].startswith(VERSION)


def test_a_deprecated_call_of_ours_fails_the_tests():
    with pytest.raises(DeprecationWarning):
        warnings.warn_explicit("old", DeprecationWarning, "video.py", 1, "cisod_jax.io.video")


@pytest.mark.parametrize("platform", ["rocm", "cuda"])
def test_a_platform_that_is_not_there_gets_advice(platform, scenes, tmp_path):
    command = ["predict", scenes / "images/0000.png", "--model", MODEL, "--out", tmp_path]
    result = python(MAIN, *command, JAX_PLATFORMS=platform, CUDA_VISIBLE_DEVICES="")
    assert result.returncode == 1
    assert f"error: JAX_PLATFORMS is {platform}" in result.stderr
    assert "Set JAX_PLATFORMS=cpu" in result.stderr


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="only a CPU's traces are kept")
@pytest.mark.parametrize("own", [False, True])
def test_a_script_that_loads_a_model_uses_our_cache_unless_jax_has_one(own, tmp_path):
    script = f"import cisod_jax; cisod_jax.load({str(MODEL)!r})"
    folders = {"CISOD_CACHE": str(tmp_path / "ours"), "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "own") * own}
    assert not (result := python(script, **folders)).returncode, result.stderr
    assert {path.parent for path in tmp_path.rglob("trace-*")} == {tmp_path / ("own" if own else "ours/compiled")}


def test_a_script_predicts_without_a_word_where_the_cache_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    script = f"import cisod_jax, numpy; print(cisod_jax.load({str(MODEL)!r})(numpy.zeros((8, 9, 3), 'uint8')).shape)"
    result = python(script, CISOD_CACHE=str(tmp_path / "file/cache"))
    assert (result.stdout, "Warning" in result.stderr) == ("(8, 9)\n", False), result.stderr


def test_jax_can_be_started_twice_after_it_has_computed(tmp_path):
    script = """
import warnings, jax
from cisod_jax.runtime.start import start_jax
jax.jit(lambda x: x + 1)(1)
start_jax("float32")
shown = warnings.showwarning
start_jax("float32")
assert warnings.showwarning is shown
def later(x): return x * 2
jax.jit(later)(1)
"""
    result = python(script, CISOD_CACHE=str(tmp_path))
    assert (result.returncode, result.stdout.count("Device:")) == (0, 2), result.stderr
    assert list(tmp_path.glob("compiled/*later*"))


@pytest.mark.parametrize(
    ("group", "files"),
    [
        ("0::/", {"memory.max": "1000000"}),
        ("0::/job/step", {"job/memory.max": "1000000", "job/step/memory.max": "max", "other/memory.max": "5"}),
        ("4:memory:/docker/1a\n0::/", {"memory/memory.limit_in_bytes": "1000000"}),
        ("4:memory:/job", {"memory/memory.limit_in_bytes": 2**63, "memory/job/memory.limit_in_bytes": "1000000"}),
    ],
)
def test_memory_follows_the_control_group(group, files, tmp_path):
    assert limits.memory_bytes(tmp_path) > 10**8
    for name, text in {"proc/self/cgroup": group, **{f"sys/fs/cgroup/{x}": y for x, y in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert limits.memory_bytes(tmp_path) == 10**6


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="counts threads through /proc")
def test_the_threads_of_libraries_follow_a_quota():
    script = """
import os, pathlib
from cisod_jax.io import files
from cisod_jax.cli import main
os.cpu_count, files.cpu_count = lambda: 64, lambda: 1
main(["cache"])
import cv2, jax, numpy
numpy.ones((300, 300)) @ numpy.ones((300, 300))
assert len(os.listdir("/proc/self/task")) == cv2.getNumThreads() == 1
jax.numpy.ones(3).block_until_ready()
assert sum("XLAEigen" in path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")) == 1
"""
    result = python(script, JAX_PLATFORMS="cpu")
    assert result.returncode == 0, result.stderr


@pytest.fixture
def joined(monkeypatch):
    """What jax.distributed is asked for. Nothing listens or connects."""
    asked = {}
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **keywords: asked.update(keywords))
    return asked


@pytest.mark.parametrize(
    ("coordinator", "setting", "bound"),
    [
        ("127.0.0.1:7000", "", "127.0.0.1:7000"),
        ("[::1]:7000", "", "[::1]:7000"),
        ("localhost:7000", "", "localhost:7000"),
        ("node1:7000", "", None),
        ("node1:7000", "127.0.0.2:7000", "127.0.0.2:7000"),
    ],
)
def test_the_coordinator_listens_where_the_others_can_reach_it(coordinator, setting, bound, joined, monkeypatch):
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", setting)
    processes.join(coordinator, 0, 2)
    assert joined == {"cluster_detection_method": "deactivate", "coordinator_bind_address": bound}


@pytest.mark.parametrize(("tasks", "visible", "own"), [("8", "0,1,2,3", None), ("2", "2,3", [0, 1]), ("8", "3", [0])])
def test_under_slurm_no_gpu_is_left_idle(tasks, visible, own, joined, monkeypatch):
    for name, value in {"SLURM_NTASKS": tasks, "SLURM_STEP_NUM_NODES": "2", "CUDA_VISIBLE_DEVICES": visible}.items():
        monkeypatch.setenv(name, value)
    processes.join("slurm", None, None)
    assert joined["local_device_ids"] == own


@pytest.mark.slow
def test_without_linux_prediction_and_scoring_work_and_training_says_why_not(scenes, tmp_path):
    for role in ("images", "masks"):
        (tmp_path / "set" / role).mkdir(parents=True)
        (scenes / role / "0000.png").copy_into(tmp_path / "set" / role)
    for command in (
        ["predict", tmp_path / "set/images"],
        ["evaluate", "--data", tmp_path / "set", "--qp", 37, "--size", 64],
    ):
        result = python(WITHOUT_LINUX + MAIN, *command, "--model", MODEL, "--out", tmp_path / command[0])
        assert result.returncode == 0, result.stderr
    result = python(WITHOUT_LINUX + MAIN, "train", "--config=hpl", "--workdir", tmp_path / "run")
    assert "error: training needs" in result.stderr
    assert "only on Linux" in result.stderr
