"""Where a stage's network gets its variables, which of them learn, and what of it can be cached."""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from cisod_jax.data import pipeline
from cisod_jax.data.frozen import FrozenCache
from cisod_jax.data.samples import DataSet
from cisod_jax.hub.pretrained import load_backbone
from cisod_jax.hub.store import digest
from cisod_jax.methods.checks import BACKBONE, NOT_NEGATIVE, POSITIVE, PYRAMID, Idle, Rules, optional
from cisod_jax.models import registry
from cisod_jax.models.backbones import BACKBONES
from cisod_jax.models.backbones.base import WHOLE
from cisod_jax.models.layers import cast_kernels
from cisod_jax.models.networks.base import Network, Outputs, adapter_name, frozen_states, variables_of
from cisod_jax.runtime import hardware
from cisod_jax.training.stage import Variables

AUTO = "auto"  # As a source of weights: the backbone's own, from the table.
TRAINING_ONLY = ("projections", "labels")  # Collections of a stage that are no part of its model.
MODEL_RULES: Rules = [
    ("model.backbone", BACKBONE),
    ("model.detail_backbone", optional(PYRAMID)),
    ("model.width", POSITIVE),
    ("model.backbone_size", NOT_NEGATIVE),
]


def build(config: ConfigDict, layers: Mapping[str, Any], own: nn.Module | None = None) -> Network:
    """The user's `own` network, or else the one that suits the backbones in `layers`, a `model` section."""
    if own is not None:
        return registry.adopt(own)
    architecture = registry.choose(layers["backbone"], layers["detail_backbone"])
    arguments = {key: layers[key] for key in registry.settings_of(architecture) if key in layers}
    return registry.create(architecture, dtype=hardware.operand_dtype(config.precision), **arguments)


def idle_settings(config: ConfigDict) -> Idle:
    """Those of the `model` section that its network does not have."""
    model = config.model
    used = {*registry.settings_of(registry.choose(model.backbone, model.detail_backbone)), "detail_backbone"}
    idle = {f"model.{key}": "the network on these backbones has no such part" for key in model if key not in used}
    idle |= {} if model.get("adapter_width", 1) else {"model.adapted_blocks": "it has no adapters"}
    return idle | ({} if model.detail_backbone else {"detail_weights": "there is no model.detail_backbone"})


def count_steps(config: ConfigDict, section: ConfigDict, data: DataSet) -> int:
    epochs, least = (0, config.steps) if config.steps else (section.epochs, section.least_steps)
    return pipeline.count_steps(data, epochs, least, config.batch_size)


def weight_sources(network: Network, *sources: str) -> dict[str, str]:
    """By backbone, in the network's order."""
    pairs = zip(network.readings.items(), sources, strict=False)
    return {name: BACKBONES[reading.backbone].hub_id if x == AUTO else x for (name, reading), x in pairs}


def example(size: int) -> np.ndarray:
    return np.zeros((1, size, size, 3), np.uint8)


def run_once(function: Callable[[Any], Variables], argument: Any) -> Variables:
    """For initialisers, which take far longer to compile than to run."""
    return jax.device_get(jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})(argument))


def pretrained_variables(network: Network, weights: Mapping[str, str]) -> Variables:
    """Those of each backbone, from its source in `weights`, unless that is empty."""
    variables: Variables = {}
    shapes = jax.eval_shape(network.init, jax.random.key(0), example(64)) if network.readings else {}
    for part, reading in network.readings.items():
        expected = variables_of(shapes, part)
        for name, tree in (load_backbone(reading.backbone, weights[part], expected) if weights[part] else {}).items():
            variables.setdefault(name, {})[part] = tree
    return variables


def fresh_variables(network: Network, seed: int, given: Variables, size: int) -> Variables:
    """Random variables, except for the submodules in `given`."""

    def initialise(key: jax.Array) -> Variables:
        fresh = network.init(key, example(size)).items()
        return {name: {part: x for part, x in tree.items() if part not in given.get(name, ())} for name, tree in fresh}

    return {name: tree | given.get(name, {}) for name, tree in run_once(initialise, jax.random.key(seed)).items()}


def output_shapes(network: Network, size: int) -> Any:
    return jax.eval_shape(network.init_with_output, jax.random.key(0), example(size))[0]


def apply_in_training(
    network: Network, variables: Variables, images: Sequence[Any], key: Any, frozen: Any = None, train: bool = True
) -> tuple[Outputs, Variables]:
    """The outputs, and the variables that the network changes by itself, such as BatchNorm's statistics."""
    own = {name: tree for name, tree in variables.items() if name not in TRAINING_ONLY}
    mutable = [name for name in own if name != "params"]
    outputs, changed = network.apply(own, *images, train=train, frozen=frozen, mutable=mutable, rngs={"dropout": key})
    return outputs, dict(changed)


def early_adapters(network: Network) -> list[str]:
    """Those before a backbone's last four blocks. While they learn, next to nothing can be cached."""
    return [adapter_name(name, block) for name, each in network.readings.items() for block in each.early_blocks]


def learns_unless_frozen(network: Network, parts: Sequence[str], fixed: Sequence[str] = ()) -> Callable[[str], bool]:
    """By path. `parts` are those of the backbones that stay as they are, as the `fixed` adapters do."""
    frozen = tuple(
        f"params/{name}/{'' if part == WHOLE else f'{part}/'}" for name in network.readings for part in parts
    )
    frozen += tuple(f"params/{name}/" for name in fixed)
    return lambda path: path.startswith(("params/", "projections/")) and not path.startswith(frozen)


def frozen_caches(
    network: Network, variables: Variables, size: int, cache: Path, fixed: Sequence[str] = ()
) -> dict[str, FrozenCache]:
    """One for each given backbone that sees the image, by its name. It reaches past the `fixed` adapters."""
    caches, dtype = {}, network.operand_dtype
    for name, reading in network.readings.items():
        if not reading.auxiliary and (own := variables_of(variables, name)):
            early = (adapter_name(name, block) for block in reading.early_blocks)
            adapters = [variables_of(variables, each) for each in early if each in fixed]
            recipe = [reading.backbone, digest(own), jnp.dtype(dtype).name, reading.size, *map(digest, adapters)]
            compute = jax.jit(functools.partial(frozen_states, reading, dtype, adapters=adapters))
            operands = jax.device_put(cast_kernels(own, dtype))
            caches[name] = FrozenCache(functools.partial(compute, operands), size, cache, recipe)
    return caches


def filled_caches(
    network: Network,
    variables: Variables,
    data: DataSet,
    levels: Sequence[str],
    size: int,
    cache: Path,
    fixed: Sequence[str] = (),
) -> dict[str, FrozenCache]:
    caches = frozen_caches(network, variables, size, cache, fixed)
    for each in caches.values():
        each.fill(data, levels)
    return caches


def cached(batch: Mapping[str, Any], key: str) -> Any:
    """What a network takes as `frozen` for these images of a batch."""
    return batch.get("frozen", {}).get(key)
