"""Set up DuckDB as a reader of files, and the temporary folder that reading needs."""

import glob
import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import polars as pl


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a temporary folder, which is removed even if the process is told to stop."""
    with tempfile.TemporaryDirectory() as folder:

        def stop(number: int, _: object) -> None:
            # We exit directly, as Polars and DuckDB would turn an exception into one of their own.
            shutil.rmtree(folder, ignore_errors=True)
            os._exit(128 + number)

        earlier = {one: signal.signal(one, stop) for one in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield Path(folder)
        finally:
            for one, handler in earlier.items():
                signal.signal(one, handler)


def connect(database: Path | None = None, **settings: str | bool) -> duckdb.DuckDBPyConnection:
    """Open a connection that writes no file and downloads nothing, unless `settings` allow it."""
    defaults: dict[str, str | bool] = {
        "temp_directory": "",
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
    }
    path = database.resolve() if database else ":memory:"
    con = duckdb.connect(path, read_only=database is not None, config={**defaults, **settings})
    con.execute("SET enable_progress_bar = false; SET arrow_output_version = '1.4'")
    # Polars can take string views without copying them.
    return con.execute("SET produce_arrow_string_view = true")


def fetched(rows: duckdb.DuckDBPyRelation) -> pl.DataFrame:
    try:
        return pl.DataFrame(rows)
    # An error that DuckDB meets while streaming reaches us only as text inside a Polars error.
    except pl.exceptions.ComputeError as error:
        kind = MemoryError if "Out of Memory" in str(error) else duckdb.InvalidInputException
        raise kind(str(error)) from error


def query(sql: str, file: Path, **parameters: object) -> pl.DataFrame:
    with connect() as con:
        return fetched(
            con.sql(sql, params={"file": glob.escape(str(file.resolve())), **parameters})
        )


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
