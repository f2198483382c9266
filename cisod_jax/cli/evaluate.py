"""Score models, or folders of maps, against masks."""

import argparse
from pathlib import Path

from cisod_jax.cli import common
from cisod_jax.errors import InputError

_PAPER_SIZE = 256


def qp_list(text: str) -> tuple[int, ...]:
    return tuple(int(qp) for qp in text.split(","))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        action="append",
        required=True,
        metavar="DIR",
        help="images and masks, or 'duts' to download DUTS-TE; repeats",
    )
    parser.add_argument(
        "--model", action="append", default=[], type=Path, metavar="DIR", help="a model folder; repeats"
    )
    parser.add_argument(
        "--maps", action="append", default=[], type=Path, metavar="DIR", help="maps named like the masks; repeats"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="receives results.json")
    parser.add_argument(
        "--qp", type=qp_list, default=(), metavar="22,27,...", help="HEVC levels to score besides the clean one"
    )
    parser.add_argument(
        "--size", type=int, help=f"score at SIZE x SIZE (default: {_PAPER_SIZE} with --qp, else each mask's own)"
    )
    parser.add_argument(
        "--protocol",
        choices=("pysodmetrics", "usod"),
        default="pysodmetrics",
        help="usod scores maps as they are, without stretching them to 0..1",
    )
    common.add_precision(parser)


def run(options: argparse.Namespace) -> None:
    if not options.model and not options.maps:
        raise InputError("name what to score with --model or --maps")
    if options.size is not None and not 1 <= options.size <= 8192:
        raise InputError(f"--size must be from 1 to 8192, not {options.size}")
    if options.model:
        common.start_jax(options.precision)

    from cisod_jax.evaluation.comparison import compare
    from cisod_jax.evaluation.results import Protocol

    size = options.size or (_PAPER_SIZE if options.qp else None)
    protocol = Protocol(options.protocol, size, options.qp, encoded_here=bool(options.model))
    compare(options.data, options.model, options.maps, protocol, options.precision, common.sources(), options.out)
