"""The functions, types and arguments that Polars marks as unstable. No other module uses them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeGuard

import polars as pl
from polars.io.plugins import register_io_source

CAN_DEFER = hasattr(pl, "pipe_with_dtype")
INT128 = pl.Int128
_BATCH_ROWS = 100_000


def dtype_of(column: pl.Expr) -> pl.DataTypeExpr:
    return pl.dtype_of(column)


def row_index() -> pl.Expr:
    return pl.row_index()


def collect_all(queries: Iterable[pl.LazyFrame], *, streams: bool = True) -> list[pl.DataFrame]:
    """Collect the queries side by side. Unless one `streams`, each step takes all rows at once."""
    return pl.collect_all(queries, engine="auto" if streams else "in-memory")


def collect(query: pl.LazyFrame, *, streams: bool) -> pl.DataFrame:
    return query.collect(engine="auto" if streams else "in-memory")


def is_extension(dtype: pl.DataType) -> TypeGuard[pl.BaseExtension]:
    return isinstance(dtype, pl.BaseExtension)


def register_extension(name: str) -> None:
    if pl.get_extension_type(name) is None:
        pl.register_extension_type(name, pl.Extension)


def _of_first(
    build: Callable[[pl.Expr], pl.Expr], inputs: Sequence[tuple[pl.Expr, object]]
) -> pl.Expr:
    return build(inputs[0][0])


def when_planned(columns: Sequence[str | pl.Expr], build: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    """Show only `columns` until the query is planned. This needs `CAN_DEFER`.

    Then `build` makes an expression for each column that the first of them stands for.
    """
    return pl.pipe_with_dtype(columns, partial(_of_first, build))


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

    def batches(
        columns: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        result = function(frame).select(pl.all() if columns is None else columns)[:n_rows]
        result = result if predicate is None else result.filter(predicate)
        # Later steps take a third of the time on batches that fit the processor's cache.
        yield from result.iter_slices(_BATCH_ROWS)

    # `map_batches` would hold one of the threads that the function's own queries need.
    return register_io_source(batches, schema=schema)
