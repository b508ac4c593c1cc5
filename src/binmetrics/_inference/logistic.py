"""Logistic fits of the label on one number, for all segments at once, by Newton's method.

Rows have a `segment` number, `label`, any `weight`, and `x`, centred on the segment's mean. A fit's
log odds are `level` + `slope` * `x`.
"""

import math
from typing import NamedTuple

import polars as pl

from binmetrics._core.arithmetic import ratio, reaches

_MOST_STEPS = 100
_CONVERGED = 1e-5  # A smaller step in the log odds leaves an error of about its square.
_LONGEST_FIRST_STEP = 10  # This is in log odds. Each further step may double them.
_CELLS_PER_UNIT = 256  # A summary has this many cells in each unit of x.


class Fitted(NamedTuple):
    """What a row of weight 1 adds to the sums of a fit."""

    residual: pl.Expr
    information: pl.Expr
    loss: pl.Expr

    @classmethod
    def at(cls, rows: pl.LazyFrame, log_odds: pl.Expr, name: str) -> tuple[pl.LazyFrame, "Fitted"]:
        """Evaluate the rows at these log odds.

        The frame that is returned has the columns that the `Fitted` reads, so each is computed
        once.
        """
        margin, odds, unlikely = (pl.col(f"{name} {k}") for k in ("margin", "odds", "unlikely"))
        sign = 2 * pl.col("label").cast(pl.Float64) - 1
        staged = (
            rows.with_columns((sign * log_odds).alias(f"{name} margin"))
            # The odds of the less likely class neither overflow nor round to 1.
            .with_columns((-margin.abs()).exp().alias(f"{name} odds"))
            .with_columns((odds / (1 + odds)).alias(f"{name} unlikely"))
        )
        miss = pl.when(margin < 0).then(1 - unlikely).otherwise(unlikely)
        return staged, cls(
            sign * miss, unlikely * (1 - unlikely), (1 + odds).log() - margin.clip(None, 0)
        )


def of_segment(values: pl.Series) -> pl.Expr:
    """Look up, for each row, the item of `values` at the row's segment number."""
    if values.len() == 1:
        return pl.lit(values.item(), values.dtype)
    return pl.col("segment").map_batches(values.gather, values.dtype, is_elementwise=True)


def _sums(rows: pl.DataFrame, fits: pl.DataFrame, is_free: bool) -> pl.LazyFrame:
    """Sum the loss, gradient and information of each fit that has not yet converged."""
    x, open_rows = pl.col("x"), rows.lazy()
    if not fits["is_open"].all():
        open_rows = open_rows.filter(of_segment(fits["is_open"]))
    log_odds = of_segment(fits["level"]) + of_segment(fits["slope"]) * x
    with_odds, at_trial = Fitted.at(open_rows, log_odds, "trial")
    fitted = at_trial._asdict()
    if "weight" in rows:
        fitted = {name: value * pl.col("weight") for name, value in fitted.items()}
    residual, information, loss = map(pl.col, Fitted._fields)
    sums = {"loss": loss, "g0": residual, "h0": information}
    if is_free:
        sums |= {"g1": residual * x, "h1": information * x, "h2": information * x * x}
    totals = {name: value.sum() for name, value in sums.items()}
    terms = with_odds.with_columns(**fitted)
    if fits.height == 1:
        return terms.select(**totals, segment=pl.lit(0, pl.get_index_type()))
    return terms.group_by("segment").agg(**totals)


def _length(level: pl.Expr, slope: pl.Expr) -> pl.Expr:
    """Estimate the most that this change of level and slope moves any row's log odds."""
    return level.abs() + slope.abs() * pl.col("reach")


