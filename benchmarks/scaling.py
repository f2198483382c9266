"""Time and peak memory at ten times the images, or the pixels. The data sets are links to the same files."""

import tempfile
from pathlib import Path

from data import our_preparation
from PIL import Image
from timing import Contender, Row, cisod, subset

from cisod_jax.data.layouts import find_pairs
from cisod_jax.data.scenes import write_scenes


def prepare(folder):
    with Contender(our_preparation, find_pairs(folder, "test")) as contender:
        return contender.turn()


def rows(options):
    def command(*arguments, **environment):
        with tempfile.TemporaryDirectory() as out:
            return cisod(*arguments, "--out", Path(out, "out"), **environment)

    write_scenes(options.scratch / "small", 50, 64, 0)  # Small maps make the cost of each file count the most.
    photos, small = (find_pairs(folder, "test") for folder in (options.data, options.scratch / "small"))
    command("predict", subset(photos, 4, options.scratch / "first") / "images")  # It compiles.
    for work, pairs, few, run in (
        ("Preparing", photos, 1000, prepare),
        ("`predict`", photos, 20, lambda folder: command("predict", folder / "images")),
        ("`compress`", photos, 10, lambda x: command("compress", x, CISOD_CACHE=str(x / ".cache"))),
        ("`check`", photos, 300, lambda folder: cisod("check", folder)),
        ("`evaluate`, 64 px", small, 1000, lambda x: command("evaluate", "--data", x, "--maps", x / "masks")),
    ):
        once, tenfold = (run(subset(pairs, n, Path(tempfile.mkdtemp(dir=options.scratch)))) for n in (few, 10 * few))
        yield compared(f"{work}, {10 * few:,} images", once, tenfold)

    photo, large = Image.open(options.large_photo or photos[0].image).convert("RGB"), options.scratch / "large.jpg"
    usages = []
    for size in ((1265, 949), (1265, 949), (4000, 3000)):  # The first compiles.
        photo.resize(size).save(large)
        usages.append(command("predict", large, "--output=cutout"))
    yield compared("`predict`, 12 megapixels", *usages[1:])


def compared(work, once, tenfold):
    time, memory = (big / small for big, small in zip(tenfold, once, strict=True))
    return Row(work, tenfold, remark=f"{time:.1f} times the time and {memory:.2f} times the memory of a tenth")
