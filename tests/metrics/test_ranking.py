import math

import duckdb
import numpy as np
import polars as pl
import pytest
from calls import BUDGETS, RANKING
from engines import ERRORS, assert_same
from samples import on_messy_frames, ratings, repeated, synthetic, usable_segments
from sklearn import metrics


@pytest.mark.parametrize(
    ("y", "s", "expected"),
    [
        pytest.param(
            [1, 0, 1, 0, 0, 1, 0],
            [0.9, 0.6, 0.6, 0.3, 0.6, 0.3, 0.1],
            {"roc_auc": 17 / 24, "average_precision": 2 / 3},
            id="ties",
        ),
        pytest.param(
            [1, 0, 1, 0, 0], [0.7, 0.7, 0.2, 0.2, 0.2], {"roc_auc": 7 / 12}, id="top tied"
        ),
        pytest.param(
            [0, 1, 0, 0, 0],
            [0.3] * 5,
            {"roc_auc": 0.5, "average_precision": 0.2, "ks": 0.0, "eer": 0.5},
            id="constant",
        ),
        pytest.param([0, 1, 0, 1, 0], [-800, 45, 41, 760, 52], {"roc_auc": 5 / 6}, id="logits"),
        pytest.param([1, None, 0, 1, 0], [0.7, 0.9, 0.4, 0.3, 0.1], {"roc_auc": 0.75}, id="null"),
        pytest.param(
            [0, 0, 0, 0, 1, 1, 1], [0.1, 0.2, 0.3, 0.6, 0.4, 0.5, 0.9], {"eer": 0.25}, id="eer"
        ),
        pytest.param(
            [1, 0], [0, 1], {"roc_auc": 0.0, "gini": -1.0, "ks": 1.0, "eer": 1.0}, id="upside down"
        ),
        pytest.param(
            [1, 0, 1, 0],
            [-0.0, 0.0, 0.0, -0.0],
            {"roc_auc": 0.5, "average_precision": 0.5},
            id="zeros",
        ),
        pytest.param(
            [1, 0, 1, 0], [math.inf, math.inf, 0.0, -math.inf], {"roc_auc": 5 / 8}, id="infinities"
        ),
        pytest.param(
            [1, 1],
            [0.2, 0.4],
            dict.fromkeys(RANKING) | {"average_precision": 1.0},
            id="no negatives",
        ),
        pytest.param([0, 0], [0.2, 0.4], dict.fromkeys(RANKING), id="no positives"),
    ],
)
@pytest.mark.parametrize("weight", [None, "w"])
def test_small_cases(engine, y, s, expected, weight):
    data = pl.DataFrame({"y": y, "s": s, "w": 0.1})
    both_ways = pl.concat([data.with_columns(g=1), data.reverse().with_columns(g=2)])
    options = {"by": "g", "weight": weight}
    table = engine.table("auc_table", both_ways, "y", "s", **options)
    for name, value in expected.items():
        assert_same(table[name], [value] * 2)
        assert_same(engine.aggregate(name, both_ways, "y", "s", **options)[name], [value] * 2)


def test_hanley_and_mcneil(engine):
    assert_same(engine.ranking("roc_auc", repeated(ratings()), "y", "s"), 0.8932, tolerance=5e-5)


def test_one_class_segments_do_not_disturb_the_others(engine):
    data = {
        "g": list("aaabbcc"),
        "y": [1, 0, 0, 0, 0, 1, 1],
        "s": [0.6, 0.7, 0.2, 0.4, 0.1, 0.9, 0.3],
    }
    assert_same(engine.aggregate("roc_auc", data, "y", "s", by="g")["roc_auc"], [0.5, None, None])
    table = engine.table("auc_table", data, "y", "s", by="g", max_fpr=1)
    assert_same(table, {"roc_auc": [0.5, None, None], "partial_auc": [0.5, None, None]})


@pytest.mark.parametrize("weight", [None, "w"])
def test_no_rows(engine, weight):
    data = synthetic().clear()
    sizes = dict.fromkeys(["n", "n_missing", "positives", "negatives"], 0)
    row = engine.row("auc_table", data, "y", "s", weight=weight)
    assert list(row.items()) == list((sizes | dict.fromkeys([*RANKING, "partial_auc"])).items())
    assert [engine.ranking(name, data, "y", "s", weight=weight) for name in RANKING] == [None] * 5


