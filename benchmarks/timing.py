"""What the benchmarks share."""

import contextlib
import multiprocessing
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

ON_GPU = bool(shutil.which("nvidia-smi"))
_work = None  # Set in each contender's process.


class Usage(NamedTuple):
    seconds: float
    gigabytes: float | None = None


class Row(NamedTuple):
    work: str
    ours: Usage
    peer_name: str = ""
    peer: Usage | None = None
    remark: str = ""

    def __str__(self):
        def cells(usage):
            return [f"{usage.seconds:.3g}", f"{usage.gigabytes:.2f}" if usage.gigabytes else ""] if usage else ["", ""]

        ratio = f"{self.peer.seconds / self.ours.seconds:.2f}" if self.peer else ""
        return (
            f"| {' | '.join([self.work, *cells(self.ours), self.peer_name, *cells(self.peer), ratio, self.remark])} |"
        )


HEADER = "| Work | Ours, s | GB | Peer | Its s | GB | Ratio | Remark |\n" + "|---" * 8 + "|"


def seconds(function, *arguments):
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def timed(function, *arguments):
    """A turn in this process, whose memory is therefore not told apart."""
    return lambda: Usage(seconds(function, *arguments))


def subset(pairs, count, folder):
    """A data set of links to `count` of the pairs, evenly spaced, and repeated if there are fewer."""
    for number in range(count):
        pair = pairs[number * len(pairs) // count]
        for role, path in (("images", Path(pair.image)), ("masks", Path(pair.mask))):
            (folder / role).mkdir(parents=True, exist_ok=True)
            (folder / role / f"{number:06}{path.suffix}").symlink_to(path.absolute())
    return folder


def command(*arguments, **environment):
    """A small process starts it, since peak memory counts from the parent's."""
    starter = [sys.executable, __file__, *map(str, arguments)]
    return Usage(*map(float, subprocess.check_output(starter, env=os.environ | environment).split()))


def python(*arguments, **environment):
    return command(sys.executable, *arguments, **environment)


def cisod(*arguments, **environment):
    return python("-m", "cisod_jax", *arguments, **environment)


def in_turns(rounds, *turns):
    """The median time and the largest memory of each turn, which is a function that gives a Usage."""
    usages = zip(*([turn() for turn in turns] for _ in range(rounds)), strict=True)
    return [Usage(statistics.median(x.seconds for x in own), max(x.gigabytes or 0 for x in own)) for own in usages]


@contextlib.contextmanager
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


class Apart(ProcessPoolExecutor):
    """One fresh process."""

    def __init__(self):
        super().__init__(1, multiprocessing.get_context("spawn"))


class Contender(Apart):
    """The function that `build` gives, in a process of its own: settings and memory are its alone."""

    def __init__(self, build, *arguments):
        super().__init__()
        self.built = self.submit(_build, build, *arguments)

    def turn(self, *arguments):
        return self.submit(_turn, *arguments).result()


def _build(build, *arguments):
    """Gives any `facts` that `build` has attached to its function."""
    global _work
    _work = build(*arguments)
    return getattr(_work, "facts", None)


def _turn(*arguments):
    spent = seconds(_work, *arguments)
    return Usage(spent, int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9)


if __name__ == "__main__":
    spent = seconds(lambda: subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True))
    print(spent, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9)
