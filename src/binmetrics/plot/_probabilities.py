"""Draw charts that take scores as probabilities."""

from dataclasses import replace
from typing import Any

import altair as alt
import polars as pl

from binmetrics._core.arithmetic import ratio
from binmetrics.plot._lines import drawable, in_order, line_chart, share_axis, with_diagonal
from binmetrics.plot._shared import GREY, ChartInput, bands, collected, guide

# Each axis runs this much past its furthest point, so that the point stays clear of the edge.
_ROOM_FOR_DOTS, _ROOM_FOR_LINES = 1.08, 1.05
_FEW_LEVELS = 20
_INK = "#222222"


def _dot_sizes(sizes: pl.Series) -> alt.Size:
    """Size each dot by its bin, with a legend of the smallest and the largest."""
    ends = sizes.cast(pl.Float64).sort().gather([0, -1]).to_frame("n")
    # Vega would round the labels to suit the axis' steps, so that 999 and 1,001 both read 1,000.
    # They are rounded here instead, and shown in full. A count keeps every digit.
    n = pl.col("n")
    rounded = pl.when(n >= 100).then(n.round()).otherwise(n.round_sig_figs(3))
    shown = ends.select(rounded.unique(maintain_order=True))["n"].to_list()
    legend = alt.Legend(
        title="Size of the bin", values=shown, symbolFillColor=GREY, format=",.15~r"
    )
    # A legend omits values beyond the scale, so the scale must reach a size that was rounded up.
    scale = alt.Scale(domain=[0, max(shown[-1], ends["n"][-1])], range=[8, 360])
    return alt.Size("n:Q", scale=scale, legend=legend)


def calibration(table: ChartInput) -> alt.LayerChart:
    """Draw the rate of positives against the mean score, with the diagonal where they agree.

    Both axes end just past the dots, and a dot's area shows the size of its bin. Where the table
    has limits and at most 8 segments, each line has its limits as a band.

    Args:
        table: The result of `calibration_curve`, from Polars or as a DuckDB relation.

    Returns:
        An Altair chart with a line for each segment. A point with a null is left out.

    >>> import polars as pl, binmetrics as bm, binmetrics.plot
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> chart = bm.plot.calibration(bm.calibration_curve(rows, "y", "s"))
    """
    rows = collected(table)
    has_limits = {"low", "high"} <= {*rows.columns} and rows["low"].is_not_null().any()
    columns = ["bin", "n", "mean_score", "positive_rate", *(["low", "high"] if has_limits else [])]
    segments = in_order(rows, columns, "calibration_curve")
    axes = [pl.col("mean_score"), pl.col("positive_rate")]
    points = drawable(segments, axes)
    top = min(1, _ROOM_FOR_DOTS * (points.frame.select(pl.max_horizontal(axes).max()).item() or 1))
    x, y = share_axis(alt.X, "mean_score", top), share_axis(alt.Y, "positive_rate", top)
    chart = line_chart(points, x, y, dots=True, opacity=0.7)
    chart.layer[1] = chart.layer[1].encode(size=_dot_sizes(segments.frame["n"]))
    if has_limits and not segments.is_crowd:
        # The axes ignore the bands, as a small bin's wide band would dwarf the rates of rare
        # events.
        base = alt.Chart().encode(x=x, **segments.channels)
        chart.layer = [*bands(base, y, clip=True), *chart.layer]
    return with_diagonal(chart, top)


def _check_probabilities(thresholds: pl.Series) -> None:
    """Refuse thresholds outside [0, 1], except the +inf at which nothing is flagged."""
    outside = thresholds.filter(~thresholds.is_between(0, 1) & (thresholds != float("inf")))
    if not outside.is_empty():
        raise ValueError(
            f"A decision curve needs probabilities, but the table has the threshold {outside[0]}. "
            "Calibrate the scores first, and give only thresholds from 0 to 1."
        )
    if not (thresholds < 1).any():
        raise ValueError("A decision curve needs a threshold that is at least 0 and below 1.")


def _on_a_grid(points: pl.DataFrame) -> pl.DataFrame:
    """Fill in the thresholds between those of a test with few levels, whose counts stay the same.

    Only a table of all thresholds can be filled in, and it is known by its row at +inf.
    """
    threshold = pl.col("threshold")
    levels = points.group_by("segment").agg(pl.len(), is_whole=threshold.is_infinite().any())
    if not (levels["is_whole"] & (levels["len"] <= _FEW_LEVELS + 1)).all():
        return points
    grid = levels.select("segment").join(pl.select(threshold=pl.int_range(100) / 100), how="cross")
    wanted = pl.concat([grid, points.select("segment", threshold)]).unique().sort(threshold)
    options: dict[str, Any] = {"by": "segment", "strategy": "forward", "check_sortedness": False}
    filled = wanted.join_asof(points.sort(threshold), on="threshold", **options)
    return filled.sort("segment", threshold, descending=[False, True])


