"""Python, SQL, the reference page and these tests know the same functions."""

import inspect
import re
from pathlib import Path

import duckdb
import pytest
from catalog import AT_THRESHOLD, OVER_SCORES, POLARS_ONLY, PUBLIC, TABLES

import binmetrics as bm


@pytest.fixture(scope="module")
def macros(con):
    query = "SELECT function_name, parameters, comment FROM duckdb_functions() WHERE NOT internal"
    return {name: (parameters, comment) for name, parameters, comment in con.sql(query).fetchall()}


def test_sql_has_the_same_names(macros):
    public = {name for name in macros if not name.startswith("_bm_")}
    assert public == PUBLIC | {"binmetrics_version"}


def test_sql_has_the_same_arguments(macros):
    tables_job = {"weight", "max_fpr"}
    for name in PUBLIC - set(POLARS_ONLY):
        arguments = list(inspect.signature(getattr(bm, name)).parameters)
        if name in ("roc_auc", "gini", "average_precision"):
            arguments = [argument for argument in arguments if argument not in tables_job]
        assert macros[name][0] == arguments, name


def test_everything_public_is_described(macros):
    assert all(getattr(bm, name).__doc__ for name in bm.__all__)
    assert all(macros[name][1].startswith("binmetrics: ") for name in PUBLIC - set(POLARS_ONLY))


def test_no_macro_shadows_a_built_in(macros):
    with duckdb.connect() as bare:
        built_in = bare.sql("SELECT function_name FROM duckdb_functions()").fetchall()
    assert not set(macros) & {name for (name,) in built_in}


def test_the_reference_has_the_same_names():
    page = (Path(__file__).parent.parent / "docs" / "reference.md").read_text(encoding="utf-8")
    first_cells = re.findall(r"^\| (`.*?) \|", page, flags=re.MULTILINE)
    assert {name for cell in first_cells for name in re.findall(r"`(\w+)", cell)} == PUBLIC


def test_the_tests_know_every_name():
    assert {*AT_THRESHOLD, *OVER_SCORES, *TABLES, "rates_from_counts"} == PUBLIC
