"""Whether some rows have an event more often than others: the G-test, as a signed root."""

from typing import NamedTuple

import polars as pl

from binmetrics._core.arithmetic import ratio
from binmetrics._core.inputs import Rows
from binmetrics._core.table import prefixed
from binmetrics._inference.formulas import Uncertainty
from binmetrics._inference.tuned import MISSED_ROWS

# If a subtraction leaves less than this share of a sum of weights, it is only rounding.
_NOTHING_LEFT = 1e-12


class Side(NamedTuple):
    """One side of a test: a rate of errors, and the number of independent rows that it is worth."""

    rate: pl.Expr
    n: pl.Expr


class Sums(NamedTuple):
    """The weight of the rows with an error and of the others, and the same for squared weights."""

    errors: pl.Expr
    others: pl.Expr
    error_squares: pl.Expr
    other_squares: pl.Expr

    @classmethod
    def of(cls, rows: Rows) -> "Sums":
        """Sum rows whose label says whether they are an error."""
        return cls(*(r.total(side) for r in (rows, rows.squared) for side in (r.label, ~r.label)))

    @classmethod
    def read(cls, prefix: str = "") -> "Sums":
        return cls(*(pl.col(prefix + name) for name in cls._fields))

    def named(self, prefix: str = "") -> dict[str, pl.Expr]:
        return prefixed(prefix, **self._asdict())

    def without(self, part: "Sums") -> "Sums":
        return Sums(
            *(
                pl.when(a - b > _NOTHING_LEFT * a).then(a - b).otherwise(0)
                for a, b in zip(self, part, strict=True)
            )
        )

    @property
    def rate(self) -> pl.Expr:
        return ratio(self.errors, self.errors + self.others)

    def size(self, uncertainty: Uncertainty) -> pl.Expr:
        return uncertainty.size(self.errors + self.others, self.error_squares + self.other_squares)

    def _swapped(self) -> "Sums":
        return Sums(self.others, self.errors, self.other_squares, self.error_squares)

    def with_missed_others(self, whole: "Sums", uncertainty: Uncertainty) -> Side:
        """Describe these rows as the side of a test that has more errors.

        Under sampling weights, they can look bad just because the sample missed a few heavy rows
        without an error. So we add a few such rows. Each weighs the amount by which a correct row
        of the `whole` typically outweighs both an error of the `whole` and a row of this side.
        Heavy errors also make the rate less sure, which lowers its size.
        """
        if not uncertainty.is_sampled:
            return Side(self.rate, self.size(uncertainty))
        usual = pl.max_horizontal(
            ratio(whole.error_squares, whole.errors),
            ratio(self.error_squares + self.other_squares, self.errors + self.others),
        )
        missed = (ratio(whole.other_squares, whole.others) - usual).clip(0).fill_null(0)
        others = self.others + MISSED_ROWS * missed
        other_squares = self.other_squares + MISSED_ROWS * missed**2
        rate = ratio(self.errors, self.errors + others)
        spread = (1 - rate) ** 2 * self.error_squares + rate**2 * other_squares
        n = pl.min_horizontal(self.size(uncertainty), ratio(self.errors * others, spread))
        return Side(rate, n)

    def with_missed_errors(self, whole: "Sums", uncertainty: Uncertainty) -> Side:
        """Describe these rows as the side with fewer errors, which may have missed heavy errors."""
        if not uncertainty.is_sampled:
            return Side(self.rate, self.size(uncertainty))
        rate_of_others, n = self._swapped().with_missed_others(whole._swapped(), uncertainty)
        return Side(1 - rate_of_others, n)


def may_reach(z: float, part: Sums, whole: Sums, uncertainty: Uncertainty) -> pl.Expr:
    """Tell cheaply whether `with_z` could give at least `z`, from an upper bound on G."""
    rest = (whole.errors - part.errors) / (whole.errors + whole.others - part.errors - part.others)
    gap = part.rate - rest
    return (gap > 0) & (2 * part.size(uncertainty) * gap * gap >= z * z * rest * (1 - rest))


def _signed_root(a: pl.Expr, n_a: pl.Expr, b: pl.Expr, n_b: pl.Expr) -> pl.Expr:
    pooled = (a * n_a + b * n_b) / (n_a + n_b)

    def divergence(rate: pl.Expr) -> pl.Expr:
        shares = [(rate, pooled), (1 - rate, 1 - pooled)]
        return pl.sum_horizontal(pl.when(p > 0, q > 0).then(p * (p / q).log()) for p, q in shares)

    half_g = n_a * divergence(a) + n_b * divergence(b)
    return pl.when(a > b, n_a > 0, n_b > 0).then((2 * half_g).clip(0).sqrt()).otherwise(0.0)


def with_z(
    frame: pl.LazyFrame, name: str, part: Sums, whole: Sums, uncertainty: Uncertainty
) -> pl.LazyFrame:
    """Add the z by which `part` has a higher rate of errors than the rest of `whole`, or else 0."""
    own, rest = Sums.read("own_"), Sums.read("rest_")
    parent = Sums.read("parent_")
    a, n_a = own.with_missed_others(parent, uncertainty)
    b, n_b = rest.with_missed_errors(parent, uncertainty)
    sides = {"a": a, "n_a": n_a, "b": b, "n_b": n_b}
    return (
        frame.with_columns(**part.named("own_"), **whole.without(part).named("rest_"))
        .with_columns(**whole.named("parent_"))
        .with_columns(**prefixed("side_", **sides))
        .with_columns(_signed_root(*(pl.col("side_" + side) for side in sides)).alias(name))
        .drop(pl.selectors.starts_with("own_", "rest_", "parent_", "side_"))
    )
