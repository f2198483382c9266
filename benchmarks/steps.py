"""The step of each stage of the papers' recipes, and ResNet-50 inference, against PyTorch. At 256 px.

Ours is the whole step: the batch's transfer, every layer, the losses and the optimiser. PyTorch does only the passes of
the transformers library's bare ResNet-50 that the step contains, with no decoder, loss or optimiser. "Backbone" is
inference with a bare ResNet-50 on both sides; in "inference", ours has HPL's decoder too.
"""

import contextlib
import functools
import math
import os
from types import SimpleNamespace

import numpy as np
from timing import ON_GPU, Apart, Contender, Row, in_turns, seconds

SIZE, IMAGES = 256, 1000
VIEW = 192  # USOD's second view. At 256 px it would equal the first, and XLA would compute the two as one.
REPEATS = 25 if ON_GPU else 1  # Steps in a turn.
# The sizes at which each step passes through a ResNet-50: forward and backward, and forward alone.
PASSES = {
    "teacher": ([SIZE], []),
    "student": ([SIZE], [SIZE]),
    "extractor": ([], [SIZE, VIEW]),
    "adapter": ([], [SIZE, VIEW]),
    "detector": ([SIZE, VIEW] * 2, []),
    "backbone": ([], [SIZE]),
    "inference": ([], [SIZE]),
}
PEERS = {"defaults": (False, False), "tuned": (True, False), "compiled": (True, True)}


def pytorch(batch_size, tuned, compiled, stages, precision):
    """Tuned is channels-last at our precision, with cuDNN's search and our allocator settings. So is compiled."""
    if tuned:
        from cisod_jax.runtime import hardware

        hardware.keep_freed_memory()
    import torch
    import transformers

    torch.backends.cudnn.benchmark, halved = tuned, tuned and precision == "bfloat16"
    device, layout = "cuda" if ON_GPU else "cpu", torch.channels_last if tuned else torch.contiguous_format
    models = [transformers.ResNetModel(transformers.ResNetConfig()).to(device, memory_format=layout) for _ in range(2)]
    trained, frozen = map(
        functools.partial(torch.compile, dynamic=False) if compiled else lambda x: x,
        (models[0].train(), models[1].eval()),
    )
    images = {size: torch.randn(batch_size, 3, size, size).to(device, memory_format=layout) for size in (SIZE, VIEW)}

    def run(backward_sizes, forward_sizes, repeats=REPEATS):
        for size in repeats * backward_sizes:
            trained.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled=halved):
                loss = trained(images[size]).last_hidden_state.mean()
            loss.backward()
        with torch.no_grad(), torch.autocast(device, torch.bfloat16, enabled=halved):
            for size in repeats * forward_sizes:
                frozen(images[size])
        if ON_GPU:
            torch.cuda.synchronize()

    run(*(sorted({size for stage in stages for size in PASSES[stage][kind]}) for kind in (0, 1)), 1 + compiled)
    return run


def _stage(name, batch_size, precision):
    from cisod_jax.inference.detector import Detector
    from cisod_jax.methods import labelled, networks
    from cisod_jax.methods.config import load_config
    from cisod_jax.methods.hpl import stages as hpl
    from cisod_jax.methods.labelled import Data
    from cisod_jax.methods.own import Own
    from cisod_jax.methods.usod import stages as usod

    def untrained(network):
        return Detector(network, networks.fresh_variables(network, 0, {}, SIZE), SIZE)

    overrides = {"batch_size": batch_size, "precision": precision, "data.size": SIZE}
    data = SimpleNamespace(names=[""] * IMAGES, levels=())
    both = Data(data, data, [], None, SIZE)
    if name == "adapted":
        config = load_config("supervised", overrides)
        network = networks.build(config, config.model)
        return labelled.stage("supervised", config, Own(), network, both, "clean", {}, caching=False)
    if name in ("teacher", "student"):
        config = load_config("hpl", overrides)
        network = hpl.build_student(config, Own())
        if name == "teacher":
            return hpl.teacher_stage(config, Own(), network, both, {})
        return hpl.student_stage(config, Own(), network, both, {}, (untrained(network), both))
    config = load_config("usod", overrides)
    if name == "detector":
        table = np.zeros((IMAGES, SIZE, SIZE), np.uint8)
        return usod.detector_stage(config, usod.build_detector(config, ["rgb"]), data, {}, table, {})
    base = untrained(usod.build_extractor(config, None)) if name == "adapter" else None
    given = base.variables if base else {}
    return usod.extractor_stage(config, usod.build_extractor(config, base), data, given, base is not None, {})


def _bare_resnet(dtype):
    import flax.linen as nn

    from cisod_jax.models.networks.base import Network, Reading

    class Bare(Network):
        dtype: type
        readings = {"backbone": Reading("resnet50", (5,))}  # noqa: RUF012

        @nn.compact
        def __call__(self, images):
            return {"logits": self.read("backbone", images, False, None).maps[5].mean(-1)}

    return Bare(dtype)


