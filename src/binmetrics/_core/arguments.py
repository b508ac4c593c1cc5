"""Checks on a call's arguments. They raise at the call, before any row is read."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from decimal import Decimal
from itertools import pairwise
from numbers import Integral, Real
from os import PathLike
from typing import Any, Literal, TypeAlias, get_args

import polars as pl

Column: TypeAlias = str | pl.Expr
Threshold: TypeAlias = float | Column
Names: TypeAlias = str | Iterable[str]
Keys: TypeAlias = Column | Iterable[Column]
Bins: TypeAlias = int | Iterable[float]
WeightKind: TypeAlias = Literal["frequency", "sampling", "amount"]
Pair: TypeAlias = Sequence[Column]


def described(value: object) -> str:
    """Name the type of `value` as users write it, such as `pandas.DataFrame`."""
    package = type(value).__module__.partition(".")[0]
    return type(value).__name__ if package == "builtins" else f"{package}.{type(value).__name__}"


def _column_advice(value: object, argument: str) -> str:
    if argument == "cluster" and isinstance(value, list | tuple):
        return (
            " If the columns together name one cluster, pass pl.struct(names). If each names one of"
            " the two identities in a comparison, pass them as pair, to rate_intervals or"
            " check_limits."
        )
    if isinstance(value, Real | Decimal):
        return f" Write a constant as pl.lit({value})."
    if isinstance(value, list | tuple) and all(isinstance(one, str | pl.Expr) for one in value):
        return (
            " It takes one column: for several, give an aggregate pl.col(names),"
            " or unpivot them and pass their variable as by."
        )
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
            + _column_advice(value, argument)
        )
    is_pattern_to_polars = value == "*" or (value.startswith("^") and value.endswith("$"))
    return pl.col(f"^{pl.escape_regex(value)}$" if is_pattern_to_polars else value)


def as_lazy(data: object) -> pl.LazyFrame:
    if isinstance(data, str | PathLike):
        raise TypeError("data must be a Polars frame, not a path: use pl.scan_parquet or scan_csv.")
    if not isinstance(data, pl.DataFrame | pl.LazyFrame):
        raise TypeError(
            f"data must be a Polars, pandas or Arrow frame, not {described(data)}. Convert it with "
            "pl.from_numpy(array, schema=names) or pl.DataFrame(data)."
        )
    return data.lazy()


def as_list(value: object) -> list[Any]:
    """List an argument that is one item, several, or None."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def as_names(value: object, argument: str) -> list[str]:
    names = as_list(value)
    for name in names:
        if not isinstance(name, str):
            raise TypeError(
                f"{argument} must be a column name or a list of names, not {described(name)}. "
                "Add a computed column with with_columns first."
            )
        if names.count(name) > 1:
            raise ValueError(f"{argument} names the column {name!r} twice.")
    return names


def _key_name(key: object, argument: str) -> str:
    if isinstance(key, str):
        return key
    if not isinstance(key, pl.Expr):
        raise TypeError(
            f"{argument} must be a column name, an expression or a list of them, "
            f"not {described(key)}."
        )
    name = key.meta.output_name(raise_if_undetermined=False)
    if name is None or key.meta.has_multiple_outputs():
        raise ValueError(f"{argument} takes no selector: list its columns one by one.")
    return name


def as_keys(value: object, argument: str) -> dict[str, Column]:
    """Check `by` or `within`, and give each key under the name that it has in the result."""
    keys = as_list(value)
    names = as_names([_key_name(key, argument) for key in keys], argument)
    return dict(zip(names, keys, strict=True))


def as_boolean(value: object, argument: str) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{argument} must be True or False, not {described(value)}.")
    return value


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


def as_integer(value: object, argument: str, *, least: int, most: str = "1e15") -> int:
    """Check a whole number. The default of `most` keeps it and its neighbours exact as floats."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{argument} must be a whole number, not {described(value)}.")
    if not least <= int(value) <= float(most):
        raise ValueError(f"{argument} must be a whole number from {least} to {most}, not {value}.")
    return int(value)


def as_bins(value: object, *, least: int, most: str = "1e15") -> int | list[float]:
    """Check the argument `bins`, which is a number of bins or the edges between them."""
    if isinstance(value, str) or not isinstance(value, Iterable):
        return as_integer(value, "bins", least=least, most=most)
    edges = as_numbers(value, "bins")
    is_rising = all(a < b for a, b in pairwise([-math.inf, *edges, math.inf]))
    if not is_rising or not 1 <= len(edges) < float(most):
        raise ValueError(
            f"bins, as a list, must be the finite, rising edges between 2 to {most} bins."
        )
    return edges


def one_of(value: object, argument: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{argument} must be one of {listed}, not {value!r}.")
    return value


def check_weight_kind(kind: object, *, is_needed: bool) -> None:
    if kind is not None:
        one_of(kind, "weight_kind", get_args(WeightKind))
    elif is_needed:
        raise ValueError(
            'A weight needs weight_kind: "frequency" if it counts rows, "sampling" for survey and '
            'importance weights, or "amount" if it is what a row is worth, such as its money.'
        )


def _within(value: object, argument: str, is_valid: Callable[[float], bool], words: str) -> float:
    number = as_number(value, argument)
    if not is_valid(number):
        cure = f" For {number:g}%, pass {number / 100:g}." if 1 < number < 100 else ""
        raise ValueError(f"{argument} must be in {words}, not {value}.{cure}")
    return number


def as_share(value: object, argument: str) -> float:
    return _within(value, argument, lambda share: 0 <= share <= 1, "[0, 1]")


def as_size(value: object, argument: str) -> float:
    return _within(value, argument, lambda size: 0 <= size < math.inf, "[0, inf)")


def as_max_fpr(value: object) -> float:
    return _within(value, "max_fpr", lambda rate: 0 < rate <= 1, "(0, 1]")


def as_confidence(value: object) -> float:
    return _within(value, "confidence", lambda level: 0 < level < 1, "(0, 1)")


def as_prevalence(value: object) -> float | None:
    return None if value is None else _within(value, "prevalence", lambda p: 0 < p < 1, "(0, 1)")


def as_beta(value: object) -> float:
    """Check the argument `beta`. Its upper limit keeps its square finite."""
    return _within(value, "beta", lambda beta: 0 <= beta <= 1e100, "[0, 1e100]")


def as_decimals(value: object) -> int:
    return as_integer(value, "decimals", least=0, most="15")
