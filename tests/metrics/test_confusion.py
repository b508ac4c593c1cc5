import math

import polars as pl
import pytest
from calls import COUNTS, RATES
from engines import ERRORS, assert_same
from samples import compas, from_counts, on_messy_frames, usable_segments
from sklearn import metrics

import binmetrics as bm

# Worked by hand for tp 20, fp 180, fn 10, tn 1820.
SCREENING = {
    "tpr": 2 / 3,
    "fnr": 1 / 3,
    "fpr": 0.09,
    "tnr": 0.91,
    "ppv": 0.1,
    "fdr": 0.9,
    "npv": 182 / 183,
    "false_omission_rate": 1 / 183,
    "accuracy": 184 / 203,
    "balanced_accuracy": 473 / 600,
    "prevalence": 3 / 203,
    "selection_rate": 20 / 203,
    "f1": 4 / 23,
    "mcc": 34600 / math.sqrt(200 * 30 * 2000 * 1830),
    "cohen_kappa": 692 / 4549,
    "jaccard_index": 2 / 21,
    "youden_j": 173 / 300,
    "markedness": 173 / 1830,
    "lr_positive": 200 / 27,
    "lr_negative": 100 / 273,
    "diagnostic_odds_ratio": 182 / 9,
}
SCREENING_COUNTS = {"tp": 20, "fp": 180, "fn": 10, "tn": 1820}
ALIASES = {
    "recall": "tpr",
    "sensitivity": "tpr",
    "frr": "fnr",
    "miss_rate": "fnr",
    "far": "fpr",
    "fall_out": "fpr",
    "specificity": "tnr",
    "precision": "ppv",
}


@pytest.mark.parametrize("name", [*COUNTS, *RATES, *ALIASES])
def test_each_aggregate(engine, name):
    expected = SCREENING | SCREENING_COUNTS | {"positives": 30, "negatives": 2000}
    result = engine.aggregate(name, from_counts(**SCREENING_COUNTS), "y", "p")
    assert result.schema == {name: pl.Int64 if name in COUNTS else pl.Float64}
    assert_same(result.item(), expected[ALIASES.get(name, name)])


def test_structs_and_table_list_fields_in_order(engine):
    data, expected = from_counts(**SCREENING_COUNTS), SCREENING_COUNTS | SCREENING
    assert list(engine.value("confusion_counts", data, "y", "p").items()) == list(
        SCREENING_COUNTS.items()
    )
    rates, row = engine.value("rates", data, "y", "p"), engine.row("rate_table", data, "y", "p")
    assert list(rates) == list(expected)
    assert list(row) == ["n", "n_missing", *expected]
    assert_same(rates, expected)
    assert_same(row, expected | {"n": 2030, "n_missing": 0})


def test_propublica_error_rates(tables):
    table = tables.table("rate_table", compas(), "y", "p", by="g")
    assert_same(table["fpr"], [0.4485, 0.2345], tolerance=5e-5)
    assert_same(table["fnr"], [0.2799, 0.4772], tolerance=5e-5)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("weight", [None, "w"])
@on_messy_frames
def test_agrees_with_scikit_learn(all_engines, weight, data):
    options = {"threshold": 1, "weight": weight, "by": "g"}
    table = all_engines.table("rate_table", data, "y", "s", **options)
    f2 = all_engines.aggregate("fbeta", data, "y", "s", beta=2, **options)["fbeta"]
    rows = table.with_columns(f2).to_dicts()
    for row, (name, y, s, w) in zip(rows, usable_segments(data, weight), strict=True):
        assert_same(row, {"g": name, "n": float(w.sum())})
        if not len(y):
            continue
        p = s >= 1
        cells = metrics.confusion_matrix(y, p, sample_weight=w, labels=[0, 1]).ravel()
        assert_same([row[cell] for cell in ("tn", "fp", "fn", "tp")], cells.tolist())
        if len(set(y)) == len(set(p)) == 2:
            expected = {
                "tpr": metrics.recall_score(y, p, sample_weight=w),
                "ppv": metrics.precision_score(y, p, sample_weight=w),
                "accuracy": metrics.accuracy_score(y, p, sample_weight=w),
                "balanced_accuracy": metrics.balanced_accuracy_score(y, p, sample_weight=w),
                "f1": metrics.f1_score(y, p, sample_weight=w),
                "fbeta": metrics.fbeta_score(y, p, beta=2, sample_weight=w),
                "mcc": metrics.matthews_corrcoef(y, p, sample_weight=w),
                "cohen_kappa": metrics.cohen_kappa_score(y, p, sample_weight=w),
                "jaccard_index": metrics.jaccard_score(y, p, sample_weight=w),
            }
            assert_same(row, expected)


