"""Read JSON files, which hold either records or one object of columns."""

import re
from functools import partial
from pathlib import Path

import duckdb
import polars as pl

from binmetrics.cli.read import patterns
from binmetrics.cli.read.engine import query
from binmetrics.cli.read.header import Columns, Wanted, select
from binmetrics.cli.read.text import Text, first_bytes
from binmetrics.cli.request import Refusal, first_line

_LARGEST_OBJECT = 100_000_000
_RECORDS = f"""
    read_json_objects(
        $file, format = $format, maximum_object_size = {_LARGEST_OBJECT},
        compression = 'uncompressed', hive_partitioning = false
    )
"""
# This turns one object of columns, each a list or an object of cells, into records. It avoids a
# join, which would copy the whole object for each cell.
_TRANSPOSED = f"""(
    WITH columns AS (
        SELECT unnest($names) AS name, unnest(json_extract(json, $paths)) AS "column"
        FROM {_RECORDS}
    ), lists AS (
        SELECT name, json_keys("column") AS keys,
            json_extract("column", '$.*') || json_extract("column", '$[*]') AS cells
        FROM columns
    )
    SELECT json_group_object(name, cell) AS json
    FROM (
        SELECT name, unnest(keys) AS key, unnest(cells) AS cell, unnest(range(len(cells))) AS place
        FROM lists
    )
    GROUP BY coalesce(key, place::VARCHAR) ORDER BY min(place)
)"""
# This extracts the wanted fields as text, and drops the ".0" of a whole number.
_TEXTS = """
    list_transform(json_extract(json, $paths), lambda cell: CASE json_type(cell)
        WHEN 'ARRAY' THEN error('binmetrics: nested') WHEN 'OBJECT' THEN error('binmetrics: nested')
        WHEN 'DOUBLE' THEN regexp_replace(cell ->> '$', '\\.0$', '') ELSE cell ->> '$'
    END)
"""


def _json(text: Text, wanted: Wanted, scratch: Path) -> Columns:
    """Read a series of objects, a list of objects, or one object of columns as pandas writes it."""
    file = text.rewritten(scratch / "tidy").file
    is_list = first_bytes(file).lstrip().startswith(b"[")
    run = partial(query, file=file, format="array" if is_list else "unstructured")
    fields = run(f"""
        SELECT key, count(*) AS records, bool_and(kind IN ('OBJECT', 'ARRAY')) AS is_nested
        FROM (
            SELECT unnest(json_keys(json)) AS key, unnest(json_type(json, '$.*')) AS kind
            FROM {_RECORDS}
        )
        GROUP BY key ORDER BY key
    """)
    if fields.is_empty():
        raise Refusal("the file is empty, or holds no JSON objects.")
    names = fields["key"].to_list()
    if fields["is_nested"].any():
        pattern = patterns.UNDER_A_KEY if fields["records"].max() == 1 else patterns.FIELD
        wanted = wanted._replace(if_absent=f"A query reaches inside them, {pattern}")
    has_columns = fields["is_nested"].all() and fields["records"].max() == 1

    def fetch(places: list[int]) -> pl.DataFrame:
        chosen = [names[place] for place in places]
        paths = ["/" + name.replace("~", "~0").replace("/", "~1") for name in chosen]
        records = _TRANSPOSED if has_columns else _RECORDS
        cells = ", ".join(f"texts[{number}] AS c{number}" for number in range(1, len(paths) + 1))
        sql = f"SELECT {cells} FROM (SELECT {_TEXTS} AS texts FROM {records})"
        return run(sql, paths=paths, names=chosen) if has_columns else run(sql, paths=paths)

    return select(names, wanted, fetch).with_notes(*text.notes)


def read_records(text: Text, wanted: Wanted, scratch: Path) -> Columns:
    try:
        return _json(text, wanted, scratch)
    except duckdb.InvalidInputException as error:
        if "binmetrics: nested" in str(error):
            raise Refusal(
                "a field that was asked for holds lists or objects, not single values. "
                f"Pick one out, {patterns.FIELD} or {patterns.ITEM}"
            ) from error
        reason = re.sub(r' (in|while reading) file "[^"]*"', "", first_line(error))
        raise Refusal(f"this is not JSON, or it is truncated ({reason}).") from error
