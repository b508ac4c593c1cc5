"""Draw an estimate over time."""

from dataclasses import replace

import altair as alt
import polars as pl

from binmetrics._core.arguments import one_of
from binmetrics.plot._estimates import Estimates, Measure
from binmetrics.plot._shared import (
    MOST_LINES,
    MOST_POINTS,
    ChartInput,
    bands,
    collected,
    guide,
    number_tooltips,
    safe_label,
)


def _time_column(estimates: Estimates, time: str | None) -> str:
    labels = estimates.shape.labels
    keys = {name: dtype for name, dtype in estimates.keys.items() if name not in labels}
    if not keys:
        raise ValueError("A trend needs a table that was made by a column of times.")
    dates = (name for name, dtype in keys.items() if dtype in (pl.Date, pl.Datetime))
    return next(dates, list(keys)[-1]) if time is None else one_of(time, "time", keys)


def _axis(times: pl.Series) -> tuple[pl.Series, alt.X]:
    title = safe_label([times.name])
    if times.dtype in (pl.Date, pl.Datetime):
        # Without a zone, every reader sees the clock time that the table shows.
        local = times.cast(pl.Datetime) if times.dtype == pl.Date else times
        return local.dt.replace_time_zone(None), alt.X("time:T", title=title)
    if times.dtype.is_numeric():
        axis = alt.Axis(format="d", tickMinStep=1) if times.dtype.is_integer() else alt.Axis()
        scale = alt.Scale(zero=False, nice=False)
        return times.cast(pl.Float64), alt.X("time:Q", title=title, axis=axis, scale=scale)
    texts = pl.Series([safe_label([time]) for time in times])
    order = texts.gather(times.arg_sort()).unique(maintain_order=True).to_list()
    scale, axis = (
        alt.Scale(domain=order),
        alt.Axis(labelAngle=0, labelOverlap=True, labelSeparation=10),
    )
    return texts, alt.X("time:O", title=title, scale=scale, axis=axis)


def trend(
    table: ChartInput,
    metric: str | None = None,
    time: str | None = None,
    measure: Measure = "difference",
) -> alt.LayerChart:
    """Draw an estimate over time, with its interval as a band.

    Args:
        table: Any table with intervals, or that of `score_drift`, with a time among its segment
            columns. From Polars or as a DuckDB relation.
        metric: The metric to draw, if the table has several. The default is tpr, or else the first.
            For `fairness_summary`, name a criterion instead. The default is then all of them.
        time: The column of times. The default is the first segment column that holds dates, or
            else the last segment column.
        measure: "difference" or "ratio", for `disparities` and `fairness_summary`, which have both.

    Returns:
        An Altair chart with a line for each value of the other segment columns. A null leaves a
        gap, and a null time is left out.

    >>> import polars as pl, binmetrics as bm, binmetrics.plot
    >>> rows = pl.DataFrame({"month": [1, 1, 1, 2, 2], "y": 0, "p": [1, 0, 0, 1, 1]})
    >>> chart = bm.plot.trend(bm.rate_intervals(rows, "y", "p", by="month"), "fpr")
    """
    estimates = Estimates.of(collected(table), metric, measure)
    time = _time_column(estimates, time)
    rows = estimates.rows.filter(estimates.rows[time].is_not_null())
    if rows.height > MOST_POINTS:
        raise ValueError(f"{rows.height:,} points are too many to draw. Use longer periods.")
    timeless = rows.drop(pl.selectors.by_index(rows.columns.index(time)))
    segments = replace(estimates, rows=timeless).segments(MOST_LINES)
    times, x = _axis(rows[time])
    segments = replace(segments, frame=segments.frame.with_columns(time=times))

    if segments.frame.select("segment", "time").is_duplicated().any():
        raise ValueError("A segment has a time twice. Tell those rows apart by a column of text.")
    y, base = estimates.on(alt.Y), alt.Chart().encode(x=x, **segments.channels)
    numbers = number_tooltips(*segments.frame.drop("segment", "time").columns)
    tooltip = [*segments.tooltip, alt.Tooltip(x.shorthand, title=safe_label([time])), *numbers]
    layers = [
        base.mark_line().encode(y=y.field("value")),
        base.mark_circle(size=30, opacity=1).encode(y=y.field("value"), tooltip=tooltip),
    ]
    if estimates.shape.limits:
        layers = [*bands(base, y), *layers]
    chart = alt.LayerChart(
        data=segments.coloured(segments.frame), layer=layers, width=480, height=240
    )
    if estimates.guide is None:
        return segments.captioned(chart)
    chart.layer.insert(0, guide(y=alt.datum(estimates.guide.at)))
    return segments.captioned(chart, *estimates.guide.notes)
