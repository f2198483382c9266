"""Say which layout a data set has, and list every file that training or scoring would refuse."""

import argparse
import itertools
from collections import Counter
from pathlib import Path

from cisod_jax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "a data set; name a training and a test set together to find the images that they share"
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help=text)


def run(options: argparse.Namespace) -> None:
    from cisod_jax.data.inspection import inspect, shared_images

    parts, count = [part for folder in options.folders for part in inspect(folder)], 0
    for part in parts:
        kinds = Counter(pair.kind for pair in part.survey.pairs)
        print(f"{part.survey.layout}: {', '.join(f'{n} {kind}' for kind, n in kinds.items()) or 'no usable'} images")
        for line in (*part.problems, *(f"note: {mask} is an empty mask" for mask in part.empty_masks)):
            print(f"  {line}")
        count += len(part.problems) + (not kinds and not part.problems)
    for line in itertools.chain.from_iterable(itertools.starmap(shared_images, itertools.combinations(parts, 2))):
        print(f"shared: {line}")
        count += 1
    if count:
        raise InputError(f"found {count} problem{'s' * (count > 1)}")
    print("No problems.")