def ours(name, batch_size, precision):
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The contenders share a GPU.
    import jax

    from cisod_jax.inference.detector import Detector
    from cisod_jax.inference.model import _probabilities
    from cisod_jax.methods.networks import fresh_variables
    from cisod_jax.methods.usod.objectives import View
    from cisod_jax.models.networks.hpl_network import HplNetwork
    from cisod_jax.runtime import hardware
    from cisod_jax.runtime.start import start_jax
    from cisod_jax.training.stage import compile_step, initial_state

    with contextlib.redirect_stdout(None):
        start_jax(precision)
    dtype, (copied, split) = hardware.operand_dtype(precision), hardware.shardings()
    clean, other = np.random.default_rng(0).integers(0, 256, (2, batch_size, SIZE, SIZE, 3), np.uint8)
    if name in ("backbone", "inference"):
        network = _bare_resnet(dtype) if name == "backbone" else HplNetwork(dtype=dtype)
        detector = Detector(network, fresh_variables(network, 0, {}, SIZE), SIZE)
        traced = _probabilities.trace(network, detector.variables, clean)

        def run(repeats=REPEATS):
            list(detector.run([*clean] * repeats, batch_size if ON_GPU else None))

    else:
        stage, no = _stage(name, batch_size, precision), np.zeros(batch_size, bool)
        batch = {"clean": clean, "index": np.arange(batch_size, dtype=np.int32), "flipped": no}
        if name in ("teacher", "student", "adapted"):
            batch |= {"mask": other[..., 0].copy()} | (
                {"qp_random": other, "teacher": clean} if name == "student" else {}
            )
        else:
            batch |= {"second": other, "has_second": no, "view": View(VIEW), "progress": no + np.float32(0.5)}
        step = compile_step(stage)
        state, constants = jax.device_put((initial_state(stage), stage.constants), copied)
        traced = step.trace(state, constants, jax.device_put(batch, split), 1)

        def run(repeats=REPEATS):
            nonlocal state
            for number in range(repeats):
                state, _ = step(state, constants, jax.device_put(batch, split), number)
            jax.block_until_ready(state)

    run(2 if ON_GPU else 1)
    run.facts = {"operations": _operations(traced.jaxpr.jaxpr), "rate": functools.partial(_product_rate, dtype)}
    return run


def _operations(jaxpr):
    """Of the products and convolutions that the results depend on."""
    from jax.extend.core import jaxprs_in_params
    from jax.interpreters.partial_eval import dce_jaxpr

    total = 0
    for equation in dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars))[0].eqns:
        kind, facts = equation.primitive.name, equation.params
        if kind in ("dot_general", "conv_general_dilated"):
            kernel, outputs = equation.invars[1].aval, equation.outvars[0].aval.size
            if kind == "dot_general":
                total += 2 * outputs * math.prod(kernel.shape[axis] for axis in facts["dimension_numbers"][0][1])
            else:
                terms = kernel.size / kernel.shape[facts["dimension_numbers"].rhs_spec[0]]
                total += 2 * outputs * terms / math.prod(facts["lhs_dilation"])
        total += (facts["length"] if kind == "scan" else 1) * sum(map(_operations, jaxprs_in_params(facts)))
    return total


def _product_rate(dtype):
    """The best of enough tries to outlast a busy moment of a shared machine."""
    import jax

    from cisod_jax.ops.cpu.matmul import matmul

    side, product = 8192 if ON_GPU else 2048, jax.jit(matmul)
    x = jax.device_put(np.random.default_rng(0).random((side, side), np.float32).astype(dtype))
    return 2 * side**3 / min(seconds(lambda: product(x, x).block_until_ready()) for _ in range(100))


def _settled(precision):
    from cisod_jax.runtime.hardware import operand_dtype

    return np.dtype(operand_dtype(precision)).name


def rows(options):
    names = options.stages or list(PASSES)
    with Apart() as apart:  # JAX in this process would take the GPU's memory.
        precision = apart.submit(_settled, options.precision).result()
    with contextlib.ExitStack() as stack:
        peers = {
            f"PyTorch, {name}": stack.enter_context(
                Contender(pytorch, options.batch_size, *PEERS[name], names, precision)
            )
            for name in options.pytorch or PEERS
        }
        contenders = (Contender(ours, name, options.batch_size, options.precision) for name in names)
        contenders = list(contenders) if ON_GPU else contenders  # All at once would not fit in a small host's memory.
        for contender in (*peers.values(), *(contenders if ON_GPU else ())):
            contender.built.result()
        for name, contender in zip(names, contenders, strict=True):
            with contender:
                facts = contender.built.result()
                turns = (functools.partial(peer.turn, *PASSES[name]) for peer in peers.values())
                usages = in_turns(options.rounds, contender.turn, *turns)
                mine, *theirs = (usage._replace(seconds=usage.seconds / REPEATS) for usage in usages)
                achieved, rate = facts["operations"] / mine.seconds, contender.submit(facts["rate"]).result()
            remark = f"{achieved / 1e9:,.0f} GFLOP/s, {achieved / rate:.0%} of {rate / 1e9:,.0f}"
            work = f"{name.capitalize()}, batch {options.batch_size}"
            for peer, usage in zip(peers, theirs, strict=True):
                yield Row(work, mine, peer, usage, remark)
                remark = ""
