"""What only SQL can say."""

import duckdb
import pytest
from calls import TABLES, call
from engines import DuckDB, assert_same
from samples import synthetic

import binmetrics as bm


@pytest.fixture(scope="module")
def db(con):
    con.register("arrow_rows", synthetic().with_row_index("t").to_arrow())
    con.execute("CREATE OR REPLACE TABLE sample AS FROM arrow_rows")
    return con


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


@pytest.mark.parametrize(
    "path", ["./f/a.csv", "../a.csv", "v1.2/a.b.csv", "a.b.c.csv", "a..csv", "./f/*.csv"]
)
def test_a_path_may_hold_dots(con, path, tmp_path, monkeypatch):
    file = tmp_path / "here" / path.replace("*", "a")
    (tmp_path / "here").mkdir()
    file.parent.mkdir(exist_ok=True)
    file.write_text("y,s\n1,2\n0,1\n")
    monkeypatch.chdir(tmp_path / "here")
    assert con.sql(f"SELECT n FROM auc_table('{path}', y, s)").fetchall() == [(2,)]


@pytest.mark.parametrize("name", ["main.sample", "'memory.main.sample'", """'"sample"'"""])
def test_a_name_may_be_qualified(db, name):
    assert db.sql(f"SELECT n FROM auc_table({name}, y, s)").fetchall() == [(300,)]


def test_an_empty_list_skips_an_argument(db):
    by_position = db.sql("FROM rate_table(sample, y, p, [], [], [])").fetchall()
    assert by_position == db.sql("FROM rate_table(sample, y, p)").fetchall()


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("FROM auc_table(sample, 'y', 's')", "y_true must be Boolean.*without quotes"),
        ("SELECT roc_auc(y, 's') FROM sample", "y_score must be numeric.*without quotes"),
        ("FROM auc_table(sample, y, [s, s2])", "y_score must be numeric. It is a list"),
        ("SELECT tpr(y, s, threshold := [0, 1]) FROM sample", "threshold must be.*It is a list"),
    ],
)
def test_a_mistake_is_named(db, query, message):
    with pytest.raises(duckdb.Error, match=message):
        db.sql(query).fetchall()


SOME_LABELS = "if(random() < 0.5, y, NULL)"


@pytest.mark.parametrize(
    "query",
    [
        *(
            f"SELECT {name}({arguments}) FROM sample"
            for name in ("roc_auc", "gini", "average_precision", "brier_score", "log_loss")
            for arguments in (f"{SOME_LABELS}, s", "y, random()")
        ),
        f"SELECT tpr({SOME_LABELS}, p) FROM sample",
        "SELECT confusion_counts(y, s, threshold := random()) FROM sample",
        "SELECT f1(y, p, weight := random()) FROM sample",
        "SELECT log_loss(y, s, weight := random()) FROM sample",
        "FROM auc_table(sample, y, s, max_fpr := random())",
    ],
)
def test_a_random_argument_is_refused_where_it_is_used_twice(db, query):
    with pytest.raises(duckdb.Error, match="Compute it in a subquery first"):
        db.sql(query).fetchall()


@pytest.mark.parametrize("weight", ["[]", "1 + random()"])
def test_a_table_draws_a_random_argument_once(db, weight):
    """The score follows the label, so only rows put together from two draws can be misranked."""
    rows = f"sample, {SOME_LABELS}, y::INTEGER + random(), weight := {weight}"
    areas = db.sql(f"FROM auc_table({rows})").pl().row(0, named=True)
    assert_same(areas, {"roc_auc": 1.0, "average_precision": 1.0})
    counts = db.sql(f"FROM rate_table({rows}, threshold := 1)").pl().row(0, named=True)
    assert counts["accuracy"] == 1
    if weight == "[]":
        assert areas["n"] + areas["n_missing"] == counts["n"] + counts["n_missing"] == 300
    tally = db.sql("FROM tally(sample, y, if(random() < 0.5, s, NULL), decimals := 1)").pl()
    assert tally["y_score"].null_count() == 0


def test_a_subquery_is_no_random_argument(db):
    rows = db.sql(
        "SELECT f1(y, p, weight := w / (SELECT sum(w) FROM sample)) FROM sample"
    ).fetchall()
    assert_same(rows, db.sql("SELECT f1(y, p, weight := w) FROM sample").fetchall())


@pytest.mark.parametrize("name", [name for name in TABLES if name != "rate_table"])
def test_data_can_be_a_view_over_another_of_our_tables(db, name):
    """This is what dbt makes of a model by default."""
    db.execute("""
        CREATE OR REPLACE VIEW over_rates AS
        SELECT sample.* FROM sample JOIN rate_table('sample', y, p, by := ['g']) USING (g)
    """)

    class OnTheView(DuckDB):
        def _run(self, query, data):
            return self.con.sql(query.replace("test_rows", "'over_rates'")).columns

    assert call(OnTheView(db), name, synthetic(), by="g")
    if name == "rate_intervals":
        assert db.sql("FROM check_limits('over_rates', y, p, require := 'tpr>0')").fetchall()


def test_rates_of_a_view_over_a_tally(db):
    db.execute("CREATE OR REPLACE VIEW tallied AS FROM tally('sample', y, s)")
    rates = db.sql("SELECT tp FROM rate_table('tallied', y_true, y_score, [], 0.5, weight)")
    assert rates.fetchall() == db.sql("SELECT count_if(y AND s >= 0.5) FROM sample").fetchall()
