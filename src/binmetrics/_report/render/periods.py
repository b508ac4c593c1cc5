"""Write the section on what changed over time, in which cohorts and when."""

from collections.abc import Iterator
from datetime import date
from functools import cache

import polars as pl

from binmetrics._report.findings.audit import EVERYONE, Breakdown, Row
from binmetrics._report.findings.periods import Periods
from binmetrics._report.render.grid import Cell, Grid, Line, rate_cells, rate_headings
from binmetrics._report.render.pictures import trends
from binmetrics._report.render.section import Finding, Section, at_most, place
from binmetrics._report.render.words import (
    count,
    figure,
    period_name,
    period_names,
    size_of_gap,
    title,
    word_list,
)


def _text(periods: Periods, part: Breakdown, row: Row, before: float | None) -> str:
    every, metric = periods.audit.options.period, row["metric"]
    days: list[date] = row["periods"]
    when = (
        f"from {period_name(days[0], every)} on"
        if row["lasts"]
        else f"in {period_names(days, every)}"
    )
    where = "" if part.is_overall else f" {place(part, row)}"
    latest = f" in {period_name(days[-1], every)}" if days[1:] else ""
    if metric == "psi":
        return f"Scores have moved{where} {when}: their drift is {row['value']:.3f}{latest}."
    up, down = ("better", "worse") if metric == "roc_auc" else ("higher", "lower")
    side = up if row["is_higher"] else down
    subject = f"The {title(metric, periods.audit)}"
    if before is None:
        return f"{subject} is {side}{where} {when}."
    now, then = figure(metric, max(before + row["value"], 0)), figure(metric, before)
    return f"{subject} is {side}{where} {when}: {now}{latest}, against {then} in the baseline."


def _findings(periods: Periods) -> Iterator[Finding]:
    """Yield a finding for each episode of change.

    If all rows changed, and every cohort of a column changed the same way, we report it only once.
    """
    audit, episodes = periods.audit, periods.episodes
    overall = set(episodes[EVERYONE].select("metric", "is_higher").rows())

    @cache
    def baseline(key: str) -> dict[tuple[object, ...], float]:
        return {
            (cohort, metric): value
            for cohort, metric, value in periods.baseline_figures(key).rows()
        }

    for metric in periods.metrics:
        for part, (key, found) in zip(audit.breakdowns, episodes.items(), strict=False):
            is_everywhere = pl.len().over("is_higher") == part.cohorts.height
            for row in (
                found.filter(metric=metric).with_columns(is_everywhere=is_everywhere).to_dicts()
            ):
                if part.is_overall or not (
                    row["is_everywhere"] and (metric, row["is_higher"]) in overall
                ):
                    before = None if metric == "psi" else baseline(key).get((row[key], metric))
                    yield Finding.of(_text(periods, part, row, before), part, row)


def _all_clear(periods: Periods, found: list[Finding]) -> Iterator[str]:
    """For the metrics without a finding, say how large a change a typical period could hide."""
    audit, changed = periods.audit, {one.metric for one in found}
    tested = periods.changes[EVERYONE].filter("is_tested", ~pl.col("metric").is_in(list(changed)))
    room = pl.max_horizontal(-pl.col("low"), "high").median()
    rooms = dict(tested.group_by("metric").agg(room).rows())
    names = [name for name in periods.metrics if name in rooms]
    if not names:
        return
    titles = ["the scores" if name == "psi" else title(name, audit) for name in names]
    sizes = [
        f"{size_of_gap(name, rooms[name])} in {title(name, audit)}"
        for name in names
        if name != "psi"
    ]
    every = audit.options.period
    typical = tested.group_by("period").agg(pl.col("n").max()).select(pl.median("n")).item()
    yield (
        f"Chance could explain every change from the baseline in {word_list(titles)}, on about "
        f"{count(round(typical))} rows a {every}."
    )
    if sizes:
        yield f"In one {every}, a change of up to {word_list(sizes)} could have been missed."


def _untested(periods: Periods) -> Iterator[str]:
    audit, options, changes = periods.audit, periods.audit.options, periods.changes[EVERYONE]
    if periods.part.cohorts["time"].count() == len(periods.baseline):
        whole = "the baseline" if options.baseline else f"one {options.period}"
        yield f"All dates are in {whole}, so nothing was compared. " + options.told(
            "Try a shorter {every}."
        )
        return
    settled = changes.filter(~pl.col("period").is_in(audit.unsettled) | pl.col("is_tested"))
    lacking = settled.filter(~pl.col("is_tested"))
    if lacking.height:
        names = [title(name, audit) for name in periods.metrics if name in lacking["metric"]]
        days = period_names(lacking["period"].unique().sort().to_list(), options.period)
        yield (
            f"There is too little data to test for a change in {word_list(names)} in {days}. "
            + options.told("Try a longer {every}, or a wider {baseline}.")
        )


def _grid(periods: Periods) -> Grid:
    part, changes = periods.part, periods.changes[EVERYONE]
    metrics = [name for name in part.audit.metrics if name in periods.metrics]
    marked = set(changes.filter("stands_out").select("period", "metric").rows())
    drifts = changes.filter(metric="psi").rows_by_key("period", named=True, unique=True)

    def line(row: Row) -> Line:
        day = row["time"]
        rates = zip([None, None, *metrics], rate_cells(part, metrics, row), strict=True)
        cells = [cell._replace(stands_out=(day, name) in marked) for name, cell in rates]
        if drifts:
            cells.append(Cell.of(drifts[day], "{:.3f}".format) if day in drifts else Cell("-"))
        tags = {"baseline": periods.baseline, "unsettled": part.audit.unsettled}
        return Line(part.cohort(row), [tag for tag, days in tags.items() if day in days], cells)

    headings = rate_headings(part, metrics) + (["Drift"] if drifts else [])
    return Grid("", headings, list(map(line, part.cohorts.to_dicts())), 0)


def time_section(periods: Periods) -> Section:
    every, found = periods.audit.options.period, list(_findings(periods))
    baseline = f"The baseline is {period_names(periods.baseline, every)}."
    sentences = [*at_most([one.text for one in found]), *_all_clear(periods, found), baseline]
    explanation = (
        f"Dates are those of {periods.part.name}, and each {every} is named by its first day. "
        "! marks a change of all rows from the baseline that chance does not explain."
    )
    if "psi" in periods.metrics:
        explanation += " Drift is the population stability index, with missing scores as a bin."
    return Section(
        "time",
        f"{every.title()} by {every}",
        found,
        sentences,
        list(_untested(periods)),
        [_grid(periods)],
        explanation,
        lambda: list(trends(periods)),
    )
