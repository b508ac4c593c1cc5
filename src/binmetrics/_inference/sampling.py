"""How many rows a figure of the four counts is worth under sampling weights.

Kish's size assumes that weights have nothing to do with the outcome. That fails where negatives
were down-sampled, or where only some unflagged rows were reviewed. Here each cell has a typical
weight of its own, Σw² / Σw, which counts as far as the cell's rows move the figure.
"""

import polars as pl

from binmetrics._core.arithmetic import ratio
from binmetrics._core.counts import Counts

# Simulation chose this: with less, rare events under lognormal weights are covered too seldom.
_MOST_DOUBT = 20


def cautious(seen: pl.Expr, usual: pl.Expr, rows: pl.Expr, doubt: pl.Expr | float) -> pl.Expr:
    """Raise a value `seen` on so many `rows`, as if `doubt` more rows had shown the `usual` one."""
    return seen + (usual - seen).clip(0) * doubt / (doubt + rows)


def _typical_weights(totals: Counts, squares: Counts) -> Counts:
    """An empty cell takes the weight that the other three imply for its label and its flag."""
    own = Counts(*map(ratio, squares, totals))
    right, wrong, heaviest = own.tp * own.tn, own.fp * own.fn, pl.max_horizontal(own)
    implied = Counts(tp=wrong / own.tn, fp=right / own.fn, fn=right / own.fp, tn=wrong / own.tp)
    return Counts(
        *(
            seen.fill_null(pl.min_horizontal(guess, heaviest))
            for seen, guess in zip(own, implied, strict=True)
        )
    )


def rows_worth(
    totals: Counts, squares: Counts, n_rows: pl.Expr, slopes: Counts, whole: pl.Expr, kish: pl.Expr
) -> pl.Expr:
    """The size of an unweighted sample on which a figure would be as sure.

    A row moves the figure by its cell's slope. The rows behind the figure weigh `whole`, and have
    Kish's size `kish`.
    """
    sizes = (ratio(total * total, square) for total, square in zip(totals, squares, strict=True))
    # Where weights vary inside the cells, a cell of few rows may have missed its heavy ones.
    doubt = _MOST_DOUBT * (1 - ratio(pl.sum_horizontal(sizes), n_rows)).clip(0)
    variances, weighted_variances = [], []
    for total, typical, slope in zip(
        totals, _typical_weights(totals, squares), slopes, strict=True
    ):
        filled = pl.when(total > 0).then(total).otherwise(typical)  # An empty cell gets one row.
        variance = slope * slope * filled
        variances.append(variance)
        weighted_variances.append(
            variance * cautious(typical, ratio(whole, kish), filled / typical, doubt)
        )
    share = ratio(pl.sum_horizontal(variances), pl.sum_horizontal(weighted_variances))
    return (whole * share).fill_null(kish)
