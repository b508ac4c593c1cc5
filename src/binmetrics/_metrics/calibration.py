"""Whether scores can be read as probabilities."""

import sys
from collections.abc import Callable
from typing import Literal, TypeAlias

import polars as pl

from binmetrics._core.arguments import Column, Names, as_integer, one_of
from binmetrics._core.arithmetic import ROUNDING, WHOLE_FLOATS, grid_point, ratio
from binmetrics._core.checks import NO_PROBLEM
from binmetrics._core.counts import Counts
from binmetrics._core.dtypes import in_precision_of
from binmetrics._core.inputs import Rows, probability
from binmetrics._core.table import Frame, Table, aggregate, ordered, over
from binmetrics._kernels.bins import Scored, bin_totals
from binmetrics._kernels.sweep import sweep

Strategy: TypeAlias = Literal["uniform", "quantile"]
Loss: TypeAlias = Callable[[pl.Expr], pl.Expr]  # of the probability given to what happened


def _squared_error(p: pl.Expr) -> pl.Expr:
    return (1 - p) * (1 - p)


def _surprise(p: pl.Expr) -> pl.Expr:
    return -p.clip(sys.float_info.epsilon, 1 - sys.float_info.epsilon).log()


def _rows(y_true: Column, y_score: Column, weight: Column | None) -> Rows:
    return Rows.of(y_true, probability(y_score, "y_score"), weight)


def _total(loss: Loss, scored: Scored) -> pl.Expr:
    return (scored.positive * loss(scored.score) + scored.negative * loss(1 - scored.score)).sum()


def _mean(loss: Loss, rows: Rows) -> pl.Expr:
    scored = Scored.of(rows)
    return rows.guard(ratio(_total(loss, scored), scored.n.sum()))


def brier_score(y_true: Column, y_score: Column, *, weight: Column | None = None) -> pl.Expr:
    """The mean of (score - label) squared. Lower is better.

    Args:
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The probabilities of a positive, from 0 to 1.
        weight: Each row's weight. Weight 3 is three rows.

    Returns:
        An aggregate from 0 to 1. Null without rows.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> round(rows.select(bm.brier_score("y", "s")).item(), 4)
    0.1925
    """
    return _mean(_squared_error, _rows(y_true, y_score, weight)).clip(0, 1).alias("brier_score")


def log_loss(y_true: Column, y_score: Column, *, weight: Column | None = None) -> pl.Expr:
    """The mean of -ln(probability given to the true label), clipped at Float64's epsilon.

    Args:
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The probabilities of a positive, from 0 to 1.
        weight: Each row's weight. Weight 3 is three rows.

    Returns:
        An aggregate of at least 0, where lower is better. Null without rows.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> round(rows.select(bm.log_loss("y", "s")).item(), 2)
    0.54
    """
    return _mean(_surprise, _rows(y_true, y_score, weight)).alias("log_loss")


def _sums(scored: Scored) -> dict[str, pl.Expr]:
    return {
        "scores": (scored.n * scored.score).sum(),
        "squared_errors": _total(_squared_error, scored),
        "surprises": _total(_surprise, scored),
    }


def _uniform_bins(table: Table[Frame], rows: Rows, bins: int) -> pl.LazyFrame:
    nearest = (rows.output * bins).round()
    # The nearest edge decides: a score above it is in the next bin.
    is_above = rows.output > in_precision_of(pl.col("y_score"), grid_point(nearest, bins))
    number = (nearest + is_above).clip(1, bins).cast(pl.Int64, strict=False)
    scored = Scored.of(rows)
    return bin_totals(
        table, scored, number, rows.problem, n_missing=rows.n_missing, **_sums(scored)
    )


def _one_row(weights: pl.Expr) -> pl.Expr:
    """Whole weights count rows. Of others, whose scale means nothing, the lightest is one."""
    is_whole = (weights - weights.round()).abs() <= ROUNDING * weights.clip(upper_bound=1)
    are_whole = (is_whole & (weights < WHOLE_FLOATS)).all()
    return pl.when(are_whole).then(1).otherwise(weights.filter(weights > 0).min())


