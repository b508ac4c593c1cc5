import math

import polars as pl
import pytest
from engines import ERRORS, assert_same, assert_same_table
from samples import synthetic
from sklearn import calibration, metrics

DATA = synthetic().with_columns(pl.col("s").replace({0.5: 0.0, 0.51: 1.0}))
ORACLES = {"brier_score": metrics.brier_score_loss, "log_loss": metrics.log_loss}


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("name", ORACLES)
def test_losses(engine, name, weight, strategy):
    expected = ORACLES[name](DATA["y"], DATA["s"], sample_weight=weight and DATA[weight])
    data = pl.concat([DATA, DATA.head(3).with_columns(y=None), DATA.head(3).with_columns(s=None)])
    assert_same(engine.value(name, data, "y", "s", weight=weight), expected)
    row = engine.row("calibration_table", data, "y", "s", weight=weight, strategy=strategy)
    assert_same(row[name], expected)


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
@pytest.mark.parametrize(("n", "bins"), [(10, 4), (300, 1), (300, 4), (300, 7), (3, 8), (1, 2)])
def test_bins(tables, strategy, n, bins):
    data, options = DATA.head(n), {"bins": bins, "strategy": strategy}
    rates, scores = calibration.calibration_curve(
        data["y"], data["s"], n_bins=bins, strategy=strategy
    )
    curve = tables.table("calibration_curve", data, "y", "s", **options)
    assert_same(curve, {"positive_rate": rates, "mean_score": scores})
    ece = (abs(rates - scores) * curve["n"].to_numpy()).sum() / n
    expected = {"n": n, "ece": ece, "mean_score": data["s"].mean(), "prevalence": data["y"].mean()}
    assert_same(tables.row("calibration_table", data, "y", "s", **options), expected)


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Decimal(3, 2)])
def test_a_score_on_an_edge_goes_to_the_lower_bin(tables, dtype):
    scores = pl.Series([f"{k / 100:.2f}" for k in range(101)]).cast(dtype)
    curve = tables.table(
        "calibration_curve", pl.DataFrame({"y": 1, "s": scores}), "y", "s", bins=100
    )
    assert_same(curve, {"bin": range(1, 101), "n": [2] + [1] * 99})


def test_a_score_just_past_an_edge_goes_to_the_higher_bin(tables):
    data = pl.DataFrame({"y": 1, "s": [math.nextafter(k / 100, 1) for k in range(100)]})
    assert_same(tables.table("calibration_curve", data, "y", "s", bins=100)["bin"], range(1, 101))


def test_quantile_bins_with_weights_that_sum_to_one(tables):
    data = pl.DataFrame({"y": 1, "s": [k / 10 for k in range(10)], "w": 0.1})
    weighted, plain = (
        tables.table(
            "calibration_curve",
            data,
            "y",
            "s",
            bins=4,
            strategy="quantile",
            weight=weight,
            weight_kind="frequency",
        )
        for weight in ("w", None)
    )
    assert_same_table(weighted.select("bin", "mean_score"), plain.select("bin", "mean_score"))


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_no_usable_rows(engine, strategy):
    data = pl.DataFrame({"g": ["a", "b"], "y": [1, None], "s": [0.5, 0.5]})
    table = engine.table("calibration_table", data, "y", "s", by="g", strategy=strategy)
    assert_same(table, {"n": [1, 0], "brier_score": [0.25, None], "ece": [0.5, None]})
    row = engine.row("calibration_table", data.clear(), "y", "s", strategy=strategy)
    assert_same(row, {"n": 0, "log_loss": None})
    assert engine.value("log_loss", data.clear(), "y", "s") is None


@pytest.mark.parametrize(
    ("score", "message"),
    [
        (1.01, "must hold probabilities"),
        (-math.inf, "must hold probabilities"),
        (math.nan, "contains NaN"),
    ],
)
@pytest.mark.parametrize("label", [1, None])
def test_scores_must_be_probabilities(engine, score, message, label):
    data = {"y": [0, label], "s": [0.5, score]}
    for name in ORACLES:
        with pytest.raises(ERRORS, match=f"y_score {message}"):
            engine.value(name, data, "y", "s")
    for strategy in ("uniform", "quantile"):
        with pytest.raises(ERRORS, match=f"y_score {message}"):
            engine.table("calibration_curve", data, "y", "s", strategy=strategy)


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
def test_fixed_edges(all_engines, dtype):
    """A score on an edge goes to the lower bin, and an empty bin keeps its number."""
    scores = pl.Series([0, 0.1, 0.15, 0.2, 0.9, None], dtype=dtype)
    data, edges = {"y": [0, 0, 1, 0, 1, 1], "s": scores}, [0.1, 0.2, 0.5]
    curve = all_engines.table("calibration_curve", data, "y", "s", bins=edges)
    assert curve.select("bin", "n", "positives").rows() == [(1, 2, 0), (2, 2, 1), (4, 1, 1)]
    row = all_engines.row("calibration_table", data, "y", "s", bins=edges)
    assert_same(row, {"ece": (0.1 + 0.65 + 0.1) / 5, "n_missing": 1}, 1e-7)


@pytest.mark.parametrize(
    "options",
    [
        *({"bins": bad} for bad in ([], [0.5, 0.2], [0.2, 0.2], [5, 10], [-1], ["a"], [None, 0.5])),
        {"bins": [0.5, float("nan")]},
        {"bins": [0.5], "strategy": "quantile"},
    ],
)
def test_bad_edges(tables, options):
    with pytest.raises(ERRORS, match=r"bins.* must"):
        tables.table("calibration_curve", {"y": [1], "s": [0.5]}, "y", "s", **options)
