"""The last digits of a sum decide no tie, rank or bin, and the scale of weights nothing at all."""

import itertools

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from calls import (
    AMOUNTS,
    OVER_SCORES,
    RANKING,
    SIZED_TABLES,
    SUMMING_TABLES,
    TABLES,
    call,
    split_by,
)
from engines import ERRORS, assert_same, assert_same_table
from samples import synthetic

DATA = synthetic()
MULTIPLY_WEIGHTS = [*SIZED_TABLES, "bias_auc"]
FREQUENCY = {"weight": "w", "weight_kind": "frequency"}


def references(engine, data):
    table = engine.table("disparities", data, "y", "p", by="g", **FREQUENCY)
    return set(table.filter("is_reference")["g"])


def test_of_equally_large_cohorts_the_first_is_the_reference(tables):
    for a, b in itertools.product([(0.3, 0.2, 0.1), (0.1, 0.2, 0.3)], repeat=2):
        data = pl.DataFrame({"g": list("aaabbb"), "y": 1, "p": [1, 1, 1, 0, 0, 1], "w": a + b})
        assert references(tables, data) == references(tables, data.reverse()) == {"a"}


@pytest.mark.parametrize("sizes", [(7, 3, 10, 49), (10, 49, 3, 7), (300_000, 7, 700_000)])
def test_cohorts_weighted_to_one_are_equally_large(tables, sizes):
    data = pl.DataFrame({"g": np.repeat(range(len(sizes)), sizes), "y": 1, "p": 1})
    data = data.with_columns(w=1 / pl.len().over("g"))
    assert references(tables, data) == {0}
    assert references(tables, data.with_columns(pl.col("w") * (1 + (pl.col("g") == 1) / 1e6))) == {
        1
    }


def test_the_commands_reference_is_the_first_of_equals(cli):
    rows = {"g": list("aaabbb"), "y": 1, "p": 1, "w": [0.3, 0.2, 0.1, 0.1, 0.2, 0.3]}
    pl.DataFrame(rows).write_parquet("rows.parquet")
    assert "a (ref)" in cli("report rows.parquet --label y --pred p --by g --weight w").out


def test_of_equal_rates_the_first_is_the_extreme(tables):
    """1 / 8192 lies halfway between two numbers of twelve decimals."""
    for scales in itertools.permutations([0.1, 0.3, 0.7]):
        cells = [(g, p, k * w) for g, w in enumerate(scales) for p, k in [(1, 1), (0, 8191)]]
        data = pl.DataFrame(cells, ["g", "p", "w"], orient="row").with_columns(y=1)
        row = tables.table("fairness_summary", data, "y", "p", by="g", **FREQUENCY).row(
            0, named=True
        )
        assert row["lowest"] == row["highest"] == {"g": 0}


def test_tiny_rates_are_told_apart(tables):
    data = {"g": list("aabb"), "y": [1] * 4, "p": [1, 0, 1, 0], "w": [2, 1e14, 1, 1e14]}
    row = tables.table("fairness_summary", data, "y", "p", by="g", **FREQUENCY).row(0, named=True)
    assert_same(row, {"lowest": {"g": "b"}, "highest": {"g": "a"}, "ratio": 0.5})


@pytest.mark.parametrize(
    "limit",
    [
        {"max_fpr": 0.3},
        {"max_selection_rate": 0.3},
        {"max_selected": 30_000, "weight_kind": "sampling"},
    ],
)
def test_a_limit_that_a_long_sum_meets_exactly(tables, limit):
    data = pl.DataFrame({"s": np.arange(10**6), "w": 0.1}).with_columns(y=pl.col("s") % 2)
    row = tables.row("operating_point", data, "y", "s", weight="w", maximize="tpr", **limit)
    assert row["threshold"] == (699_999 if "max_fpr" in limit else 700_001)


def test_a_recall_of_one_misses_nothing(tables):
    data = {"y": [1, 0, 1], "s": [3, 2, 1], "w": [1e9, 1, 0.01]}
    row = tables.row("operating_point", data, "y", "s", weight="w", maximize="ppv", min_tpr=1)
    assert row["fn"] == 0


@pytest.mark.parametrize("scale", [1e-200, 1e-13, 1, 1e160])
@pytest.mark.parametrize(("costs", "threshold"), [((1, 3), 2), ((1, 1), 4), ((1, 1e15), 2)])
def test_the_cheapest_threshold(tables, scale, costs, threshold):
    data = pl.DataFrame({"y": [1, 0, 1, 0], "s": [4, 3, 2, 1], "w": float(scale)})
    options = {"weight": "w", "fp_cost": costs[0], "fn_cost": costs[1]}
    assert tables.row("operating_point", data, "y", "s", **options)["threshold"] == threshold


def scaled(engine, name, weights, scale):
    """A table, with its sums of weights scaled back."""
    data = DATA.with_columns(w=pl.lit(1.0) * weights * scale)
    is_sampling = name in SIZED_TABLES
    options = {"weight_kind": "sampling"} if is_sampling else {}
    table = call(engine, name, data, weight="w", by="g", **options)
    if is_sampling and name not in SUMMING_TABLES:
        return table
    table = table.drop("ece_by_chance", strict=False)  # It takes weights as counts of rows.
    return table.with_columns(cs.by_name(AMOUNTS, require_all=False) / scale)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.thorough
