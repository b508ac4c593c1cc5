"""The functions that Polars marks as unstable. No other module calls them."""

from collections.abc import Callable
from functools import partial

import polars as pl


def dtype_of(column: pl.Expr) -> pl.DataTypeExpr:
    return pl.dtype_of(column)  # noqa: TID251


def _unfolded(expression: pl.Expr, columns: object) -> pl.Expr:
    return expression


def folded(expression: pl.Expr) -> pl.Expr:
    """Show only an expression's columns until the query is planned.

    Polars 2 appends the whole expression to its error for a misspelt column, and ours are long.
    """
    if not hasattr(pl, "pipe_with_dtype") or expression.meta.has_multiple_outputs():
        return expression
    names = list(dict.fromkeys(expression.meta.root_names()))
    if not names:
        return expression
    hidden = pl.pipe_with_dtype(names, partial(_unfolded, expression))  # noqa: TID251
    return hidden.alias(expression.meta.output_name())


def when_collected(
    frame: pl.LazyFrame, function: Callable[[pl.LazyFrame], pl.DataFrame], schema: pl.Schema
) -> pl.LazyFrame:
    """Give a lazy query that calls `function` on the whole frame when it is collected."""
    if pl.__version__.startswith("1."):  # Its `defer` would turn a ValueError into another type.
        return frame.map_batches(
            lambda rows: function(rows.lazy()),
            schema=schema,
            predicate_pushdown=False,
            projection_pushdown=False,
            slice_pushdown=False,
        )
    # `map_batches` would hold one of the threads that the function's own queries need.
    return pl.defer(lambda: function(frame), schema=schema)  # noqa: TID251
