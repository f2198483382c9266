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
    common.add_precision(parser)


def run(options: argparse.Namespace) -> None:
    common.start_jax(options.precision)

    from cisod_jax.inference.detector import Detector
    from cisod_jax.inference.folders import plan_outputs, write_maps

    plan = plan_outputs(options.inputs, options.out)
    problems = write_maps(Detector.load(options.model, options.precision), plan)
    print(f"Wrote {len(plan) - len(problems)} of {len(plan)} maps to {options.out}")
    refuse_any("some pictures have no map", problems)
