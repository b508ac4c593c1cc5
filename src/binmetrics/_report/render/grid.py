"""Format a breakdown as rows of cells, for the terminal and the page."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from binmetrics._core.catalog import CATALOG
from binmetrics._report.findings.audit import Breakdown, Row
from binmetrics._report.render.words import count, figure, impact

MOST_ROWS = 200
Keys = Sequence[tuple[object, ...]]


class Cell(NamedTuple):
    value: str
    interval: str = ""
    rests_on: str = ""  # If the value rests on too few rows, this is their count.
    stands_out: bool = False
    is_gain: bool = False
    out_of: str = ""  # This is the value's count, if its line's size would mislead.
    is_biased: bool = False

    @property
    def mark(self) -> str:
        found = ("✓" if self.is_gain else "!") if self.stands_out else ""
        return found + "*" * bool(self.rests_on) + "?" * self.is_biased

    @classmethod
    def of(cls, row: Row, shown: Callable[[float], str]) -> "Cell":
        if row["value"] is None:
            return cls("-")
        interval = ""
        if row.get("low") is not None:
            interval = f"{shown(row['low']).removesuffix('%')} to {shown(row['high'])}"
        rests_on = count(row["n"]) if row["is_small"] else ""
        return cls(
            shown(row["value"]),
            interval,
            rests_on,
            row.get("result") == "differs",
            bool(row.get("is_gain")),
        )


class Line(NamedTuple):
    cohort: str
    tags: list[str]
    cells: list[Cell]
    rank: int = 0  # Where room is short, the lines with the largest rank are dropped first.


class Grid(NamedTuple):
    title: str  # The title is empty for the grid of all rows.
    headings: list[str]
    lines: list[Line]
    not_shown: int

    @property
    def marks(self) -> str:
        return "".join({cell.mark for line in self.lines for cell in line.cells})

    def top(self, most: int) -> "Grid":
        kept = [line for line in self.lines if line.rank < most]
        return self._replace(lines=kept, not_shown=self.not_shown + len(self.lines) - len(kept))

    def without_tags(self) -> "Grid":
        """Drop tags such as "reference", for a table that does not compare cohorts."""
        return self._replace(lines=[line._replace(tags=[]) for line in self.lines])


def _natural(part: Breakdown, row: Row) -> list[tuple[object, ...]]:
    """Give a sort key that puts Site 2 before Site 10. Numbers and bands keep their order."""

    def place(key: str) -> tuple[object, ...]:
        value, dtype = row[key], part.cohorts.schema[key]
        if value is None or not isinstance(dtype, pl.Enum):
            return (value is None, value)
        if key in part.audit.rows.ordered or re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", value):
            return (False, "", dtype.categories.index_of(value))
        return (False, re.sub(r"\d+", lambda digits: digits[0].zfill(20), value.casefold()), 0)

    return [place(key) for key in part.keys]


def chosen(part: Breakdown, most: int, first: Keys = ()) -> list[Row]:
    """Choose up to `most` cohorts to show, and return them in the order of their names.

    The reference and the most selected cohort are chosen first, then those in `first`, and then the
    largest others. Each row gets its `rank` in that choice.
    """
    bases = [part.key(base) for base in (part.reference, part.highest) if base]
    ranks = {key: rank for rank, key in enumerate(dict.fromkeys([*bases, *first]))}
    # Sizes that differ by rounding alone keep the table's order.
    rows = sorted(
        part.cohorts.to_dicts(),
        key=lambda row: (ranks.get(part.key(row), len(ranks)), -float(f"{row['n']:.9g}")),
    )
    ranked = [row | {"rank": rank} for rank, row in enumerate(rows[:most])]
    return sorted(ranked, key=lambda row: _natural(part, row))


def tags(part: Breakdown, row: Row) -> list[str]:
    if part.is_overall:
        return []
    bases = {"reference": part.reference if part.has_reference else None, "highest": part.highest}
    return [tag for tag, base in bases.items() if base and part.key(base) == part.key(row)]


def grid_of(
    part: Breakdown,
    headings: list[str],
    cells: Callable[[Row], list[Cell]],
    first: Keys = (),
    most: int = MOST_ROWS,
) -> Grid:
    lines = [
        Line(part.cohort(row), tags(part, row), cells(row), row["rank"])
        for row in chosen(part, most, first)
    ]
    return Grid(
        "" if part.is_overall else f"By {part.name}",
        headings,
        lines,
        part.cohorts.height - len(lines),
    )


def rate_cells(part: Breakdown, metrics: list[str], row: Row, found: Collection[str]) -> list[Cell]:
    """Give a cohort's sizes and figures, marking the metrics on which it has a finding."""

    def cell(metric: str) -> Cell:
        if metric == "impact_ratio":
            ratio = {"value": row[metric], "low": None}
            own = Cell.of(part.estimate(row, "selection_rate") | ratio, impact)
            return own._replace(stands_out=bool(row["below_four_fifths"]))
        estimate = part.estimate(row, metric)
        own = Cell.of(estimate, partial(figure, metric))
        if estimate["value"] is None:
            return own
        is_wider = metric == "selection_rate" and part.audit.lacks_labels and row["n_missing"]
        return own._replace(
            stands_out=metric in found,
            out_of=count(estimate["n"]) if is_wider else "",
            is_biased=metric in part.audit.biased,
        )

    return [Cell(count(row["n"])), Cell(count(row["n_missing"])), *map(cell, metrics)]


def rate_headings(part: Breakdown, metrics: list[str]) -> list[str]:
    names = {"selection_rate": "Selected"} if "impact_ratio" in part.audit.metrics else {}
    return [
        "Size",
        "Left out",
        *(
            names.get(metric, CATALOG[metric].heading or CATALOG[metric].title)
            for metric in metrics
        ),
    ]


def grid(part: Breakdown, first: Keys, worse: Mapping[str, Keys]) -> Grid:
    """Make the grid of a breakdown. `worse` maps each metric to the cohorts with a finding."""
    metrics = part.audit.metrics

    def cells(row: Row) -> list[Cell]:
        found = [metric for metric, keys in worse.items() if part.key(row) in keys]
        return rate_cells(part, metrics, row, found if part.audit.has_labels else [])

    return grid_of(part, rate_headings(part, metrics), cells, first)
