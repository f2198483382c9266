"""Images without an object, which teach a network that there need not be one."""

import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cisod_jax.io import images

_TEXT_SHARE, _TRIES = 0.25, 20
_LETTERS = list(string.ascii_lowercase * 4 + string.ascii_uppercase + string.digits + " " * 30 + ".,")


def object_free(image: images.Photo, mask: images.Grey, random: np.random.Generator) -> images.Photo:
    """A part of the image that its object does not touch, or else a page of text.

    The part is enlarged, mirrored outwards, or some of each, so that neither blur nor symmetry gives it away.
    """
    size = len(mask)
    for _ in range(_TRIES if random.random() > _TEXT_SHARE else 0):
        height, width = (random.uniform(0.25, 0.7) * random.uniform(0.8, 1.25, 2) * size).astype(int)
        top, left = random.integers(size - height + 1), random.integers(size - width + 1)
        box = np.s_[top : top + height, left : left + width]
        if not mask[box].any():
            rows, columns = (max(0, random.uniform(-0.5, 1)) * (size - np.array([height, width]))).astype(int)
            return images.resize(np.pad(image[box], ((0, rows), (0, columns), (0, 0)), "reflect"), size, size)
    return images.resize(draw_text(2 * size, random), size, size)


def draw_text(size: int, random: np.random.Generator) -> images.Photo:
    paper, ink = random.integers(200, 256) - random.integers(0, 25, 3), random.integers(0, 90, 3)
    paper, ink = (ink, paper) if random.random() < 0.25 else (paper, ink)
    page, height = Image.new("RGB", (size, size), tuple(paper.tolist())), size / np.exp(random.uniform(2.3, 4.2))
    margin, pitch = random.uniform(0, 0.15) * size, height * random.uniform(1.1, 1.8)
    font, longest = ImageFont.load_default(max(height, 4)), int(1.9 * (size - 2 * margin) / height)
    for top in np.arange(margin, (size - margin) * min(1, random.uniform(0.4, 1.6)), pitch):
        line = "".join(random.choice(_LETTERS, int(longest * min(1, random.uniform(0.2, 4)))))
        if random.random() > 0.1:
            ImageDraw.Draw(page).text((margin, top), line, tuple(ink.tolist()), font)
    return np.asarray(page.rotate(random.normal(0, 1.5), Image.Resampling.BILINEAR, fillcolor=tuple(paper.tolist())))
