"""Expressions that depend on a column's type, which is only known when the query is planned."""

from collections.abc import Iterable

import polars as pl
import polars.selectors as cs

from binmetrics._core.unstable import dtype_of

NUMERIC = cs.numeric() | cs.by_dtype(pl.Null)


def has_type(column: pl.Expr, types: cs.Selector) -> pl.Expr:
    """Test the column's type while planning, so that a lazy query drops the unused branches."""
    return dtype_of(column).matches(types)


def as_float(column: pl.Expr, types: cs.Selector = NUMERIC) -> pl.Expr:
    """Cast a column of one of these `types` to Float64, and give null for any other type.

    An eager query runs all branches, so none may raise.
    """
    # The direct cast of a long decimal can miss the nearest float, and so its threshold.
    is_decimal = has_type(column, cs.decimal())
    digits = pl.when(is_decimal).then(column).cast(pl.String)
    return (
        pl.when(is_decimal)
        .then(digits.cast(pl.Float64, strict=False))
        .when(has_type(column, types))
        .then(column.to_physical().cast(pl.Float64, strict=False))
    )


def in_precision_of(scores: pl.Expr, threshold: pl.Expr) -> pl.Expr:
    """Round `threshold` to the type of the scores, so that a Float32 score of 0.7 reaches 0.7."""
    return (
        pl.when(has_type(scores, cs.by_dtype(pl.Float32)))
        .then(threshold.cast(pl.Float32).cast(pl.Float64))
        .when(has_type(scores, cs.by_dtype(pl.Float16)))
        .then(threshold.cast(pl.Float16).cast(pl.Float64))
        .otherwise(threshold)
    )


def in_common_type(counts: Iterable[pl.Expr]) -> list[pl.Expr]:
    """Cast the counts to Int64 if all are integers, signed or not, and otherwise to Float64."""
    counts = list(counts)
    # A difference is signed. Only the type of this sum is used.
    widest = dtype_of(sum((count.diff() for count in counts), pl.lit(0, pl.Int64)))
    return [count.cast(widest) for count in counts]
