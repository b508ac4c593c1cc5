"""Student's t distribution to five digits, for degrees of freedom that differ from row to row.

Craig wrote the two-sided p-value as the mean of (1 + t² / (freedom sin² θ)) ^ (-freedom / 2) over θ
from 0 to π / 2. We use that form, as it needs no gamma function and has no special cases.
"""

import math
from statistics import NormalDist

import polars as pl

from binmetrics._core.table import field

# We use the midpoint rule with θ = (s - sin s) / 2, which crowds the nodes where the integrand is
# steep.
_NODES = [(k + 0.5) / 16 * math.pi for k in range(16)]
_NUDGE = 1.001


def _bounded(freedom: pl.Expr) -> pl.Expr:
    """Clip the degrees of freedom.

    With fewer an interval spans everything, and with more t is normal.
    """
    return freedom.cast(pl.Float64).clip(0.25, 1e6)


def _p(t: pl.Expr, freedom: pl.Expr) -> pl.Expr:
    scaled, power = t * t / freedom, -freedom / 2
    terms = (
        (1 - math.cos(s))
        / len(_NODES)
        * (1 + scaled / math.sin((s - math.sin(s)) / 2) ** 2) ** power
        for s in _NODES
    )
    return pl.sum_horizontal(terms, ignore_nulls=False)


def student_p(t: pl.Expr, freedom: pl.Expr) -> pl.Expr:
    """Give the two-sided p-value of `t`."""
    return _p(t, _bounded(freedom)).clip(0, 1)


def normal_critical_value(confidence: float, among: pl.Expr | None = None) -> pl.Expr:
    """Give the z whose two-sided p-value is 1 - `confidence`, divided by `among` if it is given."""

    def z(level: float) -> float:
        return -NormalDist().inv_cdf((1 - level) / 2)

    def of_counts(counts: pl.Series) -> pl.Series:
        """Compute z once for each distinct count. There are few, so Python has little to do."""
        values = {count: z(1 - (1 - confidence) / count) for count in counts.unique()}
        # Polars 1 ignores the return type if there are no rows.
        return counts.replace_strict(values, return_dtype=pl.Float64).cast(pl.Float64)

    if among is None:
        return pl.lit(z(confidence))
    return among.map_batches(of_counts, pl.Float64, is_elementwise=True)


def student_critical_value(
    confidence: float, freedom: pl.Expr, among: pl.Expr | None = None
) -> pl.Expr:
    """Give Student's critical value, by three secant steps on the logs of t and of its p-value."""
    risk = pl.lit(1 - confidence) if among is None else 1 - (1 - (1 - confidence) / among)
    z, bounded = normal_critical_value(confidence, among).clip(0.001), _bounded(freedom)
    t, alpha = field("t"), field("alpha")
    with_p = pl.element().struct.with_fields(
        p=_p(t, field("freedom")), nudged_p=_p(t * _NUDGE, field("freedom"))
    )
    nudges = (field("p") / alpha).log() / (field("p") / field("nudged_p")).log()
    start = pl.struct(
        t=z * (z * z / 4 / bounded).exp(),
        freedom=bounded,
        alpha=risk.clip(0, 0.999),  # Nearer to 1, p is too flat to follow.
    )
    # Inside a list of one struct, each step is computed once however often the next one uses it.
    guess = pl.concat_list(start)
    for _ in range(3):
        step = pl.struct(field("freedom"), alpha, t=t * _NUDGE**nudges)
        guess = guess.list.eval(with_p).list.eval(step)
    return guess.list.first().struct.field("t")
