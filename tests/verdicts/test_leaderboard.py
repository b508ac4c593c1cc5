"""The leaderboard. `benchmarks/models.py` has more designs and trials."""

import math

import numpy as np
import polars as pl
import pytest
from engines import ERRORS, assert_same, assert_same_table
from samples import messy, synthetic
from scipy import stats
from sklearn import metrics

from benchmarks.models import KEEPING, METRICS, RULING_OUT, kept

DATA = synthetic().with_columns(mean=(pl.col("s") + pl.col("s2")) / 2, flat=0.4)
LIMITS = ["difference", "difference_low", "difference_high"]
SKLEARN = {
    "roc_auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
    "brier_score": metrics.brier_score_loss,
    "log_loss": metrics.log_loss,
}


def board(engine, data, scores, **options):
    return engine.table("compare_models", data, "y", scores=scores, **options)


@pytest.mark.parametrize("metric", METRICS)
def test_models_are_ranked_on_the_rows_that_all_have(all_engines, metric):
    data = DATA.with_columns(pl.when(pl.col("k") > 0).then("s2"))
    common, scores = data.drop_nulls(), ["flat", "s2", "mean", "s"]
    options = {"weight": "w", "weight_kind": "sampling", "cluster": "id", "confidence": 0.9}
    table = board(all_engines, data, scores, metric=metric, **options)
    values = {s: SKLEARN[metric](common["y"], common[s], sample_weight=common["w"]) for s in scores}
    order = sorted(scores, key=values.get, reverse=metric in METRICS[:2])
    expected = {
        "model": order,
        "value": [values[name] for name in order],
        "difference": [values[name] - values[order[0]] for name in order],
        "n_missing": [data.height - common.height] * 4,
    }
    assert_same(table, expected)
    assert table.select(*LIMITS, "could_be_best").row(0) == (0, None, None, True)
    alone = all_engines.row("score_intervals", common, "y", "s", metrics=metric, **options)
    assert_same(
        table.filter(model="s").row(0, named=True), alone | {"n_missing": 300 - len(common)}
    )


@pytest.mark.parametrize("cluster", [None, "id"])
def test_two_aucs_differ_as_in_compare_auc(all_engines, cluster):
    data = synthetic(1200, segments=range(40))
    options = {"by": "g", "cluster": cluster}
    second = board(all_engines, data, ["s2", "s"], **options)[1::2]
    assert set(second["model"]) == {"s", "s2"}
    assert set(second["could_be_best"]) == {True, False}
    for name, best in [("s", "s2"), ("s2", "s")]:
        own = second.filter(model=name)
        paired = all_engines.table("compare_auc", data, "y", name, best, **options)
        paired = paired.filter(pl.col("g").is_in(own["g"].to_list()))
        assert_same(own.select(LIMITS).rows(), paired.select("difference", "low", "high").rows())
        assert_same(own["could_be_best"], paired["high"] >= 0)


@pytest.mark.parametrize(("models", "rivals"), [(2, 2), (3, 2), (5, 4)])
def test_rivals_share_the_risk_with_the_freedom_of_the_smaller_class(all_engines, models, rivals):
    copies = {f"copy {k}": "s2" for k in range(models - 1)}
    table = board(all_engines, DATA.with_columns(**copies), [*copies, "s"], metric="brier_score")
    y, s, s2 = (DATA[name].to_numpy() for name in ("y", "s", "s2"))
    gaps = (s2 - y) ** 2 - (s - y) ** 2
    margin = stats.t.isf(0.05 / rivals, y.sum() - 1) * stats.sem(gaps)
    assert_same(
        table.select(LIMITS).row(-1), list(gaps.mean() + np.array([0, -1, 1]) * margin), 1e-5
    )


def test_average_precision_rules_out_nothing_if_one_negative_outweighs_the_positives(all_engines):
    data = DATA.with_columns(w=pl.when("y").then(1).otherwise(1000))
    options = {"metric": "average_precision", "weight": "w"}
    for kind, count in {"frequency": 1, "sampling": 0}.items():
        table = board(all_engines, data, ["s", "flat"], weight_kind=kind, **options)
        assert table["difference_low"].count() == count


@pytest.mark.parametrize("metric", ["roc_auc", "brier_score"])
def test_ties_keep_the_order_given_and_are_not_ruled_out(all_engines, metric):
    data = DATA.with_columns(twin=pl.col("s") + (pl.col("y") - 0.5) * 1e-13 * (metric != "roc_auc"))
    data = data.with_columns(s2=1 - pl.col("s"), twin2=1 - pl.col("s"))
    for scores in (["twin2", "twin", "s2", "s"], ["s2", "s", "twin2", "twin"]):
        table = board(all_engines, data, scores, metric=metric)
        assert table["model"].to_list() == [*scores[1::2], *scores[::2]]
        assert table["could_be_best"].to_list() == [True, True, False, False]
        assert table["difference"][1] == 0


