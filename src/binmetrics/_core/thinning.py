"""Fewer points on a curve, for tables and charts alike."""

from collections.abc import Iterable

import polars as pl

from binmetrics._core.arithmetic import ROUNDING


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
