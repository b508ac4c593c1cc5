"""Order, thin and draw the points of charts that have one line per segment."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import altair as alt
import polars as pl
import polars.selectors as cs

from binmetrics._core.arithmetic import ratio
from binmetrics._core.thinning import distance_along, spread_evenly
from binmetrics.plot._shared import (
    MOST_LINES,
    MOST_POINTS,
    ChartInput,
    Segments,
    collected,
    guide,
    number_tooltips,
    title_of,
)

SIZE = 320
_MOST_POINTS_IN_A_LINE = 1000


def in_order(table: ChartInput, columns: Sequence[str], made_by: str) -> Segments:
    """Read a table's segments, and sort their points for drawing along the first of `columns`."""
    segments = Segments.of(collected(table), columns, made_by, MOST_LINES)
    along, descending = columns[0], [False, columns[0] == "threshold"]
    points = segments.frame.sort("segment", along, descending=descending, maintain_order=True)
    return replace(segments, frame=points)


def drawable(segments: Segments, axes: Sequence[pl.Expr], lines: int = 1) -> Segments:
    """Keep the points that are finite on all axes, thin them, and make the threshold text."""
    most = min(_MOST_POINTS_IN_A_LINE, max(2, MOST_POINTS // (len(segments.names) * lines) - 1))
    placed = segments.frame.lazy().filter(axis.is_finite() for axis in axes)
    kept = pl.all().gather(spread_evenly(distance_along(axes), most - 1))
    points = (
        placed.group_by("segment", maintain_order=True)
        .agg(kept)
        .explode(cs.exclude("segment"), empty_as_null=False)
    )
    as_text = cs.by_name("threshold", require_all=False).cast(pl.String)
    return replace(segments, frame=points.with_columns(as_text).collect())


def along_thresholds(segments: Segments, column: str, lines: int = 1) -> Segments:
    """Keep the drawable points for a chart of one column against the threshold."""
    threshold = pl.col("threshold")
    finite = replace(segments, frame=segments.frame.filter(threshold.is_finite()))
    share_of_range = ratio(threshold, threshold.max() - threshold.min()).fill_null(0)
    return drawable(finite, [share_of_range, pl.col(column)], lines)


def share_axis(channel: Any, column: str, top: float = 1) -> Any:
    scale, axis = alt.Scale(domain=[0, top], nice=False), alt.Axis(format="~%", tickCount=5)
    return channel(
        field=column, type="quantitative", title=title_of(column), scale=scale, axis=axis
    )


def line_chart(
    segments: Segments, x: Any, y: Any, *, dots: bool = False, **line: Any
) -> alt.LayerChart:
    numbers = [name for name, dtype in segments.frame.schema.items() if dtype.is_numeric()]
    tooltips = segments.tooltip
    if "threshold" in segments.frame:
        tooltips.append(alt.Tooltip("threshold:N", title="Threshold"))
    base = alt.Chart().encode(x=x, y=y, **segments.channels)
    if segments.is_crowd:
        line |= {"opacity": 0.55, "strokeWidth": 1.25}
    opacity = line.get("opacity", 1) if dots else 0
    clip = line.get("clip", alt.Undefined)
    chart = alt.LayerChart(
        data=segments.coloured(segments.frame).with_row_index("order"),
        width=SIZE,
        height=SIZE,
        layer=[
            base.mark_line(**line).encode(order="order:Q"),
            base.mark_circle(size=40, opacity=opacity, aria=dots, clip=clip).encode(
                tooltip=[*tooltips, *number_tooltips(*numbers)]
            ),
        ],
    )
    return segments.captioned(chart)


def with_diagonal(chart: alt.LayerChart, top: float = 1, bottom: float = 0) -> alt.LayerChart:
    start, end = alt.datum(bottom), alt.datum(top)
    chart.layer.append(guide(x=start, y=start, x2=end, y2=end))
    return chart
