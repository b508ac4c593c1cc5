import datetime
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from calls import TABLES, call
from engines import ERRORS, Polars, assert_same
from samples import synthetic

import binmetrics as bm

BAD_LABELS = {
    "text": pl.Series(["fraud", "ok", "fraud"]),
    "digits as text": pl.Series(["1", "0", "1"]),
    "enum": pl.Series(["0", "1", "0"], dtype=pl.Enum(["0", "1"])),
    "categorical": pl.Series(["a", "b", "a"], dtype=pl.Categorical),
    "date": pl.Series([datetime.date(1970, 1, day) for day in (1, 2, 1)]),
    "minus one": pl.Series([1, -1, 1]),
    "two": pl.Series([1, 2, 1]),
    "scores": pl.Series([0.8, 0.3, 0.6]),
    "nan": pl.Series([1, 0, math.nan], dtype=pl.Float64),
}
NOT_NUMBERS = ["text", "digits as text", "enum", "date"]


def every_path(engine, data, weight=None):
    """A call through each way in which rows are read."""
    yield lambda: engine.value("tp", data, "y", "s", threshold=0.5, weight=weight)
    yield lambda: engine.aggregate("fpr", data, "y", "s", threshold=0.5, weight=weight, by="y")
    yield lambda: engine.table("rate_table", data, "y", "s", threshold=0.5, weight=weight)
    for name in ("auc_table", "roc_curve"):
        yield lambda name=name: engine.table(name, data, "y", "s", weight=weight)
    for name in ("roc_auc", "average_precision", "ks", "eer"):
        yield lambda name=name: engine.value(name, data, "y", "s", weight=weight)
    yield lambda: engine.value(
        "recall_at_k", data, "y", "s", k=1, weight=weight, weight_kind="amount"
    )


def assert_refused(engine, data, message, weight=None):
    for path in every_path(engine, data, weight):
        with pytest.raises(ERRORS, match=f"binmetrics: {message}"):
            path()


@pytest.mark.parametrize("kind", BAD_LABELS)
def test_bad_labels(engine, kind):
    data = {"y": BAD_LABELS[kind], "s": [1, 0, 0]}
    assert_refused(engine, data, "y_true must be Boolean.*comparison")
    with pytest.raises(ERRORS, match=r"y_pred must be Boolean.*pass a threshold"):
        engine.value("tpr", data, "s", "y")


@pytest.mark.parametrize("kind", NOT_NUMBERS)
def test_scores_and_weights_must_be_numbers(engine, kind):
    data = pl.DataFrame({"y": [1, 0, 0], "s": [1, 0, 0], "w": BAD_LABELS[kind]})
    assert_refused(engine, data, "weight must be numeric", weight="w")
    assert_refused(engine, data.with_columns(s="w"), "y_(pred|score) must be numeric")


@pytest.mark.parametrize("label", [0, None])
def test_nan_score(engine, label):
    data = {"y": [1, label, 1, 0], "s": [0.8, math.nan, 0.35, 0.5]}
    assert_refused(engine, data, "y_(pred|score) contains NaN.*null")


@pytest.mark.parametrize("weight", [-2.0, math.nan, math.inf, 1e308])
@pytest.mark.parametrize("label", [1, None])
def test_bad_weights(engine, weight, label):
    data = {"y": [1, 0, label, 0], "s": [0.9, 0.7, 0.4, 0.2], "w": [3.0, 1.0, weight, 1.0]}
    assert_refused(engine, data, "weight must not be negative, NaN or infinite", weight="w")


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.thorough
def test_every_table_checks_every_segment(tables, name):
    data = synthetic().with_row_index()
    is_last = pl.col("index") == data.height - 1
    for column, bad, message in [("w", -1.0, "weight must not"), ("y", 2, "y_true must")]:
        if column == "w" or "y" in TABLES[name][0]:
            spoilt = data.with_columns(pl.when(is_last).then(bad).otherwise(column).alias(column))
            with pytest.raises(ERRORS, match=message):
                call(tables, name, spoilt, by="g", weight="w")


def test_nan_threshold(engine):
    data = {"y": [1, 0], "s": [0.8, 0.2], "t": [0.5, math.nan]}
    for threshold in ("t", math.nan):
        with pytest.raises(ERRORS, match=r"threshold .*NaN"):
            engine.value("tpr", data, "y", "s", threshold=threshold)


@pytest.mark.parametrize("dtype", [pl.Boolean, pl.UInt8, pl.Int64, pl.Float32, pl.Decimal(3, 1)])
def test_label_types(engine, dtype):
    data = pl.DataFrame({"y": [1, 0, 1, None], "p": [1, 1, 0, 0]}).cast(dtype)
    assert engine.value("confusion_counts", data, "y", "p") == {"tp": 1, "fp": 1, "fn": 1, "tn": 0}


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Decimal(4, 3), pl.Decimal(38, 30)])
@pytest.mark.parametrize("cut", ["0.5", "0.7", "0.955", "0.001"])
@pytest.mark.thorough
def test_a_score_on_the_threshold_is_positive(engine, dtype, cut):
    data = pl.DataFrame({"y": [1, 0], "s": [Decimal(cut), Decimal(0)], "t": float(cut)})
    data = data.with_columns(pl.col("s").cast(pl.String).cast(dtype))
    for threshold in (float(cut), "t"):
        assert engine.value("tpr", data, "y", "s", threshold=threshold) == 1
        assert engine.row("rate_table", data, "y", "s", threshold=threshold)["tpr"] == 1
    point = engine.row("roc_curve", data, "y", "s", thresholds=[float(cut)])
    assert point == {"threshold": float(cut), "fpr": 0, "tpr": 1}


