"""Intervals and tests, as formulas over a few numbers per segment."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from binmetrics._core.arguments import Column, WeightKind, as_confidence, check_weight_kind
from binmetrics._core.arithmetic import ratio, reaches
from binmetrics._core.checks import multipliable
from binmetrics._core.table import over, prefixed
from binmetrics._inference.student import normal_critical_value, student_critical_value, student_p


@dataclass(frozen=True)
class Uncertainty:
    """The checked arguments that decide how a table's intervals and tests are computed."""

    confidence: float
    weight_kind: WeightKind | None  # This is None without a weight.
    is_clustered: bool
    is_exact: bool = False  # If true, a proportion with few events gets exact limits.

    @classmethod
    def of(
        cls,
        confidence: float,
        weight: Column | None,
        kind: WeightKind | None,
        cluster: object,
    ) -> "Uncertainty":
        check_weight_kind(kind, is_needed=weight is not None)
        return cls(as_confidence(confidence), None if weight is None else kind, cluster is not None)

    @property
    def is_sampled(self) -> bool:
        return self.weight_kind in ("sampling", "amount")

    def critical_value(self, freedom: pl.Expr, among: pl.Expr | None = None) -> pl.Expr:
        """Give the normal critical value, or with clusters Student's on their `freedom`.

        The risk may be shared `among` a number of intervals that differs from row to row.
        """
        if self.is_clustered:
            return student_critical_value(self.confidence, freedom, among)
        return normal_critical_value(self.confidence, among)

    def p_value(self, z: pl.Expr, freedom: pl.Expr) -> pl.Expr:
        """Give the two-sided p-value of `z`: normal, or with clusters Student's."""
        return student_p(z, freedom) if self.is_clustered else two_sided_p(z)

    def size(self, total: pl.Expr, squares: pl.Expr) -> pl.Expr:
        """Count the rows that a sum of weights is worth.

        For sampling weights, that is Kish's size.
        """
        if self.weight_kind is None:
            return total
        if self.weight_kind == "frequency":
            return multipliable(total)
        return ratio(multipliable(total) * total, squares).fill_null(0)


def two_sided_p(z: pl.Expr) -> pl.Expr:
    """Give the two-sided normal p-value, erfc(|z| / sqrt(2)).

    The midpoint rule on its integral is right to 14 digits, even far into the tail.
    """
    x = z.abs() / math.sqrt(2)
    nodes = [(k + 0.5) / 2 for k in range(13)]
    terms = [math.exp(-t * t) / (t * t + x * x) for t in nodes]
    poles = pl.when(x < 2 * math.pi).then(2 / (1 + (4 * math.pi * x).exp())).otherwise(0)
    return (x / math.pi * (-x * x).exp() * pl.sum_horizontal(terms) + poles).clip(0, 1)


def chi_squared_p(statistic: pl.Expr, freedom: pl.Expr) -> pl.Expr:
    """Give the upper tail of the chi-squared distribution.

    It is a sum with one term for every two degrees of freedom, plus a normal tail if they are odd.
    """
    half, k = (statistic / 2).clip(1e-300), pl.element()
    powers = pl.int_ranges(freedom % 2, freedom, 2) / 2
    # Polars has no gamma function, so each factorial is built on the one before.
    factors = pl.when(k == 0).then(1).when(k == 0.5).then(math.gamma(1.5)).otherwise(k)
    log_terms = powers * half.log() - half - powers.list.eval(factors.log().cum_sum())
    terms = log_terms.list.eval(k.exp()).list.sum()
    tail = (freedom % 2 * two_sided_p(statistic.sqrt()) + terms).clip(0, 1)
    return pl.when(freedom > 0).then(tail)


class Limits(NamedTuple):
    low: pl.Expr
    high: pl.Expr


class Estimate(NamedTuple):
    value: pl.Expr
    low: pl.Expr
    high: pl.Expr

    @classmethod
    def read(cls, prefix: str = "") -> "Estimate":
        return cls(*(pl.col(prefix + name) for name in cls._fields))

    def named(self, prefix: str = "") -> dict[str, pl.Expr]:
        return prefixed(prefix, **self._asdict())

    @property
    def limits(self) -> Limits:
        return Limits(self.low, self.high)


def finite_factor(log_margin: pl.Expr) -> pl.Expr:
    """Turn a margin on the log scale into a factor, capped so that it cannot overflow."""
    return log_margin.clip(0, 600).exp()


