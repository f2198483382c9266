"""Configs that users copied from release 0.1, and run folders that it began. Both lack the settings added since."""

import contextlib
import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from cisod_jax.hub import catalogue
from cisod_jax.io.guards import leaves

_MARK = "steps"  # Every later config and record has this setting.
_FIRST_DEFAULT = "ca4507e3bfc35d87"  # The digest of its variables.
_DATA = {
    "data.flip": True,
    "data.crop": 1.0,
    "data.scale": 1.0,
    "data.colour": 0.0,
    "data.empty_share": 0.0,
    "data.fresh_levels": False,
    "data.soft_masks": False,
}
_SEEDING = "extractor.seeding"
# With the values that give the behaviour of 0.1.
_ADDED: dict[str, dict[str, Any]] = {
    "finetune": _DATA,
    "usod": {"detector.adapted_blocks": 4, "rounds": 1, "prediction_scale": 1.0}
    | {f"{_SEEDING}.probe.{key}": value for key, value in {"enabled": False, "ground": 0.2, "figure": 0.5}.items()}
    | {f"{_SEEDING}.auxiliary.ground": 0.4, f"{_SEEDING}.auxiliary.figure": 0.6}
    | {f"{_SEEDING}.cues.{key}": float(key == "attention") for key in ("attention", "base", "auxiliary", "colour")},
    "hpl": _DATA
    | {"detail_weights": "auto", "model.detail_backbone": "", "model.backbone_size": 0, "priors.soft_maps": 0.0}
    | {"teacher.backbone": "", "teacher.weights": "auto", "teacher.size": 0}
    | {"teacher.adapted_blocks": 4, "student.adapted_blocks": 4},
}
# Their defaults differ from those of 0.1, so a run's record has to say which it had.
_RETUNED = (
    *("extractor.least_steps", "extractor.texture_weight", f"{_SEEDING}.ground", f"{_SEEDING}.figure"),
    *("labels.crf.appearance_weight", "labels.crf.iterations", "labels.median"),
    *("detector.epochs", "detector.least_steps", "detector.refinement.delay"),
    *("finetune.least_steps", "finetune.learning_rate"),
)
_DECAY = {"adam": 0.0, "muon": 0.05}  # What these optimisers had in 0.1, whatever was recorded.


def complete_config(config: ConfigDict) -> None:
    if _MARK in config or config.get("method") not in _ADDED:
        return
    present = dict(leaves(config.to_dict()))
    for path, value in _as_it_ran(config.method, present).items():
        section, _, key = path.rpartition(".")
        if path not in present or present[path] != value:
            with contextlib.suppress(KeyError):  # The rules name a missing section.
                if section.startswith(f"{_SEEDING}.") and (new := section.rpartition(".")[2]) not in config[_SEEDING]:
                    config[_SEEDING][new] = {}
                (config[section] if section else config)[key] = value
    if present.get("finetune.frozen") == ("stem", "stage1"):  # The default then, which suited itself to the base.
        config.finetune.frozen = ("auto",)


def adopt_run(config: ConfigDict, workdir: Path, overridden: Collection[str]) -> None:
    """So that the command that began a run also ends it, though a default has changed."""
    for path in workdir.glob("*/config.json"):
        with contextlib.suppress(ValueError):  # The stage names a damaged record.
            record = dict(leaves(json.loads(path.read_bytes())))
            if _MARK not in record and path.parent.name in config:
                changes = _as_it_ran(config.method, record).items()
                sections = "data.", f"{path.parent.name}.", "rounds", "auxiliary", "prediction_scale"
                own = {key: value for key, value in changes if key.startswith(sections) and key not in overridden}
                config.update_from_flattened_dict(
                    {key: value for key, value in own.items() if key in _RETUNED or record.get(key) != value}
                )


def default_base(workdir: Path) -> str | None:
    """The default model of 0.1, for a fine-tuning run that began from it."""
    with contextlib.suppress(OSError, ValueError):
        if ("base", _FIRST_DEFAULT) in leaves(json.loads((workdir / "finetune/config.json").read_bytes())):
            return str(catalogue.FOLDER / catalogue.FIRST_DEFAULT)
    return None


def comparable(method: str, before: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    """A stage's record, as this release would have written it."""
    if _MARK in before:
        return before
    return before | {path: value for path, value in _as_it_ran(method, before).items() if path in now}


def _as_it_ran(method: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    decays = {
        path.replace(".optimizer", ".weight_decay"): _DECAY[value]
        for path, value in settings.items()
        if path.endswith(".optimizer") and value in _DECAY
    }
    added = _ADDED.get(method, {})
    if method == "usod" and "backbone" in settings:  # Runs on DINOv2 took photos alone.
        added = added | {"auxiliary": not str(settings["backbone"]).startswith("dinov2")}
    return {_MARK: 0} | added | dict(settings) | decays
