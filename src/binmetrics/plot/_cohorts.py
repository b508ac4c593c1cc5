"""Draw charts with one row or panel per segment."""

from typing import Any

import altair as alt
import polars as pl

from binmetrics._core.arguments import one_of
from binmetrics._core.catalog import CATALOG
from binmetrics._core.metric import Metric
from binmetrics.plot._estimates import Estimates, Measure, on_log_scale, rows_of
from binmetrics.plot._shapes import holds_only_auc
from binmetrics.plot._shared import (
    COLOURS,
    GREY,
    ChartInput,
    Segments,
    captioned,
    collected,
    data_of,
    guide,
    number_tooltips,
)

MOST_ROWS, MOST_PANELS = 60, 12
_DARK_SHADE = 0.6  # A cell with a larger share is too dark for black text.
_KINDS = {"Cohort": COLOURS[0], "Small cohort": GREY, "Reference": "#000000"}
_KINDS |= {"In the slice": COLOURS[0], "In all other rows": GREY}
_KINDS |= {"Could be best": COLOURS[0], "Ruled out": GREY, "Not compared": "#000000"}


def _proportion(metric: str) -> Metric:
    return CATALOG.choose(metric, "metric", CATALOG.proportions)


def _written(frame: pl.DataFrame, y: alt.Y, is_share: bool) -> list[alt.Chart]:
    """Write each segment's figures in columns to the right of the plot, under their headings."""

    def number(name: str) -> str:
        return f"format(datum.{name}, '{'.3p' if is_share else ',.3r'}')"

    high = f"(isValid(datum.high) ? {number('high')} : 'any')"
    estimate = (
        f"(isValid(datum.value) ? {number('value')} : 'undefined') + "
        f"(isValid(datum.low) ? ' (' + {number('low')} + ' to ' + {high} + ')' : '')"
    )
    columns = [("Estimate (interval)" if "low" in frame else "Estimate", estimate, 12, "left")]
    if "n" in frame:
        columns.append(("n", "format(datum.n, datum.n < 100 ? '.3~r' : ',.0f')", 240, "right"))
    rows = data_of(frame.unique("segment", keep="first", maintain_order=True))
    layers = []
    for heading, text, offset, align in columns:
        place: dict[str, Any] = {"x": "width", "dx": offset, "align": align}
        cells = alt.Chart(rows).mark_text(**place).transform_calculate(text=text)
        title = alt.Chart(alt.InlineData([{}])).mark_text(text=heading, fontWeight="bold", **place)
        layers += [cells.encode(y=y, text="text:N"), title.encode(y=alt.value(-8))]
    return layers


def _forest(
    segments: Segments, frame: pl.DataFrame, x: alt.X, label_width: int = 280
) -> alt.LayerChart:
    """Draw a dot at `value` and a bar from `low` to `high` for each segment, and write both."""
    y = alt.Y(
        "segment:N",
        title=None,
        scale=alt.Scale(domain=segments.names),
        axis=alt.Axis(labelLimit=label_width, ticks=False, domain=False, labelPadding=8),
    )
    numbers = [name for name in ("value", "low", "high", "n") if name in frame.columns]
    base = alt.Chart().encode(y=y, tooltip=[*segments.tooltip, *number_tooltips(*numbers)])
    if "kind" in frame.columns:
        kinds = [kind for kind in _KINDS if kind in frame["kind"]]
        scale = alt.Scale(domain=kinds, range=[_KINDS[kind] for kind in kinds])
        legend = alt.Legend(title=None, orient="bottom")
        base = base.encode(color=alt.Color("kind:N", scale=scale, legend=legend))
    bars = base.mark_rule(strokeWidth=2, color=COLOURS[0]).encode(x=x.field("low"), x2="high:Q")
    dots = base.mark_circle(size=70, opacity=1, color=COLOURS[0]).encode(x=x.field("value"))
    layers = [bars, dots] if "low" in frame.columns else [dots]
    layers += _written(frame, y, is_share="%" in x["axis"]["format"])
    return alt.LayerChart(data=data_of(frame), layer=layers, width=380, height=alt.Step(24))


