"""The rules for labels, scores, thresholds and weights. Each gives a `Checked` column."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import polars as pl
import polars.selectors as cs

from binmetrics._core.arguments import Column, Threshold, as_column, as_number
from binmetrics._core.checks import NO_PROBLEM, Checked, first_problem, passes, problem_if, unsteady
from binmetrics._core.dtypes import NUMERIC, as_float, has_type, in_precision_of

LARGEST_WEIGHT = 1e290  # This leaves room for a sum of weights to stay finite.


def for_each_row(column: pl.Expr, *others: pl.Expr) -> pl.Expr:
    """Repeat `column` for each row if all inputs are constants, which Polars takes for one row."""
    if any(one.meta.root_names() for one in (column, *others)):
        return column
    # `pl.select` has no columns and a length of 0, yet stands for one row.
    height = pl.max_horizontal(pl.len(), pl.coalesce(pl.all().len(), 1))
    copies = pl.when(*(one.len() == 1 for one in (column, *others))).then(height).otherwise(1)
    return column.repeat_by(copies).explode(empty_as_null=False)


def label(column: Column, argument: str, *, hint: str = "") -> Checked:
    raw = as_column(column, argument)
    types = NUMERIC | cs.boolean()
    number = as_float(raw, types)
    is_boolean = has_type(raw, cs.boolean())
    is_other = pl.when(is_boolean).then(False).otherwise(((number != 0) & (number != 1)).any())
    not_a_label = problem_if(
        ~has_type(raw, types) | is_other,
        f"{argument} must be Boolean, or numbers that are all 0 or 1: "
        f'say what is positive with a comparison, such as pl.col("label") == "fraud".{hint}',
    )
    return Checked(
        pl.when(is_boolean)
        .then(pl.when(is_boolean).then(raw).to_physical().cast(pl.Boolean))
        .otherwise(number == 1),
        first_problem(not_a_label, unsteady(raw, argument, types)),
    )


def _number(column: Column, argument: str) -> Checked:
    raw = as_column(column, argument)
    not_numeric = problem_if(~has_type(raw, NUMERIC), f"{argument} must be numeric: cast it first.")
    return Checked(as_float(raw), not_numeric)


def score(column: Column, argument: str) -> Checked:
    number = _number(column, argument)
    varies = unsteady(as_column(column, argument), argument)
    has_nan = problem_if(
        number.value.is_nan().any(),
        f"{argument} contains NaN. To leave those rows out, make them null with .fill_nan(None).",
    )
    return Checked(number.value, first_problem(number.problem, has_nan, varies))


def probability(column: Column, argument: str) -> Checked:
    scores = score(column, argument)
    out_of_range = problem_if(
        (~scores.value.is_between(0, 1)).any(),
        f"{argument} must hold probabilities, from 0 to 1. Divide percentages by 100.",
    )
    return Checked(scores.value, first_problem(scores.problem, out_of_range))


def amount(
    column: Column, argument: str, *, each_row: bool = False, where: pl.Expr | None = None
) -> Checked:
    """Check a weight, a cost or a count. With `each_row`, each row has its own problem.

    With `where`, only those rows are checked.
    """
    number = _number(column, argument)
    is_bad = ~number.value.is_between(0, LARGEST_WEIGHT)
    is_bad = is_bad if where is None else is_bad & where
    out_of_range = problem_if(
        is_bad if each_row else is_bad.any(),
        f"{argument} must not be negative, NaN or infinite, nor above 1e290.",
    )
    return Checked(number.value, first_problem(number.problem, out_of_range))


def prediction(
    column: Column,
    threshold: Threshold | None,
    argument: str = "y_pred",
    threshold_argument: str = "threshold",
) -> Checked:
    if threshold is None:
        return label(column, argument, hint=f" If it holds scores, pass a {threshold_argument}.")
    if isinstance(threshold, str | pl.Expr):
        cut = score(threshold, threshold_argument)
    else:
        cut = Checked(pl.lit(as_number(threshold, threshold_argument), pl.Float64), NO_PROBLEM)
    scores = score(column, argument)
    return Checked(
        scores.value >= in_precision_of(as_column(column, argument), cut.value),
        first_problem(scores.problem, cut.problem),
    )


def unlike_scales(one: str, other: str, threshold_argument: str) -> pl.Expr:
    """Find the problem of two models that would share a threshold, and may not share a scale."""
    is_outside = (~as_float(pl.col(name)).is_between(0, 1) for name in (one, other))
    return problem_if(
        pl.any_horizontal(is_outside).any(),
        f"Pass {threshold_argument}. The two models can share a threshold only if all their "
        "scores are from 0 to 1.",
    )


@dataclass(frozen=True)
class Rows:
    """Checked rows: a label, what the model said (a prediction or a score) and maybe a weight."""

    label: pl.Expr
    output: pl.Expr
    weight: pl.Expr | None
    problem: pl.Expr
    is_long: bool = False  # This is true if they are known to be many rows of one segment.
    # These are further weights by name, which the kernels that sort sum beside `weight`.
    more: Mapping[str, pl.Expr] = field(default_factory=dict)

    @classmethod
    def of(cls, y_true: Column, output: Checked, weight: Column | None) -> "Rows":
        truth = label(y_true, "y_true")
        problem = first_problem(truth.problem, output.problem)
        if weight is None:
            return cls(for_each_row(truth.value, output.value), output.value, None, problem)
        weights = amount(weight, "weight")
        varies = unsteady(as_column(weight, "weight"), "weight")
        return cls(
            for_each_row(truth.value, output.value, weights.value),
            output.value,
            weights.value,
            first_problem(problem, weights.problem, varies),
        )

    @property
    def is_complete(self) -> pl.Expr:
        complete = self.label.is_not_null() & self.output.is_not_null()
        return complete if self.weight is None else complete & self.weight.is_not_null()

    @property
    def is_usable(self) -> pl.Expr:
        """Tell whether a row has no null input, and a weight above 0."""
        return self.is_complete if self.weight is None else self.is_complete & (self.weight > 0)

    @property
    def n_missing(self) -> pl.Expr:
        return (~self.is_complete).sum().cast(pl.Int64)

    @property
    def squared(self) -> "Rows":
        return self if self.weight is None else replace(self, weight=self.weight * self.weight)

    def total(self, where: pl.Expr) -> pl.Expr:
        """Count the rows for which `where` is true, or sum their weights."""
        if self.weight is None:
            return where.sum().cast(pl.Int64)
        return (self.weight * where.cast(pl.Float64)).sum()

    def guard(self, aggregate: pl.Expr) -> pl.Expr:
        """Make `aggregate` raise an error if the rows break a rule."""
        return pl.when(passes(self.problem)).then(aggregate)


def paired_rows(y_true: Column, a: Checked, b: Checked, weight: Column | None) -> tuple[Rows, Rows]:
    """Check the rows of two models, and leave out of both any row that either model lacks."""
    problem = first_problem(a.problem, b.problem)
    is_paired = a.value.is_not_null() & b.value.is_not_null()
    first, second = (Checked(pl.when(is_paired).then(one.value), problem) for one in (a, b))
    return Rows.of(y_true, first, weight), Rows.of(y_true, second, weight)


def predicted_rows(
    y_true: Column, y_pred: Column, threshold: Threshold | None, weight: Column | None
) -> Rows:
    return Rows.of(y_true, prediction(y_pred, threshold), weight)


def scored_rows(y_true: Column, y_score: Column, weight: Column | None) -> Rows:
    return Rows.of(y_true, score(y_score, "y_score"), weight)


def probability_rows(y_true: Column, y_score: Column, weight: Column | None) -> Rows:
    return Rows.of(y_true, probability(y_score, "y_score"), weight)
