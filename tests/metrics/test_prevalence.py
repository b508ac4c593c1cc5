"""Figures at a stated prevalence are those of rows whose classes were weighted to that share."""

import numpy as np
import polars as pl
import pytest
from engines import ERRORS, Polars, assert_same, assert_same_table
from samples import synthetic
from sklearn.metrics import average_precision_score

import binmetrics as bm

DATA = synthetic()
CALLS = [
    ("rate_table", {"threshold": 0.5}),
    ("threshold_table", {}),
    ("threshold_table", {"thresholds": [0.3, 0.6]}),
    ("pr_curve", {}),
    ("pr_curve", {"max_points": 9}),
    ("auc_table", {"max_fpr": 0.3}),
    ("operating_point", {"maximize": "f1"}),
    ("operating_point", {"maximize": "tpr", "min_ppv": 0.06, "max_selected": 30}),
    ("operating_point", {"fp_cost": 1, "fn_cost": 25}),
    ("operating_point", {"fp_cost": "s2", "fn_cost": "large"}),
]


def reweighted(data, prevalence, weight):
    w, share = pl.col(weight), pl.when(pl.col("y") == 1).then(prevalence).otherwise(1 - prevalence)
    return data.with_columns(w * share * w.sum().over("g") / w.sum().over("g", "y"))


@pytest.mark.parametrize(("name", "options"), CALLS)
@pytest.mark.parametrize("weight", [None, "w"])
def test_it_equals_weighing_the_classes(all_engines, name, options, weight):
    data = DATA.with_columns(one=1.0, large=40 * pl.col("k"))
    options = options | {"by": "g"} | ({"weight_kind": "frequency"} if "point" in name else {})
    actual = all_engines.table(name, data, "y", "s", weight=weight, prevalence=0.03, **options)
    weight = weight or "one"
    expected = getattr(bm, name)(reweighted(data, 0.03, weight), "y", "s", weight=weight, **options)
    assert_same_table(actual, expected, check_dtypes=False)


def test_average_precision_is_that_of_scikit_learn(tables):
    y = DATA["y"].to_numpy()
    weights = np.where(y, 0.01 / y.mean(), 0.99 / (1 - y.mean()))
    expected = average_precision_score(y, DATA["s"], sample_weight=weights)
    row = tables.row("auc_table", DATA, "y", "s", prevalence=0.01)
    assert_same(row, {"average_precision": expected, "n": len(y), "positives": 0.01 * len(y)})


@pytest.mark.parametrize(("name", "options"), CALLS)
def test_one_class_gives_null_for_what_depends_on_it(all_engines, name, options):
    data = DATA.with_columns(large=1, g="y")
    options = options | {"by": "g", "prevalence": 0.2}
    table = all_engines.table(name, data, "y", "s", **options)
    depending = pl.selectors.matches("^(tp|fp|fn|tn|ppv|npv|f1|positives|cost|.*precision)$")
    assert table.select(depending.count()).sum_horizontal().item() == 0
    if "tpr" in table and name != "operating_point":
        plain = all_engines.table(name, data, "y", "s", **options | {"prevalence": None})
        assert_same_table(table.select("tpr", "fpr"), plain.select("tpr", "fpr"))


def test_one_class_still_has_a_best_recall(all_engines):
    data = {"y": [1, 1], "s": [0.2, 0.7]}
    row = all_engines.row("operating_point", data, "y", "s", maximize="tpr", prevalence=0.1)
    assert_same(row, {"threshold": 0.2, "tpr": 1.0, "tp": None, "ppv": None})


@pytest.mark.parametrize("name", [*dict(CALLS), "rate_intervals", "check_limits"])
def test_a_prevalence_is_strictly_between_0_and_1(tables, name):
    options = {"require": "tpr>0"} if name == "check_limits" else {}
    for prevalence in (0, 1.0, float("nan"), "0.1") if name == "rate_table" else [3]:
        with pytest.raises(ERRORS, match="prevalence must be"):
            tables.table(name, DATA, "y", "p", prevalence=prevalence, **options)


def test_it_excludes_a_confidence(tables):
    options = {"maximize": "tpr", "min_ppv": 0.1, "confidence": 0.9, "prevalence": 0.1}
    with pytest.raises(ERRORS, match="prevalence or confidence"):
        tables.table("operating_point", DATA, "y", "s", **options)


def test_in_sql_it_can_be_a_subquery_but_no_null(con):
    con.register("test_rows", DATA.to_arrow())
    query = "FROM rate_table(test_rows, y, p, prevalence := (SELECT avg(x) FROM unnest({}) t(x)))"
    expected = Polars(lazy=False).table("rate_table", DATA, "y", "p", prevalence=0.25)
    assert_same_table(con.sql(query.format("[0, 0, 0, 1]")).pl(), expected)
    with pytest.raises(ERRORS, match=r"prevalence must be .*not NULL"):
        con.sql(query.format("[]::INTEGER[]")).pl()
