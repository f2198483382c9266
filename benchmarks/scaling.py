"""Time and peak memory of `cisod evaluate` on 5,000 and on 50,000 maps.

    python benchmarks/scaling.py [--size 64]

The data sets are links to 50 generated scenes. Small maps make the cost of each file count the most.
"""

import argparse
import tempfile
from pathlib import Path

from timing import cisod

from cisod_jax.data.scenes import write_scenes

_SCENES = 50


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=64)
    size, usages = parser.parse_args().size, []
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        write_scenes(root / "scenes", _SCENES, size, 0)
        for count in (5000, 50000):
            for place, role, shift in (("set/images", "images", 0), ("set/masks", "masks", 0), ("maps", "masks", 1)):
                (root / place).mkdir(parents=True, exist_ok=True)
                for n in range(len(list((root / place).iterdir())), count):
                    (root / place / f"{n:06}.png").hardlink_to(root / f"scenes/{role}/{(n + shift) % _SCENES:04}.png")
            usages.append(cisod("evaluate", "--data", root / "set", "--maps", root / "maps", "--out", root / "out"))
            print(f"{count} maps: {usages[-1].seconds:.1f} s, {1000 * usages[-1].gigabytes:.0f} MB")
    few, many = usages
    print(f"{many.seconds / few.seconds:.1f} times as long, {many.gigabytes / few.gigabytes:.2f} times the memory")


if __name__ == "__main__":
    main()
