"""Charts with one line per segment."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import altair as alt
import polars as pl
import polars.selectors as cs

from binmetrics._core.arguments import Names, as_names
from binmetrics._core.arithmetic import ratio
from binmetrics._core.catalog import CATALOG
from binmetrics._core.thinning import distance_along, spread_evenly
from binmetrics.plot._shared import (
    GREY,
    MOST_LINES,
    MOST_POINTS,
    Segments,
    Source,
    collected,
    data_of,
    guide,
    number_tooltips,
    title_of,
)

SIZE = 320
DET_TICKS = [1e-8, 1e-6, 1e-5, 1e-4, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99, 0.999, 0.9999]


def _segments(table: Source, columns: Sequence[str], made_by: str) -> Segments:
    """In drawing order, however the table was sorted since."""
    segments = Segments.of(collected(table), columns, made_by, MOST_LINES)
    along, descending = columns[0], [False, columns[0] == "threshold"]
    points = segments.frame.sort("segment", along, descending=descending, maintain_order=True)
    return replace(segments, frame=points)


def _drawable(segments: Segments, axes: Sequence[pl.Expr], lines: int = 1) -> Segments:
    """The points that have a place on the axes, thinned, and with the threshold as text."""
    most = min(1000, max(2, MOST_POINTS // (len(segments.names) * lines) - 1))
    placed = segments.frame.lazy().filter(axis.is_finite() for axis in axes)
    kept = pl.all().gather(spread_evenly(distance_along(axes), most - 1))
    points = (
        placed.group_by("segment", maintain_order=True)
        .agg(kept)
        .explode(cs.exclude("segment"), empty_as_null=False)
    )
    as_text = cs.by_name("threshold", require_all=False).cast(pl.String)
    return replace(segments, frame=points.with_columns(as_text).collect())


def _along_thresholds(segments: Segments, column: str, lines: int = 1) -> Segments:
    """`_drawable`, for a chart of one column against the threshold."""
    threshold = pl.col("threshold")
    finite = replace(segments, frame=segments.frame.filter(threshold.is_finite()))
    share_of_range = ratio(threshold, threshold.max() - threshold.min()).fill_null(0)
    return _drawable(finite, [share_of_range, pl.col(column)], lines)


def _share(channel: Any, column: str, top: float = 1) -> Any:
    scale, axis = alt.Scale(domain=[0, top], nice=False), alt.Axis(format="~%", tickCount=5)
    return channel(f"{column}:Q", title=title_of(column), scale=scale, axis=axis)


def _lines(
    segments: Segments, x: Any, y: Any, *, dots: bool = False, **line: Any
) -> alt.LayerChart:
    numbers = [name for name, dtype in segments.frame.schema.items() if dtype.is_numeric()]
    tooltips = segments.tooltip
    if "threshold" in segments.frame:
        tooltips.append(alt.Tooltip("threshold:N", title="Threshold"))
    base = alt.Chart().encode(x=x, y=y, color=segments.colour)
    if segments.is_crowd:
        line |= {"opacity": 0.55, "strokeWidth": 1.25}
    opacity = line.get("opacity", 1) if dots else 0
    chart = alt.LayerChart(
        data=data_of(segments.frame).with_row_index("order"),
        width=SIZE,
        height=SIZE,
        layer=[
            base.mark_line(**line).encode(order="order:Q"),
            base.mark_circle(size=40, opacity=opacity, aria=dots).encode(
                tooltip=[*tooltips, *number_tooltips(*numbers)]
            ),
        ],
    )
    return segments.captioned(chart)


def _with_diagonal(chart: alt.LayerChart, top: float = 1) -> alt.LayerChart:
    chart.layer.append(guide(x=alt.datum(0), y=alt.datum(0), x2=alt.datum(top), y2=alt.datum(top)))
    return chart


def _beside(segments: Segments, areas: Source) -> pl.DataFrame:
    """The row of `areas` for each of these segments, in their order."""
    columns = ["n", "positives", "roc_auc"]
    theirs = Segments.of(collected(areas), columns, "auc_table", MOST_LINES)
    rows = data_of(theirs.frame).filter(pl.col("segment").is_in(segments.names))
    if theirs.title != segments.title or rows.height != len(segments.names):
        raise ValueError("areas must be the auc_table of the same segments as the curves.")
    return rows.sort(pl.col("segment").cast(pl.Enum(segments.names)))


def _with_aucs(segments: Segments, areas: Source) -> tuple[Segments, str]:
    """In the legend where there is one, and otherwise in a note."""
    aucs = _beside(segments, areas)["roc_auc"]
    texts = pl.Series(["undefined" if auc is None else f"{auc:.3f}" for auc in aucs])
    if segments.is_crowd or not segments.title:
        defined = texts.filter(aucs.is_not_null()).sort().to_list() or ["undefined"]
        return segments, "AUC " + " to ".join(dict.fromkeys([defined[0], defined[-1]]))
    names = [f"{name}: AUC {text}" for name, text in zip(segments.names, texts, strict=True)]
    frame = segments.frame.with_columns(pl.col("segment").replace_strict(segments.names, names))
    return replace(segments, frame=frame, names=names), ""


def _from_the_axis(segments: Segments, **start: pl.Expr | float) -> Segments:
    """Each line begins with a copy of its first point, moved to `start`."""
    first = segments.frame.unique("segment", keep="first", maintain_order=True).with_columns(
        **start
    )
    return replace(segments, frame=pl.concat([first, segments.frame], how="vertical_relaxed"))


def roc(table: Source, areas: "Source | None" = None) -> alt.LayerChart:
    """ROC curves, with the diagonal of chance.

    Args:
        table: The result of `roc_curve`, from Polars or as a DuckDB relation.
        areas: The result of `auc_table` for the same segments, to show their AUCs.

    Returns:
        An Altair chart with a line for each segment. A point with a null is left out.

    >>> import polars as pl, binmetrics as bm, binmetrics.plot
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> chart = bm.plot.roc(bm.roc_curve(rows, "y", "s"))
    """
    segments = _segments(table, ["threshold", "fpr", "tpr"], "roc_curve")
    points = _drawable(segments, [pl.col("fpr"), pl.col("tpr")])
    points, note = (points, "") if areas is None else _with_aucs(points, areas)
    chart = _with_diagonal(_lines(points, _share(alt.X, "fpr"), _share(alt.Y, "tpr")))
    return points.captioned(chart, note) if note else chart


def pr(table: Source, areas: "Source | None" = None) -> alt.LayerChart:
    """Precision-recall curves, as the steps whose area is the average precision.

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
    segments = _segments(table, ["threshold", "recall", "precision"], "pr_curve")
    points = _from_the_axis(
        _drawable(segments, [pl.col("recall"), pl.col("precision")]), recall=0.0
    )
    x, y = _share(alt.X, "recall"), _share(alt.Y, "precision")
    chart = _lines(points, x, y, interpolate="step-before")
    if areas is None:
        return chart
    prevalence = ratio(pl.col("positives"), pl.col("n"))
    chance = alt.Chart(_beside(segments, areas).select("segment", precision=prevalence))
    chart.layer.append(chance.mark_rule(strokeDash=[4, 4]).encode(y=y, color=segments.colour))
    return segments.captioned(chart, "Dashed: the prevalence")


