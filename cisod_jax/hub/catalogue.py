"""The models that ship in the package, by name. Nothing here imports JAX."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

Location = str | os.PathLike[str]
FOLDER = Path(__file__).parent / "models"
DEFAULT = "ready-made"
FIRST_DEFAULT = "ready-made-0.1"  # Fine-tuning runs of release 0.1 began from it, and need it to resume.
REFINER = FOLDER / "refiner"


class Entry(NamedTuple):
    purpose: str
    download_megabytes: int  # Of its backbones.
    score: str  # docs/model-card.md has the method.
    terms: str


_DUTS = "learned from DUTS-TR, which is for research"
MODELS = {
    DEFAULT: Entry("fast, and robust to compression", 88, "S .917, MAE .026 on DUTS-TE", _DUTS),
    FIRST_DEFAULT: Entry("the default of release 0.1", 88, "S .917, MAE .026 on DUTS-TE", _DUTS),
    "unsupervised": Entry("learned without any mask or class label", 88, "adaptive F .939, MAE .037 on ECSSD", _DUTS),
}


def locate(model: Location | None) -> Path:
    """The folder of a name, or of a path. A folder of the user's own comes before a model of the same name."""
    if model is None:
        return FOLDER / DEFAULT
    if str(model) in MODELS and not Path(model).is_dir():
        return FOLDER / str(model)
    return Path(model).expanduser()


def stored_bytes(name: str) -> int:
    return sum(path.stat().st_size for path in (FOLDER / name).rglob("*") if path.is_file())


def fingerprint(model: Location | None) -> str:
    """It changes whenever the model's maps may. orbax gives its data files random names, so they need not be read."""
    folder, state = locate(model), hashlib.sha256()
    for part in (folder if (folder / "model.json").exists() else folder / "model", REFINER):
        for path in sorted(path for path in part.rglob("*") if path.is_file() and not path.name.startswith(".")):
            state.update(os.fsencode(path.relative_to(part)))
            state.update(path.read_bytes() if path.name == "model.json" else str(path.stat().st_size).encode())
    return state.hexdigest()[:16]
