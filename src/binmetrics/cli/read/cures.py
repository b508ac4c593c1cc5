"""Suggest a `--query` for files that the command cannot use as they are."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from binmetrics.cli.read.engine import connect, literal
from binmetrics.cli.read.header import Wanted, count_found, matches
from binmetrics.cli.request import folded, listing

_READERS = {
    **dict.fromkeys([".csv", ".tsv"], "read_csv"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "read_json"),
    ".parquet": "read_parquet",
}
_LARGEST_OBJECT = 2**24  # DuckDB reads no larger JSON object unless it is told to.
# pandas writes each file's own row numbers under such names, so they are no keys to join on.
_ROW_NUMBERS = re.compile(r"column\d+|unnamed: \d+|index|__index_level_\d+__")
_MODEL = {"label", "score", "pred"}
_FRACTIONS = ("double", "float", "decimal")


@cache
def _keywords() -> set[str]:
    with connect() as con:
        words = con.execute("FROM duckdb_keywords()").fetchall()
    return {word for word, category in words if category in ("reserved", "type_function")}


def identifier(name: str) -> str:
    is_bare = re.fullmatch(r"[A-Za-z_]\w*", name) and name.lower() not in _keywords()
    return name if is_bare else '"' + name.replace('"', '""') + '"'


def as_option(sql: str) -> str:
    """Write SQL as a `--query` option, escaping what a shell treats specially in double quotes."""
    return '--query "' + re.sub(r'["$`\\]', r"\\\g<0>", sql) + '"'


def _source(files: list[Path], wanted: Wanted) -> str:
    """Name the files for a FROM clause, by one glob pattern if it matches exactly these files."""
    first, names = files[0], [glob.escape(str(file)) for file in files]
    suffix = Path(first.name.removesuffix(".gz")).suffix
    reader = _READERS.get(suffix, "read_parquet" if suffix == ".pq" else "read_csv")
    if files[1:]:
        folder = glob.escape(os.path.commonpath([file.absolute() for file in files]))
        pattern = f"{folder}/**/*{first.suffix}"
        found = {*map(Path, glob.glob(pattern, recursive=True))}  # noqa: PTH207
        names = [pattern] if found == {file.absolute() for file in files} else names
    paths = f"[{', '.join(map(literal, names))}]" if names[1:] else literal(names[0])
    if suffix == ".json" and (size := max(f.stat().st_size for f in files)) > _LARGEST_OBJECT:
        return f"{reader}({paths}, maximum_object_size = {size})"
    if reader == "read_csv" and "time" in wanted.names:  # DuckDB would guess the order of a date.
        return f"{reader}({paths}, all_varchar = true)"
    return paths if suffix in _READERS and not names[1:] else f"{reader}({paths})"


def _is_key(con: duckdb.DuckDBPyConnection, source: str, keys: list[str]) -> bool:
    repeats = f"SELECT 1 FROM {source} GROUP BY {', '.join(keys)} HAVING count(*) > 1 LIMIT 1"
    return not con.execute(repeats).fetchall()


def _combining(con: duckdb.DuckDBPyConnection, files: list[Path], wanted: Wanted) -> str | None:
    """Suggest stacking the files if each holds the model's output, or else joining them."""
    kinds: dict[frozenset[str], list[Path]] = {}
    for file in files:
        columns = con.sql(f"FROM {_source([file], wanted)}").columns
        kinds.setdefault(frozenset(map(str.lower, columns)), []).append(file)
    if len(kinds) < 2 or count_found([*frozenset().union(*kinds)], wanted) < len(wanted.names):
        return None
    first, *others = sources = [
        f"{_source(paths, wanted)} AS t{number}" for number, paths in enumerate(kinds.values(), 1)
    ]
    output = wanted.names.get("score") or wanted.names["pred"]
    if all(matches([*columns], output) for columns in kinds):
        stacked = " UNION ALL BY NAME ".join(f"FROM {source}" for source in sources)
        return f"To stack them, with missing values where a column is absent, {_give(stacked)}"
    common = sorted(frozenset.intersection(*kinds))
    shared = [identifier(name) for name in common if not _ROW_NUMBERS.fullmatch(name)]
    if not shared:
        beside = " POSITIONAL JOIN ".join(sources)
        return f"If their rows are in the same order, {_give(f'FROM {beside}')}"
    # One file may repeat a key, as its rows then look their values up in the others.
    ids = [name for name in shared if re.search(r"(\b|_)(id|key)\b", name)]
    for keys in filter(None, [ids, shared]):
        if sum(not _is_key(con, source, keys) for source in sources) <= 1:
            # A full join keeps the rows that lack a label or a score, so that they are counted.
            joins = (f"FULL JOIN {source} USING ({', '.join(keys)})" for source in others)
            return f"To join them, {_give(' '.join([f'FROM {first}', *joins]))}"
    return None


