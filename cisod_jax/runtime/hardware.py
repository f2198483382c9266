"""What this machine computes fastest, and how work is spread over its devices."""

import ctypes
import platform
from pathlib import Path

import jax
import jax.numpy as jnp
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from jax.typing import DTypeLike

from cisod_jax.errors import InputError
from cisod_jax.runtime import limits

# XLA otherwise builds and checks many kernels for every layer, which takes minutes for each program.
# Level 0 would time none at all, and leave convolutions with kernels that are tens of times slower.
QUICK_GPU_COMPILING = "--xla_gpu_autotune_level=1 --xla_gpu_enable_triton_gemm=false"
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # From glibc's malloc.h.


def keep_freed_memory() -> None:
    """Stops glibc from returning XLA's scratch buffer to the kernel, which faults it in again at every step.

    It acts on the whole process, and in full only before JAX starts its threads, so loading a model does not call it.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, -1)


def first_device() -> jax.Device:
    """Of this process. It starts JAX's backend."""
    try:
        return jax.local_devices()[0]
    except (AssertionError, RuntimeError) as error:  # The first, without a message, if it skipped every platform.
        cause = f": {error}" if str(error) else ""
        if not (platforms := jax.config.values["jax_platforms"]):
            raise InputError(f"JAX cannot start{cause}\nSet JAX_PLATFORMS=cpu to run on the CPU") from error
        raise InputError(
            f"JAX_PLATFORMS is {platforms}, but JAX cannot start that here{cause}\n"
            "Set JAX_PLATFORMS=cpu to run on the CPU. An NVIDIA GPU needs its driver, and pip install 'jax[cuda13]'"
        ) from error


def operand_dtype(precision: str) -> DTypeLike:
    """The type of the operands of convolutions. Sums, parameters and statistics are always float32."""
    if precision == "auto":
        return jnp.bfloat16 if _gains_from_bfloat16() else jnp.float32
    if precision not in ("float32", "bfloat16"):
        raise InputError(f"precision must be auto, float32 or bfloat16, not {precision!r}")
    return jnp.dtype(precision)


def _gains_from_bfloat16() -> bool:
    device = first_device()
    if device.platform == "cpu":
        cpuinfo = Path("/proc/cpuinfo")
        return cpuinfo.exists() and "avx512_bf16" in cpuinfo.read_text()
    return device.platform == "tpu" or float(getattr(device, "compute_capability", 0)) >= 8


def describe_devices(precision: str) -> str:
    kind = first_device().device_kind
    spread = f" in {jax.process_count()} processes" if jax.process_count() > 1 else ""
    return f"{jax.device_count()} x {kind}{spread}, {jnp.dtype(operand_dtype(precision)).name}"


def shardings() -> tuple[NamedSharding, NamedSharding]:
    """For data parallelism over all devices: a copy on each, and a split along the batch."""
    mesh = jax.make_mesh((jax.device_count(),), ("batch",), axis_types=(AxisType.Auto,))
    return NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec("batch"))


def check_batch_size(batch_size: int, micro_batches: int) -> None:
    if batch_size % (multiple := jax.device_count() * micro_batches):
        parts = f" and {micro_batches} micro-batches" if micro_batches > 1 else ""
        raise InputError(
            f"a batch of {batch_size} does not divide over {jax.device_count()} devices{parts}; "
            f"set --config.batch_size to a multiple of {multiple}"
        )


def memory_bytes() -> int:
    """Of the host, within a container's limit, or of one device, whichever has less."""
    host = limits.memory_bytes()
    return min(host, (first_device().memory_stats() or {}).get("bytes_limit", host))
