"""Models that earlier code saved must give the maps that they gave then. Never write these folders again.

Each has made-up weights that repeat every 97 numbers, so that it takes almost no room. Beside it lie its logits.
"""

from pathlib import Path

import jax
import numpy as np
import pytest

import cisod_jax
from cisod_jax.hub import catalogue
from cisod_jax.hub.store import FORMAT_VERSION
from cisod_jax.runtime.arrays import load_arrays, load_shipped_arrays

STORED = Path(__file__).parent / "stored"


def test_every_format_has_stored_models():
    assert {path.name for path in STORED.glob("format*")} == {f"format{n + 1}" for n in range(FORMAT_VERSION)}


@pytest.mark.parametrize(
    "name", sorted(str(path.parent.relative_to(STORED)) for path in STORED.glob("format*/*/*.json"))
)
def test_a_stored_model_gives_its_stored_map(name):
    folder = STORED / name
    detector, expected = cisod_jax.load(folder, precision="float32"), np.load(folder.with_suffix(".npy"))
    photo = (np.arange(64 * 64 * 3).reshape(1, 64, 64, 3) ** 2 // 977 % 256).astype(np.uint8)
    logits = jax.jit(detector.module.apply)(detector.variables, photo)["logits"][0, ::4, ::4]
    np.testing.assert_allclose(logits, expected, atol=0.02 * expected.std())


@pytest.mark.parametrize("name", [*catalogue.MODELS, "refiner"])
def test_a_shipped_model_is_read_as_orbax_reads_it(name):
    ours, theirs = (read(catalogue.FOLDER / name, "variables") for read in (load_shipped_arrays, load_arrays))
    jax.tree.map(lambda x, y: np.testing.assert_array_equal(x, y, strict=True), ours, theirs)
