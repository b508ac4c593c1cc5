"""The four counts of a confusion table, and aggregates that are a formula over them."""

from collections.abc import Callable, Container
from typing import NamedTuple, Protocol, cast

import polars as pl

from binmetrics._core.arguments import Column, Threshold
from binmetrics._core.calls import explains_aggregate
from binmetrics._core.inputs import Rows, predicted_rows
from binmetrics._core.table import field, prefixed


class Counts(NamedTuple):
    tp: pl.Expr
    fp: pl.Expr
    fn: pl.Expr
    tn: pl.Expr

    @classmethod
    def cells(cls, actual: pl.Expr, predicted: pl.Expr) -> "Counts":
        """Tell, for each of the four cells, whether a row is in it."""
        return cls(
            tp=actual & predicted,
            fp=~actual & predicted,
            fn=actual & ~predicted,
            tn=~actual & ~predicted,
        )

    @classmethod
    def of(cls, rows: Rows) -> "Counts":
        return cls(*map(rows.total, cls.cells(rows.label, rows.output)))

    @classmethod
    def read(cls, column: Callable[[str], pl.Expr] = pl.col, prefix: str = "") -> "Counts":
        return cls(*(column(prefix + name) for name in cls._fields))

    @property
    def positives(self) -> pl.Expr:
        return self.tp + self.fn

    @property
    def negatives(self) -> pl.Expr:
        return self.fp + self.tn

    @property
    def selected(self) -> pl.Expr:
        return self.tp + self.fp

    @property
    def unselected(self) -> pl.Expr:
        return self.fn + self.tn

    @property
    def n(self) -> pl.Expr:
        return self.positives + self.negatives

    def named(self, prefix: str = "") -> dict[str, pl.Expr]:
        return prefixed(prefix, **self._asdict())

    def as_floats(self) -> "Counts":
        """Cast the counts to floats, as products of integers can overflow in a formula."""
        return Counts(*(count.cast(pl.Float64) for count in self))

    def at(self, prevalence: float | None, totals: "Counts | None" = None) -> "Counts":
        """Rescale the classes to this share of positives. All four are null if a class is absent.

        With `totals`, rescale by the factors that those counts need.
        """
        if prevalence is None:
            return self
        totals = totals or self
        n = pl.when(totals.positives > 0, totals.negatives > 0).then(totals.n)
        classes = [(totals.positives, prevalence), (totals.negatives, 1 - prevalence)] * 2
        cells = zip(self, classes, strict=True)
        return Counts(*(count * (share * n / own) for count, (own, share) in cells))

    def apply(self, formula: "Formula") -> pl.Expr:
        """Apply `formula`, computing each count that it uses once, and the others not at all."""
        used = formula(Counts.read()).meta.root_names()
        counts = pl.struct(
            count.alias(name) for name, count in self.named().items() if name in used
        )
        # Inside a list of one struct, Polars cannot repeat the aggregates for each use.
        return pl.concat_list(counts).list.eval(formula(Counts.read(field))).list.first()


Formula = Callable[[Counts], pl.Expr]


class Aggregate(Protocol):
    """An aggregate over the confusion table, for `select`, `group_by`, `over` and `rolling`.

    Args:
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_pred: The predictions in the same form, or scores if there is a `threshold`.
        threshold: The lowest score that counts as a positive prediction: a number, or a column.
        weight: Each row's weight. Weight 3 is three rows.

    Returns:
        An expression named after the function. Rows with a null are left out.
    """

    __name__: str

    def __call__(
        self,
        y_true: Column | None,
        y_pred: Column | None,
        *,
        threshold: Threshold | None = None,
        weight: Column | None = None,
    ) -> pl.Expr: ...


def as_aggregate(
    formula: Formula,
    like: Callable[..., object] | None = None,
    needs: Container[str] = ("labels", "flags"),
) -> Aggregate:
    """Turn a formula into a public aggregate with its name and docstring, or those of `like`."""
    source = like or formula

    def given(column: Column | None, need: str) -> Column:
        """Put a constant in place of a column that is not needed, so that no row lacks it."""
        return pl.lit(1) if column is None and need not in needs else cast(Column, column)

    def function(
        y_true: Column | None,
        y_pred: Column | None,
        *,
        threshold: Threshold | None = None,
        weight: Column | None = None,
    ) -> pl.Expr:
        rows = predicted_rows(given(y_true, "labels"), given(y_pred, "flags"), threshold, weight)
        return rows.guard(Counts.of(rows).apply(formula)).alias(source.__name__)

    for attribute in ("__name__", "__qualname__", "__module__", "__doc__"):
        setattr(function, attribute, getattr(source, attribute))
    return explains_aggregate(function)
