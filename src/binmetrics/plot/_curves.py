"""Draw charts of how scores rank the rows, with one line per segment."""

from dataclasses import replace
from statistics import NormalDist

import altair as alt
import polars as pl

from binmetrics._core.arguments import Names, as_names
from binmetrics._core.catalog import CATALOG
from binmetrics.plot._areas import band_of, prevalences, with_aucs
from binmetrics.plot._lines import (
    along_thresholds,
    drawable,
    in_order,
    line_chart,
    share_axis,
    with_diagonal,
)
from binmetrics.plot._shared import (
    ChartInput,
    Segments,
    bands,
    collected,
    title_of,
)

DET_TICKS = [1e-8, 1e-6, 1e-5, 1e-4, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99, 0.999, 0.9999]


def _from_the_axis(segments: Segments, **start: pl.Expr | float) -> Segments:
    """Start each line with a copy of its first point, moved to `start`."""
    first = segments.frame.unique("segment", keep="first", maintain_order=True).with_columns(
        **start
    )
    return replace(segments, frame=pl.concat([first, segments.frame], how="vertical_relaxed"))


def roc(table: ChartInput, areas: "ChartInput | None" = None) -> alt.LayerChart:
    """Draw ROC curves, with the diagonal of chance.

    Args:
        table: The result of `roc_curve`, or of `score_intervals` with a list as `max_fpr`, which
            gives a pointwise band. It is from Polars, or a DuckDB relation.
        areas: The result of `auc_table` for the same segments, to show their AUCs. That of
            `score_intervals` or `auc_interval` shows their intervals too, and any such band.

    Returns:
        An Altair chart with a line for each segment. A point with a null is left out.

    >>> import polars as pl, binmetrics as bm, binmetrics.plot
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> chart = bm.plot.roc(bm.roc_curve(rows, "y", "s"))
    """
    rows = collected(table)
    band = band_of(rows)
    segments = band or in_order(rows, ["threshold", "fpr", "tpr"], "roc_curve")
    points, notes = drawable(segments, [pl.col("fpr"), pl.col("tpr")]), []
    if areas is not None:
        areas = collected(areas)
        band = band_of(areas, segments) or band
        if "max_fpr" not in areas.columns or "roc_auc" in areas["metric"]:
            points, note = with_aucs(points, areas)
            notes += [note] * bool(note)
    x, y = share_axis(alt.X, "fpr"), share_axis(alt.Y, "tpr")
    chart = with_diagonal(line_chart(points, x, y))
    if band and not points.is_crowd:
        named = band.frame.with_columns(
            pl.col("segment").replace_strict(segments.names, points.names)
        )
        chart.layer = [
            *bands(alt.Chart(points.coloured(named)).encode(x=x, **points.channels), y),
            *chart.layer,
        ]
        notes.append("Shaded: pointwise intervals")
    return points.captioned(chart, *notes)


def pr(table: ChartInput, areas: "ChartInput | None" = None) -> alt.LayerChart:
    """Draw precision-recall curves, as the steps whose area is the average precision.

    Args:
        table: The result of `pr_curve`, from Polars or as a DuckDB relation.
        areas: The result of `auc_table` for the same segments, to show each prevalence as a
            dashed line: the precision of chance.

    Returns:
        An Altair chart with a line for each segment. A point with a null is left out.

    >>> import polars as pl, binmetrics as bm, binmetrics.plot
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> chart = bm.plot.pr(bm.pr_curve(rows, "y", "s"))
    """
    segments = in_order(table, ["threshold", "recall", "precision"], "pr_curve")
    points = _from_the_axis(drawable(segments, [pl.col("recall"), pl.col("precision")]), recall=0.0)
    x, y = share_axis(alt.X, "recall"), share_axis(alt.Y, "precision")
    chart = line_chart(points, x, y, interpolate="step-before")
    if areas is None:
        return chart
    chance = alt.Chart(
        segments.coloured(prevalences(segments, areas)).rename({"prevalence": "precision"})
    )
    chart.layer.append(chance.mark_rule(strokeDash=[4, 4]).encode(y=y, **segments.channels))
    return segments.captioned(chart, "Dashed: the prevalence")


def _det_range(points: pl.DataFrame) -> tuple[float, float]:
    """Choose the ends of both axes. They stop at 50%, unless a curve would then hardly show."""
    far, frr = pl.col("far").cast(pl.Float64), pl.col("frr").cast(pl.Float64)
    ends = points.select(
        "segment", less=pl.min_horizontal(far, frr), more=pl.max_horizontal(far, frr)
    )
    is_good = (ends.group_by("segment").agg(pl.min("more"))["more"] < 0.4).all()
    high = 0.5 if is_good else max([0.6, *ends["more"].top_k(1)])
    return min([0.05, *ends.filter(pl.col("more") <= high)["less"].bottom_k(1)]), high


