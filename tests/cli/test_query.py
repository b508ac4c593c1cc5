"""Rows from `--query`, and the refusals that show a query to write."""

import json
import re
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pytest
from bs4 import BeautifulSoup
from samples import synthetic

ROWS = pl.DataFrame({"id": [1, 2, 3, 4], "y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
OPTIONS = "--label y --score p --format json"


def overall(run):
    assert run.status == 0, run.err
    return json.loads(run.out)[0]


def query(sql):
    return f"--query {shlex.quote(sql)}"


def suggested(run):
    assert (run.status, run.out, run.err.count("\n")) == (1, "", 1), run.err
    return re.search(r'--query ".*"', run.err)[0]


@pytest.fixture
def database(cli):
    synthetic().write_parquet("rows.parquet")
    with duckdb.connect("rows.duckdb") as con:
        con.execute("CREATE TABLE a AS SELECT 1 AS y; CREATE SCHEMA prod")
        con.execute("CREATE TABLE prod.\"order\" AS FROM 'rows.parquet'")
    return Path("rows.duckdb")


@pytest.mark.parametrize(
    "call", ["report --format csv", "check --require 'fpr<=0.2' --format json"]
)
def test_a_table_gives_what_its_export_gives(cli, database, call):
    before, options = database.read_bytes(), "--label y --score s --threshold 0.5 --by g"
    option = suggested(cli(f"{call} {database} {options}"))
    run, exported = (
        cli(f"{call} {database} {option} {options}"),
        cli(f"{call} rows.parquet {options}"),
    )
    assert (run.status, run.out) == (exported.status, exported.out)
    assert len(run.out) > 300
    assert database.read_bytes() == before
    assert sorted(file.name for file in Path().iterdir()) == ["rows.duckdb", "rows.parquet"]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM a RETURNING *",
        "FROM a; FROM a",
        "COPY a TO 'rows.parquet'",
        "ATTACH 'other.duckdb'",
        "WITH gone AS (DELETE FROM a RETURNING *) SELECT y, 1 AS p FROM gone",
        "WITH made AS (COPY a TO 'rows.parquet') SELECT 1 AS y, 1 AS p FROM made",
        "",
    ],
)
def test_a_query_changes_nothing(cli, database, sql):
    before = {file: file.read_bytes() for file in Path().iterdir()}
    run = cli(f"report {database} {query(sql)} {OPTIONS}")
    assert (run.status, run.out, "Traceback" in run.err) == (1, "", False)
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_only_the_columns_in_use_are_computed(cli):
    ROWS.write_csv("rows.csv")
    sql = "SELECT *, error('unused') AS x, INTERVAL 1 DAY AS i FROM 'rows.csv'; -- the end"
    assert overall(cli(f"report {query(sql)} {OPTIONS}"))["roc_auc"] == 0.75


def test_the_rules_of_files_apply(cli):
    sql = """FROM (VALUES ('Yes', '90%', 'a', INTERVAL 1 DAY), ('no', '10%', ' A', INTERVAL 1 DAY),
        ('NA', '5%', 'a', NULL), ('?', '5%', 'a', NULL)) AS t("Y", p, g, i)"""
    run = cli(f"report {query(sql)} {OPTIONS} --by g --missing '?'")
    assert [(row["g"], row["n"], row["n_missing"]) for row in json.loads(run.out)] == [
        (None, 2, 2),
        ("a", 2, 2),
    ]
    assert '"1 day"' in cli(f"report {query(sql)} {OPTIONS} --by i --missing '?'").out


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (query("SELECT nope FROM range(3)"), 1, 'Binder Error: Referenced column "nope"'),
        (query("SELECT nope FROM range(3)"), 1, '\nCandidate bindings: "range"\n'),
        (query("SELEC 1"), 1, "Parser Error"),
        (query("FROM 'absent.csv'"), 1, "absent.csv"),
        (query("SELECT 1 y, if(i < 3e6, 1, error('late')) p FROM range(4000000) t(i)"), 1, "late"),
        (query("SELECT 1 AS y"), 1, "--query: no column 'p'. Its columns are 'y'."),
        (query("SELECT 1 AS y, 1 AS p, 2 AS p"), 1, "more than one column is called 'p'"),
        (query("SELECT 1 AS y, [1] AS p"), 1, "not single values"),
        (query("SELECT 1 AS y, 'nan'::DOUBLE AS p"), 1, "in row 1, column 'p' holds 'NaN'"),
        (query("SELECT 1 AS y, 1 AS p WHERE false"), 1, "--query gives no rows."),
        (f"rows.csv {query('FROM t')}", 1, "Name other files in the query, as in FROM 'rows.csv'."),
        (f"{query('FROM t')} --html rows.csv", 1, "would overwrite a file that the query may read"),
        (f"{query('FROM t')} --no-header", 2, "are for files"),
        ("", 2, "Give a FILE or --query."),
    ],
)
def test_refusals(cli, arguments, status, message):
    ROWS.write_csv("rows.csv")
    run = cli(f"report {arguments} {OPTIONS}")
    assert (run.status, run.out) == (status, "")
    assert message in run.err


