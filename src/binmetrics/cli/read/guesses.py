"""Keep DuckDB's guesses about text files from changing the values that a query reads.

Left alone, it rounds the later fractions of a column whose first rows are whole, picks an order for
01/02/2026, and moves a time with an offset to another day.
"""

import re
from contextlib import suppress
from itertools import accumulate

import duckdb

from binmetrics.cli.read.engine import literal
from binmetrics.cli.read.tokens import Token, tokens

_SAMPLED_ROWS = 20_480  # This is DuckDB's own default.
_CSV = {
    "dateformat": "'%Y-%m-%d'",
    "timestampformat": "'%Y-%m-%d %H:%M:%S'",
    "auto_type_candidates": "['BOOLEAN', 'BIGINT', 'DOUBLE', 'DATE', 'TIME', 'TIMESTAMP']",
    "files_to_sniff": "-1",
}
_JSON = {
    "dateformat": "'%Y-%m-%d'",
    "timestampformat": "'%Y-%m-%dT%H:%M:%S'",
    "sample_size": "-1",
    "maximum_sample_files": "-1",
}
_READER = re.compile(r"read_(csv|json|ndjson)(?:_auto)?", re.IGNORECASE)


def may_read_text(sql: str) -> bool:
    return bool(re.search("csv|tsv|json", sql, re.IGNORECASE))


def _call(form: str, arguments: str, options: dict[str, str]) -> str:
    """Write a call of DuckDB's own reader, with those of the `options` that it does not set."""
    given = {(one.word or "").lower().replace("_", "") for one in tokens(arguments)}
    added = (f", {k} = {v}" for k, v in options.items() if k.replace("_", "") not in given)
    return f"read_{form}({arguments}{''.join(added)})"


def _stays_whole(con: duckdb.DuckDBPyConnection, arguments: str) -> bool:
    """Tell whether each column of a CSV that starts with whole numbers holds nothing else.

    This is several times as fast as letting DuckDB guess from all rows.
    """
    with suppress(duckdb.Error):
        types = con.sql(f"FROM {_call('csv', arguments, _CSV)}").types
        whole = [f"#{place}" for place, dtype in enumerate(types, 1) if dtype.id == "bigint"]
        others = f"""
            SELECT 1 FROM {_call("csv", arguments, {"all_varchar": "true"})}
            WHERE regexp_matches(concat({", ".join(whole)}), '[^-0-9 ]') LIMIT 1
        """
        return not (whole and con.sql(others).fetchall())
    return False


def _with_options(con: duckdb.DuckDBPyConnection, rest: list[Token]) -> tuple[str, list[Token]]:
    """Rewrite the calls of readers among the tokens, and list the tokens that lie outside them."""
    sql, outside = "", list[Token]()
    while rest:
        token, *rest = rest
        reader = _READER.fullmatch(token.word or "")
        if not (reader and rest and rest[0].text.startswith("(")):
            sql, outside = sql + token.text, [*outside, token]
            continue
        depths = accumulate(one.text.startswith("(") - one.text.startswith(")") for one in rest)
        end, form = list(depths).index(0), reader[1].lower()
        arguments = "".join(one.text for one in rest[1:end])
        options = _JSON if form != "csv" else _CSV
        if form == "csv" and not _stays_whole(con, arguments):
            options = options | {"sample_size": "-1"}
        sql, rest = sql + _call(form, arguments, options) + rest[end].text[1:], rest[end + 1 :]
    return sql, outside


def without_guesses(con: duckdb.DuckDBPyConnection, sql: str) -> str:
    """Give the query with safe options in its calls of readers, and set them for `FROM 'a.csv'`.

    DuckDB reads a file that is only named through `read_csv_auto` or `read_json_auto`, which a
    temporary macro can stand in for.
    """
    sql, outside = _with_options(con, tokens(sql))
    files = {one.string for one in outside if re.search(r"\.[ct]sv", one.string or "")}
    whole = ", ".join(name for name in map(literal, files) if _stays_whole(con, name))
    sample_size = f"if(list_contains([{whole}]::VARCHAR[], file), {_SAMPLED_ROWS}, -1)"
    for form, options in {"csv": _CSV | {"sample_size": sample_size}, "json": _JSON}.items():
        reader = _call(form, "file", options)
        con.execute(f"CREATE TEMP MACRO read_{form}_auto(file) AS TABLE FROM {reader}")
    return sql
