"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from typing import NamedTuple


class Usage(NamedTuple):
    seconds: float
    gigabytes: float


def seconds(function, *arguments):
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def cisod(*arguments, **environment):
    """Runs a command in a process of its own."""
    began, command = time.perf_counter(), [sys.executable, "-m", "cisod_jax", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"cisod {arguments[0]} failed")
    return Usage(time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9)
