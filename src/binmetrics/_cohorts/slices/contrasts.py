"""Whether some rows have an event more often than others: the G-test, as a signed root."""

from typing import NamedTuple

import polars as pl

from binmetrics._core.arithmetic import ratio
from binmetrics._core.inputs import Rows
from binmetrics._core.table import prefixed
from binmetrics._inference.formulas import Uncertainty

_NOTHING_LEFT = 1e-12  # of a sum of weights, after taking the same weights away in another order


class Sums(NamedTuple):
    """The weight of the rows with an error and of the others, and the same for squared weights."""

    errors: pl.Expr
    others: pl.Expr
    error_squares: pl.Expr
    other_squares: pl.Expr

    @classmethod
    def of(cls, rows: Rows) -> "Sums":
        """Of rows whose label says whether they are an error."""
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

    def worth(self, uncertainty: Uncertainty) -> pl.Expr:
        """Less than Kish's size where the errors happen to have the large sampling weights."""
        if uncertainty.weight_kind != "sampling":
            return self.size(uncertainty)
        spread = (1 - self.rate) ** 2 * self.error_squares + self.rate**2 * self.other_squares
        return pl.min_horizontal(self.size(uncertainty), ratio(self.errors * self.others, spread))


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
    """Adds the z by which `part` has more errors than the rest of `whole`, or 0 if it has not."""
    own, rest = Sums.read("own_"), Sums.read("rest_")
    sides = {
        "a": own.rate,
        "n_a": own.worth(uncertainty),
        "b": rest.rate,
        "n_b": rest.worth(uncertainty),
    }
    return (
        frame.with_columns(**part.named("own_"), **whole.without(part).named("rest_"))
        .with_columns(**prefixed("side_", **sides))
        .with_columns(_signed_root(*(pl.col("side_" + side) for side in sides)).alias(name))
        .drop(pl.selectors.starts_with("own_", "rest_", "side_"))
    )
