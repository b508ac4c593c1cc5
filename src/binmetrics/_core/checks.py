"""Raising an error about the data from inside a query.

Each rule gives a "problem": an aggregate that is a message if some row breaks the rule, and null
otherwise. Raising once on that aggregate costs far less than raising row by row.
"""

from dataclasses import dataclass

import polars as pl
import polars.selectors as cs

from binmetrics._core.arithmetic import ROUNDING
from binmetrics._core.dtypes import NUMERIC, as_float

NO_PROBLEM = pl.lit(None, pl.String)


@dataclass(frozen=True)
class Checked:
    value: pl.Expr
    problem: pl.Expr  # For each group of rows, this is an error's message or null.


class DataError(ValueError):
    """An error about the rows, which keeps only the first paragraph of its message.

    Polars rebuilds an error that is raised inside a query, with the whole failing expression
    appended as further paragraphs. Ours run to thousands of characters, and would bury the message.
    """

    def __init__(self, message: str) -> None:
        super().__init__(message.partition("\n\n")[0])


def _raise_first(problems: pl.Series) -> pl.Series:
    if problems.null_count() < problems.len():
        raise DataError(f"binmetrics: {problems.drop_nulls()[0]}")
    return problems.is_null()


def first_problem(*problems: pl.Expr) -> pl.Expr:
    """Give the first problem that is not null. Rules that cannot fail are skipped, for speed."""
    possible = [problem for problem in problems if problem is not NO_PROBLEM] or [NO_PROBLEM]
    return possible[0] if len(possible) == 1 else pl.coalesce(possible)


def passes(*problems: pl.Expr) -> pl.Expr:
    """Give an expression that is true, or raises the first problem.

    Python is called once for all groups.
    """
    return first_problem(*problems).map_batches(_raise_first, pl.Boolean, is_elementwise=True)


def problem_if(is_bad: pl.Expr, message: str) -> pl.Expr:
    return pl.when(is_bad).then(pl.lit(message))


def unsteady(raw: pl.Expr, argument: str, types: cs.Selector = NUMERIC) -> pl.Expr:
    """Find the problem of an input that differs each time it is computed, as a shuffle does.

    Polars computes an expression anew at each use, so comparing it with itself shows that.
    """
    if raw.meta.is_column() or raw.meta.is_literal():
        return NO_PROBLEM
    value = as_float(raw, types)
    # A sum inside it may differ in its last digits, which does no harm.
    is_close = value.is_close(value, rel_tol=ROUNDING, abs_tol=ROUNDING, nans_equal=True)
    return problem_if(
        (~is_close | (value.is_null() != value.is_null())).any(),
        f"{argument} gives other values each time. Add it as a column with with_columns first.",
    )


def multipliable(total: pl.Expr) -> pl.Expr:
    """Give a sum of weights, or raise if a product of three could leave the range of a float."""
    out_of_range = problem_if(
        (total > 0) & ~total.is_between(1e-100, 1e100),
        "This table needs sums of weights from 1e-100 to 1e100. Multiply weight by a constant.",
    )
    return pl.when(passes(out_of_range)).then(total)
