"""Loading the macros into DuckDB."""

import duckdb
import polars as pl
import pytest
from calls import BUDGETS, OVER_SCORES, TABLES, call, split_by
from engines import DuckDB, assert_same_table
from samples import synthetic

import binmetrics as bm

QUERY = "SELECT tpr(y, p) FROM (VALUES (1, 1), (1, 0)) AS t(y, p)"


def test_temporary_macros_leave_a_read_only_file_alone(tmp_path):
    file = tmp_path / "user.duckdb"
    duckdb.connect(file).close()
    before = file.read_bytes()
    with duckdb.connect(file, read_only=True) as con:
        bm.install(con)
        bm.install(con)
        assert con.sql(QUERY).fetchall() == [(0.5,)]
    assert file.read_bytes() == before


@pytest.fixture
def stored(tmp_path):
    with duckdb.connect(tmp_path / "user.duckdb") as con:
        bm.install(con, persist=True)
    return tmp_path / "user.duckdb"


def test_persisted_macros_serve_cursors_and_later_connections(tmp_path):
    with duckdb.connect(tmp_path / "user.duckdb") as con:
        bm.install(con)
        bm.install(con, persist=True)
        assert con.cursor().sql(QUERY).fetchall() == [(0.5,)]
    with duckdb.connect(tmp_path / "user.duckdb") as con:
        con.execute("CREATE TABLE t AS SELECT 1 AS y, 0.5 AS s")
        assert con.sql("FROM pr_curve(t, y, s)").fetchall() == [(0.5, 1, 1)]
        assert con.sql("SELECT binmetrics_version()").fetchall() == [(bm.__version__,)]
        bm.install(con, persist=True)


@pytest.mark.thorough
def test_an_exported_database_is_upgraded(stored, tmp_path):
    with duckdb.connect(stored) as con:
        con.execute(f"EXPORT DATABASE '{tmp_path / 'export'}'")
    with duckdb.connect() as con:
        bm.install(con)  # DuckDB imports macros by name, some before those that they call.
        con.execute(f"IMPORT DATABASE '{tmp_path / 'export'}'")
        assert con.cursor().sql(QUERY).fetchall() == [(0.5,)]
        bm.install(con, persist=True)
        comment = "SELECT comment FROM duckdb_functions() WHERE function_name = 'tpr'"
        assert con.sql(comment).fetchall()[0][0].startswith("binmetrics: ")


def test_an_attached_databases_macros_work_on_the_search_path(stored):
    with duckdb.connect() as con:
        con.execute(f"ATTACH '{stored}' AS m (READ_ONLY); SET search_path = 'memory,m'")
        assert con.sql(QUERY).fetchall() == [(0.5,)]


@pytest.mark.parametrize("persist", [False, True])
@pytest.mark.parametrize(
    "define",
    [
        lambda con: con.execute("CREATE MACRO F1(x) AS x + 1"),
        lambda con: con.execute("CREATE TEMP MACRO f1(x) AS x + 1"),
        lambda con: con.execute(
            "CREATE SCHEMA own; CREATE MACRO own.f1(x) AS x + 1; SET search_path = 'main,own'"
        ),
        lambda con: con.create_function("f1", lambda x: x + 1, ["BIGINT"], "BIGINT"),
    ],
    ids=["stored", "temporary", "on the search path", "Python"],
)
def test_a_users_function_is_never_replaced_or_hidden(define, persist):
    with duckdb.connect() as con:
        define(con)
        with pytest.raises(ValueError, match="not binmetrics' own: f1"):
            bm.install(con, persist=persist)
        assert con.sql("SELECT f1(1)").fetchall() == [(2,)]
        assert con.sql("FROM duckdb_functions() WHERE function_name = 'tpr'").fetchall() == []


LOADERS = {
    "temporary": bm.install,
    "stored": lambda con: bm.install(con, persist=True),
    "script": lambda con: con.execute(bm.sql_script()),
}


