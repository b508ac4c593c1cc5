"""A slice as rows of formatted cells, for the terminal and the page."""

from typing import Any, NamedTuple

import polars as pl

from binmetrics._core.arithmetic import reaches
from binmetrics._core.catalog import CATALOG
from binmetrics.cli.audit import Slice
from binmetrics.cli.render.words import count, percent

MOST_ROWS = 200


class Cell(NamedTuple):
    value: str
    interval: str = ""
    is_small: bool = False


class Line(NamedTuple):
    cohort: str
    is_reference: bool
    cells: list[Cell]

    @property
    def is_small(self) -> bool:
        return any(cell.is_small for cell in self.cells)


class Grid(NamedTuple):
    headings: list[str]
    lines: list[Line]
    not_shown: int


def largest(part: Slice, most: int) -> pl.DataFrame:
    """The reference and the largest other cohorts, in the table's order."""
    size = pl.when("is_reference").then(float("inf")).otherwise("n")
    least = size.top_k(most).min()
    # Those as large as the last to be shown, but for rounding, are taken in the table's order.
    levelled = pl.when(reaches(size, least) & reaches(least, size)).then(least).otherwise(size)
    marked = part.cohorts.with_columns(is_reference=part.is_reference)
    return marked.filter(levelled.rank("ordinal", descending=True) <= most)


def _cell(metric: str, row: dict[str, Any]) -> Cell:
    shown = "{:.3f}".format if metric in ("roc_auc", "impact_ratio") else percent
    if row["value"] is None:
        return Cell("-")
    interval = "" if row["low"] is None else f"{shown(row['low'])} to {shown(row['high'])}"
    return Cell(shown(row["value"]), interval, row["is_small"])


def grid(part: Slice) -> Grid:
    audit, shown = part.audit, largest(part, MOST_ROWS)
    intervals = part.intervals.join(shown, part.keys, how="semi", nulls_equal=True)
    intervals = intervals.with_columns(is_small=audit.is_small)
    estimates = intervals.rows_by_key([*part.keys, "metric"], named=True, unique=True)

    def line(row: dict[str, Any]) -> Line:
        def estimate(metric: str) -> dict[str, Any]:
            if metric == "impact_ratio":
                return estimate("selection_rate") | {"value": row[metric], "low": None}
            return dict(estimates[(*(row[key] for key in part.keys), metric)])

        sizes = [Cell(count(row["n"])), Cell(count(row["n_missing"]))]
        rates = [_cell(metric, estimate(metric)) for metric in audit.metrics]
        return Line(part.cohort(row), row["is_reference"] and not part.is_overall, sizes + rates)

    headings = {metric: CATALOG[metric].heading for metric in audit.metrics}
    if not audit.has_labels:
        headings["selection_rate"] = "Selected"
    return Grid(
        ["Size", "Left out", *headings.values()],
        [line(row) for row in shown.to_dicts()],
        part.cohorts.height - shown.height,
    )
