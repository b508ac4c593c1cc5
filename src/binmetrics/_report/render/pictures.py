"""Turn the library's tables into the points of the page's curves."""

from typing import Any, NamedTuple

import polars as pl

import binmetrics as bm
from binmetrics._report.findings.audit import Audit, Breakdown
from binmetrics._report.render.axes import Axis, Picture, number_label, percent_label
from binmetrics._report.render.grid import Keys, chosen

MOST_CURVES = 8  # The style sheet has this many pairs of a colour and a dash.
GRID_POINTS, CURVE_POINTS, BINS = 1000, 100, 10
_LARGEST_DRAWN = 1e300  # An axis to a larger score would overflow.
_FIRST_FLAGS = 0.05  # The precision below this recall is ignored when its axis is chosen.


class Curves(NamedTuple):
    legend: list[str]
    pictures: list[Picture]


class Coarse(NamedTuple):
    """Each score in these rows is rounded down to one of about `GRID_POINTS` real scores.

    That makes curves cheap to compute, and they stay exact at the scores that remain.
    """

    rows: pl.DataFrame
    edges: list[float]  # All cohorts share the bins between these edges.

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


def lines_of(table: pl.DataFrame, **columns: str | pl.Expr) -> list[list[dict[str, Any]]]:
    points = table.select("line", **columns).drop_nulls(["x", "y"])
    return [line.to_dicts() for line in points.partition_by("line")]


def _shares(title: str, highest: float = 1) -> Axis:
    return Axis.around(title, [0, highest], percent_label)


def _roc(tally: pl.DataFrame, **options: Any) -> Picture:
    curve = bm.roc_curve(tally, "y_true", "y_score", max_points=CURVE_POINTS, **options)
    return Picture(
        "Positives caught against negatives flagged. Nearer the top left is better.",
        _shares("False positive rate"),
        _shares("True positive rate"),
        lines_of(curve, x="fpr", y="tpr"),
        has_diagonal=True,
    )


def _pr(tally: pl.DataFrame, **options: Any) -> Picture:
    curve = bm.pr_curve(tally, "y_true", "y_score", max_points=CURVE_POINTS, **options)
    # With rare events only the first few flags are precise, so we fit the axis to the rest.
    usual = (
        curve.filter(pl.col("recall") >= _FIRST_FLAGS).select(pl.col("precision").max()).item() or 1
    )
    precision = _shares("Precision", usual)
    return Picture(
        "How often a flag is right, against the share of positives caught.",
        _shares("Recall"),
        precision,
        lines_of(curve, x="recall", y=pl.col("precision").clip(0, precision.highest)),
        has_steps=True,
    )


def _outcomes(
    tally: pl.DataFrame, edges: list[float], is_probability: bool, **options: Any
) -> Picture:
    """Draw the share of positives against the score.

    Scores that are not probabilities are rescaled to [0, 1] for binning, and then scaled back.
    """
    finite = tally["y_score"].filter(tally["y_score"].abs() < _LARGEST_DRAWN).to_list() or [0.0]
    lowest, span = (0, 1) if is_probability else (min(finite), max(finite) - min(finite) or 1)

    def scaled(scores: str) -> pl.Expr:
        return ((pl.col(scores) - lowest) / span).clip(0, 1)

    inner = pl.DataFrame({"edge": edges}).select(scaled("edge").unique().sort())["edge"]
    # No limits are drawn, so the kind of weight does not matter.
    bins = bm.calibration_curve(
        tally, "y_true", scaled("y_score"), bins=inner, weight_kind="frequency", **options
    )
    size = (pl.col("n") / pl.col("n").max()).sqrt()
    lines = lines_of(bins, x=pl.col("mean_score") * span + lowest, y="positive_rate", size=size)
    xs, ys = ([point[name] for line in lines for point in line] for name in "xy")
    caption = "The share of positives at each score. Larger dots stand for more rows."
    if is_probability:
        x, y = (_shares(title, max(xs + ys)) for title in ("Score", "Positives"))
        caption += " True probabilities lie on the dashed line."
        return Picture(caption, x, y, lines, has_diagonal=True)
    caption += " Where lines agree, a score means the same." if lines[1:] else ""
    return Picture(
        caption, Axis.around("Score", xs, number_label), _shares("Positives", max(ys)), lines
    )


def curves(part: Breakdown, coarse: Coarse, involved: Keys) -> Curves:
    """Draw curves for the cohorts with a finding and the largest others, but for no small one."""
    sizes = (part.estimate(row, "roc_auc") for row in chosen(part, MOST_CURVES, involved))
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
        [] if part.is_overall else [part.cohort(row) for row in cohorts],
        [
            _roc(tally, **options),
            _pr(tally, **options),
            _outcomes(tally, coarse.edges, part.audit.has_probabilities, **options),
        ],
    )


def calibration_with_bands(bins: pl.DataFrame) -> list[Picture]:
    if bins.is_empty():
        return []
    size = (pl.col("n") / pl.col("n").max()).sqrt() / 2
    highest = bins.select(pl.max_horizontal("mean_score", "positive_rate").max()).item()
    x, y = (_shares(title, highest) for title in ("Score", "Positives, with bands"))
    limits = {end: pl.col(end).clip(0, y.highest) for end in ("low", "high")}
    points = lines_of(
        bins.with_columns(line=0),
        x="mean_score",
        y="positive_rate",
        size=size,
        is_marked=pl.col("result") == "differs",
        **limits,
    )
    caption = (
        "The share of positives in each bin of scores, with its interval. True probabilities lie "
        "on the dashed line, and a ring marks a bin that chance does not explain."
    )
    return [Picture(caption, x, y, points, has_diagonal=True)]
