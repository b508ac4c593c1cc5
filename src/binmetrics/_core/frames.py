"""Frames of other libraries, as arguments of the table functions."""

import sys
from collections.abc import Iterable, Iterator
from functools import wraps
from typing import Any, cast

import polars as pl

from binmetrics._core.calls import Function, check_call


def _is_pandas(data: object) -> bool:
    """Recognise a pandas frame without importing pandas. None can exist unless it is imported."""
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def _mentioned(argument: object, columns: list[str]) -> Iterator[str]:
    """Yield the names in an argument that may refer to one of the `columns`."""
    if isinstance(argument, pl.Expr):
        yield from columns if argument.meta.has_multiple_outputs() else argument.meta.root_names()
    elif isinstance(argument, str):
        yield argument
    elif isinstance(argument, Iterable):
        for item in argument:
            yield from _mentioned(item, columns)


def as_polars(data: Any, arguments: Iterable[object]) -> Any:
    """Convert a pandas or Arrow frame to Polars, copying only the columns in the `arguments`.

    A Polars frame, or anything that is no frame, is returned as it is.
    """
    is_foreign = _is_pandas(data) or hasattr(data, "__arrow_c_stream__")
    if not is_foreign or isinstance(data, pl.DataFrame | pl.Series):
        return data
    names = getattr(data, "column_names", None) or getattr(data, "columns", None)
    if names is None:
        return pl.DataFrame(data)
    columns = [str(name) for name in names]
    mentioned = set(_mentioned(arguments, columns))
    places = [place for place, name in enumerate(columns) if name in mentioned]
    if _is_pandas(data):
        used = data.iloc[:, places]
        # Polars has no type for a period of time, so it goes by its start.
        starts = {k: v.dt.start_time for k, v in used.items() if v.dtype.name.startswith("period")}
        frame = pl.from_pandas(used.assign(**starts))
    elif hasattr(data, "column_names"):
        frame = pl.DataFrame(data.select(places))
    elif hasattr(data, "project") and places:
        frame = pl.DataFrame(data.project(", ".join(f"#{place + 1}" for place in places)))
    else:
        frame = pl.DataFrame(data)
    # The other columns stand in as nulls, so that the error for a misspelt name can list them.
    unused = {name: None for name in columns if name not in frame.columns}
    return frame.with_columns(pl.lit(None).alias(name) for name in unused)


def takes_other_frames(function: Function) -> Function:
    """Let a table function take a pandas frame and give one, or take any Arrow stream."""

    @wraps(function)
    def converted(data: Any, *columns: Any, **options: Any) -> Any:
        check_call(function, [data, *columns], options)
        if isinstance(data, pl.DataFrame | pl.LazyFrame):
            return function(data, *columns, **options)
        # Looking for names must not use up an argument that can be read only once.
        options = {k: list(v) if isinstance(v, Iterator) else v for k, v in options.items()}
        result = function(as_polars(data, [*columns, *options.values()]), *columns, **options)
        return result.to_pandas() if _is_pandas(data) else result

    return cast(Function, converted)
