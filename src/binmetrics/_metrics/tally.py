"""Rows reduced to the weight of each segment, score and label, which is all that a metric needs."""

import polars as pl

from binmetrics._core.arguments import Column, Keys, as_decimals
from binmetrics._core.arithmetic import WHOLE_FLOATS, grid_point
from binmetrics._core.dtypes import in_precision_of
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.inputs import scored_rows
from binmetrics._core.table import Frame, Table, sort_keys


def _floored(raw: pl.Expr, dtype: pl.DataType, score: pl.Expr, decimals: int) -> pl.Expr:
    """Round the score down to the largest k / 10^decimals that it reaches, in its own type."""
    if not (dtype.is_float() or dtype.is_decimal()):
        return raw
    nearest = (score * 10**decimals).round()
    is_below = score < in_precision_of(raw, grid_point(nearest, 10**decimals))
    floored = grid_point(nearest - is_below, 10**decimals)
    if dtype.is_decimal():
        floored = floored.cast(pl.String)
    return (
        pl.when(nearest.abs() < WHOLE_FLOATS).then(floored.cast(dtype, strict=False)).fill_null(raw)
    )


@takes_other_frames
def tally(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Keys | None = None,
    weight: Column | None = None,
    decimals: int | None = None,
) -> Frame:
    """Rows reduced to the weight of each segment, label and score.

    With `weight="weight"`, a tally gives the same results as its rows, and tallies can be stacked.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        by: Columns or expressions whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        decimals: Round scores down to this many, which bounds the tally but makes areas
            approximate, and biases losses and calibration.

    Returns:
        `y_true`, `y_score` and `weight` for the usable rows. No column holds a null.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 0], "s": [0.58, 0.51, 0.2]})
    >>> bm.tally(rows, "y", "s", decimals=1).rows()
    [(True, 0.5, 2), (False, 0.2, 1)]
    """
    table = Table.of(data, by, y_true=y_true, y_score=y_score, weight=weight)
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