def test_a_perfect_ranking_scores_exactly_one_with_any_weights(tables):
    data = synthetic(3000).with_columns(s=pl.col("s") + 2 * pl.col("y"))
    table = tables.table("auc_table", data, "y", "s", by="g", weight="w")
    assert set(table["roc_auc"]) == set(table["average_precision"]) == {1}


@pytest.mark.parametrize("weight", [None, "w"])
@on_messy_frames
def test_agrees_with_scikit_learn(all_engines, weight, data):
    table = all_engines.table("auc_table", data, "y", "s", by="g", weight=weight, max_fpr=0.3)
    for row, (name, y, s, w) in zip(table.to_dicts(), usable_segments(data, weight), strict=True):
        assert_same(row, {"g": name, "positives": float(w @ y), "negatives": float(w @ (1 - y))})
        if len(set(y)) < 2:
            assert_same(row, dict.fromkeys(["roc_auc", "gini", "ks", "eer", "partial_auc"]))
            continue
        fpr, tpr, _ = metrics.roc_curve(y, s, sample_weight=w)
        expected = {
            "roc_auc": metrics.roc_auc_score(y, s, sample_weight=w),
            "gini": 2 * metrics.roc_auc_score(y, s, sample_weight=w) - 1,
            "partial_auc": metrics.roc_auc_score(y, s, sample_weight=w, max_fpr=0.3),
            "average_precision": metrics.average_precision_score(y, s, sample_weight=w),
            "ks": np.abs(tpr - fpr).max(),
            "eer": np.interp(1, fpr + tpr, fpr),
        }
        assert_same(row, expected)
    for name in RANKING:
        values = all_engines.aggregate(name, data, "y", "s", by="g", weight=weight)
        assert_same(values[name], table[name])
    partial = all_engines.aggregate("roc_auc", data, "y", "s", by="g", weight=weight, max_fpr=0.3)
    assert_same(partial["roc_auc"], table["partial_auc"])


@pytest.mark.parametrize("n", [2, 3, 4, 5, 64, 65, 5000])
def test_running_weights_of_any_length(all_engines, n):
    data = synthetic(2 * n).with_columns(y=pl.int_range(2 * n) % 2)
    expected = metrics.roc_auc_score(data["y"], data["s2"], sample_weight=data["w"])
    assert_same(all_engines.value("roc_auc", data, "y", "s2", weight="w"), expected)


@pytest.mark.parametrize("name", [*RANKING, *BUDGETS])
def test_weighted_sql_aggregates_in_rollup_and_bootstrap_but_no_window(con, all_engines, name):
    data, options = synthetic(), BUDGETS.get(name, {})
    con.register("weighted_rows", data.to_arrow())
    arguments = [*map(repr, options.values())]
    call = f"{name}({', '.join(['y', 's', *arguments[:1], 'w', *arguments[1:]])})"
    polars = all_engines.engines[0]
    whole = polars.value(name, data, "y", "s", weight="w", **options)
    parts = polars.aggregate(name, data, "y", "s", by="g", weight="w", **options)[name]
    rollup = f"SELECT {call} FROM weighted_rows GROUP BY ROLLUP (g) ORDER BY g NULLS LAST"
    assert_same(con.sql(rollup).pl().to_series(), [*parts, whole])
    drawn = f"SELECT value, n_undefined FROM bootstrap('weighted_rows', {call}, replicates := 5)"
    assert_same(con.sql(drawn).fetchall(), [(whole, 0)])
    for weight in (", w", "", ", []"):
        with pytest.raises(duckdb.Error, match=r"(?i)window|aggregate"):
            con.sql(f"SELECT {call.replace(', w', weight)} OVER () FROM weighted_rows")
    skipped = con.sql(f"SELECT {call.replace(', w', ', []')} FROM weighted_rows").fetchall()
    assert_same(skipped, [(polars.value(name, data, "y", "s", **options),)])


def test_pairs_beyond_32_bits(engine):
    data = synthetic(200_000)
    expected = metrics.roc_auc_score(data["y"], data["s"])
    assert_same(engine.ranking("roc_auc", data, "y", "s"), expected)


@pytest.mark.parametrize("max_fpr", [0, 1.5, -0.1, math.nan])
def test_bad_max_fpr(tables, max_fpr):
    with pytest.raises(ERRORS, match="max_fpr must be"):
        tables.value("roc_auc", synthetic(), "y", "s", max_fpr=max_fpr)
    with pytest.raises(ERRORS, match="max_fpr must be"):
        tables.table("auc_table", synthetic(), "y", "s", max_fpr=max_fpr)
