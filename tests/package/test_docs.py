"""Every example in the docs runs, shows its real output, and agrees with its twin in SQL."""

import ast
import re
import runpy
import shutil

import duckdb
import polars as pl
import pytest
from engines import assert_same_table
from pages import BLOCK, COMMAND, PAGES, ROOT

import binmetrics as bm

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def last_value(code, names):
    *statements, last = ast.parse(code).body
    if not isinstance(last, ast.Expr):
        return exec(code, names)
    exec(ast.unparse(statements), names)
    return eval(ast.unparse(last), names)


def examples(text, con):
    """Each block's language and code, and what the last Python and SQL blocks gave."""
    names = {
        "pl": pl,
        "bm": bm,
        "df": pl.read_csv("examples/transactions.csv", try_parse_dates=True),
    }
    con.execute("CREATE OR REPLACE TEMP TABLE scored AS FROM 'examples/transactions.csv'")
    in_python = in_sql = None
    for language, code in BLOCK.findall(text):
        is_too_new = code.startswith("# Polars 2") and pl.__version__ < "2"
        if code.startswith("# Spark") or is_too_new:  # test_spark.py runs Spark's examples.
            in_python = in_sql = None
        elif language == "python":
            in_python, in_sql = last_value(code, names), None
        elif language == "sql" and not (
            code.startswith("-- DuckDB 2") and duckdb.__version__ < "2"
        ):
            in_sql = con.sql(code).pl()
        yield language, code, in_python, in_sql
        if language != "python":  # A Python block has one twin, which follows it at once.
            in_python = None


def shown(table):
    with pl.Config(
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_cols=-1,
        tbl_rows=-1,
        tbl_width_chars=140,
        float_precision=3,
        fmt_str_lengths=40,
    ):
        return f"{table}\n"


@pytest.fixture
def logged_warnings(con):
    """Give a function that lists the warnings which the DuckDB shell would have printed."""
    if duckdb.__version__ < "2":  # The deprecations, and their log level, are newer than 1.4.
        yield list
        return
    con.execute("CALL enable_logging(level := 'warning', storage := 'memory')")
    yield lambda: con.sql("SELECT DISTINCT message FROM duckdb_logs").fetchall()
    con.execute("CALL truncate_duckdb_logs(); CALL disable_logging()")


@pytest.mark.skipif(duckdb.__version__ < "2", reason="DuckDB 1 does not warn of a bare name.")
def test_a_bare_table_name_logs_a_warning(con, logged_warnings):
    con.sql("WITH bare AS (SELECT true AS y) FROM rate_table(bare, y, y)").fetchall()
    assert "deprecated" in str(logged_warnings()).lower()


@pytest.mark.every_case
@each_page
def test_examples(page, con, logged_warnings, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for language, code, in_python, in_sql in examples(page.read_text(encoding="utf-8"), con):
        if language == "text":
            assert code == shown(in_python if in_sql is None else in_sql)
        elif language == "sql" and in_sql is not None and isinstance(in_python, pl.DataFrame):
            assert_same_table(in_sql, in_python, check_dtypes=False)
        assert not logged_warnings(), code


@pytest.mark.every_case
@each_page
def test_links(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for name, anchor in links:
        target = page.parent / (name or page.name)
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    listed = re.findall(r"\]\((docs/\w+\.md)\)", readme.partition("\n## Docs\n")[2])
    assert {ROOT / name for name in listed} == set((ROOT / "docs").glob("*.md"))


@pytest.mark.parametrize(
    ("page", "status", "phrase"),
    [
        ("README.md", 0, "18-29 (age): wrongly flagged 2.3 times as often as 30-59"),
        ("docs/report.md", 0, "18-29 (age): wrongly flagged 2.3 times as often as 30-59"),
        ("docs/files.md", 0, "1 holding"),
        ("docs/check.md", 3, "1 breached"),
    ],
)
def test_commands(page, status, phrase, cli):
    shutil.copytree(ROOT / "examples", "examples")
    text = (ROOT / page).read_text(encoding="utf-8").replace("\\\n", "")
    commands = COMMAND.findall(text)
    assert commands
    assert sum(bool(output) for _, output in commands) == text.count("```console")
    for arguments, output in commands:
        run = cli(arguments)
        assert run.status == status
        assert phrase in run.out
        if output:
            assert output == re.sub(r"(?m) +$", "", run.out)


def test_the_quickstart_shows_each_region_in_both_engines(capsys):
    runpy.run_path(ROOT / "examples" / "quickstart.py")
    rows = pl.read_csv(ROOT / "examples" / "transactions.csv").filter(label=1, region="north")
    recall = f"{(rows['score'] >= 0.5).mean():.6f}"[:5]
    assert len(re.findall(rf"north .* {recall}", capsys.readouterr().out)) == 2
