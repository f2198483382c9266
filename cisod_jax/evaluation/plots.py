"""Plots of results, with a panel for each data set and a line for each method."""

import io
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from cisod_jax.data.samples import CLEAN
from cisod_jax.evaluation.results import Results
from cisod_jax.evaluation.scoring import Scored
from cisod_jax.metrics.scores import HEADINGS

# Names are drawn as text, never as formulas, and the same results give the same file.
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "font.size": 9,
}
_STYLE |= {"axes.spines.top": False, "axes.spines.right": False, "axes.grid": True, "grid.alpha": 0.3}
_COLUMNS, _DASHES, _MARKERS = 3, ("-", "--", ":", "-."), "osD^v"


class Plot(NamedTuple):
    title: str
    svg: bytes


def plots(results: Results) -> dict[str, Plot]:
    """By file name."""
    protocol, rates = results.protocol, results.bits_per_pixel
    key = next(key for key in protocol.headline if key != "mae")
    measure, ladders = HEADINGS[key], list(protocol.ladders.values())
    shown = [CLEAN, *(ladder[-1] for ladder in ladders)]

    def scores(each: Scored, levels: list[str]) -> list[float]:
        return [each.levels[level].result()[key] for level in levels]

    def by_level(each: Scored) -> Any:
        return [(x, scores(each, x)) for x in ([CLEAN, *ladders[0]], *ladders[1:])]

    def by_rate(each: Scored) -> Any:
        return [([rates[each.data.name][level] for level in x], scores(each, x)) for x in ladders]

    def precision_recall(each: Scored) -> Any:
        # A threshold that selects nothing has no precision, and would draw a line to the origin.
        curves = [(each.levels[x].curve("recall"), each.levels[x].curve("precision")) for x in shown]
        return [(recall[recall > 0], precision[recall > 0]) for recall, precision in curves]

    def f_curve(each: Scored) -> Any:
        return [(np.arange(256), each.levels[level].curve("f")) for level in shown]

    found, codecs = {}, [name.removesuffix("_mean") for name in protocol.ladders]
    if ladders:
        found["levels"] = _plot(results, f"{measure} at each level", ("Level", measure), by_level, codecs, True)
    if ladders and rates.keys() >= results.by_dataset.keys():
        axes = "Bits per pixel", measure
        found["bits"] = _plot(results, f"{measure} against bits per pixel", axes, by_rate, codecs, True)
    found["precision_recall"] = _plot(results, "Precision and recall", ("Recall", "Precision"), precision_recall, shown)
    found["f_curve"] = _plot(results, "F at each threshold", ("Threshold", "F"), f_curve, shown)
    return found


def _plot(
    results: Results,
    title: str,
    labels: tuple[str, str],
    curves: Callable[[Scored], Iterable[tuple[Any, Any]]],
    styles: list[str],
    marked: bool = False,
) -> Plot:
    """`curves` gives one of a method's lines for each of `styles`."""
    panels, buffer = results.by_dataset, io.BytesIO()
    columns, rows = min(len(panels), _COLUMNS), -(-len(panels) // _COLUMNS)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The viewer draws the text, with its own fonts.
        figure, legend = Figure((4 * columns + 2, 3.2 * rows + 0.2), layout="constrained"), {}
        for place, (dataset, methods) in enumerate(panels.items(), start=1):
            axes = figure.add_subplot(
                rows, columns, place, title=_printable(dataset), xlabel=labels[0], ylabel=labels[1]
            )
            for number, each in enumerate(methods):
                marker = _MARKERS[number % len(_MARKERS)] if marked else ""
                for style, (x, y) in enumerate(curves(each)):
                    (line,) = axes.plot(
                        x, y, color=f"C{number}", linestyle=_DASHES[style % 4], marker=marker, markersize=4
                    )
                    legend[_printable(f"{each.method}, {styles[style]}" if len(styles) > 1 else each.method)] = line
            axes.tick_params("x", labelrotation=45 * (len(results.protocol.levels) > 6 and labels[0] == "Level"))
        figure.legend(legend.values(), legend, loc="outside right upper", frameon=False)
        figure.supxlabel(f"Protocol: {results.protocol.name}", x=0.99, ha="right", fontsize=7, color="grey")
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return Plot(title, buffer.getvalue())


def _printable(name: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in name)
