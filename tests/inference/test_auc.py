import math

import numpy as np
import polars as pl
import pytest
from engines import ERRORS, assert_same
from oracles import for_few_heavy_rows
from samples import on_messy_frames, ratings, repeated, synthetic, usable_segments
from scipy.special import expit, logit
from scipy.stats import norm


def delong(y, w, *scores, sampling=False):
    """The first score's AUC, less any second's, and its standard error, from all pairs."""
    y = y.astype(bool)
    wins = [(1 + (s[y, None] > s[~y]) - 1.0 * (s[y, None] < s[~y])) / 2 for s in scores]
    wins = wins[0] - sum(wins[1:])
    if wins.size == 0:
        return None, None
    estimate, variance = np.average(wins, weights=np.outer(w[y], w[~y])), 0
    for placements, weights in [
        (np.average(wins, axis=1, weights=w[~y]), w[y]),
        (np.average(wins, axis=0, weights=w[y]), w[~y]),
    ]:
        size = weights.sum() ** 2 / (weights**2).sum() if sampling else weights.sum()
        if size <= 1 + 1e-9:
            return estimate, None
        spread, by_squares = (
            np.average((placements - estimate) ** 2, weights=weights**power) for power in (1, 2)
        )
        if sampling and by_squares > spread > 1e-14:
            spread = by_squares * for_few_heavy_rows(by_squares / spread, size)
        variance += spread / (size - 1)
    return estimate, math.sqrt(variance)


WEIGHTS = pytest.mark.parametrize(
    ("weight", "kind"), [(None, None), ("w", "frequency"), ("w", "sampling")]
)


def test_hanley_and_mcneil(tables):
    row = tables.row("auc_interval", repeated(ratings()), "y", "s")
    assert_same(row, {"roc_auc": 0.8932, "se": 0.0307}, 5e-5)


@WEIGHTS
@on_messy_frames
def test_auc_interval(tables, data, weight, kind):
    options = {"by": "g", "weight": weight, "weight_kind": kind, "confidence": 0.9}
    table = tables.table("auc_interval", data, "y", "s", method="wald", **options)
    for row, (g, y, s, w) in zip(table.to_dicts(), usable_segments(data, weight), strict=True):
        auc, se = delong(y, w, s, sampling=kind == "sampling")
        ends = [None] * 2 if se is None else np.clip(auc + se * norm.ppf([0.05, 0.95]), 0, 1)
        assert_same(row, {"g": g, "roc_auc": auc, "se": se, "low": ends[0], "high": ends[1]})


@WEIGHTS
def test_compare_auc_on_the_rows_that_have_both(tables, weight, kind):
    data = synthetic().with_columns(
        s=pl.when(pl.col("k") > 0).then(pl.col("s").round(1)),
        s2=pl.when(pl.col("w") > 0.3).then(pl.col("s2").replace(0.5, math.inf)),
    )
    row = tables.row("compare_auc", data, "y", "s", "s2", weight=weight, weight_kind=kind)
    y, a, b, w = (data.drop_nulls()[name].to_numpy() for name in ("y", "s", "s2", "w"))
    w = w if weight else np.ones_like(w)
    difference, se = delong(y, w, a, b, sampling=kind == "sampling")
    expected = {
        "auc_a": delong(y, w, a)[0],
        "auc_b": delong(y, w, b)[0],
        "difference": difference,
        "se": se,
        "low": difference + se * norm.ppf(0.025),
        "high": difference + se * norm.ppf(0.975),
        "z": difference / se,
        "p_value": 2 * norm.sf(abs(difference / se)),
    }
    assert_same(row, expected)


@WEIGHTS
def test_no_variance_no_test(tables, weight, kind):
    data = synthetic().with_columns(s2=pl.col("s") * 3)
    row = tables.row("compare_auc", data, "y", "s", "s2", weight=weight, weight_kind=kind)
    assert_same(row, {"difference": 0.0, "se": 0, "z": None, "p_value": None})


@pytest.mark.parametrize(("y", "auc"), [([1, 0, 0], 1.0), ([0, 0, 0], None), ([None] * 3, None)])
def test_too_few_of_a_class(tables, y, auc):
    data = {"y": y, "s": [3, 2, 1], "s2": [1, 3, 2]}
    row = tables.row("auc_interval", data, "y", "s")
    assert_same(row, {"roc_auc": auc, "se": None, "low": None, "high": None})
    row = tables.row("compare_auc", data, "y", "s", "s2")
    assert_same(row, {"auc_a": auc, "se": None, "low": None, "z": None, "p_value": None})


def test_nan_in_one_score_where_the_other_is_null(tables):
    data = {"y": [1, 0], "s": [None, 0.2], "s2": [math.nan, 0.1]}
    with pytest.raises(ERRORS, match="score_b contains NaN"):
        tables.table("compare_auc", data, "y", "s", "s2")


@WEIGHTS
@on_messy_frames
def test_logit_interval(tables, data, weight, kind):
    options = {"by": "g", "weight": weight, "weight_kind": kind, "confidence": 0.9}
    table = tables.table("auc_interval", data, "y", "s", method="logit", **options)
    for row, (_, y, s, w) in zip(table.to_dicts(), usable_segments(data, weight), strict=True):
        auc, se = delong(y, w, s, sampling=kind == "sampling")
        if se is None:
            assert (row["low"], row["high"]) == (None, None)
        elif 0 < auc < 1:
            ends = expit(logit(auc) + norm.ppf([0.05, 0.95]) * se / (auc * (1 - auc)))
            assert_same([row["low"], row["high"]], ends)


@pytest.mark.parametrize(("cluster", "fewest"), [(None, 6), ("id", 3)])
def test_separated_classes_are_not_certain(all_engines, cluster, fewest):
    data = pl.DataFrame({"y": [1] * 6 + [0] * 10, "id": np.arange(16) // 2}).with_columns(
        s=pl.col("y") + pl.col("id") / 100, reversed=-pl.col("y")
    )
    low = 0.025 ** (1 / fewest)
    for score, expected in {"s": [1, 0, low, 1], "reversed": [0, 0, 0, 1 - low]}.items():
        row = all_engines.row("auc_interval", data, "y", score, method="logit", cluster=cluster)
        assert_same(list(row.values())[:4], expected)


def test_bad_method(tables):
    with pytest.raises(
        ERRORS, match="method must be one of 'guarded', 'logit', 'wald', not 'exact'"
    ):
        tables.table("auc_interval", synthetic(), "y", "s", method="exact")


@pytest.mark.parametrize("method", [None, "guarded"])
@pytest.mark.parametrize("cluster", [None, "id"])
def test_the_default_is_the_interval_of_score_intervals(all_engines, method, cluster):
    """The classes of segment a are separated, and those of b nearly so."""
    skill = pl.col("g").replace_strict({"a": 1.0, "b": 0.5, "c": 0.0})
    data, options = (
        synthetic().with_columns(s=pl.col("s") + skill * pl.col("y")),
        {"by": "g", "cluster": cluster},
    )
    own = all_engines.table("auc_interval", data, "y", "s", method=method, **options)
    other = all_engines.table("score_intervals", data, "y", "s", metrics=["roc_auc"], **options)
    assert_same(own.select("low", "high").rows(), other.select("low", "high").rows())


def test_ten_separated_rows_prove_little(all_engines):
    row = all_engines.row("auc_interval", {"y": [0] * 5 + [1] * 5, "s": range(10)}, "y", "s")
    assert_same(row, {"roc_auc": 1.0, "low": 0.025 ** (1 / 5), "high": 1.0})
