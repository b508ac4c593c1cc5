"""How many rows a figure of the four counts is worth under sampling weights.

Kish's size assumes that weights have nothing to do with the outcome. That fails where negatives
were down-sampled, or where only some unflagged rows were reviewed. Here each cell has a typical
weight of its own, Σw² / Σw, which counts as far as the cell's rows move the figure.
"""

from operator import truediv
from typing import NamedTuple

import polars as pl

from binmetrics._core.arithmetic import ratio
from binmetrics._core.counts import Counts
from binmetrics._core.table import prefixed
from binmetrics._inference.tuned import MORE_HEAVY_ROWS, MOST_DOUBT

_COUNT_FIELDS = ("totals", "squares", "slopes")  # These fields of `Cells` have a value per cell.


def cautious(seen: pl.Expr, usual: pl.Expr, rows: pl.Expr, doubt: pl.Expr | float) -> pl.Expr:
    """Raise a value `seen` on so many `rows`, as if `doubt` more rows had shown the `usual` one."""
    return seen + (usual - seen).clip(0) * doubt / (doubt + rows)


def for_few_heavy_rows(excess: pl.Expr, kish: pl.Expr) -> pl.Expr:
    """Give a safety factor for a variance that heavy rows make `excess` times what Kish's implies.

    A sample with too few heavy rows is both off and too sure, so we count a few more of them.
    """
    return 1 + MORE_HEAVY_ROWS * (excess * excess - 1).clip(0) / kish


class Cells(NamedTuple):
    """The sums over the four cells that decide how many rows a figure is worth."""

    totals: Counts
    squares: Counts  # These are the sums of squared weights.
    slopes: Counts  # These say how far a row in each cell moves the figure.
    n_rows: pl.Expr  # This counts the rows in all four cells.
    whole: pl.Expr  # This is the weight of the rows behind the figure.

    @classmethod
    def read(cls, prefix: str) -> "Cells":
        totals, squares, slopes = (Counts.read(prefix=prefix + name) for name in _COUNT_FIELDS)
        return cls(totals, squares, slopes, pl.col(prefix + "cell_rows"), pl.col(prefix + "whole"))

    def named(self, prefix: str) -> dict[str, pl.Expr]:
        columns = prefixed(prefix, cell_rows=self.n_rows, whole=self.whole)
        for name in _COUNT_FIELDS:
            columns |= getattr(self, name).as_floats().named(prefix + name)
        return columns


def typical_weights(prefix: str) -> Counts:
    """Read each cell's typical weight from the columns that `with_rows_worth` added."""
    return Counts.read(prefix=prefix + "typical_")


def with_rows_worth(frame: pl.LazyFrame, prefix: str) -> pl.LazyFrame:
    """Replace Kish's `size` with that of an unweighted sample on which the figure would be as sure.

    The frame has the columns of `Cells` under the same prefix.
    """
    totals, squares, slopes, n_rows, whole = Cells.read(prefix)
    typical, kish = typical_weights(prefix), pl.col(prefix + "size")
    doubt, worth = pl.col(prefix + "doubt"), pl.col(prefix + "rows_worth")

    # An empty cell takes the weight that the other three imply for its label and its flag.
    right, wrong = typical.tp * typical.tn, typical.fp * typical.fn
    implied = wrong / typical.tn, right / typical.fn, right / typical.fp, wrong / typical.tp
    known = (
        seen.fill_null(pl.min_horizontal(guess, pl.max_horizontal(typical)))
        for seen, guess in zip(typical, implied, strict=True)
    )
    # Where weights vary inside the cells, a cell of few rows may have missed its heavy ones.
    evenness = ratio(pl.sum_horizontal(map(truediv, totals, typical)), n_rows)

    variances, weighted_variances = [], []
    for total, weight, slope in zip(totals, typical, slopes, strict=True):
        filled = pl.when(total > 0).then(total).otherwise(weight)  # An empty cell gets one row.
        variances.append(slope * slope * filled)
        raised = cautious(weight, ratio(whole, kish), filled / weight, doubt)
        weighted_variances.append(variances[-1] * raised)
    share = ratio(pl.sum_horizontal(variances), pl.sum_horizontal(weighted_variances))
    size = (worth / for_few_heavy_rows(kish / worth, kish)).fill_null(kish)
    return (
        frame.with_columns(**Counts(*map(ratio, squares, totals)).named(prefix + "typical_"))
        .with_columns(*known, **prefixed(prefix, doubt=MOST_DOUBT * (1 - evenness).clip(0)))
        .with_columns(**prefixed(prefix, rows_worth=whole * share))
        .with_columns(**prefixed(prefix, size=size))
    )
