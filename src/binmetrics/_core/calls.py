"""Errors for a call of the wrong shape, where Python's own would not say what to write instead."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, TypeVar, cast

import polars as pl

from binmetrics._core.unstable import folded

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


def explains_aggregate(function: Function) -> Function:
    """Make an aggregate say how it is used, when it is called as if it were a table function."""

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
        return folded(function(*columns, **options))

    return cast(Function, checked)
