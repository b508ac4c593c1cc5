"""Loading the macros, and what only SQL can say."""

import duckdb
import pytest
from engines import assert_same
from samples import synthetic

import binmetrics as bm

QUERY = "SELECT tpr(y, p) FROM (VALUES (1, 1), (1, 0)) AS t(y, p)"


@pytest.fixture(scope="module")
def db(con):
    con.register("arrow_rows", synthetic().with_row_index("t").to_arrow())
    con.execute("CREATE OR REPLACE TABLE sample AS FROM arrow_rows")
    return con


def test_temporary_macros_leave_a_read_only_file_alone(tmp_path):
    file = tmp_path / "user.duckdb"
    duckdb.connect(file).close()
    before = file.read_bytes()
    with duckdb.connect(file, read_only=True) as con:
        bm.install(con)
        bm.install(con)
        assert con.sql(QUERY).fetchall() == [(0.5,)]
    assert file.read_bytes() == before


def test_persisted_macros_serve_cursors_and_later_connections(tmp_path):
    with duckdb.connect(tmp_path / "user.duckdb") as con:
        bm.install(con)
        bm.install(con, persist=True)
        assert con.cursor().sql(QUERY).fetchall() == [(0.5,)]
    with duckdb.connect(tmp_path / "user.duckdb") as con:
        curve = con.sql("WITH t AS (SELECT 1 AS y, 0.5 AS s) FROM pr_curve(t, y, s)")
        assert curve.fetchall() == [(0.5, 1, 1)]
        bm.install(con, persist=True)


@pytest.mark.parametrize(("kind", "persist"), [("", True), ("TEMP", True), ("TEMP", False)])
def test_a_users_macro_is_never_replaced(kind, persist):
    with duckdb.connect() as con:
        con.execute(f"CREATE {kind} MACRO F1(x) AS x + 1")
        with pytest.raises(ValueError, match="not binmetrics' own: f1"):
            bm.install(con, persist=persist)
        assert con.sql("SELECT f1(1)").fetchall() == [(2,)]
        assert con.sql("FROM duckdb_functions() WHERE function_name = 'tpr'").fetchall() == []


def test_the_script_needs_no_python_and_no_extension():
    with duckdb.connect(config={"autoload_known_extensions": False}) as con:
        con.execute(bm.sql_script())
        assert con.sql(QUERY).fetchall() == [(0.5,)]


def test_install_wants_a_connection():
    with pytest.raises(TypeError, match=r"duckdb\.connect"):
        bm.install("scores.duckdb")


def test_rollup_and_having(db):
    rows = db.sql("""
        SELECT g, tpr(y, p), roc_auc(y, s) FROM sample
        GROUP BY ROLLUP (g) HAVING positives(y, p) > 100
    """).fetchall()
    assert_same(rows, [(None, *synthetic().select(bm.tpr("y", "p"), bm.roc_auc("y", "s")).row(0))])


@pytest.mark.skipif(duckdb.__version__.startswith("1."), reason="OVER on a macro needs DuckDB 2")
def test_counts_over_a_window(db):
    rows = db.sql("""
        SELECT rates_from_counts(
            tp(y, p) OVER w, fp(y, p) OVER w, fn(y, p) OVER w, tn(y, p) OVER w
        ).f1
        FROM sample WINDOW w AS (ORDER BY t ROWS 19 PRECEDING) ORDER BY t
    """).pl()
    expected = synthetic().with_row_index("t").rolling("t", period="20i").agg(bm.f1("y", "p"))
    assert_same(rows.to_series(), expected["f1"])


@pytest.mark.parametrize("name", ["scored", "packed", "keyed", "scores", "points", "areas"])
def test_data_may_share_a_name_with_a_step_of_the_macro(db, name):
    for macro in ("auc_table", "pr_curve"):
        actual = db.sql(f"WITH {name} AS (FROM sample) FROM {macro}({name}, y, s)").fetchall()
        assert_same(actual, db.sql(f"FROM {macro}(sample, y, s)").fetchall())


def test_data_may_be_a_file_and_inputs_expressions(con, tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("y,s\nfraud,.9\nok,.2\nfraud,.4\nok,.6\nok,.1\n")
    [(auc,)] = con.sql(f"SELECT roc_auc FROM auc_table('{file}', y = 'fraud', ln(s))").fetchall()
    assert_same(auc, 5 / 6)


def test_a_stream_is_read_once(con):
    for macro, size in [("auc_table", "n"), ("threshold_table", "max(tp + fp)")]:
        con.register("stream", synthetic().to_arrow().to_reader())
        assert con.sql(f"SELECT {size} FROM {macro}(stream, y, s)").fetchall() == [(300,)]


def test_a_weight_in_quotes_is_not_a_column(db):
    with pytest.raises(duckdb.Error, match="weight must be numeric"):
        db.sql("FROM auc_table(sample, y, s, weight := 'w')").fetchall()


def test_session_sort_settings_change_nothing(db):
    queries = [
        f"FROM {name}(sample, y, nullif(s, 0.5), by := 'g')" for name in ("auc_table", "roc_curve")
    ]
    queries.append("SELECT roc_auc(y, s), average_precision(y, s) FROM sample")
    expected = [db.sql(query).fetchall() for query in queries]
    db.execute("SET default_order = 'DESC'; SET default_null_order = 'NULLS_FIRST'")
    try:
        assert_same([db.sql(query).fetchall() for query in queries], expected)
    finally:
        db.execute("RESET default_order; RESET default_null_order")
