"""Choosing fewer points of a curve, for tables and charts. Each expression sees one curve."""

from collections.abc import Iterable

import polars as pl

from binmetrics._core.arithmetic import ROUNDING


def distance_along(axes: Iterable[pl.Expr]) -> pl.Expr:
    """Measure each point's distance along the curve from the first, as abs(dx) + abs(dy)."""
    return pl.sum_horizontal(axis.diff().abs() for axis in axes).cum_sum()


def spread_evenly(distance: pl.Expr, stretches: int) -> pl.Expr:
    """Choose the positions of points that lie evenly along a curve.

    The curve's length is cut into equal `stretches`. We keep both ends, and the first point at or
    past each cut. A curve with at most `stretches` + 1 points keeps them all.
    """
    count = distance.len().cast(pl.Int64)
    numbers = pl.int_range(0, (count - 1).clip(0, stretches))
    # The allowance keeps a point that lies exactly on a mark from depending on rounding.
    marks = (numbers - ROUNDING) * (distance.last() / stretches)
    first_past = distance.cast(pl.Float64).search_sorted(marks, "left").cast(pl.Int64)
    starts = pl.when(count <= stretches + 1).then(numbers).otherwise(first_past)
    return starts.append((count - 1).filter(count > 0)).unique(maintain_order=True)
