"""One table of our times beside our peers', each pair taken in turns. A ratio above 1 means that we are faster.

python benchmarks/run.py [PART ...] [--data DUTS-TE] [--u2net u2net.onnx]
"""

import argparse
import importlib
import tempfile
from pathlib import Path

from timing import HEADER, ON_GPU

PARTS = (
    "steps",
    "layers",
    "feeding",
    "data",
    "labels",
    "predict",
    "commands",
    "cutout",
    "measures",
    "compress",
    "scaling",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("parts", nargs="*", default=PARTS, metavar="PART", help=f"of {', '.join(PARTS)} (default: all)")
    add("--data", type=Path, help="at least 500 images and their masks (default: generated scenes)")
    add("--u2net", type=Path, help="rembg's u2net.onnx; without it, prediction has no peer")
    add("--rembg", type=Path, help="rembg's program, from an environment of its own")
    add("--large-photo", type=Path, help="one of about 12 megapixels (default: one of the data, enlarged)")
    add("--rounds", type=int, default=3)
    add("--stages", nargs="+", help="of steps: teacher, student, extractor, adapter, detector, backbone, inference")
    add("--pytorch", nargs="+", choices=("defaults", "tuned", "compiled"), help="the peers of steps (default: all)")
    add("--batch-size", type=int, default=12 if ON_GPU else 8, help="of training (default: 12 on a GPU, else 8)")
    add("--precision", default="auto", help="of our steps, training and cut-outs")
    options = parser.parse_args()
    print(HEADER)
    with tempfile.TemporaryDirectory() as scratch:
        if not options.data and set(options.parts) - {"steps", "layers"}:
            from cisod_jax.data.scenes import write_scenes

            options.data = Path(scratch, "scenes")
            write_scenes(options.data, 500, 352, seed=0)
        for part in options.parts:
            options.scratch = Path(tempfile.mkdtemp(dir=scratch))
            for row in importlib.import_module(part).rows(options):
                print(row, flush=True)


if __name__ == "__main__":
    main()
