"""The section on trends and drift."""

from collections.abc import Iterator

import polars as pl

from binmetrics.cli.audit.cohorts import Audit, Row, Slice
from binmetrics.cli.audit.periods import Periods
from binmetrics.cli.render.grid import Cell, Grid, Line, rate_cells, rate_headings
from binmetrics.cli.render.sections import Section
from binmetrics.cli.render.words import figure, joined, likewise, title


def _changes(periods: Periods, changed: pl.DataFrame) -> Iterator[str]:
    """Each told at its latest."""
    part, difference = periods.part, pl.col("difference")
    for metric in periods.rates.metrics:
        for side, where in {"higher": difference > 0, "lower": difference < 0}.items():
            if rows := changed.filter(where, metric=metric).to_dicts():
                *earlier, latest = rows
                then, now = (
                    figure(metric, part.estimate(row, metric)["value"])
                    for row in (periods.rates.base, latest)
                )
                others = likewise(joined([part.cohort(row) for row in earlier], 5))
                yield (
                    f"The {title(metric)} is {side} in {latest['time']} than in {periods.first}: "
                    f"{now} against {then}{others}."
                )
    tested = periods.rates.table.drop_nulls("time")["metric"]
    names = [title(metric) for metric in periods.rates.metrics if metric in tested]
    if names and changed.is_empty():
        yield f"Chance could explain every change from {periods.first} in {joined(names)}."
    if others := joined([title(name) for name in periods.rates.metrics if name not in tested]):
        yield f"There is too little data to test for a change from {periods.first} in {others}."


def _drift(periods: Periods, drift: pl.DataFrame) -> str:
    if moved := [str(time) for time in drift.filter("stands_out")["time"]]:
        return f"Scores have moved from those of {periods.first} in {joined(moved)}."
    if drift["p_value"].count():
        return f"Chance could explain how far scores have moved from those of {periods.first}."
    return "There is too little data to test whether scores have moved."


def trend(audit: Audit) -> Section:
    part, every = Slice(audit, ["time"]), audit.request.every or "month"
    periods = Periods(part)
    changed, drift = periods.rates.standing_out.drop_nulls("time"), periods.drift
    headings, findings = rate_headings(part, periods.metrics), list(_changes(periods, changed))
    explanation = (
        f"Dates are those of {part.name}, and each {every} is named by its first. "
        f"! marks a change from {periods.first} that chance does not explain."
    )
    if drift is not None:
        findings.append(_drift(periods, drift))
        headings.append("Drift")
        explanation += " Drift is the population stability index, on rows without an outcome too."
    if audit.has_labels and audit.rows.frame["label"].has_nulls():
        explanation += " Rates leave out rows without an outcome, and mislead where many are due."
    if part.cohorts["time"].count() == 1:
        findings = [f"All dates are in one {every}, so nothing was compared."]
    marked = set(changed.select("time", "metric").rows())
    drifts = {} if drift is None else drift.rows_by_key("time", named=True, unique=True)

    def line(row: Row) -> Line:
        rates = zip(
            [None, None, *periods.metrics], rate_cells(part, periods.metrics, row), strict=True
        )
        cells = [cell._replace(stands_out=(row["time"], name) in marked) for name, cell in rates]
        if drifts:
            cells.append(Cell.of(drifts[row["time"]], "{:.3f}".format))
        return Line(part.cohort(row), [], cells)

    grid = Grid("", headings, list(map(line, part.cohorts.to_dicts())), 0)
    return Section(f"{every.title()} by {every}", findings, [grid], explanation, periods)
