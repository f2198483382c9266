"""Times `cisod predict` against U2-Net on ONNX Runtime, which is what rembg runs by default.

    python benchmarks/predict.py PHOTOS u2net.onnx [--images 500] [--rounds 2]

Ours runs from the start of its process to its last PNG. U2-Net is timed for the network alone, before and after.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from timing import cisod, seconds

from cisod_jax.listing import find_files

_PEER_IMAGES = 15


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path)
    parser.add_argument("u2net", type=Path)
    parser.add_argument("--images", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    photos, session = find_files(options.photos)[: options.images], onnxruntime.InferenceSession(options.u2net)
    feed = {session.get_inputs()[0].name: np.random.default_rng(0).random((1, 3, 320, 320), np.float32)}

    def peer():
        return 1 / statistics.median(seconds(session.run, None, feed) for _ in range(_PEER_IMAGES))

    with tempfile.TemporaryDirectory() as out:
        for count in (1, 8):  # Warms the compilation cache for both batch sizes.
            cisod("predict", *photos[:count], "--out", out)
        theirs, ours = [peer()], []
        for _ in range(options.rounds):
            usage = cisod("predict", *photos, "--out", out)
            ours.append(len(photos) / usage.seconds)
            theirs.append(peer())
        single = statistics.median(cisod("predict", photo, "--out", out).seconds for photo in photos[:3])
    print(f"U2-Net: {np.round(theirs, 2)} images a second. Ours, on {len(photos)}: {np.round(ours, 1)}")
    print(f"Ratio of the medians: {np.median(ours) / np.median(theirs):.2f}. Our peak memory: {usage.gigabytes:.2f} GB")
    print(f"One photo: {single:.2f} s")


if __name__ == "__main__":
    main()
