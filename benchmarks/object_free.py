"""How often a model finds an object in 50 images that have none.

python benchmarks/object_free.py DUTS-TE [--model NAME ...]

33 are parts of DUTS-TE's photos beside their masks. object_free.txt has their boxes, which are model-labelled as
showing scenery or texture alone. 5 are scikit-image's photos of textures and text. 12 are pages of prose, in fonts that
training does not use.
"""

import argparse
import itertools
import textwrap
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont
from skimage import data

import cisod_jax
from cisod_jax.data.layouts import find_pairs
from cisod_jax.io import images

LARGEST = 0.01  # The share of an image that may be called an object.
FONTS = "DejaVu Serif", "DejaVu Sans", "DejaVu Sans Mono", "STIXGeneral"
LAYOUTS = (  # The page's width and height, the font's size, the paper and the ink.
    (850, 1100, 16, "white", "black"),
    (600, 800, 24, "wheat", "navy"),
    (960, 540, 20, "black", "silver"),
)


def backgrounds(folder):
    paths = {pair.name: pair.image for pair in find_pairs(folder, "test")}
    for name, *box in map(str.split, Path(__file__).with_suffix(".txt").read_text().splitlines()):
        left, top, right, bottom = map(int, box)
        yield name, images.read_photo(paths[name])[top:bottom, left:right]


def pages():
    prose = " ".join(topics["objects"].split())
    for number, (family, (width, height, size, paper, ink)) in enumerate(itertools.product(FONTS, LAYOUTS)):
        page, font = Image.new("RGB", (width, height), paper), ImageFont.truetype(font_manager.findfont(family), size)
        lines = textwrap.wrap(prose[100 * number :], int(0.8 * width / font.getlength("n")))
        text = "\n".join(lines[: int(0.8 * height / (1.4 * size))])
        ImageDraw.Draw(page).text((0.1 * width, 0.1 * height), text, ink, font, spacing=0.4 * size)
        yield f"{family}, {ink} on {paper}", page


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="DUTS-TE, or every tenth image of it")
    parser.add_argument("--model", action="append")
    options = parser.parse_args()
    photos = [(name, getattr(data, name)()) for name in ("brick", "grass", "gravel", "page", "text")]
    named = dict([*backgrounds(options.data), *photos, *pages()])
    for model in options.model or ["ready-made"]:
        shares = [np.mean(saliency > 0.5) for saliency in cisod_jax.load(model).stream(named.values())]
        found = {name: share for name, share in zip(named, shares, strict=True) if share > LARGEST}
        print(f"{model}: an object in {len(found)} of {len(named)} images")
        for name, share in found.items():
            print(f"  {name}: {share:.1%}")


if __name__ == "__main__":
    main()