def det(table: Source) -> alt.LayerChart:
    """DET curves on normal-deviate axes, where rates of 0 and 1 have no place.

    Args:
        table: The result of `det_curve`, from Polars or as a DuckDB relation.

    Returns:
        An Altair chart with a line for each segment. A point with a null is left out.

    >>> import polars as pl, binmetrics as bm, binmetrics.plot
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> chart = bm.plot.det(bm.det_curve(rows, "y", "s"))
    """

    segments = _segments(table, ["threshold", "far", "frr"], "det_curve")
    # Log odds stretch the tails much as these axes do, so thinning keeps the tails' detail.
    log_odds = [(pl.col(rate) / (1 - pl.col(rate))).log() for rate in ("far", "frr")]
    axis = alt.Axis(
        values=[NormalDist().inv_cdf(tick) for tick in DET_TICKS],
        labelExpr="format(cumulativeNormal(datum.value), '.4~p')",
    )
    x, y = (
        channel(
            f"{rate}_z:Q", title=title_of(rate), axis=axis, scale=alt.Scale(nice=False, zero=False)
        )
        for channel, rate in [(alt.X, "far"), (alt.Y, "frr")]
    )
    chart = _lines(_drawable(segments, log_odds), x, y)
    return chart.transform_calculate(
        far_z="quantileNormal(datum.far)", frr_z="quantileNormal(datum.frr)"
    )


