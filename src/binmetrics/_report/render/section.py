"""Define what a section of a report holds, and the helpers that sections share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from binmetrics._core.catalog import CATALOG
from binmetrics._report.findings.audit import Audit, Breakdown, BreakdownTable, Row
from binmetrics._report.render.axes import Picture
from binmetrics._report.render.grid import Cell, Grid, grid_of
from binmetrics._report.render.words import count, several, size_of_gap, title, word_list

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
    answer: list[str]  # These few lines go at the top of the report. They are empty if all is well.
    # These tell the findings, often several in one sentence, and whatever else was seen.
    sentences: list[str]
    untested: list[str]  # These say what could not be tested, and what would help.
    grids: list[Grid]
    explanation: str
    pictures: Callable[[], list[Picture]] = list
    is_urgent: bool = False  # If true, the section comes before the gaps between cohorts.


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
        for row in table.filter(*where, result="differs").to_dicts()
    ]


def untested(tables: Tables, what: str) -> Iterator[str]:
    """Name each figure that could not be compared, where, and why. A warning covers biased ones."""
    for part, table in tables:
        audit = part.audit
        few = "for too few rows" + " or clusters" * (audit.options.cluster is not None)
        if audit.options.min_size:
            few += audit.options.told(". A lower {min_size} would test more")
        for cause, why in {"undefined": "as a figure is undefined", "few_rows": few}.items():
            alike: dict[str, list[str]] = {}
            for (metric,), rows in table.filter(cause=cause).group_by(
                "metric", maintain_order=True
            ):
                names = word_list([part.cohort(row) for row in rows.to_dicts()], 5)
                alike.setdefault(names, []).append(title(str(metric), audit))
            for names, metrics in alike.items():
                where = "overall" if part.is_overall else f"in {names} ({part.name})"
                yield f"{what} could not be tested {where} on the {word_list(metrics)}, {why}."


def clear_rows(table: pl.DataFrame, metrics: Sequence[str]) -> dict[str, pl.DataFrame]:
    """Give the comparisons that chance explains, for each of these metrics that has some.

    `room` is the largest difference that each could have missed.
    """
    room = pl.max_horizontal(pl.col("neutral") - pl.col("low"), pl.col("high") - pl.col("neutral"))
    clear = table.filter(result="clear").with_columns(room=room)
    return {name: rows for name in metrics if (rows := clear.filter(metric=name)).height}


def what_was_tested(clear: dict[str, pl.DataFrame], audit: Audit, unit: str = "") -> str:
    """List the metrics of `clear_rows`, each with the number of comparisons and of their rows."""

    def counts(metric: str, rows: pl.DataFrame) -> str:
        size = f"{count(rows.select(pl.sum('n')).item())} {CATALOG[metric].noun}"
        return f"{several(rows.height, unit)} with {size}" if unit else size

    return word_list(
        [f"{title(name, audit)} ({counts(name, rows)})" for name, rows in clear.items()]
    )


def what_could_be_missed(clear: dict[str, pl.DataFrame], audit: Audit, room: pl.Expr) -> str:
    """List the aggregate `room` of each metric that has limits."""
    sizes = {name: rows.select(room).item() for name, rows in clear.items()}
    return word_list(
        [
            f"{size_of_gap(name, size)} in {title(name, audit)}"
            for name, size in sizes.items()
            if size is not None
        ]
    )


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
            table.filter(result="differs").select(part.keys).rows(),
            _MOST_ROWS,
        ).without_tags()

    return [of(part, table) for part, table in tables]
