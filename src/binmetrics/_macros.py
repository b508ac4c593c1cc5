"""Loading the SQL macros into DuckDB."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from binmetrics._arguments import described

if TYPE_CHECKING:
    import duckdb

_CREATE = "CREATE OR REPLACE MACRO"

_EXISTING_MACROS = """
    SELECT DISTINCT lower(function_name), function_type = 'table_macro',
        starts_with(function_name, '_bm_') OR coalesce(starts_with(comment, 'binmetrics:'), false)
    FROM duckdb_functions()
    WHERE function_type IN ('macro', 'table_macro') AND NOT internal
        AND database_name = if($persist, current_database(), 'temp')
        AND schema_name = if($persist, current_schema(), 'main')
"""


def sql_script() -> str:
    """All macros as one SQL script, which stores them in the database that runs it."""
    package = Path(__file__).parent
    in_wheel, in_checkout = package / "sql", package.parent.parent / "sql"
    files = sorted((in_wheel if in_wheel.is_dir() else in_checkout).glob("*.sql"))
    return "\n".join(file.read_text(encoding="utf-8") for file in files)


def install(con: "duckdb.DuckDBPyConnection", *, persist: bool = False) -> None:
    """Create the macros on a DuckDB connection. Doing it twice is harmless.

    They are temporary, so this works on a read-only database and leaves the file alone.
    `persist=True` stores them in the database, where cursors and other clients see them.
    Either way, a macro that is not binmetrics' own is never replaced.
    """
    if not hasattr(con, "extract_statements"):
        raise TypeError(f"con must be a connection from duckdb.connect(), not {described(con)}.")
    script = sql_script()
    names = set(re.findall(rf'^{_CREATE} "?(\w+)', script, flags=re.MULTILINE))

    def existing(*, persist: bool) -> list[tuple[str, bool, bool]]:
        macros = con.execute(_EXISTING_MACROS, {"persist": persist}).fetchall()
        return [(name, is_table, is_ours) for name, is_table, is_ours in macros if name in names]

    foreign = sorted(name for name, _, is_ours in existing(persist=persist) if not is_ours)
    if persist:
        temporary = existing(persist=False)
        foreign += sorted(name for name, _, is_ours in temporary if not is_ours)
    if foreign:
        raise ValueError(
            f"These macros exist and are not binmetrics' own: {', '.join(foreign)}. "
            "Drop or rename them first. Nothing was installed."
        )
    if not persist:
        con.execute(script.replace(_CREATE, "CREATE OR REPLACE TEMP MACRO"))
        return
    # A temporary twin would take the stored macro's comment, which is its mark of ownership.
    for name, is_table, _ in temporary:
        con.execute(f'DROP MACRO {"TABLE" if is_table else ""} temp.main."{name}"')
    con.execute(script)
