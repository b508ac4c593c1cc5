"""The edges, bands and tests of the calibration curve."""

import numpy as np
import polars as pl
import pytest
from engines import assert_same
from oracles import Sampled, Share, critical, for_rare_events
from samples import repeated, synthetic
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

import binmetrics as bm

DATA = synthetic()
COUNTED = {"weight": "k", "weight_kind": "frequency"}


def grades(scores, events, rows):
    events, rows = np.array(events), np.array(rows)
    counts = {"s": np.r_[scores, scores], "k": np.r_[events, rows - events]}
    return pl.DataFrame(counts).with_columns(y=pl.row_index() < len(scores))


def test_a_curve_that_bends_is_found(all_engines):
    """Its level and its slope are both right."""
    data = repeated(grades([0.2, 0.5, 0.8], [250, 400, 850], 1000))
    assert all_engines.table("calibration_curve", data, "y", "s")["p_adjusted"].max() < 0.01


def test_bands_and_tests_are_the_exact_binomials(all_engines):
    scores = np.array([1e-4, 5e-4, 1e-3, 0.01, 0.02, 0.1, 0.3, 0.6, 0.999])
    events = np.array([1, 2, 1, 0, 9, 3, 160, 0, 48])
    rows = np.array([100, 100, 150, 700, 200, 90, 500, 3, 50])
    table = all_engines.table(
        "calibration_curve", grades(scores, events, rows), "y", "s", bins=scores.tolist(), **COUNTED
    )
    low, high = proportion_confint(events, rows, method="beta")
    np.testing.assert_allclose(table["low"], low, rtol=0.1)
    np.testing.assert_allclose(1 - table["high"], 1 - high, rtol=0.1)
    np.testing.assert_allclose(table["high"], high, rtol=0.01)
    tails = stats.binom.cdf(events, rows, scores), stats.binom.sf(events - 1, rows, scores)
    np.testing.assert_allclose(table["p_value"], 2 * np.minimum(*tails), rtol=0.2)
    assert_same(table["p_adjusted"], multipletests(table["p_value"], method="holm")[1])


@pytest.mark.parametrize("cluster", [None, "id"])
def test_sure_scores_are_refuted_by_one_row(all_engines, cluster):
    data = repeated(grades([0.0, 1.0], [1, 40], 40)).with_columns(id=pl.row_index() % 8)
    table = all_engines.table("calibration_curve", data, "y", "s", cluster=cluster)
    assert_same(table["p_value"], [0.0, 1.0])


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_clusters_and_sampling_weights_size_each_bin(all_engines, strategy):
    options = {"weight": "w", "weight_kind": "sampling", "cluster": "id", "strategy": strategy}
    table = all_engines.table("calibration_curve", DATA, "y", "s", bins=3, **options)
    y, s, w, ids = (DATA[name].to_numpy() for name in ("y", "s", "w", "id"))
    for row in table.to_dicts():
        inside = (row["lower_edge"] < s) & (s <= row["upper_edge"])
        sampled = Sampled(y[inside] * 1, w[inside])
        kish = w[inside].sum() ** 2 / (w[inside] @ w[inside])
        share = Share.of(y, w * inside, cluster=ids)
        by_weights = sampled.size(y[inside] - share.value, w[inside].sum(), kish)
        size = min(by_weights, share.value * (1 - share.value) / share.variance)
        size = for_rare_events(
            size, min(share.value, 1 - share.value), share.variance, share.freedom + 1
        )
        risk = 2 * stats.norm.sf(critical(share.freedom))
        low, high = proportion_confint(share.value * size, size, risk, "beta")
        expected = {"n": w[inside].sum(), "low": low, "high": high}
        assert_same(row, expected | {"n_clusters": len(set(ids[inside]))}, 0.004)


@pytest.mark.parametrize("kept", [False, True])
def test_a_bin_without_the_thinned_class_is_no_proof(all_engines, kept):
    """One row in ten of a class is kept, so 40 of the other are worth 4, and 0.8 fits them."""
    data = pl.DataFrame(
        {"y": [True] * 60 + [False] * 8, "s": [0.8] * 40 + [0.2] * 28, "w": [1.0] * 60 + [10] * 8}
    )
    if not kept:
        data = data.with_columns(~pl.col("y"), s=1 - pl.col("s"))
    options = {"weight": "w", "weight_kind": "sampling", "bins": 2}
    row = all_engines.table("calibration_curve", data, "y", "s", **options).row(
        int(kept), named=True
    )
    low, high = proportion_confint(4 * kept, 4, 0.05, "beta")
    assert_same(row, {"low": low, "high": high}, 0.02)
    assert row["p_value"] == pytest.approx(2 * 0.8**4, rel=0.1)