def _give(sql: str) -> str:
    return f"give this in place of FILE: {as_option(sql)}"


class _Leaf(NamedTuple):
    """A leaf is a single value inside a column that may be nested, with the SQL to reach it."""

    path: tuple[str, ...]
    sql: str
    kind: str
    is_last_item: bool = False


def _leaves(leaf: _Leaf, dtype: Any, is_one_record: bool) -> Iterator[_Leaf]:
    """Yield every single value inside a nested column.

    A list is unnested into rows if it holds objects, or if the file has only one record. Of any
    other list we take the last item.
    """
    if dtype.id == "struct":
        for name, inner in dtype.children:
            field = leaf._replace(path=(*leaf.path, name), sql=f"{leaf.sql}[{literal(name)}]")
            yield from _leaves(field, inner, is_one_record)
    elif dtype.id in ("list", "array"):
        inner = dtype.children[0][1]
        if is_one_record or (inner.id == "struct" and "unnest(" not in leaf.sql):
            yield from _leaves(leaf._replace(sql=f"unnest({leaf.sql})"), inner, False)
        else:
            yield from _leaves(
                leaf._replace(sql=f"{leaf.sql}[-1]", is_last_item=True), inner, False
            )
    else:
        yield leaf._replace(kind=dtype.id)


def _all_leaves(rows: duckdb.DuckDBPyRelation) -> Iterator[_Leaf]:
    texts = rows.project("COLUMNS(*)::VARCHAR").limit(2).fetchall()
    for name, dtype, first in zip(rows.columns, rows.types, texts[0], strict=True):
        column = _Leaf((name,), identifier(name), dtype.id)
        if dtype.id == "varchar" and (first or "").startswith("["):
            items = f"regexp_extract_all({column.sql}, '[-+.0-9eE]+')"
            yield _Leaf((name,), f"{items}[-1]", "double", is_last_item=True)
        else:
            yield from _leaves(column, dtype, len(texts) == 1)
    if len(texts) == 1 and {"columns", "data"} <= set(rows.columns):  # pandas calls this "split".
        for place, name in enumerate(rows.project('"columns"').fetchall()[0][0], 1):
            yield _Leaf((str(name),), f"trim(unnest(data)[{place}]::VARCHAR, chr(34))", "double")


def _unnesting(con: duckdb.DuckDBPyConnection, files: list[Path], wanted: Wanted) -> str | None:
    """Suggest a query that picks each wanted column out of nested data.

    For each name, we take the value that has that name, or else a value inside the column that has
    it.
    """
    leaves = list(_all_leaves(con.sql(f"FROM {_source(files, wanted)}")))
    chosen, rivals = dict[str, _Leaf](), list[str]()
    for role, name in wanted.names.items():
        key = folded(name)
        exact = [one for one in leaves if key == folded(".".join(one.path))]
        named = [one for one in leaves if key == folded(one.path[-1])]
        inside = [one for one in leaves if key == folded(one.path[0])]
        fitting = [one for one in inside if (one.kind in _FRACTIONS) == (role in wanted.numbers)]
        if not (candidates := exact[-1:] or named or fitting or inside):
            return None
        chosen[name] = candidates[0]
        rivals += (".".join(one.path) for one in candidates[1:])
    # Unnesting only some of the model's columns would repeat the others. That happens where a row
    # has one label and a list with an entry for each class, so we suggest nothing.
    is_in_list = ("unnest(" in chosen[wanted.names[role]].sql for role in _MODEL & {*wanted.names})
    if len(set(is_in_list)) > 1:
        return None
    columns = [
        one.sql if one.sql == identifier(name) else f"{one.sql} AS {identifier(name)}"
        for name, one in chosen.items()
    ]
    sql = f"SELECT {', '.join(columns)} FROM {_source(files, wanted)}"
    # We try the query first, so that we never suggest one that fails.
    con.sql(sql).limit(1).fetchall()
    if rivals:
        return f"If you mean none of {listing(rivals, 5)}, {_give(sql)}"
    if any(one.is_last_item for one in chosen.values()):
        return f"If the last item of each list is the positive class's, {_give(sql)}"
    return f"To pick the values out, {_give(sql)}"


def suggestion(files: list[Path], wanted: Wanted) -> str | None:
    """Give a sentence with a query that has all wanted columns, if we can find one."""
    if all(file.is_file() for file in files):
        with suppress(duckdb.Error, IndexError), connect() as con:
            return _combining(con, files, wanted) or _unnesting(con, files, wanted)
    return None
