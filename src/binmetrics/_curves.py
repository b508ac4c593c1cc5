"""Tables with one row per threshold."""

from collections.abc import Iterable

import polars as pl

from binmetrics._arguments import Column, Names, as_integer
from binmetrics._counts import Counts
from binmetrics._inputs import scored_rows
from binmetrics._rates import ALIASES, counts_and_rates, rate
from binmetrics._rounding import ROUNDING
from binmetrics._sweep import sweep, sweep_at
from binmetrics._table import Frame, Table


def _points(table: Table[Frame], thresholds: Iterable[float] | None) -> pl.LazyFrame:
    rows = scored_rows(**table.inputs)
    return sweep(table, rows) if thresholds is None else sweep_at(table, rows, thresholds)


def thinned(curve: pl.LazyFrame, axes: Iterable[pl.Expr], max_points: int) -> pl.LazyFrame:
    """Each `segment`'s ends, and the first point past each equal stretch of abs(dx) + abs(dy)."""
    segment, distance = pl.col("segment"), pl.col("distance")
    is_first = segment.ne_missing(segment.shift(1))
    is_last = segment.ne_missing(segment.shift(-1))
    step = pl.sum_horizontal(axis.diff().abs() for axis in axes)
    # The allowance keeps a point that lies exactly on a mark from depending on rounding.
    marks = (distance / distance.max().over(segment)).fill_nan(0) * (max_points - 1) + ROUNDING
    stretch = marks.floor().clip(upper_bound=max_points - 2)
    is_short = pl.len().over(segment) <= max_points
    return (
        curve.with_columns(distance=pl.when(is_first).then(0.0).otherwise(step))
        .with_columns(distance.cum_sum().over(segment))
        .with_columns(stretch=stretch)
        .filter(is_short | is_first | is_last | (pl.col("stretch").diff() > 0))
    )


def _curve(
    table: Table[Frame],
    x: str,
    y: str,
    thresholds: Iterable[float] | None,
    max_points: int | None,
    *,
    opening_row: bool = True,
) -> Frame:
    if thresholds is not None and max_points is not None:
        raise ValueError("Pass thresholds or max_points, not both.")
    counts = Counts.read()
    curve = _points(table, thresholds)
    if thresholds is None and not opening_row:
        curve = curve.filter(counts.tp + counts.fp > 0)
    curve = curve.with_columns(rate(ALIASES.get(name, name), counts).alias(name) for name in (x, y))
    if max_points is not None:
        curve = thinned(curve, map(pl.col, (x, y)), as_integer(max_points, "max_points", least=2))
    return table.result(curve, "threshold", x, y)


def threshold_table(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Names | None = None,
    weight: Column | None = None,
    thresholds: Iterable[float] | None = None,
) -> Frame:
    """The four counts and every rate at each threshold of each segment.

    Without `thresholds`: at each distinct score, after an opening row at +inf.
    """
    table = Table(data, by, y_true=y_true, y_score=y_score, weight=weight)
    return table.result(_points(table, thresholds), "threshold", *counts_and_rates(Counts.read()))


def roc_curve(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Names | None = None,
    weight: Column | None = None,
    thresholds: Iterable[float] | None = None,
    max_points: int | None = None,
) -> Frame:
    """`threshold`, `fpr` and `tpr` at each distinct score, after an opening row at +inf.

    `thresholds` gives the points at those alone; `max_points` thins each segment's curve.
    """
    table = Table(data, by, y_true=y_true, y_score=y_score, weight=weight)
    return _curve(table, "fpr", "tpr", thresholds, max_points)


def pr_curve(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Names | None = None,
    weight: Column | None = None,
    thresholds: Iterable[float] | None = None,
    max_points: int | None = None,
) -> Frame:
    """`threshold`, `recall` and `precision`: as `roc_curve`, without the opening row."""
    table = Table(data, by, y_true=y_true, y_score=y_score, weight=weight)
    return _curve(table, "recall", "precision", thresholds, max_points, opening_row=False)


def det_curve(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Names | None = None,
    weight: Column | None = None,
    thresholds: Iterable[float] | None = None,
    max_points: int | None = None,
) -> Frame:
    """`threshold`, `far` (false accepts) and `frr` (false rejects): otherwise as `roc_curve`."""
    table = Table(data, by, y_true=y_true, y_score=y_score, weight=weight)
    return _curve(table, "far", "frr", thresholds, max_points)
