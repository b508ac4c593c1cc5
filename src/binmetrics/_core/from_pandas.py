"""One column of pandas as Polars, and a key of a result as pandas again.

pandas is never imported, as none of its objects can exist unless the user has imported it.
"""

import sys
from contextlib import suppress
from datetime import UTC
from numbers import Integral
from typing import Any

import polars as pl


def is_pandas(data: object) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def _is_a(column: Any, *kinds: str) -> bool:
    types = (getattr(sys.modules["pandas"], f"{kind}Dtype") for kind in kinds)
    return isinstance(column.dtype, tuple(types))


def _has_offsets(column: Any) -> bool:
    """Tell whether times have offsets such as +05:30, for which Polars has no zones."""
    if column.dtype == object:
        first = column.iloc[column.notna().argmax()] if len(column) else None
        return getattr(first, "tzinfo", None) is not None
    zone = getattr(column.dtype, "tz", None)
    return zone is not None and zone.utcoffset(None) not in (None, UTC.utcoffset(None))


def as_values(column: Any) -> pl.Series:
    """Convert a column to plain values. A period goes by its start, and a time by its own clock."""
    if _is_a(column, "Sparse"):
        column = column.sparse.to_dense()
    if _is_a(column, "Categorical"):
        codes = pl.Series(column.cat.codes.to_numpy()).replace(-1, None)
        return as_values(column.cat.categories.to_series()).gather(codes)
    if _is_a(column, "Period"):
        column = column.dt.start_time
    elif _has_offsets(column):
        column = column.astype("string") if column.dtype == object else column.dt.tz_localize(None)
    return pl.Series(pl.from_pandas(column))


def as_nullable(keys: pl.Series, *, always: bool = False) -> Any:
    """Convert a result's keys. Integers and Booleans get a nullable type if they need one."""
    if (always or keys.has_nulls()) and (keys.dtype.is_integer() or keys.dtype == pl.Boolean):
        # The plain conversion makes floats of them, among which large integers collide.
        nullable = "boolean" if keys.dtype == pl.Boolean else str(keys.dtype)
        dtype = sys.modules["pandas"].api.types.pandas_dtype(nullable)
        return dtype.__from_arrow__(keys.to_arrow())
    return keys.to_pandas()


class Key:
    """A column that groups rows. Where Polars lacks its type, it travels as an Enum of texts."""

    def __init__(self, column: Any) -> None:
        self.dtype, self.levels = column.dtype, None
        if not (_is_a(column, "Categorical", "Period", "Interval") or _has_offsets(column)):
            # pyarrow raises one of these on objects of several types.
            with suppress(TypeError, ValueError):
                self.values = as_values(column)
                return
        codes, self.levels = sys.modules["pandas"].factorize(column, sort=True)
        self.texts = pl.Series(list(map(str, self.levels)), dtype=pl.String)
        if self.texts.is_duplicated().any():
            twice = self.texts.filter(self.texts.is_duplicated())[0]
            raise ValueError(f"it holds values of two types that both read {twice}")
        self.values = self.texts.cast(pl.Enum(self.texts)).gather(
            pl.Series(codes).replace(-1, None)
        )

    def spelt(self, value: object) -> object:
        """Give one of the column's values as Polars holds it."""
        if self.levels is None or value is None:
            return value
        with suppress(KeyError, TypeError):
            if isinstance(place := self.levels.get_loc(value), Integral):
                return self.texts[int(place)]
        return str(value)

    def restored(self, keys: pl.Series) -> Any:
        """Give a result's keys in the column's own type, or a nullable form of it."""
        if self.levels is not None:
            codes = keys.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
            return self.levels.array.take(codes, allow_fill=True)
        return as_nullable(keys, always=hasattr(self.dtype, "numpy_dtype"))