def test_one_heavy_negative_among_sure_scores_is_no_proof(all_engines):
    """At 0.9, one of three kept rows is a negative in 3% of samples."""
    data = pl.DataFrame({"y": [True, True, False], "s": 0.9, "w": [1, 1, 10]})
    row = all_engines.row("calibration_curve", data, "y", "s", weight="w", weight_kind="sampling")
    assert 0.03 < row["p_value"] < 0.25


def test_down_sampled_negatives_both_ways():
    random, trials, rows = np.random.default_rng(0), 200, 3000

    def alarms(factor):
        s = random.beta(0.5, 4, trials * rows)
        y = random.random(len(s)) < factor * s
        data = pl.DataFrame({"y": y, "s": s, "w": np.where(y, 1, 10)})
        data = data.with_columns(trial=pl.row_index() // rows).filter(
            y | (random.random(len(s)) < 0.1)
        )
        table = bm.calibration_curve(data, "y", "s", by="trial", weight="w", weight_kind="sampling")
        return table.filter(pl.col("p_adjusted") < 0.05)["trial"].n_unique() / trials

    assert alarms(1) <= 0.06
    assert alarms(2) > 0.9


@pytest.mark.parametrize(
    ("options", "edges"),
    [
        ({"bins": 4}, [0, 0.25, 0.5, 0.75, 1]),
        ({"bins": [0.1, 0.45]}, [0, 0.1, 0.45, 1]),
        ({"bins": 7, "strategy": "quantile"}, None),
    ],
)
def test_edges(all_engines, options, edges):
    data = DATA.with_columns(s=pl.col("s") + pl.col("w") / 1e4)
    edges = edges or [0, *np.quantile(data["s"], np.arange(1, 7) / 7), 1]
    table = all_engines.table("calibration_curve", data, "y", "s", **options)
    assert_same(table, {"lower_edge": edges[:-1], "upper_edge": edges[1:]}, 1e-7)


@pytest.mark.parametrize("cluster_size", [1, 5])
def test_grades_both_ways(cluster_size):
    """The first three grades expect less than one event. One model doubles the risk of another."""
    risks, rows = np.array([2e-4, 1e-3, 4e-3, 0.01, 0.03, 0.1, 0.3]), 200
    random, trials = np.random.default_rng(0), 400

    def alarms(true_risks):
        shape = (trials, len(risks), rows // cluster_size, cluster_size)
        luck = 0.5 * random.normal(size=(*shape[:3], 1)) + 0.75**0.5 * random.normal(size=shape)
        y = stats.norm.cdf(luck) < true_risks[:, None, None]
        row = pl.row_index()
        data = pl.DataFrame({"y": y.ravel(), "s": np.tile(risks.repeat(rows), trials)})
        data = data.with_columns(trial=row // (rows * len(risks)), id=row // cluster_size)
        options = {"bins": risks * 1.5, "cluster": "id" if cluster_size > 1 else None}
        table = bm.calibration_curve(data, "y", "s", by="trial", **options)
        return table.filter(pl.col("p_adjusted") < 0.05)["trial"].n_unique() / trials

    assert alarms(risks) < 0.05
    assert alarms(np.where(risks == 0.1, 0.25, risks)) > 0.9


@pytest.mark.parametrize(("n", "most"), [(500, 1), (3000, 0.002)])
def test_ece_by_chance_is_what_calibrated_scores_show(all_engines, n, most):
    random = np.random.default_rng(0)
    s = random.random(n) * most
    draws = pl.DataFrame({"s": np.tile(s, 300), "y": (random.random((300, n)) < s).ravel()})
    options = {"strategy": "quantile"}
    shown = bm.calibration_table(
        draws.with_columns(trial=pl.row_index() // n), "y", "s", by="trial", **options
    )
    row = all_engines.row("calibration_table", draws[:n], "y", "s", **options)
    assert row["ece_by_chance"] == pytest.approx(shown["ece"].mean(), rel=0.1)
