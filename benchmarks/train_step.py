"""Times HPL's training steps against PyTorch's on a bare ResNet-50, at 256 px.

    python benchmarks/train_step.py [--batch-size 12] [--rounds 7]

Every contender has a process of its own, so that our allocator settings do not reach PyTorch and peak memory is
its own. They take turns, one step each, so that all of them meet the same noise.
"""

import argparse
import multiprocessing
import resource
import statistics
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

import numpy as np
from timing import seconds

step = None  # Set in each contender's process.


def pytorch_step(batch_size, tuned):
    """Forward and backward only: no decoder, loss or optimiser."""
    import torch
    import transformers

    layout = torch.channels_last if tuned else torch.contiguous_format
    model = transformers.ResNetModel(transformers.ResNetConfig()).train().to(memory_format=layout)
    images = torch.randn(batch_size, 3, 256, 256).to(memory_format=layout)

    def run():
        model.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=tuned):
            loss = model(images).last_hidden_state.mean()
        loss.backward()

    return run


def our_step(batch_size, name, precision):
    """The whole step of the paper's recipe, as `cisod train` runs it: every layer learns, and Adam is included."""
    import jax

    from cisod_jax import hardware
    from cisod_jax.cli.config import load_config
    from cisod_jax.inference.detector import Detector
    from cisod_jax.methods.hpl import stages
    from cisod_jax.methods.supervised import Data
    from cisod_jax.training.stage import compile_step, initial_state

    hardware.keep_freed_memory()
    config = load_config("hpl", [f"batch_size={batch_size}", f"precision={precision}"], demo=False)
    data = Data(*[SimpleNamespace(names=[""] * 1000)] * 2, [], None)
    stage = stages.teacher_stage(config, data)
    if name == "student":
        teacher = Detector(stages.build_network(config, "teacher"), stage.initialise(), 256)
        stage = stages.student_stage(config, data, teacher)
    clean, compressed = np.random.default_rng(0).integers(0, 256, (2, batch_size, 256, 256, 3), np.uint8)
    batch = {"clean": clean, "qp_random": compressed, "mask": clean[..., 0]}
    compiled = compile_step(stage)
    state, constants = jax.device_put((initial_state(stage), stage.constants), hardware.shardings()[0])

    def run():
        nonlocal state
        state, _ = jax.block_until_ready(compiled(state, constants, batch, 1))

    return run


CONTENDERS = {
    "PyTorch, defaults": (pytorch_step, False),
    "PyTorch, channels-last and bfloat16": (pytorch_step, True),
    "teacher": (our_step, "teacher", "auto"),
    "student": (our_step, "student", "auto"),
    "teacher, float32": (our_step, "teacher", "float32"),
    "student, float32": (our_step, "student", "float32"),
}


def prepare(name, batch_size):
    global step
    build, *arguments = CONTENDERS[name]
    step = build(batch_size, *arguments)
    step()


def timed_step():
    return seconds(step)


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--batch-size", type=int, default=12)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    pools = {name: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) for name in CONTENDERS}
    for ready in [pool.submit(prepare, name, options.batch_size) for name, pool in pools.items()]:
        ready.result()
    rounds = [{name: pool.submit(timed_step).result() for name, pool in pools.items()} for _ in range(options.rounds)]

    print(f"{'':36} seconds  images/s  speed over PyTorch's default  peak GB")
    median = {name: statistics.median(times[name] for times in rounds) for name in pools}
    for name, pool in pools.items():
        ratio, peak = median["PyTorch, defaults"] / median[name], pool.submit(peak_gigabytes).result()
        print(f"{name:36} {median[name]:7.2f} {options.batch_size / median[name]:9.1f} {ratio:29.2f} {peak:8.1f}")
    for suffix in ("", ", float32"):
        print(
            f"A student step costs {median['student' + suffix] / median['teacher' + suffix]:.2f} teacher steps{suffix}."
        )


if __name__ == "__main__":
    main()