def rates(table: Source, metrics: Names = ("tpr", "fpr", "ppv")) -> alt.HConcatChart:
    """Rates against the threshold, a panel for each.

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
    segments = _segments(table, ["threshold", *columns], "threshold_table")
    x = alt.X("threshold:Q", title="Threshold", scale=alt.Scale(zero=False))

    def panel(column: str) -> alt.LayerChart:
        one_rate = replace(segments, frame=segments.frame.select("segment", "threshold", column))
        points = _along_thresholds(one_rate, column, lines=len(columns))
        return _lines(
            points, x, alt.Y(f"{column}:Q", title=title_of(column)), interpolate="step-after"
        )

    return alt.HConcatChart(hconcat=[panel(column) for column in columns])


def gains(table: Source) -> alt.LayerChart:
    """The share of positives found against the share of rows, with the diagonal of chance.

    Args:
        table: The result of `gains_table`, from Polars or as a DuckDB relation.

    Returns:
        An Altair chart with a line for each segment. A point with a null is left out.

    >>> import polars as pl, binmetrics as bm, binmetrics.plot
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> chart = bm.plot.gains(bm.gains_table(rows, "y", "s"))
    """
    axes = ["cumulative_share", "cumulative_gain"]
    segments = _segments(table, ["bin", "threshold", *axes, "cumulative_lift"], "gains_table")
    origin = dict.fromkeys(["bin", *axes], 0) | {
        "threshold": pl.lit("inf"),
        "cumulative_lift": pl.lit(None),
    }
    points = _from_the_axis(_drawable(segments, [pl.col(axis) for axis in axes]), **origin)
    return _with_diagonal(_lines(points, _share(alt.X, axes[0]), _share(alt.Y, axes[1]), dots=True))


def calibration(table: Source) -> alt.LayerChart:
    """The rate of positives against the mean score, with the diagonal where they agree.

    Both axes end just past the data, and a dot's area shows the size of its bin.

    Args:
        table: The result of `calibration_curve`, from Polars or as a DuckDB relation.

    Returns:
        An Altair chart with a line for each segment. A point with a null is left out.

    >>> import polars as pl, binmetrics as bm, binmetrics.plot
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> chart = bm.plot.calibration(bm.calibration_curve(rows, "y", "s"))
    """
    segments = _segments(table, ["bin", "n", "mean_score", "positive_rate"], "calibration_curve")
    axes = [pl.col("mean_score"), pl.col("positive_rate")]
    points = _drawable(segments, axes)
    top = min(1, 1.08 * (points.frame.select(pl.max_horizontal(axes).max()).item() or 1))
    x, y = _share(alt.X, "mean_score", top), _share(alt.Y, "positive_rate", top)
    chart = _lines(points, x, y, dots=True, opacity=0.7)
    sizes = segments.frame["n"].sort().gather([0, -1]).unique(maintain_order=True).to_list()
    legend = alt.Legend(title="Size of the bin", values=sizes, symbolFillColor=GREY, format=",~r")
    size = alt.Size("n:Q", scale=alt.Scale(range=[8, 360]), legend=legend)
    chart.layer[1] = chart.layer[1].encode(size=size)
    return _with_diagonal(chart, top)


def outcome_by_score(table: Source) -> alt.LayerChart:
    """Each bin's rate of positives, for scores on any scale.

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
    segments = _segments(table, ["bin", "threshold", "n", "positive_rate"], "gains_table")
    points = _along_thresholds(segments, "positive_rate")
    x = alt.X("threshold:Q", title="Lowest score in the bin", scale=alt.Scale(zero=False))
    return _lines(points, x, _share(alt.Y, "positive_rate"), dots=True)
