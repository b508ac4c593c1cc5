"""Charts with one row or panel per segment."""

from typing import Literal

import altair as alt
import polars as pl

from binmetrics._arguments import one_of
from binmetrics._intervals import DENOMINATORS
from binmetrics._rates import ALIASES
from binmetrics.plot._shared import (
    COLOURS,
    GREY,
    Segments,
    Source,
    collected,
    data_of,
    number_tooltips,
    title_of,
)

MOST_ROWS, MOST_PANELS = 60, 12
_KINDS = {"Cohort": COLOURS[0], "Small cohort": GREY, "Reference": "#000000"}


def _proportion(metric: str) -> str:
    names = [*DENOMINATORS, *(alias for alias, of in ALIASES.items() if of in DENOMINATORS)]
    return ALIASES.get(one_of(metric, "metric", names), metric)


def _rows_of(table: pl.DataFrame, metric: str) -> pl.DataFrame:
    return table.filter(metric=metric) if "metric" in table.columns else table


def _forest(segments: Segments, frame: pl.DataFrame, x: alt.X) -> alt.LayerChart:
    """A dot at `value` and a bar from `low` to `high` for each segment."""
    y = alt.Y(
        "segment:N",
        title=None,
        scale=alt.Scale(domain=segments.names),
        axis=alt.Axis(labelLimit=280, ticks=False, domain=False, labelPadding=8),
    )
    numbers = [name for name in ("value", "low", "high", "n") if name in frame.columns]
    base = alt.Chart().encode(y=y, tooltip=[*segments.tooltip, *number_tooltips(*numbers)])
    if "kind" in frame.columns:
        kinds = [kind for kind in _KINDS if kind in frame["kind"]]
        scale = alt.Scale(domain=kinds, range=[_KINDS[kind] for kind in kinds])
        base = base.encode(color=alt.Color("kind:N", scale=scale, title=None))
    bars = base.mark_rule(strokeWidth=2, color=COLOURS[0]).encode(x=x.field("low"), x2="high:Q")
    dots = base.mark_circle(size=70, opacity=1, color=COLOURS[0]).encode(x=x.field("value"))
    return alt.LayerChart(data=data_of(frame), layer=[bars, dots], width=380, height=alt.Step(24))


def intervals(table: Source, metric: str = "tpr") -> alt.LayerChart:
    """The result of `auc_interval`, or one `metric` of `rate_intervals`."""
    rows, made_by = collected(table), "rate_intervals or auc_interval"
    if "roc_auc" in rows.columns:
        segments = Segments.of(rows, ["roc_auc", "low", "high"], made_by, MOST_ROWS)
        x = alt.X(type="quantitative", title=title_of("roc_auc"), scale=alt.Scale(zero=False))
        return _forest(segments, segments.frame.rename({"roc_auc": "value"}), x)
    metric, columns = _proportion(metric), ["metric", "n", "value", "low", "high"]
    segments = Segments.of(_rows_of(rows, metric), columns, made_by, MOST_ROWS)
    x = alt.X(type="quantitative", title=title_of(metric), axis=alt.Axis(format="%"))
    return _forest(segments, segments.frame, x)


def disparities(
    table: Source, metric: str = "fpr", measure: Literal["ratio", "difference"] = "ratio"
) -> alt.LayerChart:
    """One `metric` of `disparities`: its ratio or difference to the reference, and parity."""
    metric, is_ratio = (
        _proportion(metric),
        one_of(measure, "measure", ["ratio", "difference"]) == "ratio",
    )
    estimate = {measure: "value", f"{measure}_low": "low", f"{measure}_high": "high"}
    columns = ["metric", "is_reference", "n", "small", *estimate]
    segments = Segments.of(_rows_of(collected(table), metric), columns, "disparities", MOST_ROWS)
    kind = (
        pl.when("is_reference").then(pl.lit("Reference")).when("small").then(pl.lit("Small cohort"))
    )
    frame = segments.frame.rename(estimate).with_columns(kind=kind.otherwise(pl.lit("Cohort")))
    x = alt.X(
        type="quantitative",
        title=f"{title_of(metric)}: {'ratio to' if is_ratio else 'difference from'} the reference",
        axis=alt.Axis(format="~g" if is_ratio else "+%", tickCount=7),
    )
    chart = _forest(segments, frame, x)
    parity = alt.Chart(alt.InlineData([{}])).mark_rule(color=GREY, strokeDash=[4, 4])
    chart.layer.insert(0, parity.encode(x=alt.datum(int(is_ratio))))
    return chart


def confusion_matrix(table: Source) -> alt.FacetChart:
    """The result of `rate_table`: the four counts, shaded by their share of each true class."""
    segments = Segments.of(
        collected(table), ["n", "tp", "fp", "fn", "tn"], "rate_table", MOST_PANELS
    )
    sides = ["Positive", "Negative"]
    cell, count = pl.col("variable"), pl.col("count")
    cells = (
        data_of(segments.frame)
        .unpivot(["tp", "fp", "fn", "tn"], index="segment", value_name="count")
        .with_columns(
            actual=pl.when(cell.is_in(["tp", "fn"]))
            .then(pl.lit(sides[0]))
            .otherwise(pl.lit(sides[1])),
            predicted=pl.when(cell.is_in(["tp", "fp"]))
            .then(pl.lit(sides[0]))
            .otherwise(pl.lit(sides[1])),
        )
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
    ink = alt.when(alt.datum.share > 0.6).then(alt.value("white")).otherwise(alt.value("black"))
    counts = base.mark_text(fontSize=13).encode(text=alt.Text("count:Q", format=",.2~f"), color=ink)
    panels = alt.Facet("segment:N", sort=segments.names, title=segments.title or None)
    matrix = alt.LayerChart(data=cells, layer=[base.mark_rect().encode(color=shade), counts])
    return matrix.facet(panels, columns=4)
