"""Pretrained ResNet weights, from the tensor names of torchvision and timm or of transformers."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from cisod_jax.errors import refuse_any
from cisod_jax.weights.tensors import read_tensors

# Where the backbone lies among other tensors: in transformers, MoCo (its query encoder) and DINO.
_PREFIXES = ("resnet.", "module.encoder_q.", "encoder_q.", "module.backbone.", "backbone.", "module.")
_NORM_TENSORS = {"scale": "weight", "bias": "bias", "mean": "running_mean", "var": "running_var"}


def _torchvision(stage: int, block: int, layer: str) -> tuple[str, str]:
    """The names of the convolution and the BatchNorm of one of our layers."""
    if layer == "stem":
        return "conv1", "bn1"
    parent = f"layer{stage}.{block}"
    if layer == "shortcut":
        return f"{parent}.downsample.0", f"{parent}.downsample.1"
    return f"{parent}.conv{layer[-1]}", f"{parent}.bn{layer[-1]}"


def _transformers(stage: int, block: int, layer: str) -> tuple[str, str]:
    if layer == "stem":
        parent = "embedder.embedder"
    else:
        parent = f"encoder.stages.{stage - 1}.layers.{block}."
        parent += layer if layer == "shortcut" else f"layer.{int(layer[-1]) - 1}"
    return f"{parent}.convolution", f"{parent}.normalization"


def load_resnet(source: str, expected: Mapping[str, Any]) -> dict[str, Any]:
    """Variables shaped like `expected`, from a file or a Hugging Face Hub id."""
    tensors = read_tensors(source)
    prefix = next((prefix for prefix in _PREFIXES if any(name.startswith(prefix) for name in tensors)), "")
    tensors = {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
    layout = _transformers if any(name.startswith("embedder.") for name in tensors) else _torchvision
    variables, problems = {}, []
    for path, wanted in flatten_dict(expected).items():
        name = _tensor_name(path, layout)
        shape = tuple(wanted.shape[axis] for axis in (3, 2, 0, 1)) if wanted.ndim == 4 else wanted.shape
        tensor = tensors.pop(name, None)
        if tensor is None:
            problems.append(f"{name} is missing")
        elif tensor.shape != shape:
            problems.append(f"{name} has shape {tensor.shape}, not {shape}")
        else:
            variables[path] = np.ascontiguousarray(
                tensor.transpose(2, 3, 1, 0) if tensor.ndim == 4 else tensor, np.float32
            )
    # A deeper ResNet holds every tensor of a shallower one, and would load as nonsense.
    problems += [f"{name} has no place" for name in tensors if re.match(r"(layer\d|encoder)\..*\.weight$", name)]
    refuse_any(f"the weights in {source} do not fit the backbone", problems)
    return unflatten_dict(variables)


def _tensor_name(path: tuple[str, ...], layout: Callable[[int, int, str], tuple[str, str]]) -> str:
    _, *parents, layer, _, tensor = path
    stage, block = (int(re.sub(r"\D", "", parent)) for parent in parents) if parents else (0, 0)
    convolution, norm = layout(stage, block, layer)
    return f"{convolution}.weight" if tensor == "kernel" else f"{norm}.{_NORM_TENSORS[tensor]}"
