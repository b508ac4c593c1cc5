"""Read the rows of the user's own query."""

from pathlib import Path

import duckdb
import polars as pl

from binmetrics.cli.read.columnar import plain
from binmetrics.cli.read.engine import connect, fetched, literal
from binmetrics.cli.read.foreign import is_duckdb
from binmetrics.cli.read.header import Columns, Wanted, select
from binmetrics.cli.read.text import first_bytes
from binmetrics.cli.request import QueryError, Refusal

_ONE_STATEMENT = "it takes one statement that returns rows, such as SELECT or FROM."
# Polars has no types for these, or would take them for bytes.
_AS_TEXT = ("interval", "time with time zone", "bit", "bignum", "uhugeint", "union", "variant")


def _read(con: duckdb.DuckDBPyConnection, sql: str, wanted: Wanted) -> Columns:
    if [one.type for one in con.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
        raise Refusal(_ONE_STATEMENT)
    # A SELECT can hold a COPY or a DELETE. DuckDB refuses those inside another query, so this must
    # come first.
    rows = con.sql(f"FROM query({literal(sql)})")
    # `query()` renames columns that share a name, so we take the names from the bare statement.
    names = con.sql(sql).columns

    def fetch(places: list[int]) -> pl.DataFrame:
        casts = ("::VARCHAR" if rows.types[place].id in _AS_TEXT else "" for place in places)
        columns = (f"#{at + 1}{cast} AS c{at}" for at, cast in zip(places, casts, strict=True))
        return plain(fetched(rows.project(", ".join(columns))))

    columns = select(names, wanted, fetch)
    if zone := getattr(columns.frame.schema.get("time"), "time_zone", None):
        return columns.with_notes(
            f"DuckDB gives {columns.names['time']!r} in this machine's time zone, {zone}. "
            "For another, use AT TIME ZONE."
        )
    return columns


def read_query(sql: str, files: list[Path], wanted: Wanted, scratch: Path) -> Columns:
    """Run the query, which may use any DuckDB extension and may spill to `scratch`."""
    for file in files:
        if files[1:] or not (file.is_file() and is_duckdb(first_bytes(file))):
            raise Refusal(
                "FILE can only be one DuckDB database. "
                f"Name other files in the query, as in FROM {literal(file)}."
            )
    try:
        with connect(*files, temp_directory=str(scratch), autoinstall_known_extensions=True) as con:
            return _read(con, sql, wanted)
    except duckdb.Error as error:
        raise QueryError(str(error).removeprefix("got external error: ")) from error
