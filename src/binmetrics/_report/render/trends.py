"""Turn the periods' figures into charts over time."""

import math
from collections.abc import Iterator, Sequence
from functools import cache

import polars as pl

from binmetrics._core.catalog import CATALOG
from binmetrics._report.findings.audit import EVERYONE, Breakdown, Row
from binmetrics._report.findings.periods import Periods
from binmetrics._report.render.axes import Axis, Picture, Span, number_label, percent_label
from binmetrics._report.render.pictures import lines_of
from binmetrics._report.render.words import heading

_MOST_DATES, _MOST_DOTS, _MOST_OF_COHORTS = 4, 60, 9


def _dates(days: pl.Series, every: str) -> Axis:
    """Label up to four periods, evenly spaced."""
    form = {"day": "%d %b", "week": "%d %b", "year": "%Y"}.get(every, "%b %y")
    ticks = days.gather_every(math.ceil(days.len() / _MOST_DATES))
    first, last = days.cast(pl.Int32)[[0, -1]]
    margin = math.ceil((last - first + 1) / 12)  # This leaves room for the dates under the ends.
    labels = dict(zip(ticks.cast(pl.Int32), ticks.dt.strftime(form), strict=True))
    return Axis("", first - margin, last + margin, labels)


def _spans(periods: Periods, days: pl.Series, x: Axis) -> list[Span]:
    """Shade the baseline and the unsettled periods, each to halfway to its neighbours."""
    reach = (days.cast(pl.Int32).diff().drop_nulls().sort().to_list() or [1])[0] / 2
    named = {"baseline": periods.baseline, "unsettled": periods.audit.unsettled}
    ends = {name: pl.Series(own).cast(pl.Int32) for name, own in named.items() if own}
    return [
        Span(name, max(own[0] - reach, x.lowest), min(own[-1] + reach, x.highest))
        for name, own in ends.items()
    ]


def trends(periods: Periods, changes: Sequence[tuple[Breakdown, Row]]) -> Iterator[Picture]:
    """Draw each change of a cohort over time, and then each metric of all rows.

    With many periods, no intervals are drawn, and only the periods with a finding get a dot.
    """
    audit, days = periods.audit, periods.part.cohorts["time"].drop_nulls()
    x, is_crowded = _dates(days, audit.options.period), days.len() > _MOST_DOTS
    limits = {} if is_crowded else {"low": "low", "high": "high"}

    @cache
    def intervals(key: str) -> pl.DataFrame:
        if key == EVERYONE:
            return periods.part.intervals.with_columns(pl.lit(True).alias(key))
        return Breakdown(audit, [key, "time"]).intervals

    def picture(part: Breakdown, cohort: Row, metric: str) -> Picture:
        (key,) = part.keys
        is_own = pl.col(key).eq_missing(cohort[key]) & (pl.col("metric") == metric)
        if metric in ("psi", "observed_expected"):
            table = periods.changes[key].select(
                key, "metric", time="period", value="own", low=None, high=None
            )
        else:
            table = intervals(key)
        marked = [day for own in periods.episodes[key].filter(is_own)["periods"] for day in own]
        is_marked = pl.col("time").is_in(marked)
        lines = lines_of(
            table.filter(is_own).with_columns(line=0),
            x=pl.col("time").cast(pl.Int32),
            y="value",
            size=pl.when(is_marked | (not is_crowded)).then(0.1),
            is_marked=is_marked,
            **limits,
        )
        numbers = [point[name] for line in lines for point in line for name in ("y", *limits)]
        shown = percent_label if CATALOG[metric].denominator else number_label
        y = Axis.around(
            heading(metric, audit), numbers if metric == "roc_auc" else [0, *numbers], shown
        )
        title = part.cohort(cohort) + ("" if part.is_overall else f" ({part.name})")
        caption = "A ring marks each period of a change that chance does not explain."
        return Picture(caption, x, y, lines, title=title, spans=_spans(periods, days, x))

    of_cohorts = {
        (part.name, part.key(row), row["metric"]): (part, row, row["metric"])
        for part, row in changes
        if not part.is_overall
    }
    yield from (picture(*one) for one in list(of_cohorts.values())[:_MOST_OF_COHORTS])
    for metric in periods.metrics:
        yield picture(audit.breakdowns[0], audit.overall, metric)
