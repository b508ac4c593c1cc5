"""Each row's own part in the AUC, for the tables that regroup rows after ranking them.

A row's placement is the weight of the other class that outscores it, with ties counting half. The
negatives' placements add up to the pairs that are ranked right, and the positives' placements to
the pairs that are ranked wrong.
"""

from collections.abc import Sequence

import polars as pl

from binmetrics._core.arithmetic import ratio
from binmetrics._core.checks import multipliable
from binmetrics._core.inputs import Rows
from binmetrics._core.table import over


def with_placements(
    frame: pl.LazyFrame, keys: Sequence[str], rows: Rows, name: str
) -> pl.LazyFrame:
    """Add each row's placement among the rows that share its `keys`. This reorders the rows."""
    score = rows.output
    starts_tie, ends_tie = score.ne_missing(score.shift(1)), score.ne_missing(score.shift(-1))

    def before_and_after_tie(in_class: pl.Expr) -> pl.Expr:
        counts = in_class & rows.is_usable
        amount = counts if rows.weight is None else rows.weight.fill_null(0) * counts
        running = amount.cum_sum()
        before = pl.when(starts_tie).then(running.shift(1, fill_value=0)).forward_fill()
        return before.cast(pl.Float64) + pl.when(ends_tie).then(running).backward_fill()

    twice = (
        pl.when(rows.label)
        .then(before_and_after_tie(~rows.label))
        .otherwise(before_and_after_tie(rows.label))
    )
    falling = frame.sort(score, descending=True, nulls_last=True)
    return falling.with_columns(over(twice / 2, keys).alias(name))


def weighted_in_class(rows: Rows, is_member: pl.Expr, value: pl.Expr) -> pl.Expr:
    """Multiply `value` by the weight in the usable rows of a class, and give null in other rows."""
    weighted = value if rows.weight is None else rows.weight * value
    return pl.when(is_member & rows.is_usable).then(weighted)


def share_of_pairs(pairs: pl.Expr, positives: pl.Expr, negatives: pl.Expr) -> pl.Expr:
    """Divide `pairs` by the weight of all pairs of one positive and one negative."""
    return ratio(pairs, multipliable(positives.cast(pl.Float64)) * multipliable(negatives)).clip(
        0, 1
    )
