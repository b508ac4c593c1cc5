"""Rows from `--query`, and the refusals that show a query to write."""

import json
import os
import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import duckdb
import polars as pl
import pytest
from bs4 import BeautifulSoup
from pages import ROOT
from samples import synthetic

from binmetrics.cli.read import patterns

ROWS = pl.DataFrame({"id": [1, 2, 3, 4], "y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
OPTIONS = "--label y --score p --format json"


def overall(run):
    assert run.status == 0, run.err
    return json.loads(run.out)[0]


def query(sql):
    return f"--query {shlex.quote(sql)}"


def message(run):
    assert (run.status, run.out, run.err.count("\n")) == (1, "", 1), run.err
    return run.err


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
    assert patterns.TABLE in message(cli(f"{call} {database} {options}"))
    option = query('FROM prod."order"')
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
    ("arguments", "status", "phrase"),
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
def test_refusals(cli, arguments, status, phrase):
    ROWS.write_csv("rows.csv")
    run = cli(f"report {arguments} {OPTIONS}")
    assert (run.status, run.out) == (status, "")
    assert phrase in run.err


def page_of(cli, sql):
    assert cli(f"report {query(sql)} {OPTIONS} --html page.html").status == 0
    return BeautifulSoup(Path("page.html").read_text(encoding="utf-8"), "html.parser")


def test_the_page_shows_the_query_as_text(cli):
    ROWS.write_csv("<b>it's.csv")
    sql = "FROM '<b>it''s.csv'\n  WHERE id < 9.5 AND DATE '2026-01-31' > '2026-01-01'"
    for _ in range(2):  # The second run replaces its own page.
        page = page_of(cli, sql)
    assert (page.pre.get_text(), page.pre.b) == (sql, None)


@pytest.mark.parametrize(
    "secret",
    [
        "'password=hunter2'",
        "'https://localhost/a.parquet?sig=hunter2'",
        "'é' || 'a''hunter2'",
        "$$hunter2$$",
        "$a$ ' hunter2$a$",
        "e'\\'hunter2'",
        "'rows.csv'\n'hunter2'",
        "1 -- hunter2\n",
        "(/* /* a */ hunter2 */1)",
        "1+-- hunter2\n1",
        '(SELECT 1 AS "password=hunter2")',
    ],
)
def test_the_page_shows_no_secret(cli, secret):
    ROWS.write_csv("rows.csv")
    page = page_of(cli, f"-- hunter2\nSELECT *, {secret} AS unused FROM 'rows.csv' /* hunter2 */")
    assert "hunter2" not in str(page)
    assert page.pre.get_text().endswith("AS unused FROM 'rows.csv'")


def test_a_link_to_the_data_is_not_overwritten(cli):
    ROWS.write_csv("rows.csv")
    Path("page.html").symlink_to("rows.csv")
    option = query("FROM 'rows.csv'")
    assert "would overwrite" in message(cli(f"report {option} {OPTIONS} --html page.html"))
    assert pl.read_csv("rows.csv").equals(ROWS)


def lines(*records):
    return "\n".join(map(json.dumps, records))


RECORDS = ROWS.to_dicts()
NESTED = lines(*({"y": r["y"], "out": {"p": r["p"]}} for r in RECORDS))
VECTORS = ROWS.select("y", probability=pl.concat_list(1 - pl.col("p"), "p"))
SHAPES = [
    (patterns.JOIN, {"scores.csv": ROWS["id", "p"], "labels.csv": ROWS["id", "y"].reverse()}, "p"),
    (patterns.FIELD, {"log.jsonl": NESTED}, "p"),
    (patterns.FIELD, {"log.jsonl": NESTED}, "out"),
    (patterns.ITEM, {"rows.parquet": VECTORS}, "probability"),
    (patterns.UNDER_A_KEY, {"response.json": lines({"model": "m", "results": RECORDS})}, "p"),
]


@pytest.mark.parametrize(("pattern", "files", "score"), SHAPES)
def test_the_pattern_in_the_message_fits(cli, pattern, files, score):
    for name, content in files.items():
        if isinstance(content, str):
            Path(name).write_text(content, encoding="utf-8")
        else:
            getattr(content, f"write_{Path(name).suffix[1:]}")(name)
    assert pattern in message(cli(f"report {shlex.join(files)} --label y --score {score}"))
    assert overall(cli(f"report {pattern.removeprefix('as in')} {OPTIONS}"))["roc_auc"] == 0.75


def test_every_pattern_is_in_the_docs():
    docs = (ROOT / "docs" / "files.md").read_text(encoding="utf-8")
    shown = [text.split('"')[1] for name, text in vars(patterns).items() if name.isupper()]
    assert [sql for sql in shown if f"`{sql}`" not in docs] == []


def test_sqlite(cli):
    with closing(sqlite3.connect("rows.db")) as con:
        con.execute("CREATE TABLE scored (y, p)")
    assert patterns.SQLITE in message(cli(f"report rows.db {OPTIONS}"))


LATE_FRACTIONS = pl.DataFrame({"y": 0, "p": ["0"] * 25_000 + ["0.45"] * 5000})


@pytest.mark.parametrize(
    "sql",
    [
        "FROM 's.csv'",
        "FROM s.csv",
        "FROM '*.csv'",
        "SELECT y, 2 * p / 2 AS p FROM 's.csv' AS t WHERE t.p >= 0",
        "FROM READ_CSV('s.csv')",
        "FROM read_csv_auto (['s.csv'], delim = (','), -- a comment )\n header = true) -- the end",
        "FROM 's.jsonl'",
        "FROM read_ndjson('s.jsonl')",
    ],
)
def test_fractions_after_whole_numbers_are_not_rounded(cli, sql):
    LATE_FRACTIONS.write_csv("s.csv")
    Path("s.jsonl").write_text(re.sub(r'"([\d.]+)"', r"\1", LATE_FRACTIONS.write_ndjson()))
    row = overall(cli(f"report {query(sql)} {OPTIONS} --threshold 0.3"))
    assert (row["fp"], row["tn"]) == (5000, 25_000)


MONTHS = "--pred p --time t --require selection_rate>=0 --all --format json"


def months(run):
    assert run.status == 0, run.err
    return [row["cohort"][:7] for row in json.loads(run.out)[1:]]


@pytest.mark.parametrize("source", ["'t.csv'", "read_csv('t.csv')", "'t.jsonl'"])
def test_duckdb_guesses_no_date(cli, source):
    def checked(times, option=""):
        pl.DataFrame({"p": 1, "t": times}).write_csv("t.csv")
        pl.DataFrame({"p": 1, "t": times}).write_ndjson("t.jsonl")
        return cli(f"check {query(f'FROM {source}')} {MONTHS} {option}")

    for times in (["01-01-2026", "02-01-2026"], ["01-01-2026 10:00:00", "02-01-2026 10:00:00"]):
        assert "could swap" in message(checked(times))
        assert months(checked(times, "--date-format %m-%d-%Y")) == ["2026-01", "2026-02"]
    assert "year of two digits" in message(checked(["01-02-26"]))
    assert months(checked(["2026-01-31T23:30:00-05:00"])) == ["2026-01"]


@pytest.mark.parametrize("names", [["1.1", "1.10"], [str(10**20), str(10**20 + 1)]])
def test_names_that_look_like_floats_stay_apart(cli, names):
    ROWS.with_columns(g=pl.Series(names * 2)).write_csv("g.csv")
    plain, typed = map(query, ["FROM 'g.csv'", "FROM read_csv('g.csv', types = {'g': 'VARCHAR'})"])
    assert "types = {'g': 'VARCHAR'}" in message(cli(f"report {plain} {OPTIONS} --by g"))
    rows = json.loads(cli(f"report {typed} {OPTIONS} --by g").out)
    assert [row["g"] for row in rows] == [None, *names]


def test_a_query_counts_days_in_utc_on_every_machine():
    sql = "SELECT 1 AS p, TIMESTAMPTZ '2026-03-01 02:00:00+00' AS t"
    command = [sys.executable, "-m", "binmetrics", "check", "--query", sql, *MONTHS.split()]
    out = subprocess.check_output(command, env=os.environ | {"TZ": "America/New_York"})
    assert json.loads(out)[1]["cohort"] == "2026-03-01"


def test_a_zone_that_duckdb_would_drop(cli):
    late = pl.datetime(2026, 1, 31, 23, time_zone="America/New_York")
    pl.select(p=1, t=late).write_parquet("t.parquet")
    plain = query("FROM 't.parquet'")
    assert "America/New_York" in message(cli(f"check {plain} {MONTHS}"))
    local = query("SELECT p, t AT TIME ZONE 'America/New_York' AS t FROM 't.parquet'")
    assert months(cli(f"check {local} {MONTHS}")) == ["2026-01"]


def test_columns_that_are_named_by_numbers(cli):
    Path("n.csv").write_text("7,8\n1,0.9\n0,0.1\n")
    plain, cured = map(query, ["FROM 'n.csv'", "FROM read_csv('n.csv', header = true)"])
    said = message(cli(f"report {plain} --label 7 --score 8"))
    assert ("header = true" in said, "--no-header" in said) == (True, False)
    assert overall(cli(f"report {cured} --label 7 --score 8 --format json"))["n"] == 2


@pytest.mark.parametrize(
    ("marker", "phrase"),
    [
        ("_delta_log/0.json", "a Delta table, .*FROM delta_scan\\('folder'\\)"),
        ("metadata/v1.metadata.json", "an Iceberg table, .*iceberg_scan.*v1.metadata.json"),
        (".hoodie/hoodie.properties", "a Hudi table, .*a Parquet export"),
    ],
)
def test_tables_that_keep_old_rows(cli, marker, phrase):
    for name in (marker, "data/a.parquet", "data/b.parquet"):
        Path("table", name).parent.mkdir(parents=True, exist_ok=True)
        ROWS.write_parquet(Path("table", name))
    both = "table/data/a.parquet table/data/b.parquet"
    for files in ("table", "table/data", "'table/*/*.parquet'", both):
        run = cli(f"report {files} {OPTIONS}")
        assert (run.status, bool(re.search(phrase, run.err))) == (1, True), run.err
    assert overall(cli(f"report table/data/a.parquet {OPTIONS}"))["n"] == 4