@pytest.mark.parametrize("loader", LOADERS)
def test_other_schemas_are_left_alone(loader):
    with duckdb.connect() as con:
        con.execute("CREATE SCHEMA far; CREATE MACRO far.f1(x) AS x")
        LOADERS[loader](con)
        assert con.sql("SELECT far.f1(3)").fetchall() == [(3,)]


def test_a_users_own_ks_is_a_clash():
    with duckdb.connect() as con:
        con.execute("CREATE MACRO ks(x) AS x + 1")
        with pytest.raises(ValueError, match="not binmetrics' own: ks"):
            bm.install(con)


@pytest.mark.parametrize("loader", LOADERS)
def test_the_ks_that_an_earlier_release_stored_is_upgraded(loader):
    with duckdb.connect() as con:
        con.execute("""
            CREATE MACRO _bm_only_a_column(name) AS error(name);
            CREATE MACRO ks(y_true, y_score, weight := NULL) AS _bm_only_a_column('ks')
        """)
        LOADERS[loader](con)
        assert con.sql("SELECT ks(y, y) FROM range(2) AS t(y)").fetchall() == [(1,)]


def test_the_script_needs_no_python_and_no_extension():
    with duckdb.connect(config={"autoload_known_extensions": False}) as con:
        con.execute(bm.sql_script())
        assert con.sql(QUERY).fetchall() == [(0.5,)]


def test_install_wants_a_connection():
    with pytest.raises(TypeError, match=r"duckdb\.connect"):
        bm.install("scores.duckdb")


SETTINGS = {
    "integer_division": True,
    "ieee_floating_point_ops": False,
    "preserve_identifier_case": False,
    "preserve_insertion_order": False,
    "default_order": "DESC",
    "default_null_order": "NULLS_FIRST",
}


@pytest.fixture(scope="module")
def unusual():
    with duckdb.connect(config=SETTINGS) as con:
        con.execute(bm.sql_script())
        yield DuckDB(con)


@pytest.mark.parametrize("loader", ["temporary", "stored"])
def test_integer_division_changes_nothing(loader):
    with duckdb.connect(config={"integer_division": True}) as con:
        LOADERS[loader](con)
        assert con.sql(QUERY).fetchall() == [(0.5,)]
        assert con.sql("SELECT 1 / 2").fetchall() == [(0,)]


# Segments of a row or two make denominators of 0.
MIXED = pl.concat([synthetic(), synthetic(40, segments=list("defghijklmnopqrstuvwxyz"))])
MIXED = MIXED.with_columns(pl.when(pl.col("w") > 0.3).then("s"))


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("weight", [None, "k"])
@pytest.mark.thorough
def test_settings_change_no_table(con, unusual, name, weight):
    options = {"weight": weight, **split_by(name, "g")}
    expected = call(DuckDB(con), name, MIXED, **options)
    assert_same_table(call(unusual, name, MIXED, **options), expected)


@pytest.mark.parametrize("name", ["rates", "fbeta", *BUDGETS, *OVER_SCORES])
@pytest.mark.parametrize("weight", [None, "w"])
def test_settings_change_no_aggregate(con, unusual, name, weight):
    given = {"rates": {"threshold": 0.5}, "fbeta": {"threshold": 0.5, "beta": 2}, **BUDGETS}
    options = given.get(name, {})
    actual, expected = (
        engine.aggregate(name, MIXED, "y", "s", by="g", weight=weight, **options)
        for engine in (unusual, DuckDB(con))
    )
    assert_same_table(actual, expected)


def test_a_users_macro_with_our_parameters_is_still_theirs():
    parameters = "(y_true, y_pred, threshold, weight)"
    with duckdb.connect() as con:
        con.execute(
            f"CREATE MACRO own{parameters} AS 1; CREATE MACRO f1{parameters} AS own{parameters}"
        )
        with pytest.raises(ValueError, match="not binmetrics' own: f1"):
            bm.install(con, persist=True)
