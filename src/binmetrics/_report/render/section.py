"""What every section of a report holds."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from binmetrics._report.findings.audit import Row, Slice
from binmetrics._report.render.axes import Figure
from binmetrics._report.render.grid import Cell, Grid, grid_of
from binmetrics._report.render.words import joined

Tables = Sequence[tuple[Slice, pl.DataFrame]]
_MOST_ROWS = 60  # of a slice, in a section that has them all
_MOST_SENTENCES = 12


class Finding(NamedTuple):
    text: str
    columns: str | None
    cohort: str | None
    metric: str
    value: float | None
    low: float | None
    high: float | None

    @classmethod
    def of(cls, text: str, part: Slice, row: Row) -> "Finding":
        figures = (row.get(name) for name in ("value", "low", "high"))
        return cls(text, ", ".join(part.columns), part.raw_cohort(row), row["metric"], *figures)


class Section(NamedTuple):
    name: str  # in the frame of findings
    title: str
    findings: list[Finding]
    sentences: list[str]  # the findings, of which several may share one, and what else was seen
    untested: list[str]  # what could not be tested, and what would help
    grids: list[Grid]
    explanation: str
    figures: Callable[[], list[Figure]] = list


def place(part: Slice, row: Row) -> str:
    return "overall" if part.is_overall else f"in {part.cohort(row)} ({part.name})"


def with_the_others(first: str, others: Sequence[tuple[Slice, Row]]) -> str:
    """One sentence for a finding and for those like it."""
    places = joined([place(part, row).removeprefix("in ") for part, row in others], 5)
    return f"{first} Likewise in {places}." if places else first


def at_most(sentences: list[str]) -> list[str]:
    further = len(sentences) - _MOST_SENTENCES
    return [*sentences[:_MOST_SENTENCES], f"And {further:,} more."] if further > 1 else sentences


def standing_out(tables: Tables, *where: pl.Expr) -> list[tuple[Slice, Row]]:
    return [
        (part, row)
        for part, table in tables
        for row in table.filter("stands_out", *where).to_dicts()
    ]


def untested(tables: Tables, what: str) -> list[str]:
    """Name the cohorts in which some figure had too few rows or too little variation for a test."""
    names = [
        place(part, row)
        for part, table in tables
        for row in table.filter(~pl.col("is_tested"))
        .unique(part.keys, maintain_order=True)
        .to_dicts()
    ]
    if not names:
        return []
    if not any(table["is_tested"].any() for _, table in tables):
        return [f"There is too little data, or too little variation in it, to test {what}."]
    hint = tables[0][0].audit.options.told("A lower {min_size} would test more.")
    return [f"There is too little data for some tests of {what} {joined(names, 5)}. {hint}"]


def grids_of(
    tables: Tables, columns: Mapping[str, tuple[str, Callable[[float], str]]]
) -> list[Grid]:
    """`columns` has each metric's heading and format."""

    def of(part: Slice, table: pl.DataFrame) -> Grid:
        rows = table.rows_by_key([*part.keys, "metric"], named=True, unique=True)
        return grid_of(
            part,
            [heading for heading, _ in columns.values()],
            lambda row: [
                Cell.of(rows[(*part.key(row), name)], shown) for name, (_, shown) in columns.items()
            ],
            table.filter("stands_out").select(part.keys).rows(),
            _MOST_ROWS,
        ).without_tags()

    return [of(part, table) for part, table in tables]
