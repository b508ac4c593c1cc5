"""Write the section on what changed over time, in which cohorts and when."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

import polars as pl

from binmetrics._core.catalog import CATALOG
from binmetrics._report.findings.audit import EVERYONE, Breakdown, Row
from binmetrics._report.findings.periods import Periods
from binmetrics._report.render.grid import Cell, Grid, Line, rate_cells, rate_headings
from binmetrics._report.render.section import (
    Finding,
    Section,
    at_most,
    clear_rows,
    place,
    what_could_be_missed,
    what_was_tested,
)
from binmetrics._report.render.trends import trends
from binmetrics._report.render.words import (
    both_sides,
    figure,
    period_name,
    period_names,
    several,
    title,
    word_list,
)


class _Change(NamedTuple):
    part: Breakdown
    row: Row  # This is one of the `episodes` of the breakdown.

    @property
    def is_worse(self) -> bool:
        metric, row = self.row["metric"], self.row
        if metric == "observed_expected":
            return bool(abs(row["own"] - 1) > abs(row["base"] - 1))
        return CATALOG[metric].better == ("lower" if row["is_higher"] else "higher")

    @property
    def when(self) -> str:
        days: list[date] = self.row["periods"]
        every = self.part.audit.options.period
        if self.row["lasts"]:
            return f"from {period_name(days[0], every)} on"
        return f"in {period_names(days, every)}"

    @property
    def text(self) -> str:
        part, row, metric, days = self.part, self.row, self.row["metric"], self.row["periods"]
        where = "" if part.is_overall else f" {place(part, row)}"
        is_latest = days[1:] and not row["is_pooled"]
        latest = f" in {period_name(days[-1], part.audit.options.period)}" if is_latest else ""
        if metric == "psi":
            return (
                f"Scores have moved{where} {self.when}: their drift is {row['value']:.3f}{latest}."
            )
        side, remark = "higher" if row["is_higher"] else "lower", " That is worse." * self.is_worse
        now, then = (figure(metric, row[name]) for name in ("own", "base"))
        if metric == "roc_auc":
            side, remark = "worse" if self.is_worse else "better", ""
        elif CATALOG[metric].denominator:
            now, then = both_sides(row)
        before = "before" if row["is_pooled"] else "in the baseline"
        return (
            f"The {title(metric, part.audit)} is {side}{where} {self.when}: "
            f"{now}{latest}, against {then} {before}.{remark}"
        )


def _changes(periods: Periods) -> list[_Change]:
    """List the episodes of change, those for the worse first, and then those of cohorts.

    If all rows changed, and every cohort of a column changed the same way, we report it only once.
    """
    overall, found = set(periods.episodes[EVERYONE].select("metric", "is_higher").rows()), []
    for part, episodes in zip(periods.audit.breakdowns, periods.episodes.values(), strict=False):
        is_everywhere = pl.len().over("metric", "is_higher") == part.cohorts.height
        for row in episodes.with_columns(is_everywhere=is_everywhere).to_dicts():
            is_told = row["is_everywhere"] and (row["metric"], row["is_higher"]) in overall
            if part.is_overall or not is_told:
                found.append(_Change(part, row))
    return sorted(found, key=lambda one: (not one.is_worse, one.part.is_overall))


def _answer(changes: list[_Change]) -> Iterator[str]:
    """Write a line for each cohort that changed, with what changed together with its first."""
    by_cohort: dict[str, list[_Change]] = {}
    for one in changes:
        name = one.part.cohort(one.row) + ("" if one.part.is_overall else f" ({one.part.name})")
        by_cohort.setdefault(name, []).append(one)
    for name, (first, *others) in by_cohort.items():
        alike = [one for one in [first, *others] if one.when == first.when]
        worse, moved = (
            word_list([_subject(one) for one in alike if one.is_worse == side])
            for side in (True, False)
        )
        if worse:
            also = f", with a change in {moved}" if moved else ""
            yield f"{name}: worse {first.when} in {worse}{also}."
        else:
            yield f"{name}: a change {first.when} in {moved}."


def _subject(change: _Change) -> str:
    names = {"psi": "the scores", "observed_expected": "calibration"}
    return names.get(change.row["metric"], f"the {title(change.row['metric'], change.part.audit)}")


def _all_clear(periods: Periods, found: list[Finding]) -> Iterator[str]:
    """For the metrics without a finding, say how large a change a typical period could hide."""
    audit, changed = periods.audit, {one.metric for one in found}
    unchanged, every = (
        [name for name in periods.metrics if name not in changed],
        audit.options.period,
    )
    if clear := clear_rows(periods.changes[EVERYONE], unchanged):
        tested = what_was_tested(clear, audit, every)
        yield f"Chance could explain every change from the baseline in {tested}."
    if sizes := what_could_be_missed(clear, audit, pl.median("room")):
        yield f"In a typical {every}, a change of up to {sizes} could have been missed."


def _untested(periods: Periods) -> Iterator[str]:
    audit, options, changes = periods.audit, periods.audit.options, periods.changes[EVERYONE]
    if undated := audit.rows.frame["time"].null_count():
        rows = several(undated, "row has", "rows have")
        yield f"{rows} no date, and could not be tested for a change."
    if periods.part.cohorts["time"].count() == len(periods.baseline):
        whole = "the baseline" if options.baseline else f"one {options.period}"
        cure = "Try a narrower {baseline}." if options.baseline else "Try a shorter {every}."
        yield f"All dates are in {whole}, so nothing was compared. {options.told(cure)}"
        return
    lacks = pl.col("cause").is_in(["undefined", "few_rows"]) & ~pl.col("period").is_in(
        audit.unsettled
    )
    lacking = changes.filter(lacks)
    if lacking.height:
        names = [title(name, audit) for name in periods.metrics if name in lacking["metric"]]
        days = period_names(lacking["period"].unique().sort().to_list(), options.period)
        yield (
            f"There is too little data to test for a change in {word_list(names)} in {days}. "
            + options.told("Try a longer {every}, or a wider {baseline}.")
        )
        return
    for part, own in zip(audit.breakdowns, periods.changes.values(), strict=False):
        cohorts = own.filter(lacks).select(part.keys).unique(maintain_order=True).to_dicts()
        if named := word_list(list(map(part.cohort, cohorts)), 5):
            yield f"Some {options.period}s have too little data to test in {named} ({part.name})."


def _grid(periods: Periods) -> Grid:
    part, changes = periods.part, periods.changes[EVERYONE]
    metrics = [name for name in part.audit.metrics if name in periods.metrics]
    marked = set(changes.filter(result="differs").select("period", "metric").rows())
    drifts = changes.filter(metric="psi", is_reference=False).rows_by_key(
        "period", named=True, unique=True
    )

    def line(row: Row) -> Line:
        day = row["time"]
        cells = rate_cells(part, metrics, row, [name for name in metrics if (day, name) in marked])
        if drifts:
            cells.append(Cell.of(drifts[day], "{:.3f}".format) if day in drifts else Cell("-"))
        tags = {"baseline": periods.baseline, "unsettled": part.audit.unsettled}
        return Line(part.cohort(row), [tag for tag, days in tags.items() if day in days], cells)

    headings = rate_headings(part, metrics) + (["Drift"] if drifts else [])
    return Grid("", headings, list(map(line, part.cohorts.to_dicts())), 0)


def time_section(periods: Periods) -> Section:
    every, changes = periods.audit.options.period, _changes(periods)
    found = [Finding.of(one.text, *one) for one in changes]
    baseline = f"The baseline is {period_names(periods.baseline, every)}."
    sentences = [*at_most([one.text for one in found]), *_all_clear(periods, found), baseline]
    explanation = (
        f"The column {periods.part.name} gives the dates, and each {every} is named by its first "
        f"day. ! marks a {every} whose overall figure differs from the baseline beyond chance. "
        f"A cohort that begins after the baseline is compared with its own first {every}."
    )
    if "psi" in periods.metrics:
        explanation += " Drift is the population stability index, with missing scores as a bin."
    return Section(
        "time",
        f"{every.title()} by {every}",
        found,
        list(_answer(changes)),
        sentences,
        list(_untested(periods)),
        [_grid(periods)],
        explanation,
        lambda: list(trends(periods, changes)),
        is_urgent=any(one.is_worse for one in changes),
    )
