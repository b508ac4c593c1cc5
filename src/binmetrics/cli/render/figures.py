"""The page's curves and trends: the library's tables as points between two axes."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

import binmetrics as bm
from binmetrics._core.catalog import CATALOG
from binmetrics.cli.audit.cohorts import Audit, Slice
from binmetrics.cli.audit.periods import Periods
from binmetrics.cli.render.axes import Axis, as_number, as_share
from binmetrics.cli.render.grid import Keys, chosen
from binmetrics.cli.render.words import shortened

MOST_LINES = 8  # one for each colour of the style sheet
GRID_POINTS, CURVE_POINTS, BINS = 1000, 100, 10
_LARGEST_DRAWN = 1e300  # An axis to a larger score would overflow.


class Figure(NamedTuple):
    caption: str
    x: Axis
    y: Axis
    # Each has `x` and `y`, and can have a dot's `size` from 0 to 1, and a bar's `low` and `high`.
    lines: list[list[dict[str, Any]]]
    has_diagonal: bool = False
    has_steps: bool = False


class Curves(NamedTuple):
    legend: list[str]
    figures: list[Figure]


class Coarse(NamedTuple):
    """The rows with scores moved down to a grid of real ones, at which curves stay exact."""

    rows: pl.DataFrame
    edges: list[float]  # between the bins that all cohorts share

    @classmethod
    def of(cls, audit: Audit) -> "Coarse":
        scores = audit.rows.frame["score"].drop_nulls().cast(pl.Float64).sort()
        grid = scores.gather_every(scores.len() // GRID_POINTS + 1)
        points = scores.unique() if scores.n_unique() <= GRID_POINTS else grid.unique()
        points, score = points.sort(), pl.col("score").cast(pl.Float64)
        on_grid = pl.lit(points).gather(pl.lit(points[1:]).search_sorted(score, "right"))
        deciles = grid.gather([len(grid) * k // BINS for k in range(1, BINS)])
        return cls(
            audit.frame.with_columns(score=pl.when(score.is_not_null()).then(on_grid)).collect(),
            (points if len(points) <= 2 * BINS else deciles).unique().sort().to_list(),
        )


def _lines(table: pl.DataFrame, **columns: str | pl.Expr) -> list[list[dict[str, Any]]]:
    points = table.select("line", **columns).drop_nulls(["x", "y"])
    return [line.to_dicts() for line in points.partition_by("line")]


def _shares(title: str, highest: float = 1) -> Axis:
    return Axis.around(title, [0, highest], as_share)


def _roc(tally: pl.DataFrame, **options: Any) -> Figure:
    curve = bm.roc_curve(tally, "y_true", "y_score", max_points=CURVE_POINTS, **options)
    return Figure(
        "Positives caught against negatives flagged. Nearer the top left is better.",
        _shares("False positive rate"),
        _shares("True positive rate"),
        _lines(curve, x="fpr", y="tpr"),
        has_diagonal=True,
    )


def _pr(tally: pl.DataFrame, **options: Any) -> Figure:
    curve = bm.pr_curve(tally, "y_true", "y_score", max_points=CURVE_POINTS, **options)
    return Figure(
        "How often a flag is right, against the share of positives caught.",
        _shares("Recall"),
        _shares("Precision"),
        _lines(curve, x="recall", y="precision"),
        has_steps=True,
    )


def _outcomes(
    tally: pl.DataFrame, edges: list[float], is_probability: bool, **options: Any
) -> Figure:
    """Scores on another scale are moved to that of probabilities for binning, and back."""
    finite = tally["y_score"].filter(tally["y_score"].abs() < _LARGEST_DRAWN).to_list() or [0.0]
    lowest, span = (0, 1) if is_probability else (min(finite), max(finite) - min(finite) or 1)

    def scaled(scores: str) -> pl.Expr:
        return ((pl.col(scores) - lowest) / span).clip(0, 1)

    inner = pl.DataFrame({"edge": edges}).select(scaled("edge").unique().sort())["edge"]
    bins = bm.calibration_curve(tally, "y_true", scaled("y_score"), bins=inner, **options)
    size = (pl.col("n") / pl.col("n").max()).sqrt()
    lines = _lines(bins, x=pl.col("mean_score") * span + lowest, y="positive_rate", size=size)
    xs, ys = ([point[name] for line in lines for point in line] for name in "xy")
    caption = "The share of positives at each score. Larger dots stand for more rows."
    if is_probability:
        x, y = (_shares(title, max(xs + ys)) for title in ("Score", "Positives"))
        caption += " True probabilities lie on the dashed line."
        return Figure(caption, x, y, lines, has_diagonal=True)
    caption += " Where lines agree, a score means the same." if lines[1:] else ""
    return Figure(
        caption, Axis.around("Score", xs, as_number), _shares("Positives", max(ys)), lines
    )


def curves(part: Slice, coarse: Coarse, involved: Keys) -> Curves:
    """Of the cohorts with a finding and the largest others, unless they are small."""
    sizes = (part.estimate(row, "roc_auc") for row in chosen(part, MOST_LINES, involved))
    cohorts = [row for row in sizes if row["n"] and (part.is_overall or not row["is_small"])]
    if not cohorts:
        return Curves([], [])
    tally = bm.tally(coarse.rows, "label", "score", by=part.keys, weight=part.audit.weight)
    numbers = pl.DataFrame(
        list(map(part.key, cohorts)), tally.select(part.keys).schema, orient="row"
    )
    tally = tally.join(numbers.with_row_index("line"), part.keys, nulls_equal=True)
    options = {"by": "line", "weight": "weight"}
    return Curves(
        [] if part.is_overall else [shortened(part.cohort(row)) for row in cohorts],
        [
            _roc(tally, **options),
            _pr(tally, **options),
            _outcomes(tally, coarse.edges, part.audit.has_probabilities, **options),
        ],
    )


def _trend(table: pl.DataFrame, metric: str, title: str, caption: str) -> Figure:
    table = table.drop_nulls("time").with_columns(line=0, day=pl.col("time").cast(pl.Int32))
    ends = dict(table.select("day", pl.col("time").cast(pl.String))[[0, -1]].iter_rows())
    margin = math.ceil((max(ends) - min(ends) + 1) / 8)  # room for the dates under the ends
    x = Axis("", min(ends) - margin, max(ends) + margin, ends)
    limits = {end: end for end in ("low", "high") if end in table}
    numbers = [number for name in ("value", *limits) for number in table[name]]
    is_share = metric not in ("roc_auc", "psi")
    y = Axis.around(
        title, numbers + [0] * (metric != "roc_auc"), as_share if is_share else as_number
    )
    return Figure(caption, x, y, _lines(table, x="day", y="value", size=pl.lit(0.1), **limits))


def trends(periods: Periods) -> Iterator[Figure]:
    for metric in periods.metrics:
        if metric != "prevalence":
            table = periods.part.intervals.filter(metric=metric)
            yield _trend(table, metric, CATALOG[metric].title, "Each period, with its interval.")
    if periods.drift is not None:
        yield _trend(periods.drift, "psi", "Drift", f"How far scores are from {periods.first}.")
