"""DuckDB as a reader of one file."""

import glob
from pathlib import Path

import duckdb
import polars as pl


def query(sql: str, file: Path, **parameters: object) -> pl.DataFrame:
    with duckdb.connect(
        config={"temp_directory": "", "autoinstall_known_extensions": False}
    ) as con:
        con.execute("SET enable_progress_bar = false; SET arrow_output_version = '1.4'")
        con.execute("SET produce_arrow_string_view = true")  # which Polars takes without a copy
        parameters["file"] = glob.escape(str(file.resolve()))
        try:
            return pl.DataFrame(con.sql(sql, params=parameters))
        except pl.exceptions.ComputeError as error:  # Late errors come through the stream, as text.
            kind = MemoryError if "Out of Memory" in str(error) else duckdb.InvalidInputException
            raise kind(str(error)) from error
