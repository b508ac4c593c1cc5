"""The page's charts, as SVG."""

from collections.abc import Iterator
from typing import NamedTuple

import altair as alt
import polars as pl
import vl_convert

import binmetrics as bm
from binmetrics import plot
from binmetrics.cli.audit import Audit, Slice
from binmetrics.cli.render.grid import largest
from binmetrics.cli.request import printable

MOST_LINES, MOST_BARS = 8, 24
GRID_POINTS, CURVE_POINTS = 1000, 60
CAPTIONS = {
    "fpr": "The share of negatives that were flagged.",
    "fnr": "The share of positives that were not flagged.",
    "selection_rate": "The share that was selected.",
    "roc_auc": "How often a positive outscores a negative. 0.5 is chance and 1 is perfect.",
    "roc": "Positives caught against negatives flagged. Nearer the top left is better.",
    "pr": "How often a flag is right, against the share of positives caught.",
    "outcomes": "The share of positives at each score. Where lines agree, a score means the same.",
}


class Figure(NamedTuple):
    svg: str
    caption: str


def _figure(chart: alt.LayerChart, caption: str) -> Figure:
    """Vega escapes all text in the SVG that it writes."""
    styled = chart.configure_axis(
        labelFontSize=12, titleFontSize=12, gridColor="#e8e8e8", tickCount=4
    )
    return Figure(vl_convert.vegalite_to_svg(styled.to_dict(validate=False)), caption)


def coarse_rows(audit: Audit) -> pl.DataFrame:
    """The rows with scores moved down to a grid of real ones, at which curves stay exact."""
    scores = audit.rows.frame["score"].drop_nulls()
    points = scores.sort().gather_every(scores.len() // GRID_POINTS + 1).unique().sort()
    on_grid = pl.lit(points).gather(pl.lit(points[1:]).search_sorted(pl.col("score"), "right"))
    score = pl.when(pl.col("score").is_not_null()).then(on_grid)
    return audit.frame.with_columns(score=score).collect()


def _of_largest(table: pl.DataFrame, part: Slice, most: int) -> pl.DataFrame:
    """The rows of the largest cohorts, with one text column that names them."""
    cohorts = largest(part, most).select(part.keys)
    names = pl.Series("Cohort", [printable(part.cohort(row))[:60] for row in cohorts.to_dicts()])
    named = cohorts.with_columns(names.cast(pl.String))
    if names.is_duplicated().any():
        named = named.with_columns(Cohort=pl.format("{} [{}]", "Cohort", pl.row_index() + 1))
    return named.join(table, part.keys, nulls_equal=True, maintain_order="left").drop(part.keys)


def _interval_figures(part: Slice) -> Iterator[Figure]:
    audit = part.audit
    rows = _of_largest(part.intervals, part, MOST_BARS)
    small = pl.when(audit.is_small).then(pl.lit(" *")).otherwise(pl.lit(""))
    rows = rows.with_columns(pl.col("Cohort") + small)
    metrics = ["fpr", "fnr", "roc_auc"] if audit.has_labels else ["selection_rate"]
    for metric in (metric for metric in metrics if metric in audit.metrics):
        if metric == "roc_auc":
            areas = rows.filter(metric=metric).select("Cohort", "value", "low", "high")
            chart = plot.intervals(areas.rename({"value": metric}))
        else:
            chart = plot.intervals(rows, metric)
        yield _figure(chart.properties(width=200), CAPTIONS[metric])


def _curve_figures(part: Slice, coarse: pl.DataFrame) -> Iterator[Figure]:
    tally = bm.tally(coarse, "label", "score", by=part.keys, weight=part.audit.weight)
    rows = _of_largest(tally, part, MOST_LINES)
    if not part.is_overall:
        sizes = _of_largest(part.intervals.filter(metric="roc_auc"), part, MOST_LINES)
        large_enough = sizes.filter(~part.audit.is_small, pl.col("n") > 0)
        rows = rows.join(large_enough, "Cohort", how="semi")
    if rows["y_true"].n_unique() < 2:
        return
    by, inputs = None if part.is_overall else "Cohort", (rows, "y_true", "y_score")
    roc = bm.roc_curve(*inputs, by=by, weight="weight", max_points=CURVE_POINTS)
    pr = bm.pr_curve(*inputs, by=by, weight="weight", max_points=CURVE_POINTS)
    outcomes = bm.gains_table(*inputs, by=by, weight="weight", bins=10)
    charts = {"roc": plot.roc(roc), "pr": plot.pr(pr), "outcomes": plot.outcome_by_score(outcomes)}
    for name, chart in charts.items():
        small = chart.properties(width=240, height=240)
        yield _figure(small.configure_legend(orient="bottom", columns=2), CAPTIONS[name])


def figures(part: Slice, coarse: pl.DataFrame | None) -> list[list[Figure]]:
    """A row of intervals, and where there are scores and one key, a row of curves."""
    bars = [] if part.is_overall else list(_interval_figures(part))
    if coarse is None or len(part.keys) > 1:
        return [bars]
    return [bars, list(_curve_figures(part, coarse))]
