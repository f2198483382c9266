"""Compares our dense CRF with pydensecrf (pip install pydensecrf2), in agreement and in speed.

    python benchmarks/crf.py DUTS-TE [--images 100]

Both run on one core, in turns, at 320 px. The labels that they start from are the true masks, coarsened and shifted
so that there is something to mend.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
from pydensecrf import densecrf, utils

from cisod_jax import images
from cisod_jax.data.layouts import find_pairs
from cisod_jax.data.samples import FolderSet
from cisod_jax.ops.crf import dense_crf


def reference(photo, labels):
    crf = densecrf.DenseCRF2D(*labels.shape[::-1], 2)
    crf.setUnaryEnergy(utils.unary_from_labels(labels.astype(np.int32), 2, gt_prob=0.7, zero_unsure=False))
    crf.addPairwiseGaussian(sxy=3, compat=3)
    crf.addPairwiseBilateral(sxy=50, srgb=5, rgbim=photo.copy(), compat=10)
    return np.argmax(crf.inference(10), axis=0).reshape(labels.shape).astype(bool)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=100)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    data = FolderSet("data", find_pairs(options.data, "test"), 320)
    seconds, agreement, unchanged = {dense_crf: 0, reference: 0}, [], []
    for index in np.linspace(0, len(data.names) - 1, options.images).astype(int):
        sample = data.read(index, ["clean"])
        labels = np.roll(images.resize(images.resize(sample.mask, 12, 12), 320, 320) > 100, 6, axis=1)
        results = []
        for crf in seconds:
            began = time.perf_counter()
            results.append(crf(sample.photos["clean"], labels))
            seconds[crf] += time.perf_counter() - began
        agreement.append((results[0] == results[1]).mean())
        unchanged.append((labels == results[1]).mean())
    print(f"Agreement: {np.mean(agreement):.3%} of pixels, {min(agreement):.3%} in the worst image")
    print(f"The labels without any CRF agree on {np.mean(unchanged):.3%}")
    ours, theirs = (1000 * total / options.images for total in seconds.values())
    print(f"Ours: {ours:.0f} ms an image. pydensecrf: {theirs:.0f} ms. Ratio: {theirs / ours:.2f}")


if __name__ == "__main__":
    main()
