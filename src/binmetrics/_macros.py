"""Loading the SQL macros into DuckDB."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from binmetrics._core.arguments import described

if TYPE_CHECKING:
    import duckdb

_CREATE = "CREATE OR REPLACE MACRO"
_MACRO = re.compile(rf'^{_CREATE} "?(\w+)', flags=re.MULTILINE)

_CLASH = (
    "These functions exist and are not binmetrics' own: {}. "
    "Drop or rename them first. Nothing was installed."
)

# EXPORT DATABASE drops comments, so a macro of ours is known by its name or by what it calls.
_FUNCTIONS_IN_REACH = r"""
    SELECT DISTINCT
        lower(function_name) AS name,
        function_type = 'table_macro' AS is_table,
        database_name,
        schema_name,
        regexp_matches(name, '^(_bm|binmetrics)_')
            OR coalesce(
                regexp_matches(macro_definition, '\b_bm_') OR list_contains($names, regexp_extract(
                    macro_definition, '^\(?(\w+)\(y_true, y_pred, threshold, weight\)', 1
                )),
                false
            ) AS is_ours
    FROM duckdb_functions()
    WHERE in_search_path(database_name, schema_name) AND (name IN $names OR name ^@ '_bm_')
"""


class _Function(NamedTuple):
    name: str
    is_table: bool
    database: str
    schema: str
    is_ours: bool

    @property
    def drop_statement(self) -> str:
        parts = (part.replace('"', '""') for part in (self.database, self.schema, self.name))
        path = ".".join(f'"{part}"' for part in parts)
        return f"DROP MACRO {'TABLE' if self.is_table else ''} {path};"


def sql_script() -> str:
    """All macros as one SQL script.

    Returns:
        Text that stores the macros in the database that runs it. Unlike `install`, it replaces any
        macro of the same name.

    >>> import duckdb, binmetrics as bm
    >>> con = duckdb.connect().execute(bm.sql_script())
    >>> con.sql("SELECT rates_from_counts(3, 2, 1, 2).ppv").fetchall()
    [(0.6,)]
    """
    package = Path(__file__).parent
    in_wheel, in_checkout = package / "sql", package.parent.parent / "sql"
    files = sorted((in_wheel if in_wheel.is_dir() else in_checkout).glob("*.sql"))
    return "\n".join(file.read_text(encoding="utf-8") for file in files)


def dbt_macros() -> str:
    """Write a dbt macro file.

    Its hook checks for clashes as `install` does, then runs the script.
    """
    script = sql_script()
    in_reach = _FUNCTIONS_IN_REACH.replace("$names", repr(_MACRO.findall(script)))
    message = _CLASH.replace("'", "''").format("' || string_agg(name, ', ') || '")
    guard = f"SELECT error('{message}') FROM ({in_reach}) WHERE NOT is_ours HAVING count(*) > 0;"
    template = Path(__file__).with_name("_dbt.sql").read_text(encoding="utf-8")
    return template.replace("$script", f"{guard}\n{script}")


def install(con: "duckdb.DuckDBPyConnection", *, persist: bool = False) -> None:
    """Create the macros on a DuckDB connection. Doing it twice is harmless.

    It refuses to replace or hide a function that is not binmetrics' own.

    Args:
        con: A connection from `duckdb.connect`.
        persist: Store the macros in the database, where cursors and other clients see them.
            Otherwise they are temporary, which works on a read-only database and leaves the file
            alone.

    >>> import duckdb, binmetrics as bm
    >>> con = duckdb.connect()
    >>> bm.install(con)
    >>> con.sql("SELECT tpr(y, p) FROM (VALUES (1, 1), (1, 0)) AS rows(y, p)").fetchall()
    [(0.5,)]
    """
    if not hasattr(con, "extract_statements"):
        raise TypeError(f"con must be a connection from duckdb.connect(), not {described(con)}.")
    script = sql_script()
    names = _MACRO.findall(script)
    found = con.execute(_FUNCTIONS_IN_REACH, {"names": names}).fetchall()
    existing = [_Function(*row) for row in found]
    if clashes := sorted({function.name for function in existing if not function.is_ours}):
        raise ValueError(_CLASH.format(", ".join(clashes)))
    if not persist:
        con.execute(script.replace(_CREATE, "CREATE OR REPLACE TEMP MACRO"))
        return
    # We drop our temporary macros, which would hide the stored ones, and the helpers of earlier
    # releases, which would break IMPORT DATABASE.
    [home] = con.execute("SELECT current_database(), current_schema()").fetchall()
    outdated = [
        function.drop_statement
        for function in existing
        if function.is_ours
        and (
            function.database == "temp"
            or ((function.database, function.schema) == home and function.name not in names)
        )
    ]
    con.execute("".join(outdated) + script)
