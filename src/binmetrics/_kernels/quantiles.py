"""Bins between linearly interpolated quantiles, which span all rows but one."""

import sys

import polars as pl

from binmetrics._core.arithmetic import ROUNDING, WHOLE_FLOATS, grid_point, ratio
from binmetrics._core.counts import Counts
from binmetrics._core.inputs import Rows
from binmetrics._core.table import Frame, Table, over
from binmetrics._kernels.bins import Scored
from binmetrics._kernels.sweep import sweep


def _one_row(weights: pl.Expr) -> pl.Expr:
    """Whole weights count rows. Of others, whose scale means nothing, the lightest is one."""
    is_whole = (weights - weights.round()).abs() <= ROUNDING * weights.clip(upper_bound=1)
    are_whole = (is_whole & (weights < WHOLE_FLOATS)).all()
    return pl.when(are_whole).then(1).otherwise(weights.filter(weights > 0).min())


def in_quantile_bins(table: Table[Frame], rows: Rows, bins: int) -> pl.LazyFrame:
    """The sweep as `Scored` points, each with its `bin`. The opening row has no score."""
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
    """An edge that parts `score` from all lower ones."""
    finite = score.clip(upper_bound=sys.float_info.max)
    return finite - (finite.abs() * sys.float_info.epsilon).clip(sys.float_info.min)


def edge_between(
    bins: int, whole: pl.Expr, number: pl.Expr, through: pl.Expr, below: pl.Expr, above: pl.Expr
) -> pl.Expr:
    """The edge of this `number`, which lies between two neighbouring scores.

    Rows up to the lower score weigh `through`, of the `whole`. It reads the column `one_row`.
    """
    one_row, gap = pl.col("one_row"), above - below
    position = grid_point(number, bins) * (whole - one_row)
    # Rounded, so that the last digits of sums do not move an edge past a score.
    onwards = ((position - (through - one_row)) / one_row).clip(0, 1).round(6)
    return pl.when(gap.is_finite()).then(below + onwards * gap)


def quantile_edges(table: Table[Frame], rows: Rows, bins: int) -> pl.LazyFrame:
    """Each segment's distinct `edge`s between those bins, in no order.

    Where all are the highest score, so that one bin has every row, one more lies just below it.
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
