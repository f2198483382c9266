"""Times `cisod compress` from an empty cache against a plain loop on one core, with the same encoder settings.

    python benchmarks/compress.py ECSSD

The loop only reads, resizes, encodes, decodes and saves the five levels. It is timed without its start-up.
"""

import argparse
import os
import tempfile
from pathlib import Path

from PIL import Image
from timing import cisod, seconds

from cisod_jax import images
from cisod_jax.data.codecs import HEVC
from cisod_jax.data.layouts import find_pairs


def loop(pairs, out):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    for number, pair in enumerate(pairs):
        photo = images.resize(images.read_photo(pair.image), 256, 256)
        for qp in HEVC.ladder:
            Image.fromarray(HEVC.decode(HEVC.encode(photo, qp))).save(out / f"{number}-{qp}.png")
    os.sched_setaffinity(0, cores)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    pairs = find_pairs(data, "test")
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        plain = seconds(loop, pairs[::2], out)
        first = cisod("compress", data, "--out", out / "set", CISOD_CACHE=str(out / "cache")).seconds
        plain += seconds(loop, pairs[1::2], out)
        second = cisod("compress", data, "--out", out / "set", CISOD_CACHE=str(out / "cache")).seconds
    print(f"{len(pairs)} images: the loop {plain:.1f} s, ours {first:.1f} s, a ratio of {plain / first:.2f}")
    print(f"A second run: {second:.1f} s")


if __name__ == "__main__":
    main()
