"""Arithmetic that gives null for an undefined result, and comparisons that allow for rounding."""

import polars as pl

# The last digits of a sum of weights depend on the order of its rows. Over tens of millions of rows
# they stay within this share of the sum, so sums and quotients that lie closer count as equal.
ROUNDING = 1e-9
WHOLE_FLOATS = 2**52  # From here on, a float has no fraction.


def ratio(numerator: pl.Expr, denominator: pl.Expr) -> pl.Expr:
    """Divide, and give null in place of NaN or infinity where the denominator is 0."""
    return numerator / pl.when(denominator != 0).then(denominator)


def reaches(value: pl.Expr | float, bound: pl.Expr | float) -> pl.Expr:
    """Tell whether `value` is at least `bound`, or falls short of it only by rounding."""
    left, right = (one if isinstance(one, pl.Expr) else pl.lit(one) for one in (value, bound))
    return left >= right - ROUNDING * right.abs()


def grid_point(step: pl.Expr, steps: int) -> pl.Expr:
    """Give the float that is nearest to step / steps."""
    # Polars divides by a constant through its reciprocal, which makes 3 / 10 exceed 0.3.
    return step / (step * 0 + steps)
