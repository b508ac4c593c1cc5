"""Core one: the four counts of a confusion table."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import polars as pl

from binmetrics._arguments import Column, Threshold
from binmetrics._inputs import Rows, predicted_rows


def ratio(numerator: pl.Expr, denominator: pl.Expr) -> pl.Expr:
    """Null, not NaN or infinity, where the denominator is 0."""
    return numerator / pl.when(denominator != 0).then(denominator)


def field(name: str) -> pl.Expr:
    """A field of the struct at hand inside `list.eval` or `list.agg`."""
    return pl.element().struct.field(name)


class Counts(NamedTuple):
    tp: pl.Expr
    fp: pl.Expr
    fn: pl.Expr
    tn: pl.Expr

    @classmethod
    def of(cls, rows: Rows) -> "Counts":
        actual, predicted = rows.label, rows.output
        return cls(
            tp=rows.total(actual & predicted),
            fp=rows.total(~actual & predicted),
            fn=rows.total(actual & ~predicted),
            tn=rows.total(~actual & ~predicted),
        )

    @classmethod
    def read(cls, column: Callable[[str], pl.Expr] = pl.col, prefix: str = "") -> "Counts":
        return cls(*(column(prefix + name) for name in cls._fields))

    @property
    def n(self) -> pl.Expr:
        return (self.tp + self.fn) + (self.fp + self.tn)

    def named(self, prefix: str = "") -> dict[str, pl.Expr]:
        return {prefix + name: count for name, count in self._asdict().items()}

    def as_floats(self) -> "Counts":
        """For formulas: products of integer counts overflow."""
        return Counts(*(count.cast(pl.Float64) for count in self))

    def apply(self, formula: "Formula") -> pl.Expr:
        """`formula` of these counts. Each is computed once if the formula uses it, else never."""
        used = formula(Counts.read()).meta.root_names()
        counts = pl.struct(
            count.alias(name) for name, count in self.named().items() if name in used
        )
        return pl.concat_list(counts).list.eval(formula(Counts.read(field))).list.first()


Formula = Callable[[Counts], pl.Expr]


class Metric(Protocol):
    """An aggregate of the confusion table."""

    __name__: str

    def __call__(
        self,
        y_true: Column,
        y_pred: Column,
        *,
        threshold: Threshold | None = None,
        weight: Column | None = None,
    ) -> pl.Expr: ...


def metric(formula: Formula, name: str | None = None, doc: str | None = None) -> Metric:
    """Turn a documented formula over the counts into a public aggregate."""

    def aggregate(
        y_true: Column,
        y_pred: Column,
        *,
        threshold: Threshold | None = None,
        weight: Column | None = None,
    ) -> pl.Expr:
        rows = predicted_rows(y_true, y_pred, threshold, weight)
        return rows.guard(Counts.of(rows).apply(formula)).alias(aggregate.__name__)

    aggregate.__name__ = aggregate.__qualname__ = name or formula.__name__
    aggregate.__module__ = "binmetrics"
    aggregate.__doc__ = doc or formula.__doc__
    return aggregate


@metric
def tp(c: Counts) -> pl.Expr:
    """True positives: positives that were predicted positive."""
    return c.tp


@metric
def fp(c: Counts) -> pl.Expr:
    """False positives: negatives that were predicted positive."""
    return c.fp


@metric
def fn(c: Counts) -> pl.Expr:
    """False negatives: positives that were predicted negative."""
    return c.fn


@metric
def tn(c: Counts) -> pl.Expr:
    """True negatives: negatives that were predicted negative."""
    return c.tn


@metric
def positives(c: Counts) -> pl.Expr:
    """Usable rows with a positive label: tp + fn."""
    return c.tp + c.fn


@metric
def negatives(c: Counts) -> pl.Expr:
    """Usable rows with a negative label: fp + tn."""
    return c.fp + c.tn


@metric
def confusion_counts(c: Counts) -> pl.Expr:
    """A struct of tp, fp, fn and tn."""
    return pl.struct(**c._asdict())
