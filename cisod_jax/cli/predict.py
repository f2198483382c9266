"""Write a saliency map for each picture."""

import argparse
from pathlib import Path

from cisod_jax.cli import common
from cisod_jax.errors import refuse_any


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="pictures, or folders of them")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="receives <stem>.png for each picture")
    parser.add_argument(
        "--model", required=True, type=Path, metavar="DIR", help="a model folder, such as runs/hpl/model"
    )
    second = parser.add_mutually_exclusive_group()
    text = "a folder of pictures named like the inputs, or one picture for one input"
    second.add_argument("--depth", metavar="PATH", help=text)
    second.add_argument("--thermal", metavar="PATH", help="likewise")
    second.add_argument(
        "--flow", metavar="PATH", help="likewise, or 'auto' to compute it, taking each folder for a clip"
    )
    common.add_precision(parser)


def run(options: argparse.Namespace) -> None:
    common.start_jax(options.precision)

    from cisod_jax.inference.detector import Detector
    from cisod_jax.inference.folders import match_seconds, plan_outputs, write_maps
    from cisod_jax.second_input import KINDS, computed_flow

    plan = plan_outputs(options.inputs, options.out)
    detector = Detector.load(options.model, options.precision)
    given = {kind: path for kind in KINDS if (path := getattr(options, kind))}
    detector.check_given(given)
    seconds = {}
    for kind, path in given.items():
        seconds = (
            computed_flow(plan)
            if (kind, path) == ("flow", "auto")
            else match_seconds(plan, options.out, kind, Path(path))
        )
    problems = write_maps(detector, plan, seconds)
    print(f"Wrote {len(plan) - len(problems)} of {len(plan)} maps to {options.out}")
    refuse_any("some pictures have no map", problems)
