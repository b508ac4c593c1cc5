"""Rows reduced to the weight of each segment, score and label, which is all that a metric needs."""

import polars as pl

from binmetrics._arguments import Column, Names, as_integer, in_range
from binmetrics._dtypes import in_precision_of
from binmetrics._inputs import scored_rows
from binmetrics._rounding import grid_point
from binmetrics._table import Frame, Table, sort_keys


def as_decimals(decimals: object) -> int:
    return int(in_range(as_integer(decimals, "decimals", least=0), "decimals", "[0, 15]"))


def _floored(raw: pl.Expr, dtype: pl.DataType, score: pl.Expr, decimals: int) -> pl.Expr:
    """The largest k / 10^decimals that the score reaches, in the score's own type."""
    if not (dtype.is_float() or dtype.is_decimal()):
        return raw
    nearest = (score * 10**decimals).round()
    is_below = score < in_precision_of(raw, grid_point(nearest, 10**decimals))
    floored = grid_point(nearest - is_below, 10**decimals)
    if dtype.is_decimal():
        floored = floored.cast(pl.String)
    return pl.when(nearest.abs() < 2**52).then(floored.cast(dtype, strict=False)).fill_null(raw)


def tally(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Names | None = None,
    weight: Column | None = None,
    decimals: int | None = None,
) -> Frame:
    """The `weight` of each distinct segment, `y_true` and `y_score` among the usable rows.

    With `weight="weight"`, a tally gives the same results as its rows, and tallies can be stacked.
    `decimals` rounds scores down, which bounds the tally's size and makes areas approximate.
    """
    table = Table(data, by, y_true=y_true, y_score=y_score, weight=weight)
    rows, score = scored_rows(**table.inputs), pl.col("y_score")
    if decimals is not None:
        dtype = table.frame.collect_schema()["y_score"]
        score = _floored(score, dtype, rows.output, as_decimals(decimals))
    totals = table.per_cell(
        [rows.label.alias("label"), score.alias("score")],
        rows.problem,
        keep=pl.col("total") > 0,
        total=rows.total(rows.is_complete),
    )
    descending = [False] * len(table.keys) + [True, False]
    keys = sort_keys(totals, table.keys)
    return table.result(
        totals.sort(*keys, "score", "label", descending=descending, nulls_last=True),
        y_true=pl.col("label"),
        y_score=pl.col("score"),
        weight=pl.col("total"),
    )
