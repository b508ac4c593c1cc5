import math

import numpy as np
import polars as pl
import pytest
from engines import ERRORS, assert_same, assert_same_table
from samples import on_messy_frames, synthetic, usable_segments
from sklearn import metrics

CURVES = ["roc_curve", "pr_curve", "det_curve"]
TOP_TIED = {"y": [1, 0, 1, 0, 0], "s": [0.7, 0.7, 0.2, 0.2, 0.2]}


@pytest.mark.parametrize(
    ("name", "columns", "rows"),
    [
        ("roc_curve", ["fpr", "tpr"], [(math.inf, 0, 0), (0.7, 1 / 3, 0.5), (0.2, 1, 1)]),
        ("det_curve", ["far", "frr"], [(math.inf, 0, 1), (0.7, 1 / 3, 0.5), (0.2, 1, 0)]),
        ("pr_curve", ["recall", "precision"], [(0.7, 0.5, 0.5), (0.2, 1, 0.4)]),
    ],
)
def test_tied_scores_are_one_point(tables, name, columns, rows):
    curve = tables.table(name, TOP_TIED, "y", "s")
    assert curve.schema == pl.Schema(dict.fromkeys(["threshold", *columns], pl.Float64))
    assert_same(curve.rows(), rows)


@pytest.mark.parametrize("weight", [None, "w"])
@on_messy_frames
def test_agrees_with_scikit_learn(all_engines, weight, data):
    roc, pr = (
        all_engines.table(name, data, "y", "s", by="g", weight=weight) for name in CURVES[:2]
    )
    for name, y, s, w in usable_segments(data, weight):
        own_roc, own_pr = (curve.filter(pl.col("g").eq_missing(name)) for curve in (roc, pr))
        assert own_pr["threshold"].to_list() == sorted(set(s), reverse=True)
        if len(set(y)) == 2:
            fpr, tpr, cuts = metrics.roc_curve(y, s, sample_weight=w, drop_intermediate=False)
            assert_same(own_roc, {"threshold": cuts, "fpr": fpr, "tpr": tpr})
            precision, recall, _ = metrics.precision_recall_curve(y, s, sample_weight=w)
            assert_same(own_pr, {"precision": precision[-2::-1], "recall": recall[-2::-1]})


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
@pytest.mark.parametrize("weight", [None, "w"])
def test_a_curves_threshold_gives_its_counts_back(engine, dtype, weight):
    data = synthetic(12).with_columns(s=(pl.col("w") / 7).cast(dtype))
    table = engine.table("threshold_table", data, "y", "s", weight=weight)
    at_each = data.join(table.select(t="threshold"), how="cross")
    options = {"threshold": "t", "weight": weight, "by": "t"}
    rates = engine.aggregate("rates", at_each, "y", "s", **options).unnest("rates")
    assert_same_table(rates.reverse().rename({"t": "threshold"}), table)
    again = engine.table(
        "threshold_table", data, "y", "s", weight=weight, thresholds=table["threshold"].to_list()
    )
    assert_same_table(again, table)


def test_given_thresholds_are_sorted_and_distinct(tables):
    table = tables.table("threshold_table", TOP_TIED, "y", "s", thresholds=[0.5, 0.9, 0.2, 0.5, -1])
    assert table.select("threshold", "tp", "fp", "ppv").rows() == [
        (0.9, 0, 0, None),
        (0.5, 1, 1, 0.5),
        (0.2, 2, 3, 0.4),
        (-1, 2, 3, 0.4),
    ]
    assert tables.table("pr_curve", TOP_TIED, "y", "s", thresholds=[0.9]).rows() == [(0.9, 0, None)]
    assert tables.table("roc_curve", TOP_TIED, "y", "s", thresholds=[]).is_empty()


def test_an_infinite_score_follows_the_opening_row(tables):
    data = {"y": [1, 0], "s": [math.inf, -math.inf]}
    curve = tables.table("roc_curve", data, "y", "s")
    assert curve.rows() == [(math.inf, 0, 0), (math.inf, 0, 1), (-math.inf, 1, 1)]


def test_both_zeros_are_one_point(tables):
    assert tables.table("pr_curve", {"y": [1, 0], "s": [-0.0, 0.0]}, "y", "s").rows() == [
        (0, 1, 0.5)
    ]


def test_one_class_gives_nulls_on_one_axis(tables):
    curve = tables.table("roc_curve", {"y": [0, 0, 0], "s": [1, 2, 3]}, "y", "s", max_points=2)
    assert curve.rows() == [(math.inf, 0, None), (1, 1, None)]


@pytest.mark.parametrize("name", [*CURVES, "threshold_table"])
@pytest.mark.parametrize("thresholds", [None, [0.5]])
def test_no_rows_no_points(tables, name, thresholds):
    assert tables.table(name, synthetic().clear(), "y", "s", thresholds=thresholds).is_empty()


@pytest.mark.parametrize("thresholds", [None, [k / 400 for k in range(600)]], ids=["all", "given"])
def test_weighted_curves_never_run_backwards_and_end_exactly(tables, thresholds):
    data = synthetic(5000).with_columns(s=pl.col("s") + pl.col("w") / 100)
    table = tables.table("threshold_table", data, "y", "s", weight="w", thresholds=thresholds)
    assert all(table[count].is_sorted() for count in ("tp", "fp", "tpr", "fpr"))
    assert table.select("fn", "tn", "tpr", "fpr", "npv").row(-1) == (0, 0, 1, 1, None)


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("max_points", [2, 25])
def test_max_points_keeps_real_points_along_the_curve(tables, name, weight, max_points):
    data = synthetic(3000).with_columns(s=pl.col("s") + pl.col("w") / 100)
    options = {"by": "g", "weight": weight}
    curves = tables.table(name, data, "y", "s", **options)
    thinned = tables.table(name, data, "y", "s", max_points=max_points, **options)
    for curve, kept in zip(curves.partition_by("g"), thinned.partition_by("g"), strict=True):
        at = np.flatnonzero(np.isin(curve["threshold"], kept["threshold"]))
        assert_same_table(kept, curve[at])
        assert (at[0], at[-1]) == (0, curve.height - 1)
        assert max_points / 2 < kept.height <= max_points
        steps = np.abs(np.diff(curve[:, 2:].to_numpy(), axis=0)).sum(axis=1)
        distance = np.concatenate([[0], steps.cumsum()])
        assert np.diff(distance[at]).max() <= distance[-1] / (max_points - 1) + steps.max()


@pytest.mark.parametrize("name", CURVES)
def test_a_short_curve_is_kept_whole(tables, name):
    data = synthetic(20)
    curve = tables.table(name, data, "y", "s")
    assert_same_table(tables.table(name, data, "y", "s", max_points=curve.height), curve)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_points": 1}, "max_points must be"),
        ({"max_points": 2.5}, "max_points must be a whole number"),
        ({"max_points": 5, "thresholds": [0.5]}, "not both"),
        ({"thresholds": [0.5, math.nan]}, "thresholds must be"),
        ({"thresholds": [0.5, None]}, "thresholds must be"),
        ({"thresholds": ["0.5"]}, "thresholds must be"),
    ],
)
def test_bad_arguments(tables, options, message):
    with pytest.raises(ERRORS, match=message):
        tables.table("roc_curve", TOP_TIED, "y", "s", **options)
