"""The mistakes that a newcomer to the macros makes, and the words that name their cure."""

import duckdb
import pytest
from samples import synthetic

ROWS = "'newcomer', y, s"


@pytest.fixture(scope="module")
def db(con):
    con.register("newcomer_rows", synthetic().to_arrow())
    con.execute("CREATE OR REPLACE TABLE newcomer AS FROM newcomer_rows")
    return con


def message_of(db, query):
    with pytest.raises(duckdb.Error) as caught:
        db.execute(query).fetchall()
    return str(caught.value).splitlines()[0]


@pytest.mark.parametrize(
    ("query", "cure"),
    [
        ("SELECT tpr(y, s) FROM newcomer", "If it holds scores, pass a threshold."),
        ("FROM auc_table('newcomer', 'y', 's')", "write it without quotes."),
        ("SELECT roc_auc(g, s) FROM newcomer", "with a comparison, such as label = 'fraud'."),
        (f"FROM rate_table({ROWS}, 0.2)", "such as threshold := 0.5."),
        (f"FROM auc_interval({ROWS}, weight := w)", "needs weight_kind: 'frequency' if"),
        (f"FROM auc_interval({ROWS}, cluster := 'g')", "write it without quotes"),
        (f"FROM auc_interval({ROWS}, confidence := 95)", "confidence must be in (0, 1), not 95."),
        (f"FROM disparities({ROWS}, threshold := 0.5)", "by must name at least one column"),
        (f"FROM rate_intervals({ROWS}, threshold := 0.5, metrics := 'auc')", "one of 'tpr', "),
    ],
)
def test_a_common_mistake_is_told_its_cure(db, query, cure):
    message = message_of(db, query)
    assert "binmetrics: " in message
    assert cure in message


NAMING_COLUMNS = [
    ("by", f"auc_table({ROWS}"),
    ("by", f"disparities({ROWS}, threshold := 0.5"),
    ("by", f"fairness_summary({ROWS}, threshold := 0.5"),
    ("within", f"bias_auc({ROWS}, by := 'g'"),
    ("adjust_for", f"disparities({ROWS}, threshold := 0.5, by := 'g'"),
    ("features", f"find_slices({ROWS}, threshold := 0.5"),
    ("scores", "compare_models('newcomer', y"),
]


@pytest.mark.parametrize(("argument", "start"), NAMING_COLUMNS)
def test_a_number_is_no_name(db, argument, start):
    message = message_of(db, f"FROM {start}, {argument} := 0.2)")
    assert f"{argument} must name columns, such as ['region'], and is 0.2." in message


def test_min_size_is_no_share_unless_rows_have_weights(db):
    start = f"FROM find_slices({ROWS}, threshold := 0.5, features := 'g', min_size := 0.2"
    message = message_of(db, f"{start})")
    assert message.endswith("min_size counts rows, and is no share: pass a number such as 30.")
    db.execute(f"{start}, weight := w, weight_kind := 'frequency')").fetchall()
