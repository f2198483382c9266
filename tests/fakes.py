"""A detector without a network, for tests of everything around it: what is red is salient."""

import functools

import numpy as np
from conftest import cisod
from PIL import Image

from cisod_jax.inference.detector import Detector

RED, GREEN = (220, 40, 30), (60, 170, 70)


class RedDetector(Detector):
    def __init__(self):
        self.inputs, self.seen = ("rgb",), 0

    def prepare(self, photo, second=None):
        return photo

    def run(self, photos, batch_size=None):
        for photo in photos:
            self.seen += 1
            yield ((photo[..., 0] - photo[..., 1].astype(np.float32) + 40) / 150).clip(0, 1)

    def enlarge(self, coarse, photo, prepared, follow_edges):
        return coarse


predict = functools.partial(cisod, "predict")


def scene(left=16, size=(64, 48)):
    """A red square of 16 pixels on green, from row 8."""
    pixels = np.full((size[1], size[0], 3), GREEN, np.uint8)
    pixels[8:24, left : left + 16] = RED
    return pixels


def draw(path, left=16, **options):
    Image.fromarray(scene(left)).save(path, **options)


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def written(folder):
    """It differs for a file that was written again, even with the same content."""
    return {
        str(x.relative_to(folder)): (x.stat().st_ino, x.stat().st_mtime_ns) for x in folder.rglob("*") if x.is_file()
    }