def test_a_threshold_keeps_its_last_digit(engine):
    data = {"y": [1, 1], "s": [0.955, 0.9550000000000001]}
    assert engine.value("tp", data, "y", "s", threshold=0.9550000000000001) == 1


def test_a_threshold_beyond_float32(engine):
    data = {"y": [1], "s": pl.Series([0.5], dtype=pl.Float32)}
    assert [engine.value("tp", data, "y", "s", threshold=t) for t in (1e300, -1e300)] == [0, 1]


def test_integer_scores_do_not_round_the_threshold(engine):
    assert engine.value("tp", {"y": [1, 1], "s": [4, 5]}, "y", "s", threshold=4.4) == 1


def test_rows_with_a_null_are_left_out_and_counted(tables):
    data = {
        "y": [1, None, 0, 1, 0, 1, 1, 1, 1],
        "s": [0.7, 0.9, 0.4, 0.3, 0.1, None, 0.8, 0.8, 0.8],
        "w": [1, 1, 1, 1, 1, 1, None, 0, 1],
        "t": [0.5] * 8 + [None],
    }
    row = tables.row("rate_table", data, "y", "s", threshold="t", weight="w")
    assert_same(row, {"n": 4, "n_missing": 4, "tp": 1, "fp": 0, "fn": 1, "tn": 2})
    assert_same(tables.row("auc_table", data, "y", "s", weight="w"), {"n": 5, "n_missing": 3})
    assert_same(tables.row("auc_table", data, "y", "s"), {"n": 7, "n_missing": 2})


@pytest.mark.parametrize("column", ["y", "s", "w", "t"])
def test_a_column_of_untyped_nulls_is_not_an_omitted_argument(tables, column):
    data = pl.DataFrame({"y": [1, 0], "s": [1, 0], "w": 1, "t": 1}).with_columns(
        pl.lit(None).alias(column)
    )
    row = tables.row("rate_table", data, "y", "s", threshold="t", weight="w")
    assert_same(row, {"n": 0, "n_missing": 2, "tpr": None})


@pytest.mark.parametrize("data", [np.ones((2, 2)), {"y": [1]}])
def test_wrong_container(data):
    with pytest.raises(TypeError, match=r"data must be a Polars.*pl\.from_numpy"):
        bm.auc_table(data, "y", "s")


@pytest.mark.parametrize("column", [pd.Series([1]), np.ones(2), pl.Series([1]), [1, 0]])
def test_arrays_are_not_columns(column):
    with pytest.raises(TypeError, match=r"y_true must be a column name.*pl\.DataFrame"):
        bm.roc_auc(column, "s")
    with pytest.raises(TypeError, match="weight must be a column name"):
        bm.rate_table(synthetic(), "y", "p", weight=column)


@pytest.mark.parametrize(
    ("compute", "advice"),
    [
        (lambda: bm.roc_auc("y", ["s", "s2"]), "y_score must be.*one column.*unpivot"),
        (lambda: bm.auc_table(synthetic(), "y", ("s", "s2")), "y_score must be.*one column"),
        (lambda: bm.tpr("y", "p", weight=2), r"weight must be.*pl\.lit\(2\)"),
        (lambda: bm.auc_table("rows.csv", "y", "s"), "not a path.*scan_csv"),
    ],
)
def test_a_mistake_is_named(compute, advice):
    with pytest.raises(TypeError, match=advice):
        compute()


@pytest.mark.parametrize("lazy", [False, True])
def test_float16_scores_reach_their_threshold(lazy):
    engine = Polars(lazy=lazy)
    data = pl.DataFrame({"y": 1, "s": pl.Series([0.1, 0.3, 0.7], dtype=pl.Float16)})
    for cut, reached in [(0.1, 3), (0.3, 2), (0.7, 1)]:
        assert engine.value("tp", data, "y", "s", threshold=cut) == reached
        assert engine.row("threshold_table", data, "y", "s", thresholds=[cut])["tp"] == reached
    assert engine.table("calibration_curve", data, "y", "s")["bin"].to_list() == [1, 3, 7]
    assert engine.table("tally", data, "y", "s", decimals=1)["y_score"].equals(data["s"].reverse())


@pytest.mark.parametrize(
    ("name", "option", "rows"),
    [("calibration_curve", "bins", 4), ("gains_table", "bins", 4), ("pr_curve", "max_points", 4)],
)
def test_a_huge_argument_costs_nothing(tables, name, option, rows):
    data = {"y": [1, 0, 1, 0], "s": [0.9, 0.7, 0.4, 0.2]}
    for huge in (10**8, 10**15):
        assert tables.table(name, data, "y", "s", **{option: huge}).height == rows
    with pytest.raises(ERRORS, match=f"{option} must be a whole number from . to 1e1[59]"):
        tables.table(name, data, "y", "s", **{option: 10**30})
