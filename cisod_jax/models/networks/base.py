"""What every network takes and gives, and how it reads its backbones."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, NotRequired, TypedDict

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Shaped

from cisod_jax.io.auxiliary import RGB
from cisod_jax.models import backbones
from cisod_jax.models.adapter import Adapter, Bottleneck
from cisod_jax.models.backbones.base import Backbone, normalise_colours, to_unit_range
from cisod_jax.ops.quantise import Quantised, dequantise, quantise
from cisod_jax.ops.resize import resize

Images = Shaped[Array, "batch height width 3"]  # uint8, or floats in 0..1.
Frozen = dict[str, dict[str, Quantised]]  # By backbone, then by block: the state after it.
_ATTENTION = "attention"
# Before its last blocks, DINOv2's state is so small that a plain adapter would swamp it within a few steps.
_LATE, _EARLY_SHARE = 4, 0.2


class Outputs(TypedDict):
    logits: Float[Array, "batch height width"]  # Their sigmoid is the saliency map.
    side_logits: NotRequired[Array]  # Of an earlier head, for deep supervision. Shaped like `logits`.
    features: NotRequired[dict[int, Array]]  # By level. HPL's relation priors compare them.
    location: NotRequired[Array]  # HPL's location map, which its location prior compares.
    attention: NotRequired[Array]  # Of a class token, over the cells of level 5. It seeds unsupervised training.
    coefficients: NotRequired[Array]  # The refiner's: for each cell, the logit as an affine function of colour.


class Reading(NamedTuple):
    """How a network reads one backbone."""

    backbone: str
    levels: tuple[int, ...]
    adapter_width: int = 0  # 0 for no adapters.
    adapted_blocks: int = 0  # How many of the last blocks get one.
    size: int = 0  # The side that images are first resized to. 0 keeps theirs.
    auxiliary: bool = False  # It sees the auxiliary modality, in 0..1, in place of the normalised image.

    @property
    def blocks(self) -> dict[int, int]:
        """The block that each level follows."""
        return {level: backbones.describe(self.backbone).levels[level].block for level in self.levels}

    @property
    def last_plain(self) -> int:
        """The last block that is needed and that no adapter changes."""
        depth, adapted = backbones.describe(self.backbone).depth, self.adapted_blocks if self.adapter_width else 0
        return min(max(0, depth - adapted), max(self.blocks.values()))

    @property
    def early_blocks(self) -> range:
        """The adapted ones before the last four."""
        depth = backbones.describe(self.backbone).depth
        return range(self.last_plain + 1, min(depth - _LATE, max(self.blocks.values())) + 1)


class Features(NamedTuple):
    maps: dict[int, Float[Array, "batch rows columns channels"]]  # By level.
    summaries: dict[int, Float[Array, "batch channels"]]
    attention: Array | None


class Network(nn.Module):
    """Called as `(images, auxiliary=None, train=False, frozen=None)`, it gives `Outputs`.

    `frozen` is what `frozen_states` makes of the images, which the backbones then need not compute.
    """

    takes_larger_images: ClassVar[bool] = False  # Whether it gains from images larger than those it was trained on.

    @property
    def readings(self) -> dict[str, Reading]:
        """By the name of the backbone's submodule, which ends in "backbone"."""
        return {}

    @property
    def kinds(self) -> tuple[str, ...]:
        """Of input that it was trained on: rgb for images alone, depth, thermal or flow."""
        return getattr(self, "inputs", (RGB,))

    @property
    def operand_dtype(self) -> DTypeLike:
        return getattr(self, "dtype", jnp.float32)

    @nn.nowrap
    def read(self, name: str, images: Images, train: bool, frozen: Frozen | None) -> Features:
        """Runs the backbone `name` with its adapters. Only a compact method can call it."""
        reading, dtype = self.readings[name], self.operand_dtype
        backbone = backbones.BACKBONES[reading.backbone].module(reading.backbone, dtype, name=name)
        x = _input(backbone, reading, images)
        if frozen and name in frozen:
            states = {key: dequantise(value) for key, value in frozen[name].items()}
        else:
            states = _fixed_states(backbone, reading, x, train)

        done, last = max(int(key) for key in states if key != _ATTENTION), max(reading.blocks.values())
        state = states[str(done)]
        for number in range(done + 1, last + 1):
            adapter = _adapter(reading, dtype, number, adapter_name(name, number))
            state = states[str(number)] = adapter(functools.partial(backbone.run_block, number, train=train), state)
        for number in range(last + 1, backbone.depth + 1) if self.is_initializing() else ():
            state = backbone.run_block(number, state, train)  # Unread blocks have variables too, as their file has.

        by_level = {level: states[str(block)] for level, block in reading.blocks.items()}
        return Features(
            {level: backbone.feature_map(state, x.shape[1:3]) for level, state in by_level.items()},
            {level: backbone.summary(state) for level, state in by_level.items()},
            states.get(_ATTENTION),
        )


def adapter_name(backbone: str, block: int) -> str:
    """Of its submodule, from that of the backbone."""
    return f"{backbone.removesuffix('backbone')}adapter{block}"


def variables_of(variables: Mapping[str, Any], name: str) -> dict[str, Any]:
    """Those of one submodule, by collection."""
    return {collection: tree[name] for collection, tree in variables.items() if name in tree}


def frozen_states(
    reading: Reading, dtype: DTypeLike, variables: dict[str, Any], images: Images, adapters: Sequence[Any] = ()
) -> dict[str, Quantised]:
    """All that a network needs of a backbone's unadapted blocks. `variables` are the backbone's own.

    Given the variables of the first `adapters`, it covers their blocks too.
    """
    backbone = backbones.describe(reading.backbone, dtype).bind(variables)
    states = _fixed_states(backbone, reading, _input(backbone, reading, images), False, adapters)
    return {key: quantise(state) for key, state in states.items()}


def _input(backbone: Backbone, reading: Reading, images: Images) -> Array:
    x = to_unit_range(images) if reading.auxiliary else normalise_colours(images, backbone.mean, backbone.std)
    return resize(x, (reading.size, reading.size)) if reading.size else x


def _adapter(reading: Reading, dtype: DTypeLike, block: int, name: str | None = None) -> Adapter:
    relative = _EARLY_SHARE if block in reading.early_blocks else 0.0
    return Adapter(Bottleneck(reading.adapter_width, dtype, relative, parent=None), before=True, name=name)


def _fixed_states(
    backbone: Backbone, reading: Reading, x: Array, train: bool, adapters: Sequence[Any] = ()
) -> dict[str, Array]:
    states: list[Any] = [backbone.embed(x, train)]
    for number in range(1, reading.last_plain + 1):
        states.append(backbone.run_block(number, states[-1], train))
    for number, variables in enumerate(adapters, len(states)):
        block = functools.partial(backbone.run_block, number, train=train)
        states.append(_adapter(reading, backbone.dtype, number).apply(variables, block, states[-1]))
    wanted = {min(block, len(states) - 1) for block in reading.blocks.values()}
    found = {str(number): states[number] for number in sorted(wanted)}
    if reading.last_plain == backbone.depth and (attention := backbone.class_attention(states[-2])) is not None:
        found[_ATTENTION] = attention
    return found