def test_the_page_shows_the_query_as_text(cli):
    ROWS.write_csv("rows.csv")
    sql = "FROM 'rows.csv'\nWHERE id < 9 -- </pre><script>alert(1)</script>"
    for _ in range(2):  # The second run replaces its own page.
        assert cli(f"report {query(sql)} {OPTIONS} --html page.html").status == 0
    page = BeautifulSoup(Path("page.html").read_text(encoding="utf-8"), "html.parser")
    assert (page.pre.get_text(), page.script) == (sql, None)


def lines(*records):
    return "\n".join(map(json.dumps, records))


RECORDS = ROWS.to_dicts()
NESTED = lines(*({"y": r["y"], "out": {"p": r["p"], "flagged": r["p"] > 0.5}} for r in RECORDS))
VECTORS = ROWS.select("y", p=pl.concat_list(1 - pl.col("p"), "p"))
SPARK = VECTORS.with_columns(
    p=pl.struct(type=pl.lit(1, pl.Int8), indices=pl.lit(None, pl.List(pl.Int32)), values="p")
)
SHAPES = {
    "split": ({"a.csv": ROWS["id", "p"], "b.csv": ROWS["id", "y"].reverse()}, "p"),
    "split formats": ({"it's.parquet": ROWS["id", "p"], "[b].csv": ROWS["id", "y"]}, "p"),
    "pandas' row numbers": (
        {
            "a.csv": ROWS["id", "p"].to_pandas().to_csv(),
            "b.csv": ROWS.select("y", ID="id").reverse().to_pandas().to_csv(),
        },
        "p",
    ),
    "exponents": ({"a.csv": 'y,p\n1,"[0,0.9]"\n1,"[0,4E-4]"\n0,"[0,0.6]"\n0,"[0,9E-5]"'}, "p"),
    "side by side": ({"a.csv": ROWS[["p"]], "b.csv": ROWS[["y"]]}, "p"),
    "a column added later": ({"a.csv": ROWS[["p"]], "b.csv": ROWS}, "p"),
    "a field": ({"a.jsonl": NESTED}, "p"),
    "a path": ({"a.jsonl": NESTED}, "out.p"),
    "an object": ({"a.jsonl": NESTED}, "out"),
    "rows under a key": ({"a.json": lines({"meta": {"model": "m"}, "results": RECORDS})}, "p"),
    "batches": ({"a.jsonl": lines({"rows": RECORDS[:2]}, {"rows": RECORDS[2:]})}, "p"),
    "columns under a key": ({"a.json": lines({"x": ROWS.to_dict(as_series=False), "v": 1})}, "p"),
    "pandas' split": ({"a.json": ROWS.to_pandas().to_json(orient="split")}, "p"),
    "lists": ({"a.jsonl": VECTORS.write_ndjson()}, "p"),
    "lists as text": ({"a.csv": VECTORS.to_pandas().to_csv()}, "p"),
    "lists with commas": ({"a.csv": pd.DataFrame(VECTORS.to_dicts()).to_csv()}, "p"),
    "Spark's vectors": ({"a.parquet": SPARK[:2], "b.parquet": SPARK[2:]}, "p"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_query_in_the_message_works(cli, shape):
    files, score = SHAPES[shape]
    for name, content in files.items():
        if isinstance(content, str):
            Path(name).write_text(content, encoding="utf-8")
        else:
            getattr(content, f"write_{Path(name).suffix[1:]}")(name)
    options = f"--label y --score {score} --format json"
    option = suggested(cli(f"report {shlex.join(files)} {options}"))
    assert overall(cli(f"report {option} {options}"))["roc_auc"] == 0.75


def test_the_join_counts_rows_that_lack_a_label(cli):
    ROWS.select("id", "p", day=1).write_csv("scores.csv")
    ROWS[1:].select("id", "y", day=2).write_csv("labels.csv")
    option = suggested(cli(f"report scores.csv labels.csv {OPTIONS}"))
    row = overall(cli(f"report {option} {OPTIONS}"))
    assert (row["n"], row["n_missing"]) == (3, 1)


def test_no_query_is_shown_where_none_would_do(cli):
    ROWS.select("p", day=1).write_csv("scores.csv")
    ROWS.select("y", day=1).write_csv("labels.csv")
    for files in ("scores.csv labels.csv", "scores.csv"):
        run = cli(f"report {files} {OPTIONS}")
        assert ("no column 'y'" in run.err, "--query" in run.err) == (True, False)


def test_a_choice_among_nested_values_is_named(cli):
    Path("two.jsonl").write_text(2 * (lines({"y": 1, "old": {"p": 1}, "new": {"p": 0}}) + "\n"))
    assert "If you mean none of 'new.p', give" in cli(f"report two.jsonl {OPTIONS}").err
    Path("each.jsonl").write_text(2 * (lines({"y": 1, "out": [{"p": 1}, {"p": 0}]}) + "\n"))
    assert "--query" not in cli(f"report each.jsonl {OPTIONS}").err


def test_duckdb_guesses_no_date_in_a_suggested_join(cli):
    ROWS.select("id", "p", t=pl.format("0{}/01/2026", "id")).write_csv("a.csv")
    ROWS["id", "y"].write_csv("b.csv")
    options = f"{OPTIONS} --time t --require roc_auc>=0 --all"
    option = suggested(cli(f"check a.csv b.csv {options}"))
    assert "could swap" in cli(f"check {option} {options}").err
    assert '"2026-04-01"' in cli(f"check {option} {options} --date-format %m/%d/%Y").out


def test_the_time_zone_of_a_query_is_told(cli):
    sql = "SELECT 1 AS y, 1 AS p, TIMESTAMPTZ '2026-03-01 02:00:00+09' AS t"
    assert "time zone" in cli(f"report {query(sql)} --label y --score p --time t").err


def test_sqlite(cli):
    with closing(sqlite3.connect("rows.db")) as con:
        con.executescript("CREATE TABLE a (x); CREATE TABLE scored (y, p)")
    option = suggested(cli(f"report rows.db {OPTIONS}"))
    assert option == "--query \"FROM sqlite_scan('rows.db', 'scored')\""


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ("_delta_log/0.json", "a Delta table, .*FROM delta_scan\\('.*table'\\)"),
        ("metadata/v1.metadata.json", "an Iceberg table, .*iceberg_scan.*v1.metadata.json"),
        (".hoodie/hoodie.properties", "a Hudi table, .*a Parquet export"),
    ],
)
def test_tables_that_keep_old_rows(cli, marker, message):
    for name in (marker, "data/a.parquet", "data/b.parquet"):
        Path("table", name).parent.mkdir(parents=True, exist_ok=True)
        ROWS.write_parquet(Path("table", name))
    both = "table/data/a.parquet table/data/b.parquet"
    for files in ("table", "table/data", "'table/*/*.parquet'", both):
        run = cli(f"report {files} {OPTIONS}")
        assert (run.status, bool(re.search(message, run.err))) == (1, True), run.err
    assert overall(cli(f"report table/data/a.parquet {OPTIONS}"))["n"] == 4
