"""The search, the challenger and calibration, for the terminal and the page."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import polars as pl

from binmetrics._core.catalog import CATALOG
from binmetrics.cli.audit import extras
from binmetrics.cli.audit.cohorts import EVERYONE, Audit, Row, Slice
from binmetrics.cli.audit.periods import Periods
from binmetrics.cli.render.grid import Cell, Grid, Line, grid_of
from binmetrics.cli.render.words import (
    count,
    figure,
    joined,
    likewise,
    percent,
    shortened,
    signed_points,
)

Tables = list[tuple[Slice, pl.DataFrame]]
_MOST_ROWS = 60  # of a slice, in a section that has them all


class Section(NamedTuple):
    title: str
    findings: list[str]
    grids: list[Grid]
    explanation: str
    periods: Periods | None = None


def _standing_out(tables: Tables, metric: str, where: pl.Expr) -> tuple[str, Row, str] | None:
    """The first place where a metric does, its row there, and a clause about the others."""
    found = [
        ("overall" if part.is_overall else f"{shortened(part.cohort(row))} ({part.name})", row)
        for part, table in tables
        for row in table.filter("stands_out", where, metric=metric).to_dicts()
    ]
    if not found:
        return None
    (place, row), others = found[0], joined([place for place, _ in found[1:]], 5)
    return place if EVERYONE in row else f"in {place}", row, likewise(others)


def _silence(tables: Tables, sentence: str) -> list[str]:
    """What to say without a finding, which depends on what could be tested."""
    is_tested = pl.concat(table["is_tested"] for _, table in tables)
    if not is_tested.any():
        return ["There is too little data, or too little variation in it, for a test."]
    return [f"{sentence}." if is_tested.all() else f"{sentence} that could be tested."]


def _grids(tables: Tables, columns: Mapping[str, tuple[str, Callable[[float], str]]]) -> list[Grid]:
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


def search(audit: Audit) -> Section:
    findings, grids, tables = [], [], extras.searches(audit)
    for metric, found in tables.items():
        noun, title = CATALOG[metric].noun, CATALOG[metric].title
        event = "flagged" if metric == "fpr" else "not flagged"
        lines = [
            Line(
                shortened(row["slice"]),
                [],
                [
                    Cell(count(row["n"])),
                    Cell(percent(row["value"])),
                    Cell(percent(row["rest_value"])),
                    Cell(count(round(row["excess"]))),
                ],
            )
            for row in found.to_dicts()
        ]
        size = audit.slices[0].estimate(audit.overall, metric)["n"]
        if not lines and size <= audit.request.min_size:
            findings.append(f"There are too few {noun} ({count(size)}) to search among.")
            continue
        if not lines:
            findings.append(f"No slice has a higher {title.lower()} than chance explains.")
            continue
        size, value, rest, _ = (cell.value for cell in lines[0].cells)
        findings.append(
            f"Where {lines[0].cohort}, {value} of {size} {noun} were {event}, "
            f"against {rest} elsewhere."
        )
        grids.append(Grid(title, ["Out of", "In the slice", "Elsewhere", "Extra errors"], lines, 0))
    features = joined([audit.rows.names[role] for role in audit.request.features], 50)
    explanation = (
        f"The search covered {features}, alone and in pairs, and lists what chance does not "
        "explain. A slice that was picked as the worst looks worse than it is: confirm it on "
        "other rows."
    )
    return Section("Where the model fails", findings, grids, explanation)


def challenger(audit: Audit) -> Section:
    tables, name = extras.differences(audit), audit.rows.names["challenger"]
    selects = ("Flagged", "flags {} rows") if audit.has_labels else ("Selected", "selects {} rows")
    words = {
        "selection_rate": selects,
        "tpr": ("Positives flagged", "catches {} positives"),
        "fpr": ("False pos. rate", "wrongly flags {} negatives"),
        "roc_auc": ("AUC", "has a {} AUC"),
    }
    columns, findings, value = {}, [], pl.col("value")
    for metric in (metric for metric in words if metric in tables[0][1]["metric"]):
        is_auc, (heading, phrase) = metric == "roc_auc", words[metric]
        columns[metric] = heading, ("{:+.3f}".format if is_auc else signed_points)
        sides = ("higher", "lower") if is_auc else ("more", "fewer")
        for side, where in zip(sides, [value > 0, value < 0], strict=True):
            if found := _standing_out(tables, metric, where):
                place, row, others = found
                findings.append(
                    f"It {phrase.format(side)} {place}: {figure(metric, row['value_a'])} against "
                    f"{figure(metric, row['value_b'])}{others}."
                )
    threshold = extras.challenger_threshold(audit)
    explanation = (
        f"Each figure is that of {name} less the model's, on the rows that have both. "
        + ("Rates are in points. " if audit.request.has_decisions else "")
        + ("" if threshold is None else f"The challenger flags a row from {threshold:.15g}. ")
        + "! marks a difference that chance does not explain, allowing for all of them."
    )
    findings = findings or _silence(tables, "Chance could explain every difference")
    if missing := audit.rows.frame["challenger"].null_count():
        rows = f"{missing:,} of {audit.rows.frame.height:,} rows"
        findings.append(f"It has no value in {rows}, which this comparison leaves out.")
    return Section(f"The challenger, {name}", findings, _grids(tables, columns), explanation)


def calibration(audit: Audit) -> Section:
    tables, value, findings = extras.calibration(audit), pl.col("value"), []
    promise = "{:.2f} positives occur for each that they promise"
    slope = "their slope is {:.2f} where 1 is right"
    for metric, where, fault, size in [
        ("observed_expected", value > 1, "too low", promise),
        ("observed_expected", value < 1, "too high", promise),
        ("slope", value < 1, "overconfident", slope),
        ("slope", value > 1, "too cautious", slope),
    ]:
        if found := _standing_out(tables, metric, where):
            place, row, others = found
            findings.append(
                f"As probabilities, scores are {fault} {place}: "
                f"{size.format(row['value'])}{others}."
            )
    columns = {"observed_expected": "Observed over expected", "slope": "Slope"}
    explanation = (
        "If scores are meant as probabilities, both figures should be 1. The first is the number "
        "of positives over what the scores promise. A slope under 1 means that they are "
        "overconfident. ! marks what chance does not explain, and these intervals are widened to "
        "allow for all of them."
    )
    grids = _grids(tables, {name: (heading, "{:.2f}".format) for name, heading in columns.items()})
    return Section(
        "Calibration",
        findings or _silence(tables, "Chance could explain every departure from 1"),
        grids,
        explanation,
    )
