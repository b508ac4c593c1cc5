"""Read the rows of the user's own query."""

import re
from pathlib import Path

import duckdb
import polars as pl

from binmetrics._core.arithmetic import WHOLE_FLOATS
from binmetrics._report.names import listing
from binmetrics.cli.read.columnar import parquet_schema, plain
from binmetrics.cli.read.engine import connect, fetched, literal
from binmetrics.cli.read.foreign import is_duckdb
from binmetrics.cli.read.guesses import may_read_text, without_guesses
from binmetrics.cli.read.header import Columns, Wanted, select
from binmetrics.cli.read.text import first_bytes
from binmetrics.cli.read.tokens import tokens
from binmetrics.cli.request import QueryError, Refusal

_ONE_STATEMENT = "it takes one statement that returns rows, such as SELECT or FROM."
_NO_HEADER_SEEN = "If the first line is a header, pass header = true to read_csv."
# Polars has no types for these, or would take them for bytes.
_AS_TEXT = ("interval", "time with time zone", "bit", "bignum", "uhugeint", "union", "variant")


def _loss_by_guess(column: pl.Series) -> str | None:
    """Say what DuckDB's guess of a column's type may have lost, if anything."""
    role = column.name.split()[0]
    if role in ("by", "within", "adjust_for", "cluster", "pair") and column.dtype == pl.Float64:
        is_exact = (column == column.floor()) & (column.abs() < WHOLE_FLOATS)
        return None if is_exact.all() else "floats, which merges names such as 1.1 and 1.10"
    if role == "time" and column.dtype in (pl.Date, pl.Datetime) and (column.dt.year() < 100).any():
        return "dates that start with a year of two digits"
    return None


def _refuse_guesses(columns: Columns, wanted: Wanted) -> None:
    for column in columns.frame.drop(wanted.numbers):
        if loss := _loss_by_guess(column):
            name = columns.names[column.name]
            raise Refusal(
                f"DuckDB read {name!r} as {loss}. Pass types = {{{literal(name)}: 'VARCHAR'}} to "
                "read_csv, or cast it to VARCHAR if that reading is right."
            )


def _refuse_lost_zone(columns: Columns, sql: str) -> None:
    """Refuse times from a Parquet file that has a zone of its own, which DuckDB drops."""
    if not getattr(columns.frame.schema.get("time"), "time_zone", None):
        return
    for token in tokens(sql):
        if token.names_a_local_file and re.search(r"\.(parquet|pq)$", file := str(token.string)):
            zones = {getattr(one, "time_zone", None) for one in parquet_schema(file).values()}
            if zones := zones - {None, "UTC", "Etc/UTC", "+00:00"}:
                raise Refusal(
                    f"{file} has times in {listing(zones)}, which DuckDB gives in UTC. Say where "
                    f"days begin, as in {columns.names['time']} AT TIME ZONE 'Europe/Paris'."
                )


def _read(con: duckdb.DuckDBPyConnection, sql: str, wanted: Wanted) -> Columns:
    if [one.type for one in con.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
        raise Refusal(_ONE_STATEMENT)
    # A SELECT can hold a COPY or a DELETE. DuckDB refuses those inside another query, so this must
    # come first.
    rows = con.sql(f"FROM query({literal(sql)})")
    # `query()` renames columns that share a name, so we take the names from the bare statement.
    names = con.sql(sql).columns

    hint = _NO_HEADER_SEEN if names[0].startswith("column0") else ""

    def fetch(places: list[int]) -> pl.DataFrame:
        # Going by name makes it an error if the safer reading has other columns.
        quoted = ('"' + rows.columns[place].replace('"', '""') + '"' for place in places)
        casts = ("::VARCHAR" if rows.types[place].id in _AS_TEXT else "" for place in places)
        columns = ", ".join(map("{}{} AS c{}".format, quoted, casts, places))
        source = f"query({literal(without_guesses(con, sql))})"
        return plain(fetched(con.sql(f"SELECT {columns} FROM {source}")))

    columns = select(names, wanted._replace(if_absent=hint), fetch)
    if may_read_text(sql):
        _refuse_guesses(columns, wanted)
    _refuse_lost_zone(columns, sql)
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
            con.execute("SET TimeZone = 'UTC'")  # The default is the machine's own zone.
            return _read(con, sql, wanted)
    except duckdb.Error as error:
        raise QueryError(str(error).removeprefix("got external error: ")) from error
