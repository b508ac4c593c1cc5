"""Detect a file's format, and read the columns that were asked for."""

import gzip
import re
import zlib
from pathlib import Path

import polars as pl

from binmetrics.cli.read.columnar import read_columnar
from binmetrics.cli.read.delimited import read_delimited
from binmetrics.cli.read.foreign import refuse_foreign
from binmetrics.cli.read.header import Columns, Wanted
from binmetrics.cli.read.records import read_records
from binmetrics.cli.read.text import UNDECODABLE, Text, first_bytes, unpacked
from binmetrics.cli.read.workbook import read_workbook
from binmetrics.cli.request import Refusal, first_line


def _read(name: Path, wanted: Wanted, scratch: Path) -> Columns:
    file = unpacked(name, scratch)
    suffix, start = Path(name.name.lower().removesuffix(".gz")).suffix, first_bytes(file)
    if not start:
        raise Refusal("the file is empty.")
    refuse_foreign(suffix, start)
    if suffix in (".parquet", ".pq") or start.startswith(b"PAR1\x15"):
        return read_columnar(file, wanted, "parquet")
    if start.startswith(b"\xff\xff\xff\xff"):
        return read_columnar(file, wanted, "arrow stream")
    if suffix in (".arrow", ".feather", ".ipc") or start.startswith(b"ARROW1\0"):
        return read_columnar(file, wanted, "arrow")
    if suffix == ".xlsx" or start.startswith(b"PK\x03\x04"):
        return read_workbook(file, wanted)
    text = Text.of(file, wanted.encoding)
    if suffix in (".jsonl", ".ndjson", ".json") or re.match(rb'[\s\[]*{\s*"', start):
        return read_records(text, wanted, scratch)
    return read_delimited(text, wanted, scratch)


def read_columns(file: Path, wanted: Wanted, scratch: Path) -> Columns:
    try:
        return _read(file, wanted, scratch)
    except UnicodeError as error:
        encoding = (
            getattr(error, "encoding", "").replace("charmap", "")
            or wanted.encoding
            or "Windows-1252"
        )
        raise Refusal(f"it is not valid {encoding}. {UNDECODABLE}") from error
    except (pl.exceptions.PolarsError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise Refusal(f"it is empty, truncated or damaged ({first_line(error)}).") from error
