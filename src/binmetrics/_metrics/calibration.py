"""Whether scores can be read as probabilities."""

import sys
from collections.abc import Callable
from typing import Literal, TypeAlias

import polars as pl

from binmetrics._core.arguments import Bins, Column, Names, as_bins, one_of
from binmetrics._core.arithmetic import grid_point, ratio
from binmetrics._core.checks import NO_PROBLEM
from binmetrics._core.dtypes import in_precision_of
from binmetrics._core.inputs import Rows, probability_rows
from binmetrics._core.table import Frame, Table, aggregate, ordered
from binmetrics._kernels.bins import Scored, as_edges, bin_between, bin_totals
from binmetrics._kernels.quantiles import in_quantile_bins

Strategy: TypeAlias = Literal["uniform", "quantile"]
Loss: TypeAlias = Callable[[pl.Expr], pl.Expr]  # of the probability given to what happened


def _squared_error(p: pl.Expr) -> pl.Expr:
    return (1 - p) * (1 - p)


def _surprise(p: pl.Expr) -> pl.Expr:
    return -p.clip(sys.float_info.epsilon, 1 - sys.float_info.epsilon).log()


LOSSES: dict[str, Loss] = {"brier_score": _squared_error, "log_loss": _surprise}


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
    return (
        _mean(_squared_error, probability_rows(y_true, y_score, weight))
        .clip(0, 1)
        .alias("brier_score")
    )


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
    return _mean(_surprise, probability_rows(y_true, y_score, weight)).alias("log_loss")


def _sums(scored: Scored) -> dict[str, pl.Expr]:
    return {
        "scores": (scored.n * scored.score).sum(),
        "squared_errors": _total(_squared_error, scored),
        "surprises": _total(_surprise, scored),
    }


def _uniform_bin(score: pl.Expr, bins: int) -> pl.Expr:
    nearest = (score * bins).round()
    # The nearest edge decides: a score above it is in the next bin.
    is_above = score > in_precision_of(pl.col("y_score"), grid_point(nearest, bins))
    return (nearest + is_above).clip(1, bins).cast(pl.Int64, strict=False)


def _bins_of_rows(table: Table[Frame], rows: Rows, number: pl.Expr) -> pl.LazyFrame:
    scored = Scored.of(rows)
    return bin_totals(
        table, scored, number, rows.problem, n_missing=rows.n_missing, **_sums(scored)
    )


def _quantile_bins(table: Table[Frame], rows: Rows, bins: int) -> pl.LazyFrame:
    points, scored = table.with_frame(in_quantile_bins(table, rows, bins)), Scored.read()
    n_missing = pl.when(scored.score.is_null()).then("n_missing").sum()
    return bin_totals(
        points, scored, pl.col("bin"), NO_PROBLEM, n_missing=n_missing, **_sums(scored)
    )


def _bin_totals(table: Table[Frame], bins: Bins, strategy: Strategy) -> pl.LazyFrame:
    """Unusable rows weigh nothing but stay, which keeps every segment."""
    is_uniform = one_of(strategy, "strategy", ("uniform", "quantile")) == "uniform"
    rows, bins = probability_rows(**table.inputs), as_bins(bins, least=1)
    if isinstance(bins, list):
        if not is_uniform or bins[0] < 0 or bins[-1] > 1:
            raise ValueError("bins, as a list, must lie from 0 to 1, and takes no strategy.")
        totals = _bins_of_rows(table, rows, bin_between(as_edges(table, bins), rows.output))
    elif is_uniform:
        totals = _bins_of_rows(table, rows, _uniform_bin(rows.output, bins))
    else:
        totals = _quantile_bins(table, rows, bins)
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
    bins: Bins = 10,
    strategy: Strategy = "uniform",
) -> Frame:
    """How often positives occur at each level of the scores.

    Args:
        data: A DataFrame, which gives a DataFrame, or a LazyFrame, which gives a LazyFrame.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The probabilities of a positive, from 0 to 1.
        by: One or more columns whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        bins: How many, or the rising edges between them. A score on an edge goes to the lower.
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
    bins: Bins = 10,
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
        bins: How many, or the rising edges between them. A score on an edge goes to the lower.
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