def test_the_scale_of_weights_is_irrelevant(tables, name):
    weights = pl.when(g="a").then(1).otherwise("w")  # Equal weights put sums exactly on edges.
    expected = scaled(tables, name, weights, 1)
    for scale in [1e-90, 1e90] if name in MULTIPLY_WEIGHTS else [1e-200, 1e160]:
        assert_same_table(scaled(tables, name, weights, scale), expected)


@pytest.mark.parametrize("name", ["rates", "fbeta", *OVER_SCORES])
def test_the_scale_of_weights_is_irrelevant_to_aggregates(engine, name):
    options = {"rates": {"threshold": 0.5}, "fbeta": {"threshold": 0.5, "beta": 2}}.get(name, {})
    value = engine.ranking if name in RANKING else engine.value

    def at(scale):
        data = DATA.with_columns(w=pl.col("w") * scale)
        result = value(name, data, "y", "s", weight="w", **options)
        return {k: v for k, v in result.items() if k not in AMOUNTS} if name == "rates" else result

    assert_same([at(1e-200), at(1e160)], [at(1)] * 2)


@pytest.mark.parametrize("name", MULTIPLY_WEIGHTS)
@pytest.mark.parametrize("scale", [1e-200, 1e160])
@pytest.mark.thorough
def test_weights_too_far_out_to_multiply(tables, name, scale):
    with pytest.raises(ERRORS, match="sums of weights from 1e-100 to 1e100"):
        call(tables, name, DATA.with_columns(w=scale), weight="w", by="g")


def test_sizes_are_compared_at_any_scale(tables):
    data = pl.DataFrame({"g": list("aaab"), "y": 1, "p": 1, "w": 1e-13})
    table = tables.table("disparities", data, "y", "p", by="g", min_size=3e-13, **FREQUENCY)
    assert table.filter(metric="tpr")["small"].to_list() == [False, True]
    table = tables.table("fairness_summary", data, "y", "p", by="g", **FREQUENCY, min_size=3e-13)
    assert table["n_cohorts"][0] == 1


def test_a_perfect_partial_auc_is_one(tables):
    data = {"y": [1, 1, 1, 1, 0], "s": [9, 8, 7, 6, 5], "w": [1.3, 2, 1.9, 0.1, 0.6]}
    area = tables.row("auc_table", data, "y", "s", weight="w", max_fpr=0.3)["partial_auc"]
    assert 1 - 1e-15 < area <= 1


SIGNED = ["mcc", "cohen_kappa", "youden_j", "markedness", "gini", "^difference.*$"]
UNBOUNDED = [*AMOUNTS, "threshold", "y_score", "z", "se", "log_loss", "^.*lift$", "^lr_.*$"]
UNBOUNDED += ["diagnostic_odds_ratio", "impact_ratio", "^ratio.*$", "psi"]


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.thorough
def test_every_bounded_figure_stays_in_its_bounds(tables, name):
    """Tiny segments of perfect, reversed and random scores, where figures lie on their bounds."""
    data = synthetic(6000, segments=range(900))
    kind, perfect = pl.col("g") % 4, (pl.col("s") / 3 + pl.col("y") * 0.6)
    score = pl.when(kind == 0).then(perfect).when(kind == 1).then(1 - perfect)
    data = data.with_columns(
        s=score.when(kind == 2).then(1.0 - pl.col("y")).otherwise("s"), w=pl.col("w").round(1)
    ).with_columns(p=pl.col("s") >= 0.5)
    table = call(tables, name, data, weight="w", **split_by(name, "g"))
    signed = cs.matches("|".join(SIGNED))
    if name.startswith("compare") or name == "auc_disparities":
        signed |= cs.by_name("low", "high")
    unbounded = cs.matches("|".join(f"^({pattern})$" for pattern in UNBOUNDED))
    if name in ("calibration_fit", "score_intervals"):
        unbounded = cs.all()
    if name == "impact_ratios":
        unbounded |= cs.by_name("low", "high")
    floats = table.select(cs.float())
    assert floats.select(pl.all_horizontal(pl.all().is_not_nan()).all()).item()
    for columns, low in [(signed, -1), (~signed & ~unbounded, 0)]:
        for column in floats.select(columns):
            assert column.is_between(low, 1).all(), column.name
    if {"low", "value", "high"} <= set(table.columns):
        assert table["value"].is_between(table["low"], table["high"]).all()


@pytest.mark.parametrize("weights", [[0.7, 0.7, 0.6], [0.6, 0.7, 0.7]])
def test_weights_that_sum_to_whole_numbers_count_rows(tables, weights):
    """Each score is worth two rows, whose quantile bins are scikit-learn's 1, 2, 3 and 5."""
    data = pl.DataFrame({"y": 1, "s": np.repeat([0.1, 0.2, 0.3, 0.4], 3), "w": weights * 4})
    curve = tables.table(
        "calibration_curve", data, "y", "s", bins=5, strategy="quantile", **FREQUENCY
    )
    assert curve["bin"].to_list() == [1, 2, 3, 5]


@pytest.mark.parametrize(("max_points", "height"), [(2, 2), (2**63 - 1, 7)])
def test_max_points_holds_where_weights_are_lost_in_the_sum(tables, max_points, height):
    data = {"y": [1, 0] * 3, "s": [6, 5, 4, 3, 2, 1], "w": [1.0, 1.0, *[1e-20] * 4]}
    curve = tables.table("roc_curve", data, "y", "s", weight="w", max_points=max_points)
    assert (curve.height, curve["threshold"][-1]) == (height, 1)
