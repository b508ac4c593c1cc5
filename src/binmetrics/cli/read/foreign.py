"""Recognise the formats that the command does not read, and say how to convert each."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import duckdb

from binmetrics.cli.read.cures import as_option, identifier
from binmetrics.cli.read.engine import connect, literal
from binmetrics.cli.read.header import Wanted, count_found
from binmetrics.cli.request import Refusal


class _Format(NamedTuple):
    name: str
    cure: str
    suffixes: tuple[str, ...]
    starts: tuple[bytes, ...] = ()


def _by_pandas(reader: str) -> str:
    return f'Convert it in Python: pandas.{reader}(path).to_parquet("rows.parquet")'


_UNPACK = "Unpack it first."
_FORMATS = [
    _Format("a Stata file", _by_pandas("read_stata"), (".dta",), (b"<stata_dta>",)),
    _Format("an SPSS file", _by_pandas("read_spss"), (".sav", ".zsav"), (b"$FL2@", b"$FL3@")),
    _Format("a SAS file", _by_pandas("read_sas"), (".sas7bdat", ".xpt"), (b"HEADER RECORD***",)),
    _Format("an ORC file", _by_pandas("read_orc"), (".orc",)),
    _Format("an HDF5 file", _by_pandas("read_hdf"), (".h5", ".hdf5"), (b"\x89HDF",)),
    _Format("a pickle", _by_pandas("read_pickle"), (".pkl", ".pickle")),
    _Format(
        "an Avro file",
        'Convert it in Python: polars.read_avro(path).write_parquet("rows.parquet")',
        (".avro",),
        (b"Obj\x01",),
    ),
    _Format(
        "a Weka ARFF file",
        "Convert it with Weka: java weka.core.converters.CSVSaver -i rows.arff -o rows.csv",
        (".arff",),
        (b"@relation", b"@RELATION"),
    ),
    _Format("a Feather file of version 1", _by_pandas("read_feather"), (), (b"FEA1\0",)),
    _Format("R data", "Save it in R with write.csv.", (".rds", ".rda", ".rdata")),
    _Format("NumPy data", "Save it with numpy.savetxt.", (".npy", ".npz"), (b"\x93NUMPY",)),
    _Format(
        "an old or encrypted Excel workbook",
        "Save it as xlsx, without a password.",
        (),
        (b"\xd0\xcf\x11\xe0",),
    ),
    _Format("a zip archive", _UNPACK, (".zip",)),
    _Format("a 7z archive", _UNPACK, (".7z",), (b"7z\xbc\xaf",)),
    _Format("a tar archive", _UNPACK, (".tar", ".tgz")),
    _Format("packed with bzip2", _UNPACK, (".bz2",)),
    _Format("packed with xz", _UNPACK, (".xz",), (b"\xfd7zXZ",)),
    _Format("packed with Zstandard", _UNPACK, (".zst",), (b"\x28\xb5\x2f\xfd",)),
]


def is_duckdb(start: bytes) -> bool:
    return start[8:12] == b"DUCK" and b"\0" in start


def _likeliest(tables: dict[str, list[str]], wanted: Wanted) -> str:
    """Name the table that has the most wanted columns, or the first of those that tie."""
    return max(tables, key=lambda table: count_found(tables[table], wanted), default="my_table")


def _duckdb_table(file: Path, wanted: Wanted) -> str:
    tables: dict[str, list[str]] = {}
    with suppress(duckdb.Error), connect(file) as con:
        for _, schema, table, columns, *_ in con.execute("SHOW ALL TABLES").fetchall():
            parts = [table] if schema == "main" else [schema, table]
            tables[".".join(map(identifier, parts))] = columns
    return _likeliest(tables, wanted)


def _sqlite_table(file: Path, wanted: Wanted) -> str:
    tables: dict[str, list[str]] = {}
    listed = "SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c"
    address = f"{file.resolve().as_uri()}?immutable=1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as con:
        for table, column in con.execute(listed):
            tables.setdefault(table, []).append(column)
    return _likeliest(tables, wanted)


def refuse_foreign(file: Path, suffix: str, start: bytes, wanted: Wanted) -> None:
    if is_duckdb(start):
        option = as_option(f"FROM {_duckdb_table(file, wanted)}")
        raise Refusal(f"it is a DuckDB database. Keep it as FILE, and say what to read: {option}")
    if start.startswith(b"SQLite format 3\0"):
        table = literal(_sqlite_table(file, wanted))
        option = as_option(f"FROM sqlite_scan({literal(file)}, {table})")
        raise Refusal(f"it is an SQLite database. In place of the file, give: {option}")
    for one in _FORMATS:
        if suffix in one.suffixes or start.startswith(one.starts):
            raise Refusal(f"it is {one.name}, which is not read. {one.cure}")