def det(table: ChartInput) -> alt.LayerChart:
    """Draw DET curves on normal-deviate axes, which cannot show rates of 0 and 1.

    The diagonal marks equal errors. The axes stop at 50%, unless a model is close to chance.

    Args:
        table: The result of `det_curve`, from Polars or as a DuckDB relation.

    Returns:
        An Altair chart with a line for each segment. A point with a null is left out.

    >>> import polars as pl, binmetrics as bm, binmetrics.plot
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> chart = bm.plot.det(bm.det_curve(rows, "y", "s"))
    """

    segments = in_order(table, ["threshold", "far", "frr"], "det_curve")
    # Log odds stretch the tails much as these axes do, so thinning keeps the tails' detail.
    log_odds = [(pl.col(rate) / (1 - pl.col(rate))).log() for rate in ("far", "frr")]
    axis = alt.Axis(
        values=[NormalDist().inv_cdf(tick) for tick in DET_TICKS],
        labelExpr="format(cumulativeNormal(datum.value), '.4~p')",
    )
    points = drawable(segments, log_odds)
    low, high = (NormalDist().inv_cdf(end) for end in _det_range(points.frame))
    scale = alt.Scale(domain=[low, high], nice=False, zero=False)
    x, y = (
        channel(f"{rate}_z:Q", title=title_of(rate), axis=axis, scale=scale)
        for channel, rate in [(alt.X, "far"), (alt.Y, "frr")]
    )
    chart = with_diagonal(line_chart(points, x, y, clip=True), high, low)
    return points.captioned(
        chart, "A curve meets the diagonal at its equal error rate"
    ).transform_calculate(far_z="quantileNormal(datum.far)", frr_z="quantileNormal(datum.frr)")


def rates(table: ChartInput, metrics: Names = ("tpr", "fpr", "ppv")) -> alt.HConcatChart:
    """Draw rates against the threshold, with a panel for each.

    Args:
        table: The result of `threshold_table`, from Polars or as a DuckDB relation.
        metrics: The names of the rates to draw.

    Returns:
        An Altair chart with a line for each segment. A point with a null is left out.

    >>> import polars as pl, binmetrics as bm, binmetrics.plot
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> chart = bm.plot.rates(bm.threshold_table(rows, "y", "s"), ["recall", "f1"])
    """
    chosen = [
        CATALOG.choose(name, "metrics", CATALOG.rates) for name in as_names(metrics, "metrics")
    ]
    columns = list(dict.fromkeys(metric.name for metric in chosen))
    segments = in_order(table, ["threshold", *columns], "threshold_table")
    x = alt.X("threshold:Q", title="Threshold", scale=alt.Scale(zero=False))

    def panel(column: str) -> alt.LayerChart:
        one_rate = replace(segments, frame=segments.frame.select("segment", "threshold", column))
        points = along_thresholds(one_rate, column, lines=len(columns))
        return line_chart(
            points, x, alt.Y(f"{column}:Q", title=title_of(column)), interpolate="step-after"
        )

    return alt.HConcatChart(hconcat=[panel(column) for column in columns])


def gains(table: ChartInput) -> alt.LayerChart:
    """Draw the share of positives found against the share of rows, with the diagonal of chance.

    Args:
        table: The result of `gains_table`, from Polars or as a DuckDB relation.

    Returns:
        An Altair chart with a line for each segment. A point with a null is left out.

    >>> import polars as pl, binmetrics as bm, binmetrics.plot
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> chart = bm.plot.gains(bm.gains_table(rows, "y", "s"))
    """
    axes = ["cumulative_share", "cumulative_gain"]
    segments = in_order(table, ["bin", "threshold", *axes, "cumulative_lift"], "gains_table")
    origin = dict.fromkeys(["bin", *axes], 0) | {
        "threshold": pl.lit("inf"),
        "cumulative_lift": pl.lit(None),
    }
    points = _from_the_axis(drawable(segments, [pl.col(axis) for axis in axes]), **origin)
    return with_diagonal(
        line_chart(points, share_axis(alt.X, axes[0]), share_axis(alt.Y, axes[1]), dots=True)
    )


def outcome_by_score(table: ChartInput) -> alt.LayerChart:
    """Draw each bin's rate of positives, for scores on any scale.

    Each segment has bins of its own, so lines can differ where outcomes do not. To compare
    segments, give `calibration` a curve with fixed edges.

    Args:
        table: The result of `gains_table`, from Polars or as a DuckDB relation.

    Returns:
        An Altair chart with a line for each segment. A point with a null is left out.

    >>> import polars as pl, binmetrics as bm, binmetrics.plot
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> chart = bm.plot.outcome_by_score(bm.gains_table(rows, "y", "s"))
    """
    segments = in_order(table, ["bin", "threshold", "n", "positive_rate"], "gains_table")
    points = along_thresholds(segments, "positive_rate")
    x = alt.X("threshold:Q", title="Lowest score in the bin", scale=alt.Scale(zero=False))
    return line_chart(points, x, share_axis(alt.Y, "positive_rate"), dots=True)
