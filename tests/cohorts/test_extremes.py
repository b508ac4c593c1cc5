"""The limits of impact ratios and of the widest gaps."""

import itertools

import numpy as np
import polars as pl
import pytest
from calls import SUMMING_TABLES, call
from engines import ERRORS, assert_same, assert_same_table
from oracles import Share, difference_limits, ratio_limits
from samples import from_counts, synthetic
from statsmodels.stats.proportion import proportion_confint

import binmetrics as bm

DATA = synthetic(600).with_columns(p=pl.col("p") ^ (pl.col("id") % 4 == 0) & (pl.col("g") == "a"))
COUNTED = {"by": "g", "weight": "k", "weight_kind": "frequency"}


def selections(selected, rows, **columns):
    selected, rows = np.broadcast_arrays(selected, rows)
    cohorts = pl.DataFrame({"g": range(len(rows)), "y": True, **columns})
    return pl.concat(
        [cohorts.with_columns(p=True, k=selected), cohorts.with_columns(p=False, k=rows - selected)]
    )


def test_all_pairs_give_the_same_limits(all_engines):
    random = np.random.default_rng(0)
    rows = random.integers(40, 900, 12)
    selected = random.binomial(rows, random.uniform(0.25, 0.6, 12))
    plain = [Share.of(np.arange(n) < k, np.ones(n)) for k, n in zip(selected, rows, strict=True)]
    exact = zip(*proportion_confint(selected, rows, 0.05 / 66, "beta"), strict=True)
    picked = [
        one._replace(low=low, high=high) for one, (low, high) in zip(plain, exact, strict=True)
    ]
    pairs = list(itertools.permutations(range(12), 2))
    lows, highs = (
        [
            min(1, *(ratio_limits(of[i], of[j], 0)[side] for i, j in pairs if i == own))
            for own in range(12)
        ]
        for side, of in enumerate([plain, picked])
    )
    data = selections(selected, rows)
    table = all_engines.table("impact_ratios", data, "p", **COUNTED)
    assert_same(table, {"low": lows, "high": highs}, 1e-3)
    widest = [
        max(difference_limits(of[i], of[j], 0)[side] for i, j in pairs)
        for side, of in enumerate([picked, plain])
    ]
    parity = all_engines.table("fairness_summary", data, "y", "p", **COUNTED).row(0)
    assert_same(parity[-4:], [*widest, min(lows), min(highs)], 1e-3)


@pytest.mark.parametrize(("weight", "cluster"), [(None, None), ("w", "id")])
def test_two_cohorts_need_no_correction(all_engines, weight, cluster):
    data = pl.concat([DATA.filter(pl.col("g") != "c")] * 3).with_columns(y=True)
    data = data.with_columns(p=pl.col("p") & ((pl.col("g") == "b") | (pl.col("w") < 0.5)))
    options = {"by": "g", "weight": weight, "weight_kind": "sampling", "cluster": cluster}
    gap = bm.disparities(data, "y", "p", reference="b", metrics="tpr", **options).row(0, named=True)
    assert gap["ratio_high"] < 1
    impact = all_engines.table("impact_ratios", data, "p", **options).row(0, named=True)
    assert_same([impact["low"], impact["high"]], [gap["ratio_low"], gap["ratio_high"]])
    assert impact["n_clusters"] == gap["n_clusters"]
    summary = all_engines.table("fairness_summary", data, "y", "p", **options).row(1)
    lead = [-gap["difference_high"], -gap["difference_low"]]
    assert_same(summary[-4:], [*lead, gap["ratio_low"], gap["ratio_high"]])


def test_a_small_cohort_on_top_hides_no_breach(all_engines):
    data = selections([18, 5000, 3600], [31, 10_000, 10_000])
    assert all_engines.table("impact_ratios", data, "p", **COUNTED)["high"][2] < 0.8


def test_cohorts_that_are_left_out_are_no_rivals(all_engines):
    data = selections([9, 300, 200], [10, 1000, 1000])
    table = all_engines.table("impact_ratios", data, "p", min_share=0.1, **COUNTED)
    alone = bm.impact_ratios(data.filter(pl.col("g") > 0), "p", **COUNTED)
    assert_same_table(table[1:].select("low", "high"), alone.select("low", "high"))
    assert 1 < table["low"][0] < table["impact_ratio"][0] < table["high"][0]
    summary = all_engines.table("fairness_summary", data, "y", "p", min_size=30, **COUNTED)
    assert_same(summary.row(0)[-2:], alone.row(1)[-3:-1])


def test_a_rival_of_one_cluster_could_lie_anywhere(all_engines):
    data = DATA.with_columns(id=pl.when(g="c").then(0).otherwise("id"))
    table = all_engines.table("impact_ratios", data, "p", by="g", cluster="id")
    assert table["low"][2] is None
    assert (table["low"] < table["selection_rate"]).all()


def test_equalized_odds_shares_its_risk_between_two_rates(all_engines):
    data = pl.concat([from_counts(90, 20, 10, 80, g="a"), from_counts(50, 20, 50, 80, g="b")])
    lows = all_engines.table("fairness_summary", data, "y", "p", by="g")["difference_low"]
    assert 0 < lows[4] < lows[1] - 0.01


@pytest.mark.parametrize(("cohorts", "rows", "rate"), [(8, 100, 0.3), (300, 10, 0.01)])
def test_equal_cohorts_show_no_gap_and_an_unequal_one_does(cohorts, rows, rate):
    random, trials = np.random.default_rng(0), 200

    def shown(first_rate):
        rates = np.tile([first_rate] + [rate] * (cohorts - 1), trials)
        sizes = np.tile([2000] + [rows] * (cohorts - 1), trials)
        trial = np.arange(trials).repeat(cohorts)
        data = selections(random.binomial(sizes, rates), sizes, trial=trial)
        table = bm.impact_ratios(data, "p", within="trial", **COUNTED)
        return table.filter(pl.col("high") < 1)["trial"].n_unique() / trials

    assert shown(rate) < 0.05
    assert shown(0.9) > 0.9


@pytest.mark.parametrize("name", SUMMING_TABLES)
class TestTablesThatGainedLimits:
    @pytest.mark.parametrize("cluster", [None, "id"])
    def test_a_weight_needs_its_kind(self, tables, name, cluster):
        with pytest.raises(ERRORS, match="A weight needs weight_kind"):
            call(tables, name, DATA, by="g", weight="w", weight_kind=None, cluster=cluster)

    def test_copies_within_a_cluster_add_nothing(self, all_engines, name):
        few, many = (
            call(all_engines, name, pl.concat([DATA] * k), by="g", cluster="id") for k in (20, 40)
        )
        limits = pl.selectors.matches("^(.*_)?(low|high)$|^p_")
        assert_same_table(few.select(limits), many.select(limits))

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"confidence": 95}, "confidence must"),
            ({"weight": "w", "weight_kind": "survey"}, "weight_kind must"),
            ({"cluster": "id"}, "cluster contains null"),
        ],
    )
    def test_bad_arguments(self, tables, name, options, message):
        with pytest.raises(ERRORS, match=message):
            call(tables, name, DATA.with_columns(pl.col("id").replace(1, None)), by="g", **options)