def test_large_counts_do_not_overflow(engine):
    counts = [70_000, 30_000, 30_000, 170_000]
    cells = {"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "w": pl.Series(counts, dtype=pl.Int32)}
    assert_same(engine.value("mcc", cells, "y", "p", weight="w"), 11 / 20)
    assert_same(engine.value("mcc", from_counts(*counts), "y", "p"), 11 / 20)


@pytest.mark.parametrize("scale", [1e-200, 1e160])
def test_extreme_weights(engine, scale):
    cells = {"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "w": [scale * n for n in (7, 3, 3, 17)]}
    assert_same(
        engine.value("rates", cells, "y", "p", weight="w"), {"mcc": 0.55, "cohen_kappa": 0.55}
    )


@pytest.mark.parametrize("dtype", [pl.Int8, pl.Float32])
def test_weights_are_summed_in_64_bits(engine, dtype):
    data = from_counts(300_001, 0, 0, 0).with_columns(w=pl.lit(101, dtype))
    result = engine.aggregate("tp", data, "y", "p", weight="w")
    assert (result.item(), result.dtypes) == (30_300_101, [pl.Float64])


def test_f1_with_no_hit_is_zero(engine):
    data = {"y": [1, 0, 0, 1, 0], "s": [0.4, 0.9, 0.2, 0.1, 0.3]}
    assert engine.value("f1", data, "y", "s", threshold=0.5) == 0


def test_threshold_above_all_scores(engine):
    data = {"y": [1, 0, 1, 0], "s": [0.6, 0.5, 0.3, 0.1]}
    rates = engine.value("rates", data, "y", "s", threshold=0.9)
    assert_same(rates, {"tp": 0, "fp": 0, "fn": 2, "tn": 2})
    undefined = ["ppv", "fdr", "mcc", "markedness", "lr_positive", "diagnostic_odds_ratio"]
    assert [name for name, value in rates.items() if value is None] == undefined


@pytest.mark.parametrize("weight", [None, "w"])
def test_no_rows(engine, weight):
    data = pl.DataFrame(schema={"y": pl.Int64, "p": pl.Int64, "w": pl.Float64})
    expected = dict.fromkeys(SCREENING_COUNTS, 0) | dict.fromkeys(RATES)
    assert engine.value("rates", data, "y", "p", weight=weight) == expected
    assert engine.value("tp", data, "y", "p", weight=weight) == 0
    assert (
        engine.row("rate_table", data, "y", "p", weight=weight)
        == {"n": 0, "n_missing": 0} | expected
    )


@pytest.mark.parametrize("beta", [-1, math.inf, math.nan])
def test_bad_beta(engine, beta):
    with pytest.raises(ERRORS, match="beta must be"):
        engine.value("fbeta", from_counts(1, 1, 1, 1), "y", "p", beta=beta)


@pytest.mark.parametrize(
    ("given", "returned"),
    [(pl.UInt32, pl.Int64), (pl.UInt64, pl.Int64), (pl.Int32, pl.Int64), (pl.Float32, pl.Float64)],
)
def test_rates_from_counts(engine, given, returned):
    big = {name: [n * 2**20, None] for name, n in SCREENING_COUNTS.items()}
    counts = pl.DataFrame(big).cast(given)
    result = (
        engine.aggregate("rates_from_counts", counts, *counts.columns).to_series().struct.unnest()
    )
    assert result.schema["tp"] == returned
    assert_same(result.row(0, named=True), SCREENING)
    assert set(result.row(1)) == {None}


def test_rates_from_negative_counts(engine):
    with pytest.raises(ERRORS, match="fn must not be negative"):
        engine.aggregate("rates_from_counts", {"a": [1], "b": [-1]}, "a", "a", "b", "a")


def test_functions_describe_themselves():
    assert (bm.recall.__name__, bm.tpr.__name__) == ("recall", "tpr")
    assert "tp / (tp + fn)" in bm.recall.__doc__
