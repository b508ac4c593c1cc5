"""A newcomer's likeliest mistakes in Polars each get one or two sentences that name the cure."""

import math
import re
import traceback

import polars as pl
import pytest

import binmetrics as bm

ROWS = pl.DataFrame(
    {
        "y": [1, 0, 1, 0],
        "score": [0.9, 0.6, 0.4, 0.2],
        "text": ["fraud", "ok", "fraud", "ok"],
        "nan": [math.nan, 0.6, 0.4, 0.2],
        "unscored": None,
        "w": [0.1, 0.2, 0.3, 0.4],
    }
)

# Each mistake has a call, and the words of its cure.
MISTAKES = {
    "no threshold": (lambda: ROWS.select(bm.tpr("y", "score")), "pass a threshold"),
    "labels as text": (lambda: ROWS.select(bm.roc_auc("text", "score")), 'pl.col("label") =='),
    "NaN scores": (lambda: bm.auc_table(ROWS, "y", "nan"), ".fill_nan(None)"),
    "arrays for names": (lambda: bm.roc_auc(ROWS["y"], ROWS["score"]), "in a Polars frame first"),
    "arrays for a frame": (lambda: bm.roc_curve([1, 0], [0.9, 0.2]), "(data, y_true, y_score, "),
    "a frame for an aggregate": (lambda: bm.f1(ROWS, "y", "score"), "data.select(bm.f1(...))"),
    "a lazy frame for one": (lambda: bm.f1(ROWS.lazy(), "y"), "data.select(bm.f1(...))"),
    "pandas for an aggregate": (lambda: bm.gini(ROWS.to_pandas(), "y", "score"), "Polars frame"),
    "by for an aggregate": (lambda: bm.roc_auc("y", "score", by="text"), "data.group_by(...)"),
    "a threshold by position": (lambda: bm.tpr("y", "score", 0.5), "y_pred, threshold=..."),
    "sample_weight": (lambda: bm.log_loss("y", "score", sample_weight="w"), ", weight=...)"),
    "a misspelt column": (lambda: bm.auc_table(ROWS, "y", "scor"), "columns ['y', 'score', "),
    "a percentage": (lambda: bm.auc_interval(ROWS, "y", "score", confidence=95), "pass 0.95."),
    "scores up to 100": (lambda: ROWS.select(bm.log_loss("y", 100 * pl.col("score"))), "by 100"),
    "no weight_kind": (lambda: bm.auc_interval(ROWS, "y", "score", weight="w"), '"frequency" if'),
    "a share for a size": (
        lambda: bm.find_slices(ROWS, "y", "y", features="text", min_size=0.2),
        "min_size counts rows, and is no share: pass a number such as 30.",
    ),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_gets_its_cure_in_two_sentences(mistake):
    call, cure = MISTAKES[mistake]
    with pytest.raises((TypeError, ValueError), match=re.escape(cure)) as caught:
        call()
    (message,) = traceback.format_exception_only(caught.value)
    assert message.count("\n") == 1
    assert len(re.findall(r"\. [A-Z]", message)) <= 1


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize(
    "query",
    [
        lambda rows: rows.select(bm.tpr("y", "score")),
        lambda rows: rows.group_by("text").agg(bm.tpr("y", "score")),
        lambda rows: rows.with_columns(bm.roc_auc("y", "nan").over("text")),
        lambda rows: bm.rate_table(rows, "y", "score", threshold="nan", by="text"),
        lambda rows: bm.auc_table(rows, "text", "score"),
        lambda rows: bm.compare_models(rows, "y", scores=["score", "unscored"]),
        lambda rows: bm.bootstrap(rows, bm.f1("y", "score")),
    ],
)
def test_no_expression_follows_an_error_about_data(query, engine):
    for run in (lambda: query(ROWS), lambda: query(ROWS.lazy()).collect(engine=engine)):
        with pytest.raises(ValueError, match=r"\Abinmetrics: .{20,200}\.\Z"):
            run()


@pytest.mark.parametrize(
    "options",
    [
        {"min_size": 0},
        {"min_size": 1},
        {"min_size": 0.2, "weight": "w", "weight_kind": "frequency"},
    ],
)
def test_a_small_min_size_is_allowed_where_it_can_be_a_size(options):
    assert bm.find_slices(ROWS, "y", "y", features="text", **options).is_empty()


@pytest.mark.parametrize(
    "metric",
    [
        bm.roc_auc("y", "scor"),
        bm.recall("y", pl.col("scor") > 0.5),
        bm.brier_score("y", "score", weight="scor"),
    ],
    ids=range(3),
)
def test_a_misspelt_column_in_an_aggregate_has_a_short_message(metric):
    for run in (ROWS.select, ROWS.group_by("text").agg, lambda e: ROWS.lazy().select(e).collect()):
        with pytest.raises(pl.exceptions.ColumnNotFoundError, match='"scor"') as caught:
            run(metric)
        assert len(str(caught.value)) < 600
