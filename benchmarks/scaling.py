"""Time and peak memory at ten times the images. The data sets are links to the same files."""

import tempfile
from pathlib import Path

from data import our_preparation
from timing import Contender, Row, cisod, subset

from cisod_jax.data.layouts import find_pairs
from cisod_jax.data.scenes import write_scenes


def prepare(folder):
    with Contender(our_preparation, find_pairs(folder, "test")) as contender:
        return contender.turn()


def rows(options):
    def command(*arguments):
        with tempfile.TemporaryDirectory() as out:
            return cisod(*arguments, "--out", out)

    write_scenes(options.scratch / "small", 50, 64, 0)  # Small maps make the cost of each file count the most.
    photos, small = (find_pairs(folder, "test") for folder in (options.data, options.scratch / "small"))
    for work, pairs, few, run in (
        ("Preparing", photos, 1000, prepare),
        ("`predict`", photos, 100, lambda folder: command("predict", folder / "images")),
        ("`evaluate`, 64 px", small, 5000, lambda x: command("evaluate", "--data", x, "--maps", x / "images")),
    ):
        once, tenfold = (run(subset(pairs, n, Path(tempfile.mkdtemp(dir=options.scratch)))) for n in (few, 10 * few))
        remark = (
            f"{tenfold.seconds / once.seconds:.1f} times the time and "
            f"{tenfold.gigabytes / once.gigabytes:.2f} times the memory of {few:,}"
        )
        yield Row(f"{work}, {10 * few:,} images", tenfold, remark=remark)
