"""The exact binomial tail, for counts that are too few for Wilson's interval and the z test.

Camp and Paulson's approximation is close, but too heavy far out with few events. There the bound
(e * expected / events) ^ events / sqrt(2π * events) is closer, so the lesser of the two is taken.
Neither needs whole numbers.
"""

import math

import polars as pl

from binmetrics._core.table import prefixed
from binmetrics._inference.formulas import Uncertainty, two_sided_p


def with_exact_limits(
    frame: pl.LazyFrame, p: pl.Expr, n: pl.Expr, critical: pl.Expr, prefix: str
) -> pl.LazyFrame:
    """Add Clopper and Pearson's `Estimate` of a proportion of `n` rows."""
    tail, p_given = pl.col("tail"), pl.col(prefix + "value")
    # The upper limit is the lower one of the other outcome, so each step works on both.
    sides = {"low": p_given, "high": 1 - p_given}
    terms, limits = dict[str, pl.Expr](), dict[str, pl.Expr]()
    for side, share in sides.items():
        events, a, b = (pl.col(f"{side} {name}") for name in ("events", "a", "b"))
        terms |= prefixed(
            f"{side} ", events=share * n, a=1 / (9 * share * n), b=1 / (9 * ((1 - share) * n + 1))
        )
        room = (1 - a) ** 2 - a * critical**2
        root = ((1 - a) * (1 - b) + critical * (a * (1 - b) ** 2 + b * room).sqrt()) / room
        approximate = pl.when(a < 1, room > 0).then(1 / (1 + a / b * root**3))
        by_bound = share / math.e * (tail * (math.tau * events).sqrt()) ** (1 / events)
        limits[side] = pl.max_horizontal(approximate, by_bound)
    low, high = limits["low"].clip(0, p_given), (1 - limits["high"]).clip(p_given, 1)
    return (
        frame.with_columns(p.alias(prefix + "value"), tail=two_sided_p(critical) / 2)
        .with_columns(**terms)
        .with_columns(**prefixed(prefix, low=low, high=high))
    )


def with_binomial_test(
    frame: pl.LazyFrame, claimed: pl.Expr, uncertainty: Uncertainty
) -> pl.LazyFrame:
    """Add the two-sided `p_value` of a proportion against the `claimed` rate.

    It is twice the smaller tail. The frame must have `value`, `size`, `freedom` and `critical`.
    """
    value, n = pl.col("value"), pl.col("size")
    # A rate under the claim is an excess of the other outcome.
    seen, chance = (
        pl.when(value > claimed).then(share).otherwise(1 - share) for share in (value, claimed)
    )
    events, p, root = pl.col("events"), pl.col("chance"), pl.col("root")
    others = n - events + 1
    a, b = 1 / (9 * events), 1 / (9 * others)
    z = ((1 - a - root * (1 - b)) / (a + b * root * root).sqrt()).clip(0)
    bound = 2 * (math.e * n * p / events) ** events / (math.tau * events).sqrt()
    if uncertainty.is_clustered:
        # The bound knows nothing of Student's t, so here it only rules out what cannot happen.
        bound = pl.when(p == 0, events > 0).then(0.0)
    p_value = pl.min_horizontal(uncertainty.p_value(pl.col("z"), pl.col("freedom")), bound)
    return (
        frame.with_columns(events=seen * n, chance=chance)
        .with_columns(root=(others * p / (events * (1 - p))).cbrt())
        .with_columns(z=pl.when(events > 0, p < 1).then(z).otherwise(0 * n))
        .with_columns(p_value=pl.when(pl.col("critical").is_not_null(), n > 0).then(p_value))
    )
