"""Faults in the training loop, on a stage that fits one number."""

import dataclasses

import numpy as np
import optax
import pytest
from running import logged

from cisod_jax import InputError
from cisod_jax.training.loop import Intervals, train
from cisod_jax.training.stage import Stage

EVERY = Intervals(log=1, validate=100, checkpoint=3)


def toy(targets):
    return Stage(
        name="toy",
        steps=len(targets),
        seed=0,
        initialise=lambda: {"params": {"x": np.float32(0)}},
        learns=lambda path: True,
        loss=lambda variables, _, batch, key: (((variables["params"]["x"] - batch) ** 2).mean(), ({}, {})),
        optimizer=optax.adam(0.1),
        batches=lambda start: (np.full(1, target, np.float32) for target in targets[start:]),
    )


def test_a_damaged_newest_checkpoint_gives_way_to_the_one_before(tmp_path, capsys):
    whole = train(toy(range(8)), tmp_path, EVERY)
    for path in (tmp_path / "checkpoints/8").rglob("d/*"):
        path.write_bytes(path.read_bytes()[:5])
    with (tmp_path / "metrics.jsonl").open("ab") as log:
        log.write(b'\0\0\n{"step": 2, "lo')
    assert train(toy(range(8)), tmp_path, EVERY) == whole
    assert [step for step, _ in logged(tmp_path)] == list(range(1, 9))
    assert "resuming at step 6" in capsys.readouterr().out
    assert list(tmp_path.glob("damaged-*/8"))


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path):
    with pytest.raises(InputError, match="not finite by step 6"):
        train(toy([0, 1, 2, 3, 4, np.nan, 6, 7]), tmp_path / "broken", EVERY)
    assert [path.name for path in (tmp_path / "broken/checkpoints").glob("[0-9]*")] == ["3"]
    assert train(toy(range(8)), tmp_path / "broken", EVERY) == train(toy(range(8)), tmp_path / "whole", EVERY)


def test_weights_that_the_last_update_spoils_are_never_saved(tmp_path):
    with pytest.raises(InputError, match="not finite by step 1"):
        train(dataclasses.replace(toy([1]), optimizer=optax.sgd(np.inf)), tmp_path, EVERY)
    assert not list(tmp_path.glob("checkpoints/[0-9]*"))


def test_micro_batches_give_the_weights_of_whole_ones_and_each_updates_the_other_variables(tmp_path):
    def loss(variables, _, batch, key):
        error = (batch["x"] @ variables["params"]["w"] - batch["y"]) ** 2
        return error.mean(), ({"seen": {"sum": variables["seen"]["sum"] + batch["y"].sum()}}, {})

    x, y = np.split(np.random.default_rng(0).random((5, 12, 4), np.float32), [3], axis=-1)
    stage = dataclasses.replace(
        toy(range(5)),
        initialise=lambda: {"params": {"w": np.zeros((3, 1), np.float32)}, "seen": {"sum": np.float32(0)}},
        learns=lambda path: path.startswith("params"),
        loss=loss,
        optimizer=optax.sgd(0.1),
        batches=lambda start: ({"x": a, "y": b} for a, b in zip(x, y, strict=True)),
    )
    whole, parts = (train(dataclasses.replace(stage, micro_batches=n), tmp_path / str(n), EVERY) for n in (1, 3))
    np.testing.assert_allclose(parts["params"]["w"], whole["params"]["w"], rtol=1e-5)
    assert parts["seen"]["sum"] == pytest.approx(y.sum())
