"""results.json, and the same rows as a table for the terminal."""

import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cisod_jax.data import codecs
from cisod_jax.data.samples import CLEAN, DataSet
from cisod_jax.evaluation.scoring import Maps, score
from cisod_jax.files import write_json
from cisod_jax.metrics.scores import MEASURES

Row = dict[str, Any]
_HEADINGS = ("S", "maxF", "meanF", "adpF", "wF", "maxE", "meanE", "adpE", "MAE")


@dataclass(frozen=True)
class Protocol:
    name: str = "pysodmetrics"  # Or "usod", which does not stretch maps.
    size: int | None = None  # None for each mask's own.
    qps: tuple[int, ...] = ()
    encoded_here: bool = True  # Not so if there are only maps that someone else made.

    @property
    def stretched(self) -> bool:
        return self.name != "usod"


def score_rows(method: str, data: DataSet, maps: Maps, protocol: Protocol) -> list[Row]:
    """A row for each level, and one for the mean of the compressed levels."""
    by_level = score(maps, f"scoring {method} on {data.name}", len(data.names), protocol.stretched)
    if compressed := [scores for level, scores in by_level.items() if level != CLEAN]:
        by_level["qp_mean"] = {name: statistics.fmean(scores[name] for scores in compressed) for name in MEASURES}
    return [
        {"method": method, "dataset": data.name, "level": level, "images": len(data.names), **scores}
        for level, scores in by_level.items()
    ]


def report(folder: Path, rows: list[Row], protocol: Protocol) -> None:
    """Writes results.json and prints the table."""
    size, encoder = protocol.size, codecs.HEVC.encoder if protocol.qps and protocol.encoded_here else None
    facts = {"name": protocol.name, "stretched": protocol.stretched, "size": size or "native", "qps": protocol.qps}
    write_json(folder / "results.json", {"protocol": facts | {"encoder": encoder}, "rows": rows})
    print(f"\n{format_table(rows)}\n")
    print(f"Protocol: {protocol.name}, at {f'{size} x {size}' if size else 'the size of each mask'}")
    if encoder:
        print(f"Encoder: {encoder}")
    print(f"Scores: {folder / 'results.json'}")


def format_table(rows: list[Row]) -> str:
    labels = ("method", "dataset", "level", "images")
    lines = [[*labels, *_HEADINGS]]
    lines += [[*(str(row[key]) for key in labels), *(f"{row[key]:.4f}" for key in MEASURES)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
