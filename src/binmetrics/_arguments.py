"""Checks on a call's arguments. They raise at the call, before any row is read."""

import math
from collections.abc import Collection, Iterable
from decimal import Decimal
from numbers import Integral, Real
from os import PathLike
from typing import Any, TypeAlias, cast

import polars as pl

Column: TypeAlias = str | pl.Expr
Threshold: TypeAlias = float | Column
Names: TypeAlias = str | Iterable[str]


def described(value: object) -> str:
    """The type of `value` as users write it, such as `pandas.DataFrame`."""
    package = type(value).__module__.partition(".")[0]
    return type(value).__name__ if package == "builtins" else f"{package}.{type(value).__name__}"


def _column_advice(value: object) -> str:
    if isinstance(value, Real | Decimal):
        return f" Write a constant as pl.lit({value})."
    if isinstance(value, list | tuple) and all(isinstance(one, str | pl.Expr) for one in value):
        return " It takes one column: for several, unpivot them and pass their variable as by."
    if isinstance(value, Iterable):
        return (
            ' Put arrays in a Polars frame first: pl.DataFrame({"label": labels, "score": scores}),'
            " or pl.from_pandas(frame)."
        )
    return ""


def as_column(value: object, argument: str) -> pl.Expr:
    if isinstance(value, pl.Expr):
        return value
    if not isinstance(value, str):
        raise TypeError(
            f"{argument} must be a column name or a Polars expression, not {described(value)}."
            + _column_advice(value)
        )
    is_pattern_to_polars = value == "*" or (value.startswith("^") and value.endswith("$"))
    return pl.col(f"^{pl.escape_regex(value)}$" if is_pattern_to_polars else value)


def as_lazy(data: object) -> pl.LazyFrame:
    if isinstance(data, str | PathLike):
        raise TypeError("data must be a Polars frame, not a path: use pl.scan_parquet or scan_csv.")
    if not isinstance(data, pl.DataFrame | pl.LazyFrame):
        raise TypeError(
            f"data must be a Polars DataFrame or LazyFrame, not {described(data)}. Convert it with "
            "pl.from_pandas(frame), pl.from_numpy(array, schema=names) or pl.DataFrame(data)."
        )
    return data.lazy()


def as_names(value: object, argument: str) -> list[str]:
    if value is None:
        return []
    is_several = isinstance(value, Iterable) and not isinstance(value, str)
    names: list[Any] = list(cast(Iterable[Any], value)) if is_several else [value]
    for name in names:
        if not isinstance(name, str):
            raise TypeError(
                f"{argument} must be a column name or a list of names, not {described(name)}. "
                "Add a computed column with with_columns first."
            )
        if names.count(name) > 1:
            raise ValueError(f"{argument} names the column {name!r} twice.")
    return names


def as_number(value: object, argument: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        raise TypeError(f"{argument} must be a number, not {described(value)}.")
    if math.isnan(value):
        raise ValueError(f"{argument} must be a number, not NaN.")
    return float(value)


def as_numbers(values: object, argument: str) -> list[float]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"{argument} must be a list of numbers, not {described(values)}.")
    return [as_number(value, f"each of {argument}") for value in values]


def as_integer(value: object, argument: str, *, least: int) -> int:
    """The upper limit keeps it, and its neighbours, exact as a float."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{argument} must be a whole number, not {described(value)}.")
    if not least <= int(value) <= 10**15:
        raise ValueError(f"{argument} must be a whole number from {least} to 1e15, not {value}.")
    return int(value)


def one_of(value: object, argument: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{argument} must be one of {listed}, not {value!r}.")
    return value


def in_range(value: object, argument: str, interval: str) -> float:
    """`value` as a float, if it lies in an interval written as `(0, 1]` or `[0, inf)`."""
    number = as_number(value, argument)
    low, high = map(float, interval[1:-1].split(","))
    on_open_end = (number == low and interval[0] == "(") or (number == high and interval[-1] == ")")
    if on_open_end or not low <= number <= high:
        raise ValueError(f"{argument} must be in {interval}, not {value}.")
    return number