def _quantile_bins(table: Table[Frame], rows: Rows, bins: int) -> pl.LazyFrame:
    """The bins between linearly interpolated quantiles, which span all rows but one."""
    counts, scored = Counts.read(), Scored(*map(pl.col, Scored._fields))
    is_score = counts.selected > 0
    points = sweep(table, rows, with_missing=True).with_columns(
        score=pl.when(is_score).then("threshold"),
        positive=pl.when(is_score).then(counts.tp.diff()).otherwise(0),
        negative=pl.when(is_score).then(counts.fp.diff()).otherwise(0),
    )
    share_below = ratio(
        counts.unselected, counts.n - over(_one_row(scored.n), table.keys)
    ).fill_null(0)
    number = (share_below * bins - ROUNDING).ceil().clip(1, bins).cast(pl.Int64)
    numbered = table.with_frame(points.with_columns(bin=number))
    n_missing = pl.when(~is_score).then("n_missing").sum()
    return bin_totals(
        numbered, scored, pl.col("bin"), NO_PROBLEM, n_missing=n_missing, **_sums(scored)
    )


def _bin_totals(table: Table[Frame], bins: int, strategy: Strategy) -> pl.LazyFrame:
    """Unusable rows weigh nothing but stay, which keeps every segment."""
    strategies = {"uniform": _uniform_bins, "quantile": _quantile_bins}
    binned = strategies[one_of(strategy, "strategy", strategies)]
    totals = binned(table, _rows(**table.inputs), as_integer(bins, "bins", least=1))
    return totals.with_columns(n=pl.col("positive") + pl.col("negative"), positives="positive")


def _mean_share(total: pl.Expr, n: pl.Expr) -> pl.Expr:
    return ratio(total, n).clip(0, 1)


def calibration_curve(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Names | None = None,
    weight: Column | None = None,
    bins: int = 10,
    strategy: Strategy = "uniform",
) -> Frame:
    """How often positives occur at each level of the scores.

    Args:
        data: A DataFrame, which gives a DataFrame, or a LazyFrame, which gives a LazyFrame.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The probabilities of a positive, from 0 to 1.
        by: One or more columns whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        bins: The number of bins. A score on an edge goes to the lower one.
        strategy: "uniform" for bins of equal width, or "quantile" for equal weight in the segment.

    Returns:
        One row per bin that has rows: `bin`, `n`, `positives`, `mean_score` and `positive_rate`.
        None is null.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> bm.calibration_curve(rows, "y", "s", bins=2).row(1)
    (2, 2, 1, 0.75, 0.5)
    """
    table: Table[Frame] = Table.of(data, by, y_true=y_true, y_score=y_score, weight=weight)
    n, positives = pl.col("n"), pl.col("positives")
    filled = ordered(_bin_totals(table, bins, strategy).filter(n > 0), [*table.keys, "bin"])
    return table.result(
        filled,
        "bin",
        n,
        positives,
        mean_score=_mean_share(pl.col("scores"), n),
        positive_rate=positives / n,
    )


def calibration_table(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Names | None = None,
    weight: Column | None = None,
    bins: int = 10,
    strategy: Strategy = "uniform",
) -> Frame:
    """How well each segment's scores serve as probabilities.

    `ece` is the mean of abs(positive_rate - mean_score) over `calibration_curve`, weighted by `n`.

    Args:
        data: A DataFrame, which gives a DataFrame, or a LazyFrame, which gives a LazyFrame.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The probabilities of a positive, from 0 to 1.
        by: One or more columns whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        bins: The number of bins. A score on an edge goes to the lower one.
        strategy: "uniform" for bins of equal width, or "quantile" for equal weight in the segment.

    Returns:
        One row per segment: `n`, `brier_score`, `log_loss`, `ece`, `mean_score`, `prevalence` and
        `n_missing`. All but the counts are null without usable rows.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> round(bm.calibration_table(rows, "y", "s", bins=2)["ece"].item(), 3)
    0.225
    """
    table = Table.of(data, by, y_true=y_true, y_score=y_score, weight=weight)
    n, positives, scores = pl.col("n").sum(), pl.col("positives"), pl.col("scores")
    shares = {
        "brier_score": pl.col("squared_errors"),
        "ece": (positives - scores).abs(),
        "mean_score": scores,
        "prevalence": positives,
    }
    segments = aggregate(
        _bin_totals(table, bins, strategy),
        table.keys,
        n=n,
        n_missing=pl.col("n_missing").sum(),
        log_loss=ratio(pl.col("surprises").sum(), n),
        **{name: _mean_share(total.sum(), n) for name, total in shares.items()},
    )
    columns = ["n", "brier_score", "log_loss", "ece", "mean_score", "prevalence", "n_missing"]
    return table.result(ordered(segments, table.keys), *columns)