def _benefit_range(benefits: pl.DataFrame) -> tuple[float, float]:
    """Choose the ends of the y axis, as both curves can fall without bound near a threshold of 1.

    No model gains more than the prevalence, and a quarter of that below zero is room to see harm.
    The axis goes lower only if a segment would otherwise have no point in view.
    """
    best = benefits.group_by("segment").agg(pl.col("prevalence", "net_benefit").max())
    top = _ROOM_FOR_LINES * (best.select(pl.max("prevalence")).item() or 1)
    return min(-top / 4, _ROOM_FOR_LINES * (best.select(pl.min("net_benefit")).item() or 0)), top


def decision_curve(table: ChartInput) -> alt.LayerChart:
    """Draw the net benefit of acting on the scores, beside that of acting on all rows and on none.

    At the threshold t it is tp / n - fp / n * t / (1 - t). The scores must be probabilities, and a
    threshold outside [0, 1] is an error. At 1 and at +inf there is no net benefit to draw.

    Args:
        table: The result of `threshold_table`, from Polars or as a DuckDB relation.

    Returns:
        An Altair chart with two lines for each segment, which join the table's thresholds, or
        follow every percent if the scores have up to 20 levels. A point with a null is left out.

    >>> import polars as pl, binmetrics as bm, binmetrics.plot
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> chart = bm.plot.decision_curve(bm.threshold_table(rows, "y", "s"))
    """
    segments = in_order(table, ["threshold", "tp", "fp", "fn", "tn"], "threshold_table")
    threshold = pl.col("threshold")
    counts = segments.frame.cast({"threshold": pl.Float64})
    _check_probabilities(counts["threshold"])
    tp, fp, fn, tn = (pl.col(count).cast(pl.Float64) for count in ("tp", "fp", "fn", "tn"))
    n, odds = tp + fp + fn + tn, threshold / (1 - threshold)
    benefits = (
        _on_a_grid(counts)
        .filter(threshold < 1)
        .select(
            "segment",
            threshold,
            net_benefit=ratio(tp, n) - ratio(fp, n) * odds,
            act_on_all=ratio(tp + fn, n) - ratio(fp + tn, n) * odds,
            prevalence=ratio(tp + fn, n),
        )
    )
    bottom, top = _benefit_range(benefits)
    # Thinning sees only the visible part of both lines, so that it keeps its points there.
    in_view = [
        pl.col(line).clip(bottom, top) / (top - bottom) for line in ("net_benefit", "act_on_all")
    ]
    points = drawable(replace(segments, frame=benefits), [threshold, *in_view])
    x = alt.X(
        "threshold:Q",
        title="Threshold probability",
        scale=alt.Scale(zero=False),
        axis=alt.Axis(format="~%", tickCount=5),
    )
    y = alt.Y(
        field="net_benefit",
        type="quantitative",
        title="Net benefit",
        scale=alt.Scale(domain=[bottom, top], nice=False),
    )
    # A line needs two points, so a lone threshold is shown as a dot.
    is_lone = not points.frame["segment"].is_duplicated().all()
    chart = line_chart(points, x, y, dots=is_lone, clip=True)
    dash = alt.OverlayMarkDef(shape="stroke", filled=False, size=200) if is_lone else False
    # Models on the same rows share the line of acting on all, which so belongs to no one colour.
    prevalences = benefits.unique("segment")["prevalence"].round(9)
    is_shared = prevalences.is_duplicated().any()
    channels = {"color": alt.value(_INK), "detail": "segment:N"} if is_shared else segments.channels
    on_all = (
        alt.Chart()
        .mark_line(strokeDash=[6, 3], strokeWidth=1.25, clip=True, point=dash)
        .encode(x=x, y=y.field("act_on_all"), order="order:Q", **channels)
        # A renderer drops a dashed line that runs for millions of pixels, even out of view.
        .transform_calculate(act_on_all=f"max(datum.act_on_all, {bottom - 100 * (top - bottom)})")
    )
    chart.layer = [guide(y=alt.datum(0)), on_all, *chart.layer]
    return segments.captioned(
        chart,
        f"Dashed in {'black' if is_shared else 'colour'}: acting on all rows",
        "in grey: on none",
    )