def _leaderboard(estimates: Estimates) -> alt.LayerChart:
    """Draw the models in the table's order, coloured by whether each could be the best."""
    segments = estimates.segments(MOST_ROWS)
    kinds = {True: "Could be best", False: "Ruled out", None: "Not compared"}
    kind = estimates.rows["could_be_best"].replace_strict(kinds, return_dtype=pl.String)
    chart = _forest(segments, segments.frame.with_columns(kind=kind), estimates.on(alt.X))
    return captioned(chart, "Paired tests can rule out a model whose bar overlaps the best one's")


def intervals(
    table: ChartInput, metric: str | None = None, measure: Measure = "difference"
) -> alt.LayerChart:
    """Draw a forest plot: each segment's estimate and interval as a dot, a bar and in figures.

    Ratios get a log scale. A comparison shows its difference. A dashed line marks no difference,
    perfect calibration, or an impact ratio of four fifths. For `compare_models`, colours show which
    could be best.

    Args:
        table: Any table with intervals, or that of `score_drift`, from Polars or as a DuckDB
            relation.
        metric: The metric to draw, if the table has several. The default is tpr, or else the first.
            For `fairness_summary`, name a criterion instead. The default is then all of them.
        measure: "difference" or "ratio", for `disparities` and `fairness_summary`, which have both.

    Returns:
        An Altair chart with a row for each of up to 60 segments. A null has no mark.

    >>> import polars as pl, binmetrics as bm, binmetrics.plot
    >>> rows = pl.DataFrame({"g": ["a", "a", "a", "b", "b"], "y": 0, "p": [1, 0, 0, 1, 1]})
    >>> chart = bm.plot.intervals(bm.rate_intervals(rows, "y", "p", by="g"), "fpr")
    """
    rows = collected(table)
    if "rest_value" in rows.columns:
        return slices(rows, metric)
    if holds_only_auc(rows):
        metric = None  # Existing programs pass this table any metric, and expect its AUC.
    estimates = Estimates.of(rows, metric, measure)
    if "could_be_best" in estimates.shape.marks:
        return _leaderboard(estimates)
    segments = estimates.segments(MOST_ROWS)
    chart = _forest(segments, segments.frame, estimates.on(alt.X))
    if estimates.guide is None:
        return chart
    chart.layer.insert(0, guide(x=alt.datum(estimates.guide.at)))
    return captioned(chart, *estimates.guide.notes)


def disparities(
    table: ChartInput, metric: str = "fpr", measure: Measure = "ratio"
) -> alt.LayerChart:
    """Draw each cohort's gap to the reference, with its interval and the line of parity.

    Args:
        table: The result of `disparities`, from Polars or as a DuckDB relation.
        metric: Which proportion to draw, by any of its names.
        measure: "ratio" or "difference".

    Returns:
        An Altair chart with a row for each of up to 60 segments. A null has no mark.

    >>> import polars as pl, binmetrics as bm, binmetrics.plot
    >>> rows = pl.DataFrame({"g": ["a", "a", "a", "b", "b"], "y": 0, "p": [1, 0, 0, 1, 1]})
    >>> chart = bm.plot.disparities(bm.disparities(rows, "y", "p", by="g"), "fpr")
    """
    title = _proportion(metric).title
    is_ratio = one_of(measure, "measure", ["ratio", "difference"]) == "ratio"
    estimate = {measure: "value", f"{measure}_low": "low", f"{measure}_high": "high"}
    columns = ["metric", "is_reference", "n", "small", *estimate]
    segments = Segments.of(rows_of(collected(table), metric), columns, "disparities", MOST_ROWS)
    kind = (
        pl.when("is_reference").then(pl.lit("Reference")).when("small").then(pl.lit("Small cohort"))
    )
    frame = segments.frame.rename(estimate).with_columns(kind=kind.otherwise(pl.lit("Cohort")))
    x = alt.X(
        type="quantitative",
        title=f"{title}: {'ratio to' if is_ratio else 'difference from'} the reference",
        **on_log_scale(frame) if is_ratio else {"axis": alt.Axis(format="+%", tickCount=7)},
    )
    chart = _forest(segments, frame, x)
    chart.layer.insert(0, guide(x=alt.datum(1 if is_ratio else 0)))
    return chart