def _next(fits: pl.LazyFrame, is_free: bool) -> pl.LazyFrame:
    """Take Newton's step, or go back half of the last step if that made the fit worse."""
    level, slope, g0, h0, pivot = map(pl.col, ["level", "slope", "g0", "h0", "pivot"])
    g1, h1, h2 = (pl.col(name) if is_free else pl.lit(0.0) for name in ["g1", "h1", "h2"])
    turn = ratio(g1 - pivot * g0, h2 - pivot * h1) if is_free else pl.lit(0.0)
    newton = {"level": ratio(g0, h0) - pivot * turn, "slope": turn}
    length, is_better = _length(**newton), reaches(pl.col("least_loss"), pl.col("loss"))
    shortening = ((_LONGEST_FIRST_STEP + _length(level, slope)) / length).clip(0, 1)
    steps = {
        f"{name}_step": pl.when(is_better)
        .then(step * shortening)
        .otherwise(pl.col(f"{name}_step") / 2)
        for name, step in newton.items()
    }
    direction = pl.when(is_better).then(1).otherwise(-1)
    has_converged = (is_better & (length < _CONVERGED)).fill_null(False)
    return (
        fits.with_columns(pivot=ratio(h1, h0))
        .with_columns(**steps, has_converged=has_converged)
        .with_columns(
            level=level + direction * pl.col("level_step"),
            slope=slope + direction * pl.col("slope_step"),
            least_loss=pl.min_horizontal("least_loss", "loss"),
        )
        .with_columns(
            is_open=(~pl.col("has_converged") & (level + slope).is_finite()).fill_null(False)
        )
    )


def fit(rows: pl.DataFrame, starts: pl.DataFrame, *, is_free: bool) -> pl.DataFrame:
    """Give every segment's `level`, `slope` and `pivot`, or nulls without a fit.

    `starts` has a row for each segment: a first `level` and `slope`, half the range of x as
    `reach`, and whether a fit exists as `is_open`. The slope moves only if it `is_free`. The pivot
    is the x at which the errors of the level and of the slope are uncorrelated.
    """
    fits = starts.with_row_index("segment").with_columns(
        level_step=0.0, slope_step=0.0, pivot=0.0, least_loss=math.inf, has_converged=False
    )
    for _ in range(_MOST_STEPS):
        if not fits["is_open"].any():
            break
        stepped = _next(fits.lazy().join(_sums(rows, fits, is_free), "segment"), is_free)
        others = fits.filter(~pl.col("is_open"))
        fits = pl.concat([stepped.select(fits.columns).collect(), others]).sort("segment")
    return fits.select(pl.when("has_converged").then(pl.col("level", "slope", "pivot")))


def summary(rows: pl.DataFrame) -> pl.DataFrame:
    """Replace the rows of a class whose x is nearly the same by two, with their mean and variance.

    The sums of a fit then keep about nine digits, unless its curve bends sharply inside a cell.
    Rows without an x are merged by their `score`, which is 0 or 1.
    """
    place, inside, weight = pl.col("x") * _CELLS_PER_UNIT, pl.col("inside"), pl.col("weight")
    moments = {"weight": pl.lit(1.0), "mean": inside, "square": inside * inside}
    if "weight" in rows:
        sums = {name: (weight * value).sum() for name, value in moments.items()}
    else:
        sums = {name: value.sum() for name, value in moments.items()} | {"weight": pl.len()}
    cell = place.floor().cast(pl.Int32)
    cells = (
        rows.lazy()
        .with_columns(cell=cell, inside=place - cell)
        .group_by("segment", "label", "cell", is_high=pl.col("score") == 1)
        .agg(**sums)
    )
    mean = pl.col("mean") / weight
    spread = (pl.col("square") / weight - mean * mean).clip(0).sqrt()
    x = (pl.col("cell") + mean + pl.col("side") * spread) / _CELLS_PER_UNIT
    score = (1 / (1 + (-x).exp())).fill_null(pl.col("is_high").cast(pl.Float64))
    sides = cells.join(pl.LazyFrame({"side": [-1, 1]}), how="cross")
    return sides.select("segment", "label", score=score, weight=weight / 2, x=x).collect()
