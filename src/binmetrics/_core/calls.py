"""Errors for a call of the wrong shape, where Python's own would not say what to write instead."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial, wraps
from typing import Any, TypeVar, cast

import polars as pl

from binmetrics._core.unstable import CAN_DEFER, when_planned

Function = TypeVar("Function", bound=Callable[..., Any])


def check_call(
    function: Callable[..., Any], arguments: Sequence[object], options: Mapping[str, object]
) -> None:
    """Raise an error that shows how to call `function`, if these arguments do not fit it."""
    signature = inspect.signature(function)
    try:
        signature.bind(*arguments, **options)
    except TypeError as error:
        shown = ", ".join(
            f"{name}=..." if parameter.kind is parameter.KEYWORD_ONLY else name
            for name, parameter in signature.parameters.items()
        )
        name = function.__name__
        raise TypeError(f"{name}(): {error}. Call it as {name}({shown}).") from None


def _same(expression: pl.Expr, column: pl.Expr) -> pl.Expr:
    return expression


def _columns_of(expression: pl.Expr) -> list[str]:
    return list(dict.fromkeys(expression.meta.root_names()))


def _folded(expression: pl.Expr) -> pl.Expr:
    """Show only an expression's columns until the query is planned.

    Polars 2 appends the whole expression to its error for a misspelt column, and ours are long.
    """
    if (
        CAN_DEFER
        and not expression.meta.has_multiple_outputs()
        and (names := _columns_of(expression))
    ):
        return when_planned(names, partial(_same, expression)).alias(expression.meta.output_name())
    return expression


def _of_model(
    function: Callable[..., pl.Expr], given: Mapping[str, object], argument: str, column: pl.Expr
) -> pl.Expr:
    return function(**{**given, argument: column}).alias(column.meta.output_name())


def _for_each_model(function: Callable[..., pl.Expr], given: Mapping[str, object]) -> pl.Expr:
    """Call `function`, once for each column if its predictions or scores are several."""
    argument = "y_pred" if "y_pred" in given else "y_score"
    models = given[argument]
    if not isinstance(models, pl.Expr) or not models.meta.has_multiple_outputs():
        return _folded(function(**given))
    if not CAN_DEFER:
        if not models.meta.is_column_selection():
            return function(**given)  # It may give one column, as `mean_horizontal` does.
        raise ValueError(
            f"Polars {pl.__version__} cannot take several columns or a selector as {argument}. "
            f"Upgrade it, or call {function.__name__} for each column's name."
        )
    build = partial(_of_model, function, given, argument)
    # A trial with a constant raises for a bad argument now, and finds the other columns.
    return when_planned([models, *_columns_of(build(pl.lit(0)))], build)


def explains_aggregate(function: Function) -> Function:
    """Let an expression take several models, and say how it is used if it is called as a table."""

    @wraps(function)
    def checked(*columns: Any, **options: Any) -> Any:
        name, first = function.__name__, columns[0] if columns else None
        if isinstance(first, pl.LazyFrame) or hasattr(type(first), "columns"):
            raise TypeError(
                f"{name} is an expression, and takes no frame. "
                f"With a Polars frame, write data.select(bm.{name}(...))."
            )
        if "by" in options:
            raise TypeError(
                f"{name} is an expression, and takes no by. "
                f"Write data.group_by(...).agg(bm.{name}(...))."
            )
        check_call(function, columns, options)
        given = inspect.signature(function).bind(*columns, **options).arguments
        return _for_each_model(function, given)

    return cast(Function, checked)
