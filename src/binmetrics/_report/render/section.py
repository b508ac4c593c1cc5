"""Define what a section of a report holds, and the helpers that sections share."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from binmetrics._report.findings.audit import Breakdown, BreakdownTable, Row
from binmetrics._report.render.axes import Picture
from binmetrics._report.render.grid import Cell, Grid, grid_of
from binmetrics._report.render.words import word_list

Tables = Sequence[BreakdownTable]  # The first is that of all rows.
_MOST_ROWS = 60  # A section shows every breakdown, so it shows no more cohorts of each than this.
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
    def of(cls, text: str, part: Breakdown, row: Row) -> "Finding":
        figures = (row.get(name) for name in ("value", "low", "high"))
        return cls(text, ", ".join(part.columns), part.raw_cohort(row), row["metric"], *figures)


class Section(NamedTuple):
    name: str  # This names the section in the frame of findings.
    title: str
    findings: list[Finding]
    # These tell the findings, often several in one sentence, and whatever else was seen.
    sentences: list[str]
    untested: list[str]  # These say what could not be tested, and what would help.
    grids: list[Grid]
    explanation: str
    pictures: Callable[[], list[Picture]] = list


def place(part: Breakdown, row: Row) -> str:
    return "overall" if part.is_overall else f"in {part.cohort(row)} ({part.name})"


class AlikeFindings(NamedTuple):
    findings: list[Finding]
    sentence: str  # This tells the first finding in full, and names where the others are.


def summed_up(
    found: Sequence[tuple[Breakdown, Row]], describe: Callable[[Breakdown, Row], str]
) -> AlikeFindings:
    """Make a finding of each row, and sum them all up in one sentence."""
    findings = [Finding.of(describe(part, row), part, row) for part, row in found]
    sentence = findings[0].text if findings else ""
    if places := word_list([place(part, row).removeprefix("in ") for part, row in found[1:]], 5):
        sentence += f" Likewise in {places}."
    return AlikeFindings(findings, sentence)


def at_most(sentences: list[str]) -> list[str]:
    further = len(sentences) - _MOST_SENTENCES
    return [*sentences[:_MOST_SENTENCES], f"And {further:,} more."] if further > 1 else sentences


def standing_out(tables: Tables, *where: pl.Expr) -> list[tuple[Breakdown, Row]]:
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
    hint = tables[0].part.audit.options.told("A lower {min_size} would test more.")
    return [f"There is too little data for some tests of {what} {word_list(names, 5)}. {hint}"]


def grids_of(
    tables: Tables, columns: Mapping[str, tuple[str, Callable[[float], str]]]
) -> list[Grid]:
    """Make a grid of each table. `columns` maps each metric to its heading and its format."""

    def of(part: Breakdown, table: pl.DataFrame) -> Grid:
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
