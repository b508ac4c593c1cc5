import itertools
import math

import numpy as np
import polars as pl
import pytest
from calls import BUDGETS
from engines import ERRORS, Polars, assert_same, assert_same_table
from samples import on_messy_frames, repeated, synthetic, usable_segments
from sklearn import metrics

COUNTED = {"weight": "w", "weight_kind": "frequency"}


def over_all_orders(y, s, k):
    """The mean number of positives among the first k, over every order that the scores allow."""
    orders = itertools.permutations(range(len(y)))
    return np.mean([y[sorted(order, key=lambda i: -s[i])[:k]].sum() for order in orders])


@pytest.mark.parametrize("k", [1, 2, 3, 5, 9])
def test_top_k_is_the_mean_over_all_orders_of_tied_rows(all_engines, k):
    random = np.random.default_rng(k)
    groups = np.repeat(range(24), [1, 2, 4, 5, 6, 6] * 4)
    scores = random.choice([-math.inf, -0.0, 0.0, 1, 2, math.inf], len(groups))
    data = pl.DataFrame({"g": groups, "y": random.random(len(groups)) < 0.4, "s": scores, "w": 1})
    found = [(over_all_orders(y, s, k), y) for _, y, s, _ in usable_segments(data, None)]
    expected = {
        "precision_at_k": [hits / min(k, len(y)) for hits, y in found],
        "recall_at_k": [hits / y.sum() if y.any() else None for hits, y in found],
    }
    for name, values in expected.items():
        assert_same(all_engines.aggregate(name, data, "y", "s", by="g", k=k)[name], values)


@on_messy_frames
@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("max_fpr", [0, 0.25, 1 / 3, 1])
def test_tpr_at_fpr_is_the_best_real_threshold(all_engines, data, weight, max_fpr):
    def best(y, s, w):
        if len(set(y)) < 2:
            return None
        fpr, tpr, _ = metrics.roc_curve(y, s, sample_weight=w, drop_intermediate=False)
        return float(tpr[fpr <= max_fpr + 1e-12].max())

    options = {"by": "g", "weight": weight, "max_fpr": max_fpr}
    actual = all_engines.aggregate("tpr_at_fpr", data, "y", "s", **options)["tpr_at_fpr"]
    assert_same(actual, [best(*rows) for _, *rows in usable_segments(data, weight)])
    point = Polars(lazy=True).table("operating_point", data, "y", "s", maximize="tpr", **options)
    assert_same(actual, point["tpr"])


def test_a_budget_that_rounding_would_miss(all_engines):
    """0.29 * 100 is just under 29."""
    data = pl.DataFrame({"y": [0] * 29 + [1] + [0] * 71}).with_columns(s=-pl.int_range(101))
    assert all_engines.value("tpr_at_fpr", data, "y", "s", max_fpr=0.29) == 1
    assert all_engines.value("tpr_at_fpr", data, "y", "s", max_fpr=0.289) == 0


@pytest.mark.parametrize("name", BUDGETS)
def test_whole_weights_are_repeats_and_nulls_no_rows(all_engines, name):
    data = synthetic().with_columns(pl.when(pl.col("w") > 0.3).then("y"), pl.when("p2").then("s"))
    options = {"by": "g", **BUDGETS[name]}
    expected = all_engines.aggregate(name, repeated(data.drop_nulls()), "y", "s", **options)
    assert_same_table(all_engines.aggregate(name, data, "y", "s", weight="k", **options), expected)
    assert_same_table(all_engines.aggregate(name, repeated(data), "y", "s", **options), expected)
    assert all_engines.value(name, data.clear(), "y", "s", **BUDGETS[name]) is None


def test_a_heavy_row_takes_several_places(all_engines):
    data = {"y": [0, 1, 1], "s": [3, 2, 1], "w": [0.5, 4, 1]}
    assert_same(all_engines.value("precision_at_k", data, "y", "s", k=2, **COUNTED), 0.75)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        *(
            ("precision_at_k", {"k": bad}, r"\bk must be")
            for bad in (0, -1, 2.5, "3", True, math.nan)
        ),
        ("recall_at_k", {"k": 0}, "k must be a whole number from 1"),
        *(("tpr_at_fpr", {"max_fpr": bad}, "max_fpr must be") for bad in (-0.1, 5, "1%")),
    ],
)
def test_bad_budgets(engine, name, options, message):
    with pytest.raises(ERRORS, match=message):
        engine.value(name, synthetic(), "y", "s", **options)


@pytest.mark.parametrize("name", BUDGETS)
def test_bad_rows(engine, name):
    for data, message in [
        ({"y": [2], "s": [1]}, "y_true must"),
        ({"y": [1], "s": [math.nan]}, "NaN"),
    ]:
        with pytest.raises(ERRORS, match=message):
            engine.value(name, data, "y", "s", **BUDGETS[name])


@on_messy_frames
@pytest.mark.parametrize("k", [1, 3, 1000])
def test_weighted_top_k_fills_its_places_from_the_top(all_engines, data, k):
    def found(y, s, w):
        left, hits = k, 0.0
        for score in sorted(set(s), reverse=True):
            tied = w * (s == score)
            hits += min(left, tied.sum()) * (tied @ y) / tied.sum()
            left = max(left - tied.sum(), 0)
        return hits / (k - left) if len(y) else None

    actual = all_engines.aggregate("precision_at_k", data, "y", "s", by="g", k=k, **COUNTED)
    assert_same(actual["precision_at_k"], [found(*rows) for _, *rows in usable_segments(data, "w")])