def test_a_gap_without_error_needs_more_than_a_handful_of_rows(all_engines):
    y = {"few": [0, 1] * 9, "many": [0, 1] * 10, "one class": [1] * 20, "single": [0, 0, 1]}
    data = pl.DataFrame({"g": list(y), "y": list(y.values())}).explode("y", empty_as_null=False)
    table = board(all_engines, data.with_columns(a=0.5, b="y"), ["a", "b"], by="g")
    expected = {
        "difference": [-0.5, -0.5, None, -0.5],
        "difference_high": [None, -0.5, None, None],
        "could_be_best": [True, False, None, True],
    }
    assert_same(table[1::2], expected)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.thorough
def test_the_verdict_follows_the_limits_on_messy_rows(all_engines, metric):
    data = messy(0, segments=60).with_columns(s=(pl.col("s") + 3) / 8, flat=0.5)
    data = data.with_columns(other=pl.col("s").reverse())
    options = {"metric": metric, "by": "g", "weight": "w", "weight_kind": "frequency"}
    table = board(all_engines, data, ["other", "s", "flat"], **options)
    spans_zero = pl.lit(0).is_between("difference_low", "difference_high").fill_null(True)
    expected = table.select(pl.when(pl.col("value").is_not_null()).then(spans_zero)).to_series()
    assert_same(table["could_be_best"], expected)


@pytest.mark.further
def test_any_numeric_types_and_names(all_engines):
    points = (pl.col("s", "s2", "mean", "flat") * 1000).round()
    plain = DATA.select("y", points)
    names = {"s": "it's", "s2": "^s.*$", "mean": "metric", "flat": "w"}
    typed = plain.cast({"s": pl.Int16, "s2": pl.Decimal(20, 2), "mean": pl.Float32}).rename(names)
    expected = board(all_engines, plain, list(names)).with_columns(pl.col("model").replace(names))
    assert_same_table(board(all_engines, typed, list(names.values())), expected)


def test_no_rows(all_engines):
    table = board(all_engines, DATA.clear(), ["s2", "s"])
    rows = table.select("model", "n", "n_missing", "could_be_best").rows()
    assert rows == [("s2", 0, 0, None), ("s", 0, 0, None)]


@pytest.mark.parametrize(
    ("column", "metric", "message"),
    [
        (pl.lit(None, pl.Float64), "roc_auc", "has no usable row"),
        (pl.when(pl.col("y").is_null()).then("s"), "log_loss", "has no usable row"),
        (pl.when(pl.col("y").is_null()).then(math.nan).otherwise("s"), "roc_auc", "contains NaN"),
        (pl.col("s").cast(pl.String), "roc_auc", "must be numeric"),
        (pl.col("s") * 2, "brier_score", "must hold probabilities"),
    ],
)
def test_bad_scores_are_named(tables, column, metric, message):
    data = DATA.with_columns(pl.when(pl.col("k") > 0).then("y")).with_columns(bad=column)
    with pytest.raises(ERRORS, match=f"The model 'bad' {message}"):
        board(tables, data, ["s", "bad", "s2"], metric=metric)


@pytest.mark.parametrize(
    ("scores", "metric", "message"),
    [
        (["s", "s2", "s"], "roc_auc", "scores names the column 's' twice"),
        (["s", "nope"], "roc_auc", "nope"),
        ("s", "roc_auc", "from 2 to 20 columns, not 1"),
        ([], "roc_auc", "from 2 to 20 columns, not 0"),
        ([f"m{k}" for k in range(21)], "roc_auc", "from 2 to 20 columns, not 21"),
        (["s", "s2"], "f1", "metric must be one of 'roc_auc', 'gini', 'average_precision'"),
    ],
)
def test_bad_arguments(tables, scores, metric, message):
    data = DATA.with_columns(**{f"m{k}": "s" for k in range(21)})
    with pytest.raises(ERRORS, match=message):
        board(tables, data, scores, metric=metric)


@pytest.mark.parametrize("name", ["15 rows", "the same, with rivals that understate it"])
@pytest.mark.thorough
def test_the_truly_best_model_is_kept(name):
    assert min(kept(KEEPING[name], "m0", trials=400)) >= 94


@pytest.mark.thorough
def test_a_clearly_worse_model_is_ruled_out():
    assert max(kept(RULING_OUT["two models, 1,000 rows"], "m1", trials=50)) <= 30
