"""Bins between linearly interpolated quantiles.

Of n sorted rows, the quantile q lies q * (n - 1) rows past the first. With weights, the column
`one_row` holds the weight that stands for that 1.
"""

import sys

import polars as pl

from binmetrics._core.arithmetic import ROUNDING, WHOLE_FLOATS, grid_point, ratio
from binmetrics._core.counts import Counts
from binmetrics._core.inputs import Rows
from binmetrics._core.table import Frame, Table, over
from binmetrics._kernels.bins import Scored
from binmetrics._kernels.sweep import sweep


def _one_row(weights: pl.Expr) -> pl.Expr:
    """Give the weight of one row: 1 if all weights are whole, and otherwise the lightest weight.

    Whole weights count rows, while the scale of other weights means nothing.
    """
    is_whole = (weights - weights.round()).abs() <= ROUNDING * weights.clip(upper_bound=1)
    are_whole = (is_whole & (weights < WHOLE_FLOATS)).all()
    return pl.when(are_whole).then(1).otherwise(weights.filter(weights > 0).min())


def in_quantile_bins(table: Table[Frame], rows: Rows, bins: int) -> pl.LazyFrame:
    """Give each distinct score with its `Scored` weights and its `bin`.

    Each segment starts with the sweep's opening row, whose score is null.
    """
    counts = Counts.read()
    is_score = counts.selected > 0
    share_below = ratio(counts.unselected, counts.n - pl.col("one_row")).fill_null(0)
    number = (share_below * bins - ROUNDING).ceil().clip(1, bins).cast(pl.Int64)
    return (
        sweep(table, rows, with_missing=True)
        .with_columns(
            score=pl.when(is_score).then("threshold"),
            positive=pl.when(is_score).then(counts.tp.diff()).otherwise(0),
            negative=pl.when(is_score).then(counts.fp.diff()).otherwise(0),
        )
        .with_columns(one_row=over(_one_row(Scored.read().n), table.keys))
        .with_columns(bin=pl.when(is_score).then(number).otherwise(bins))
    )


def just_below(score: pl.Expr) -> pl.Expr:
    """Give an edge just under `score`, which separates it from all lower scores."""
    finite = score.clip(upper_bound=sys.float_info.max)
    return finite - (finite.abs() * sys.float_info.epsilon).clip(sys.float_info.min)


def edge_between(
    bins: int, whole: pl.Expr, number: pl.Expr, through: pl.Expr, below: pl.Expr, above: pl.Expr
) -> pl.Expr:
    """Interpolate the edge of this `number` between the neighbouring scores `below` and `above`.

    The rows up to the lower score weigh `through`, and all rows weigh `whole`. The frame must have
    the column `one_row`.
    """
    one_row, gap = pl.col("one_row"), above - below
    position = grid_point(number, bins) * (whole - one_row)
    # We round, so that the last digits of sums do not move an edge past a score.
    onwards = ((position - (through - one_row)) / one_row).clip(0, 1).round(6)
    return pl.when(gap.is_finite()).then(below + onwards * gap)


def quantile_edges(table: Table[Frame], rows: Rows, bins: int) -> pl.LazyFrame:
    """Give each segment's distinct `edge`s between its quantile bins, in no order.

    If every edge is the highest score, one bin would hold all rows, so an edge is added just below.
    """
    counts, score = Counts.read(), pl.col("score")
    holds_all = pl.col("next_score").is_null() & (pl.col("bin") == 1)
    highest_in_bin = (
        in_quantile_bins(table, rows, bins)
        .with_columns(next_score=score.shift(), next_bin=pl.col("bin").shift())
        .filter(score.is_not_null(), pl.col("bin") < pl.col("next_bin"))
        .with_columns(number=pl.int_ranges(pl.col("bin") - holds_all, "next_bin"))
        .explode("number", empty_as_null=False)
    )
    number, through = pl.col("number"), counts.unselected + Scored.read().n
    between = edge_between(bins, counts.n, number, through, score, pl.col("next_score"))
    edge = pl.when(number == 0).then(just_below(score)).otherwise(between.fill_null(score))
    return highest_in_bin.select(*table.keys, edge=edge).unique()
