"""`binmetrics_help()` lists every public macro, with its true defaults and an example that runs."""

import re

import duckdb
import pytest
from calls import PUBLIC
from pages import ROOT

import binmetrics as bm

MACROS = sorted(PUBLIC | {"binmetrics_help", "binmetrics_version"})


@pytest.fixture(scope="module")
def db():
    with duckdb.connect() as con:
        bm.install(con)
        con.read_csv(str(ROOT / "examples" / "transactions.csv")).create("scored")
        yield con


@pytest.fixture(scope="module")
def listed(db):
    return {row["name"]: row for row in db.sql("FROM binmetrics_help()").pl().to_dicts()}


@pytest.mark.further
def test_each_macro_is_listed_once_however_it_is_installed(db):
    temporary = db.sql("FROM binmetrics_help()")
    assert temporary.columns == ["name", "arguments", "description", "example"]
    expected = temporary.fetchall()
    assert [row[0] for row in expected] == MACROS
    with duckdb.connect() as con:
        con.execute(bm.sql_script())
        assert con.sql("FROM binmetrics_help()").fetchall() == expected
        con.execute("COMMENT ON MACRO tpr IS 'binmetrics: from an earlier release.'")
        bm.install(con)
        assert con.sql("FROM binmetrics_help()").fetchall() == expected


def test_the_arguments_are_those_of_the_create_statements(listed):
    pattern = r'^CREATE OR REPLACE MACRO "?([a-z]\w*)"?\(([^()]*)\)'
    created = re.findall(pattern, bm.sql_script(), flags=re.MULTILINE)
    assert {name: row["arguments"] for name, row in listed.items()} == {
        name: " ".join(arguments.replace('"', "").split()) for name, arguments in created
    }


def test_each_description_is_one_sentence(listed):
    for row in listed.values():
        assert re.fullmatch(r"[A-Z][^.]+\.", row["description"]), row


@pytest.mark.parametrize("name", MACROS)
def test_the_example_runs(db, listed, name):
    example = listed[name]["example"]
    assert re.search(rf'\b{name}"?\(', example)
    assert "(scored" not in example, "The DuckDB 2 shell warns of a table's name without quotes."
    assert db.execute(example).fetchall()
