"""Whether scores can be read as probabilities."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

import polars as pl

from binmetrics._core.arguments import Bins, Column, Keys, as_bins, one_of
from binmetrics._core.arithmetic import grid_point, ratio
from binmetrics._core.calls import explains_aggregate
from binmetrics._core.checks import NO_PROBLEM
from binmetrics._core.dtypes import in_precision_of
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.inputs import Rows, probability_rows
from binmetrics._core.table import Frame, Table, aggregate, joined, ordered, over
from binmetrics._kernels.bins import Scored, as_edges, bin_between, bin_totals
from binmetrics._kernels.quantiles import edge_between, in_quantile_bins

Strategy: TypeAlias = Literal["uniform", "quantile"]
# A loss takes the probability that was given to the true label.
Loss: TypeAlias = Callable[[pl.Expr], pl.Expr]


def _squared_error(p: pl.Expr) -> pl.Expr:
    return (1 - p) * (1 - p)


def _surprise(p: pl.Expr) -> pl.Expr:
    return -p.clip(sys.float_info.epsilon, 1 - sys.float_info.epsilon).log()


LOSSES: dict[str, Loss] = {"brier_score": _squared_error, "log_loss": _surprise}


def given_to_the_label(rows: Rows) -> pl.Expr:
    return pl.when(rows.label).then(rows.output).otherwise(1 - rows.output)


def _total(loss: Loss, scored: Scored) -> pl.Expr:
    return (scored.positive * loss(scored.score) + scored.negative * loss(1 - scored.score)).sum()


def _mean(loss: Loss, rows: Rows) -> pl.Expr:
    scored = Scored.of(rows)
    return rows.guard(ratio(_total(loss, scored), scored.n.sum()))


@explains_aggregate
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


@explains_aggregate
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
        "variances": (scored.n * scored.score * (1 - scored.score)).sum(),
    }


def _uniform_bin(score: pl.Expr, bins: int) -> pl.Expr:
    nearest = (score * bins).round()
    # The nearest edge decides: a score above it is in the next bin.
    is_above = score > in_precision_of(pl.col("y_score"), grid_point(nearest, bins))
    return (nearest + is_above).clip(1, bins).cast(pl.Int64, strict=False)


@dataclass(frozen=True)
class Binning:
    """The arguments `bins` and `strategy`, once checked."""

    bins: int | list[float]
    quantiles: int | None  # This is the number of quantile bins, or None for fixed edges.

    @classmethod
    def of(cls, bins: Bins, strategy: Strategy) -> "Binning":
        is_uniform = one_of(strategy, "strategy", ("uniform", "quantile")) == "uniform"
        bins = as_bins(bins, least=1)
        if isinstance(bins, int):
            return cls(bins, None if is_uniform else bins)
        if not is_uniform or bins[0] < 0 or bins[-1] > 1:
            raise ValueError("bins, as a list, must lie from 0 to 1, and takes no strategy.")
        return cls(bins, None)

    def _fixed_bin(self, table: Table[Frame], score: pl.Expr) -> pl.Expr:
        if isinstance(self.bins, list):
            return bin_between(as_edges(table, self.bins), score)
        return _uniform_bin(score, self.bins)

    def totals(self, table: Table[Frame]) -> pl.LazyFrame:
        """Sum the rows of each bin.

        Unusable rows stay with no weight, so that no segment is lost.
        """
        rows = probability_rows(**table.inputs)
        if self.quantiles is None:
            scored, number = Scored.of(rows), self._fixed_bin(table, rows.output)
            sums = _sums(scored) | {"n_missing": rows.n_missing}
            totals = bin_totals(table, scored, number, rows.problem, **sums)
        else:
            points, scored = in_quantile_bins(table, rows, self.quantiles), Scored.read()
            sums = _sums(scored) | {
                "n_missing": pl.when(scored.score.is_null()).then("n_missing").sum(),
                "lowest": scored.score.min(),
                "highest": scored.score.max(),
                "one_row": pl.col("one_row").max(),
            }
            totals = bin_totals(table.with_frame(points), scored, pl.col("bin"), NO_PROBLEM, **sums)
        return totals.with_columns(n=pl.col("positive") + pl.col("negative"), positives="positive")

    def with_bin(self, table: Table[Frame]) -> pl.LazyFrame:
        """Add each row's `bin` to the table's rows."""
        rows = probability_rows(**table.inputs)
        if self.quantiles is None:
            return table.frame.with_columns(bin=self._fixed_bin(table, rows.output))
        same_score = [*table.keys, "score"]
        points = in_quantile_bins(table, rows, self.quantiles).select(*same_score, "bin")
        return joined(table.frame.with_columns(score=rows.output), points, same_score)

    def edges(self, keys: list[str]) -> dict[str, pl.Expr]:
        """Give the edges of the bins of `totals`, which must be sorted and hold rows.

        The outermost edges are 0 and 1.
        """
        number, n = pl.col("bin"), pl.col("n")
        if isinstance(self.bins, list):
            given = pl.lit(pl.Series([0.0, *self.bins, 1.0]))
            lower, upper = given.gather(number - 1), given.gather(number)
        elif self.quantiles is None:
            lower, upper = grid_point(number - 1, self.bins), grid_point(number, self.bins)
        else:
            low, high = pl.col("lowest"), pl.col("highest")
            at = partial(edge_between, self.bins, over(n.sum(), keys))
            through = over(n.cum_sum(), keys)
            lower = at(number - 1, through - n, over(high.shift(), keys), low).fill_null(0)
            upper = at(number, through, high, over(low.shift(-1), keys)).fill_null(1)
        return {"lower_edge": lower, "upper_edge": upper}


def mean_share(total: pl.Expr, n: pl.Expr) -> pl.Expr:
    return ratio(total, n).clip(0, 1)


@takes_other_frames
def calibration_table(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Keys | None = None,
    weight: Column | None = None,
    bins: Bins = 10,
    strategy: Strategy = "uniform",
) -> Frame:
    """How well each segment's scores serve as probabilities.

    `ece` is the mean of abs(positive_rate - mean_score) over `calibration_curve`, weighted by `n`.
    `ece_by_chance` is what perfectly calibrated scores would show on so many independent rows.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The probabilities of a positive, from 0 to 1.
        by: Columns or expressions whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        bins: The number of bins, or the rising edges between them. A score on an edge goes to the
            lower bin.
        strategy: "uniform" for bins of equal width, or "quantile" for equal weight in the segment.

    Returns:
        One row per segment: `n`, `brier_score`, `log_loss`, `ece`, `mean_score`, `prevalence`,
        `n_missing` and `ece_by_chance`. All but the counts are null without usable rows.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> round(bm.calibration_table(rows, "y", "s", bins=2)["ece"].item(), 3)
    0.225
    """
    table = Table.of(data, by, y_true=y_true, y_score=y_score, weight=weight)
    n, positives, scores = pl.col("n").sum(), pl.col("positives"), pl.col("scores")
    variances = pl.col("variances")
    shares = {
        "brier_score": pl.col("squared_errors"),
        "ece": (positives - scores).abs(),
        "mean_score": scores,
        "prevalence": positives,
        # This is the mean absolute deviation of a normal count, capped at the most that a count of
        # this variance can have.
        "ece_by_chance": pl.min_horizontal((2 / math.pi * variances).sqrt(), 2 * variances),
    }
    segments = aggregate(
        Binning.of(bins, strategy).totals(table),
        table.keys,
        n=n,
        n_missing=pl.col("n_missing").sum(),
        log_loss=ratio(pl.col("surprises").sum(), n),
        **{name: mean_share(total.sum(), n) for name, total in shares.items()},
    )
    columns = ["n", "brier_score", "log_loss", "ece", "mean_score", "prevalence", "n_missing"]
    return table.result(ordered(segments, table.keys), *columns, "ece_by_chance")
