"""Arithmetic that keeps null for undefined, and comparisons that last digits do not decide."""

import polars as pl

# The last digits of a sum of weights depend on the order of its rows. Over tens of millions of rows
# they stay within this share of the sum, so sums and quotients that lie closer count as equal.
ROUNDING = 1e-9
WHOLE_FLOATS = 2**52  # from here on, a float has no fraction


def ratio(numerator: pl.Expr, denominator: pl.Expr) -> pl.Expr:
    """Null, not NaN or infinity, where the denominator is 0."""
    return numerator / pl.when(denominator != 0).then(denominator)


def reaches(value: pl.Expr | float, bound: pl.Expr | float) -> pl.Expr:
    """At least `bound`, but for rounding."""
    left, right = (one if isinstance(one, pl.Expr) else pl.lit(one) for one in (value, bound))
    return left >= right - ROUNDING * right.abs()


def grid_point(step: pl.Expr, steps: int) -> pl.Expr:
    """The float nearest to step / steps."""
    # Polars divides by a constant through its reciprocal, which makes 3 / 10 exceed 0.3.
    return step / (step * 0 + steps)
