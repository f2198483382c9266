"""What every method is asked to do, and how it takes a stage to its end."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from cisod_jax.data.cache import digest_of
from cisod_jax.data.prepared import PreparedSet
from cisod_jax.data.sources import Sources
from cisod_jax.errors import InputError
from cisod_jax.hub.catalogue import Location
from cisod_jax.hub.pretrained import checksum
from cisod_jax.hub.store import is_model
from cisod_jax.inference.detector import Detector
from cisod_jax.inference.model import LEARNED
from cisod_jax.io.guards import pin_settings
from cisod_jax.methods import released
from cisod_jax.methods.networks import TRAINING_ONLY
from cisod_jax.methods.own import Own
from cisod_jax.models import registry
from cisod_jax.models.networks.base import Network
from cisod_jax.runtime import processes
from cisod_jax.training import checkpoints
from cisod_jax.training.loop import Intervals, train
from cisod_jax.training.stage import Stage, Variables

_ALWAYS = "seed", "steps", "batch_size", "micro_batches", "precision", "data"


@dataclass(frozen=True)
class Job:
    data: Sequence[str]
    test: Sequence[str]
    workdir: Path
    sources: Sources = field(default_factory=Sources.from_environment)
    teacher: Location | Detector | None = None
    base: Location | Detector | None = None
    backbone: Sequence[Location] = ()  # Local copies of those that a teacher or a base would download.
    foreground: str = ""
    own: Own = field(default_factory=Own)
    overridden: Sequence[str] = ()  # The paths of the settings that the user gave.
    shared: Path | None = None  # If given, stages lie there, where other runs find those that they have in common.

    def folder_of(self, stage: str, settings: dict[str, Any]) -> Path:
        return self.shared / f"{stage}-{digest_of(settings)}" if self.shared else self.workdir / stage

    def open(self, model: Location | Detector | None, precision: str, network: Any = None) -> Detector:
        return model if isinstance(model, Detector) else Detector.load(model, precision, self.backbone, network)

    def protect_models(self) -> None:
        for model in (self.base, self.teacher):
            if model is not None and not isinstance(model, Detector):
                folder = Path(model).expanduser()
                if (self.workdir / "model").resolve() in (folder.resolve(), (folder / "model").resolve()):
                    raise InputError(f"the new model would replace {model}; choose another --workdir")

    def refuse(self, method: str, *unwanted: str) -> None:
        """Those of teacher, base, network, loss and augment that the method has no use for."""
        given = {*self.own.given(), *(name for name in ("teacher", "base") if getattr(self, name) is not None)}
        uses = {"teacher": "--teacher is for hybrid prior learning", "base": "--base is for fine-tuning and transfer"}
        for name in given.intersection(unwanted):
            raise InputError(f"{method} takes no {name}; {uses.get(name, 'supervised, finetune and hpl do')}")
        if self.backbone and not given & {"teacher", "base"} and method not in ("finetune", "refiner"):
            raise InputError(f"--backbone is for a base or a teacher; here, pass --config.weights={self.backbone[0]}")


def as_detector(network: Network, variables: Variables, size: int, edges: str = LEARNED) -> Detector:
    return Detector(network, {name: x for name, x in variables.items() if name not in TRAINING_ONLY}, size, edges)


def pick_settings(
    config: ConfigDict, sets: Sequence[PreparedSet], *keys: str, weights: Sequence[str] = ()
) -> dict[str, Any]:
    """What every stage depends on, and `keys` besides. `weights` are the sources of its pretrained backbones."""
    picked = {key: config.to_dict()[key] for key in (*_ALWAYS, *keys)}
    return picked | {"weight_files": [checksum(x) for x in weights if x], "training_files": [x.digest for x in sets]}


def pin(config: ConfigDict, folder: Path, settings: dict[str, Any], has_work: bool) -> None:
    comparable = functools.partial(released.comparable, config.method)
    processes.once(lambda: pin_settings(folder, settings, has_work=has_work, comparable=comparable))


def finish_stage(
    stage: Stage,
    network: Network,
    config: ConfigDict,
    settings: dict[str, Any],
    job: Job,
    keep: Callable[[Variables], None] = lambda variables: None,
    edges: str = LEARNED,
    size: int = 0,
) -> Detector:
    """Trains the stage, resumes it or finds it done.

    `settings` is everything that its weights depend on. `keep` gets the last variables before the stage counts as done.
    `size` is that of its images, if it is not the config's.
    """
    settings = settings | job.own.record(config.data.size)
    folder = job.folder_of(stage.name, settings)
    done = is_model(folder / "model")
    pin(config, folder, settings, done or bool(checkpoints.saved_steps(folder / "checkpoints")))
    if done:
        print(f"{stage.name}: already trained")
        detector = Detector.load(folder / "model", config.precision, network=registry.own_part(network))
        detector.edges = edges  # Format 1 does not record it.
        return detector
    variables = train(stage, folder, Intervals(**config.every))
    processes.once(lambda: keep(variables))
    for outdated in ("results.json", "held-out.json", "predictions.png"):  # Of weights that this stage's replace.
        (job.workdir / outdated).unlink(missing_ok=True)
    detector = as_detector(network, variables, size or config.data.size, edges)
    detector.save(folder / "model")
    return detector