def slices(table: ChartInput, metric: str | None = None) -> alt.LayerChart:
    """Draw each slice's value with its interval, beside the value in all other rows.

    Args:
        table: The result of `find_slices`, from Polars or as a DuckDB relation.
        metric: The metric that was searched, for the axis' title.

    Returns:
        An Altair chart with a row for each of up to 60 slices, the strongest first. A null has no
        mark. If nothing was found, it says so.

    >>> import polars as pl, binmetrics as bm, binmetrics.plot
    >>> rows = pl.DataFrame({"age": range(200), "y": 1}).with_columns(p=pl.col("age") > 40)
    >>> chart = bm.plot.slices(bm.find_slices(rows, "y", "p", features="age"), "accuracy")
    """
    rows, columns = collected(table), ["n", "value", "low", "high", "rest_value"]
    title = "Value" if metric is None else _proportion(metric).title
    if rows.is_empty() and "slice" in rows.columns:
        note = alt.Chart(alt.InlineData([{}])).mark_text(
            text="No slice is worse than chance explains."
        )
        return alt.LayerChart(layer=[note], width=380, height=48)
    segments = Segments.of(rows.drop("conditions", strict=False), columns, "find_slices", MOST_ROWS)
    x = alt.X(type="quantitative", title=title, axis=alt.Axis(format="%"))
    inside = segments.frame.drop("rest_value").with_columns(kind=pl.lit("In the slice"))
    rest = segments.frame.select("segment", value="rest_value", kind=pl.lit("In all other rows"))
    return _forest(segments, pl.concat([inside, rest], how="diagonal"), x, label_width=520)


def confusion_matrix(table: ChartInput) -> alt.FacetChart:
    """Draw the four counts, shaded by their share of each true class.

    Args:
        table: The result of `rate_table`, from Polars or as a DuckDB relation.

    Returns:
        An Altair chart with a panel for each of up to 12 segments.

    >>> import polars as pl, binmetrics as bm, binmetrics.plot
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> chart = bm.plot.confusion_matrix(bm.rate_table(rows, "y", "p"))
    """
    segments = Segments.of(
        collected(table), ["n", "tp", "fp", "fn", "tn"], "rate_table", MOST_PANELS
    )
    sides = ["Positive", "Negative"]
    count = pl.col("count")

    def side(*positive_cells: str) -> pl.Expr:
        is_positive = pl.col("cell").is_in(positive_cells)
        return pl.when(is_positive).then(pl.lit("Positive")).otherwise(pl.lit("Negative"))

    cells = (
        data_of(segments.frame)
        .unpivot(
            ["tp", "fp", "fn", "tn"], index="segment", variable_name="cell", value_name="count"
        )
        .with_columns(actual=side("tp", "fn"), predicted=side("tp", "fp"))
        .with_columns(share=(count / count.sum().over("segment", "actual")).fill_nan(0))
    )
    base = alt.Chart(width=150, height=150).encode(
        x=alt.X("predicted:N", title="Predicted", sort=sides, axis=alt.Axis(labelAngle=0)),
        y=alt.Y("actual:N", title="Actual", sort=sides),
        tooltip=[*segments.tooltip, *number_tooltips("count", "share")],
    )
    shade = alt.Color(
        "share:Q",
        scale=alt.Scale(scheme="blues", domain=[0, 1]),
        legend=alt.Legend(title="Share of actual", format="%"),
    )
    is_dark = alt.datum.share > _DARK_SHADE
    ink = alt.when(is_dark).then(alt.value("white")).otherwise(alt.value("black"))
    counts = base.mark_text(fontSize=13).encode(text=alt.Text("count:Q", format=",.2~f"), color=ink)
    panels = alt.Facet("segment:N", sort=segments.names, title=segments.title or None)
    matrix = alt.LayerChart(data=cells, layer=[base.mark_rect().encode(color=shade), counts])
    return matrix.facet(panels, columns=4)