def wilson(p: pl.Expr, n: pl.Expr, critical: pl.Expr) -> Estimate:
    k = critical * critical / n

    def low(p: pl.Expr) -> pl.Expr:
        """Compute the lower limit in a rearranged form, which is exactly 0 at p = 0."""
        return p * p / (p + k / 2 + (k * p * (1 - p) + k * k / 4).sqrt())

    return Estimate(p, low(p).clip(0, p), (1 - low(1 - p)).clip(p, 1))


def lesser(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """Give the lesser of two values, or null if either is null."""
    return pl.when(a <= b).then(a).when(b < a).then(b)


def greater(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """Give the greater of two values, or null if either is null."""
    return pl.when(a >= b).then(a).when(b > a).then(b)


def margin(one: pl.Expr, other: pl.Expr, correlation: pl.Expr | float) -> pl.Expr:
    """Combine the margins of two correlated terms into the margin of their difference."""
    return (one * one - 2 * correlation * one * other + other * other).clip(0).sqrt()


def mover_difference(a: Estimate, b: Estimate, correlation: pl.Expr | float) -> Estimate:
    """Give the interval of a - b from the two figures' own limits, by the MOVER method."""
    difference = a.value - b.value
    return Estimate(
        difference,
        difference - margin(a.value - a.low, b.high - b.value, correlation),
        difference + margin(a.high - a.value, b.value - b.low, correlation),
    )


def newcombe(a: Estimate, b: Estimate, correlation: pl.Expr | float) -> Estimate:
    """Give Newcombe's interval for the difference of two proportions."""
    difference, low, high = mover_difference(a, b, correlation)
    return Estimate(difference, low.clip(-1, 1), high.clip(-1, 1))


def mover_low(a: Estimate, b: Estimate, correlation: pl.Expr | float) -> pl.Expr:
    """Give the lower limit of a / b from the two proportions' own limits, by the MOVER method.

    The usual formula is multiplied by its conjugate, which removes its pole at b.high = 2 *
    b.value.
    """
    product = a.value * b.value - correlation * (a.value - a.low) * (b.high - b.value)
    below = a.low * (2 * a.value - a.low)
    root = (product * product - below * b.high * (2 * b.value - b.high)).clip(0).sqrt()
    return pl.when(below == 0).then(0.0).otherwise(below / (product + root))


def mover_ratio(a: Estimate, b: Estimate, correlation: pl.Expr | float) -> Estimate:
    """Give the interval of a / b from the two proportions' own limits.

    Where b alone is 0, the ratio has no value and no upper limit, but it still has a lower one.
    """
    when_known = pl.when(a.value + b.value > 0, a.low.is_not_null(), b.low.is_not_null())
    return Estimate(
        ratio(a.value, b.value),
        when_known.then(mover_low(a, b, correlation)),
        when_known.then(ratio(pl.lit(1), mover_low(b, a, correlation))),
    )


def pooled_z(
    a: pl.Expr,
    n_a: pl.Expr,
    b: pl.Expr,
    n_b: pl.Expr,
    correlation: pl.Expr | float,
    n_rows: pl.Expr | None = None,
) -> pl.Expr:
    """Give the z statistic of two proportions, or null where an expected count is under 5.

    The expected counts are taken among `n_rows` rows, which defaults to the lesser of the two
    sizes.
    """
    n_rows = pl.min_horizontal(n_a, n_b) if n_rows is None else n_rows
    pooled = (a * n_a + b * n_b) / (n_a + n_b)
    least_expected = n_rows * pl.min_horizontal(pooled, 1 - pooled)
    error = (pooled * (1 - pooled)).sqrt() * margin(n_a**-0.5, n_b**-0.5, correlation)
    return pl.when(reaches(least_expected, 5)).then(ratio(a - b, error))


def holm(frame: pl.LazyFrame, family: list[str]) -> pl.LazyFrame:
    """Add Holm's `p_adjusted` within each `family`. A null `p_value` does not count as a test."""
    p = pl.col("p_value")
    scaled = p * over(p.rank("max", descending=True), family)
    return frame.with_columns(p_adjusted=scaled.clip(0, 1)).with_columns(
        pl.col("p_adjusted").cum_max().over(family or None, order_by=p)
    )
