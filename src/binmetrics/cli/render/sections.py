"""The search, the challenger, calibration and trends, for the terminal and the page."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import polars as pl

from binmetrics._core.catalog import CATALOG
from binmetrics.cli.audit import extras
from binmetrics.cli.audit.cohorts import Audit, Row, Slice
from binmetrics.cli.render.findings import Verdict
from binmetrics.cli.render.grid import Cell, Grid, Line, grid, grid_of, rate_cells, rate_headings
from binmetrics.cli.render.words import count, joined, percent, shortened, signed_points

Tables = list[tuple[Slice, pl.DataFrame]]
_MOST_ROWS = 60  # of a slice, in a section that has them all


class Section(NamedTuple):
    title: str
    findings: list[str]
    grids: list[Grid]
    explanation: str
    periods: Slice | None = None
    drift: pl.DataFrame | None = None


def _standing_out(tables: Tables, metric: str, where: pl.Expr) -> list[tuple[str, Row]]:
    return [
        ("all rows" if part.is_overall else f"{shortened(part.cohort(row))} ({part.name})", row)
        for part, table in tables
        for row in table.filter("stands_out", where, metric=metric).to_dicts()
    ]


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


def _search(audit: Audit) -> Section:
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


def _challenger(audit: Audit) -> Section:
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
        shown = "{:.3f}".format if is_auc else percent
        sides = ("higher", "lower") if is_auc else ("more", "fewer")
        for side, where in zip(sides, [value > 0, value < 0], strict=True):
            if found := _standing_out(tables, metric, where):
                (who, row), others = found[0], joined([who for who, _ in found[1:]], 5)
                findings.append(
                    f"It {phrase.format(side)}: {shown(row['value_a'])} against "
                    f"{shown(row['value_b'])} in {who}{others and f', and likewise in {others}'}."
                )
    threshold = extras.challenger_threshold(audit)
    explanation = (
        f"Each figure is that of {name} less the model's, on the rows that have both. "
        + ("Rates are in points. " if audit.request.has_decisions else "")
        + ("" if threshold is None else f"The challenger flags a row from {threshold:.15g}. ")
        + "! marks a difference that chance does not explain, allowing for all of them."
    )
    findings = findings or ["Chance could explain every difference."]
    return Section(f"The challenger, {name}", findings, _grids(tables, columns), explanation)


def _calibration(audit: Audit) -> Section:
    tables, value, findings = extras.calibration(audit), pl.col("value"), []
    for metric, where, fault in [
        ("observed_expected", value > 1, "too low"),
        ("observed_expected", value < 1, "too high"),
        ("slope", value < 1, "too extreme"),
        ("slope", value > 1, "too cautious"),
    ]:
        if found := _standing_out(tables, metric, where):
            findings.append(
                f"As probabilities, scores are {fault} in {joined([who for who, _ in found], 5)}."
            )
    columns = {"observed_expected": "Observed over expected", "slope": "Slope"}
    explanation = (
        "If scores are meant as probabilities, both figures should be 1. The first is the number "
        "of positives over what the scores promise. A slope under 1 means that they are too "
        "extreme. ! marks what chance does not explain, and these intervals are widened to allow "
        "for all of them."
    )
    grids = _grids(tables, {name: (heading, "{:.2f}".format) for name, heading in columns.items()})
    return Section(
        "Calibration",
        findings or ["Chance could explain every departure from 1."],
        grids,
        explanation,
    )


def _trend(audit: Audit) -> Section:
    part, every = Slice(audit, ["time"]), audit.request.every or "month"
    metrics = [metric for metric in audit.metrics if metric not in ("impact_ratio", "ppv")]
    headings, findings, drift, by_time = rate_headings(part, metrics), [], None, {}
    explanation = f"Dates are those of {part.name}, and each {every} is named by its first."
    if audit.request.score is not None:
        first, drift = extras.drift(part)
        by_time = drift.rows_by_key("time", named=True, unique=True)
        moved = [part.cohort(row) for row in drift.filter("stands_out").to_dicts()]
        findings.append(
            f"Scores have moved from those of {first} in {joined(moved)}."
            if moved
            else f"Chance could explain how far each {every}'s scores are from those of {first}."
        )
        headings.append("Drift")
        explanation += (
            f" Drift is the population stability index against {first}. It counts rows without an "
            "outcome too, and takes rows as independent. ! marks what chance does not explain."
        )
    if audit.has_labels and audit.rows.frame["label"].has_nulls():
        explanation += " Rates leave out rows without an outcome, and mislead where many are due."

    def cells(row: Row) -> list[Cell]:
        moved = [Cell.of(by_time[row["time"]], "{:.3f}".format)] if by_time else []
        return rate_cells(part, metrics, row) + moved

    lines = [Line(part.cohort(row), [], cells(row)) for row in part.cohorts.to_dicts()]
    periods = Grid("", headings, lines, 0)
    return Section(f"{every.title()} by {every}", findings, [periods], explanation, part, drift)


def sections(audit: Audit) -> Iterator[Section]:
    request = audit.request
    if request.search:
        yield _search(audit)
    if request.challenger is not None:
        yield _challenger(audit)
    if request.time is not None:
        yield _trend(audit)
    if extras.has_probabilities(audit):
        yield _calibration(audit)


class Report(NamedTuple):
    """All that the terminal and the page show, worked out once."""

    audit: Audit
    verdict: Verdict
    grids: list[Grid]
    sections: list[Section]

    @classmethod
    def of(cls, audit: Audit) -> "Report":
        verdict = Verdict.of(audit) if audit.request.has_intervals else Verdict([], [], [])
        grids = [grid(part, verdict.involved(part)) for part in audit.slices]
        return cls(audit, verdict, grids, list(sections(audit)))
