"""Read Parquet and Arrow IPC files, whose columns have types of their own."""

import json
import os
import re
from datetime import date, timedelta
from pathlib import Path
from typing import Literal

import polars as pl

from binmetrics._core.unstable import is_extension, register_extension
from binmetrics.cli.read.header import Columns, Wanted, select
from binmetrics.cli.request import Refusal

# pandas numbers periods from the one that holds this day.
_EPOCH = date(1970, 1, 1)
# This maps pandas' name for the length of a period to Polars' unit.
_PERIODS = {"D": "d", "M": "mo", "Q-DEC": "q", "Y-DEC": "y", "A-DEC": "y", "W-SUN": "w"}
_WEEK_ZERO = date(1969, 12, 22)


def _period_starts(column: pl.Series, frequency: str) -> pl.Series:
    if frequency not in _PERIODS:
        raise Refusal(f"it holds pandas periods of {frequency}. Save them with .dt.start_time.")
    first = pl.lit(_WEEK_ZERO if frequency == "W-SUN" else _EPOCH)
    offset = pl.format("{}" + _PERIODS[frequency], column.ext.storage())
    return pl.select(first.dt.offset_by(offset).alias(column.name)).to_series()


def _plain(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if is_extension(dtype):
        if dtype.ext_name() == "pandas.period":
            return _period_starts(column, json.loads(dtype.ext_metadata() or "")["freq"])
        return _plain(column.ext.storage())
    if isinstance(dtype, pl.Datetime) and (
        offset := re.fullmatch(r"([-+])(\d\d):(\d\d)", dtype.time_zone or "")
    ):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3])) * int(offset[1] + "1")
        return column.to_physical().cast(pl.Datetime(dtype.time_unit)) + ahead
    if dtype == pl.Binary and (column.bin.size() == 16).all():  # Parquet stores a UUID as 16 bytes.
        groups = r"(.{8})(.{4})(.{4})(.{4})"
        return column.bin.encode("hex").str.replace(groups, "$1-$2-$3-$4-")
    return column


def plain(frame: pl.DataFrame) -> pl.DataFrame:
    """Turn periods into their first day, times with an offset into local time, UUIDs into text."""
    return pl.DataFrame(list(map(_plain, frame)))


def _allow_pandas_types() -> None:
    # Otherwise Polars panics at an offset such as +05:30, even in a column that is not read.
    os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
    for name in ("pandas.period", "pandas.interval"):
        # Unless they are registered, Polars 1 drops these types' metadata, with a warning.
        register_extension(name)


def parquet_schema(pattern: str) -> pl.Schema:
    _allow_pandas_types()
    return pl.scan_parquet(pattern).collect_schema()


def read_columnar(
    file: Path, wanted: Wanted, kind: Literal["parquet", "arrow", "arrow stream"]
) -> Columns:
    _allow_pandas_types()
    if kind == "arrow stream":
        frame = pl.read_ipc_stream(file.read_bytes()).lazy()
    else:
        scan = pl.scan_parquet if kind == "parquet" else pl.scan_ipc
        frame = scan(file.resolve(), glob=False, hive_partitioning=False)
    names = frame.collect_schema().names()
    return select(names, wanted, lambda places: plain(frame.select(pl.nth(places)).collect()))
