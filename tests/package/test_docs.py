"""Every example in the docs runs, shows its real output, and agrees with its twin in SQL."""

import ast
import re
import shutil

import duckdb
import polars as pl
import pytest
from engines import assert_same_table
from pages import BLOCK, PAGES, ROOT

import binmetrics as bm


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
        if code.startswith("# Spark"):  # run by test_spark.py
            in_python = in_sql = None
        elif language == "python":
            in_python, in_sql = last_value(code, names), None
        elif language == "sql" and not (
            code.startswith("-- DuckDB 2") and duckdb.__version__ < "2"
        ):
            in_sql = con.sql(code).pl()
        yield language, code, in_python, in_sql
        if language == "text":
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, con, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for language, code, in_python, in_sql in examples(page.read_text(encoding="utf-8"), con):
        if language == "text":
            assert code == shown(in_python if in_sql is None else in_sql)
        elif language == "sql" and in_sql is not None and isinstance(in_python, pl.DataFrame):
            assert_same_table(in_sql, in_python, check_dtypes=False)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for name, anchor in links:
        target = page.parent / (name or page.name)
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "docs" / "report.md"], ids=["README", "command"]
)
def test_commands(page, cli):
    shutil.copytree(ROOT / "examples", "examples")
    text = page.read_text(encoding="utf-8").replace("\\\n", "")
    (arguments,) = re.findall(r"binmetrics (report examples.*)", text)
    assert "18-29 (age): wrongly flagged 2.3 times as often as 30-59" in cli(arguments).out


def test_the_query(cli):
    shutil.copytree(ROOT / "examples", "examples")
    text = (ROOT / "docs" / "files.md").read_text(encoding="utf-8").replace("\\\n", "")
    assert "1 holding" in cli(re.search(r"binmetrics (check --query.*)", text)[1]).out


def test_the_check(cli):
    shutil.copytree(ROOT / "examples", "examples")
    text = (ROOT / "docs" / "check.md").read_text(encoding="utf-8").replace("\\\n", "")
    run = cli(re.search(r"binmetrics (check examples.*)", text)[1])
    assert (run.status, f"```console\n{run.out}```" in text) == (3, True)
