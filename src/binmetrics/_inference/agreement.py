"""Intervals for `mcc` and `cohen_kappa`, by the delta method.

Each rate has a slope in each cell of the confusion table: its derivative by that cell's share. To
first order, the rate's error is the mean over all rows of the slope in the row's cell.
"""

from collections.abc import Iterable

import polars as pl

from binmetrics._core.arithmetic import ratio
from binmetrics._core.catalog import rate
from binmetrics._core.counts import Counts
from binmetrics._inference.clusters import Part
from binmetrics._inference.formulas import Limits, Uncertainty
from binmetrics._inference.means import Evidence, Mean, Sample

NAMES = ("mcc", "cohen_kappa")
_SHARES = Counts.read(prefix="share_")


def _dot(a: Iterable[pl.Expr], b: Iterable[pl.Expr]) -> pl.Expr:
    return pl.sum_horizontal((x * y for x, y in zip(a, b, strict=True)), ignore_nulls=False)


def _slopes(name: str) -> Counts:
    s, value = _SHARES, pl.col(name)

    def slope(sign: int, opposite: pl.Expr, actual: pl.Expr, predicted: pl.Expr) -> pl.Expr:
        if name == "mcc":
            spread = (s.positives * s.negatives * s.selected * s.unselected).sqrt()
            return ratio(sign * opposite, spread) - value * (1 / actual + 1 / predicted) / 2
        by_chance = s.selected * s.negatives + s.unselected * s.positives
        return ratio(2 * sign * opposite - value * (1 + sign * (1 - actual - predicted)), by_chance)

    return Counts(
        tp=slope(1, s.tn, s.positives, s.selected),
        fp=slope(-1, s.fn, s.negatives, s.selected),
        fn=slope(-1, s.fp, s.positives, s.unselected),
        tn=slope(1, s.tp, s.negatives, s.unselected),
    )


def with_slopes(frame: pl.LazyFrame, names: list[str], counts: Counts) -> pl.LazyFrame:
    """Add each cell's share of `counts`, and each named rate with its slopes at those shares."""
    if not names:
        return frame
    shares = Counts(*(ratio(count, counts.n) for count in counts))
    frame = frame.with_columns(**shares.named("share_"))
    for name in names:
        frame = frame.with_columns(rate(name, _SHARES)).with_columns(**_slopes(name).named(name))
    return frame


def _row_variance(name: str) -> pl.Expr:
    return _dot((slope**2 for slope in Counts.read(prefix=name)), _SHARES)


def as_mean(name: str, uncertainty: Uncertainty) -> Mean:
    """Describe a rate as a `Mean` of its slopes. Call `with_slopes` on the plain counts first."""
    sample, slopes = Sample.read(), Counts.read(prefix=name)
    totals, squares, cluster = sample.totals, sample.squares, sample.cluster
    # A row counts by how much its cell moves the rate. The tiny term makes all rows count alike in
    # a perfect table, where every slope is 0.
    matters = [slope**2 + 1e-12 for slope in slopes]
    whole = _dot(matters, totals)
    n = uncertainty.size(totals.n, totals.n * ratio(_dot(matters, squares), whole))
    part = Part(_dot(slopes, cluster) / totals.n, ratio(_dot(matters, cluster), whole))
    cells = sample.cells(slopes, totals.n, uncertainty)
    return Mean(pl.lit(None, pl.Float64), n, _row_variance(name), part, cells)


def smoothed(size: pl.Expr) -> Counts:
    """Scale the counts to `size` rows, and add a quarter of a row to each."""
    counts = Counts.read()
    return Counts(*(ratio(count, counts.n) * size + 0.25 for count in counts))


def limits(name: str, own: Evidence, unused: Evidence) -> Limits:
    """Give a rate's limits, found on the scale of atanh. They are null if only one class occurs.

    Call `with_slopes` on the `smoothed` counts first.
    """
    value, counts = pl.col(name), Counts.read()
    error = ratio((_row_variance(name) / (own.size + 1)).sqrt(), 1 - value * value)
    margin = pl.when(counts.positives > 0, counts.negatives > 0).then(own.critical * error)
    return Limits((value.arctanh() - margin).tanh(), (value.arctanh() + margin).tanh())
