import math

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from calls import SCORE_METRICS
from engines import ERRORS, assert_same, assert_same_table
from oracles import Share, critical, guarded
from samples import messy, synthetic
from scipy.special import expit, logit
from scipy.stats import ks_2samp
from sklearn.metrics import average_precision_score, roc_curve
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint
from statsmodels.stats.weightstats import DescrStatsW

import binmetrics as bm

DATA = synthetic(200).with_columns(s=(pl.col("s") + (pl.col("id") % 5) / 8) / 1.5)
Y, S, ID = (DATA[name].to_numpy() for name in ("y", "s", "id"))
Z = critical(np.inf)


def row_of(engine, metric, data=DATA, **options):
    return engine.row("score_intervals", data, "y", "s", metrics=metric, **options)


@pytest.mark.parametrize(
    ("seed", "weight", "cluster"),
    [(0, None, None), (1, "w", None), (2, None, "id"), (3, "w", "id")],
)
def test_the_values_are_the_aggregates_and_lie_in_their_limits(all_engines, seed, weight, cluster):
    data = messy(seed).with_columns(s=(pl.col("s").cast(pl.Float64) + 3) / 8, id=pl.row_index() % 5)
    options = {"weight": weight, "weight_kind": "sampling", "cluster": cluster, "max_fpr": 0.3}
    table = all_engines.table(
        "score_intervals", data, "y", "s", by="g", metrics=SCORE_METRICS, **options
    )
    aggregates = [
        getattr(bm, name)("y", "s", weight=weight, **{"max_fpr": 0.3} if "fpr" in name else {})
        for name in SCORE_METRICS
    ]
    values = data.group_by("g").agg(aggregates).sort("g", nulls_last=True).drop("g")
    assert_same(table["value"], [value for row in values.rows() for value in row])
    limited = table.filter(pl.col("low").is_not_null() | pl.col("high").is_not_null())
    assert limited.select(pl.col("value").is_between("low", "high").all(ignore_nulls=False)).item()
    assert limited["high"].is_finite().all()
    assert limited.height > 20


def test_the_auc_is_guarded_and_gini_follows_it(all_engines):
    data = DATA.with_columns(s=pl.col("s") + pl.col("y") / 3)
    plain = all_engines.row("auc_interval", data, "y", "s", method="logit")
    expected = guarded(plain["roc_auc"], plain["se"], Y.sum(), Z)
    assert expected.low < plain["low"]
    assert_same(row_of(all_engines, "roc_auc", data), vars(expected) | {"n": Y.sum()})
    assert_same(
        row_of(all_engines, "gini", data), {k: 2 * v - 1 for k, v in vars(expected).items()}
    )


def slope_of_precision(w, change, y=Y, s=S):
    """How fast scikit-learn's average precision moves with these weights."""
    one, other = (average_precision_score(y, s, sample_weight=w + h * change) for h in (1e-6, 0))
    return (one - other) / 1e-6


@pytest.mark.parametrize(("weight", "cluster"), [(None, None), ("w", None), ("w", "id")])
def test_average_precision_by_numerical_slopes(all_engines, weight, cluster):
    w = DATA[weight].to_numpy() if weight else np.ones(len(Y))
    units = ID if cluster else np.arange(len(Y))
    members = [units == unit for unit in np.unique(units)]
    parts = np.array([slope_of_precision(w, w * own) for own in members])
    if cluster:
        shares = np.array([w[own & Y].sum() for own in members]) / w[Y].sum()
        variance, freedom = (parts**2 / (1 - shares)).sum(), 1 / (shares @ shares) - 1
    else:
        size = w[Y].sum() ** 2 / (w[Y] @ w[Y])
        variance, freedom = parts[Y] @ parts[Y] * size / (size - 1) + parts[~Y] @ parts[~Y], np.inf
    value = average_precision_score(Y, S, sample_weight=w)
    margin = critical(freedom) * variance**0.5 / (value * (1 - value))
    on_top = np.r_[np.zeros(len(Y)), np.average(w[~Y], weights=w[~Y])]
    drag = slope_of_precision(np.r_[w, 0], on_top, np.r_[Y, False], np.r_[S, 9])
    low, high = expit(logit(value) + np.array([drag / 2 / value - margin, margin]))
    row = row_of(
        all_engines, "average_precision", weight=weight, weight_kind="sampling", cluster=cluster
    )
    assert_same(row, {"value": value, "low": low, "high": high}, 1e-5)


@pytest.mark.parametrize(("negative_weight", "units"), [(1, 20), (10, 2)])
def test_a_perfect_precision_is_not_certain(all_engines, negative_weight, units):
    data = pl.DataFrame({"y": [1] * 20 + [0] * 50}).with_columns(
        s=-pl.row_index().cast(pl.Int64), w=pl.when(y=1).then(1).otherwise(negative_weight)
    )
    row = row_of(all_engines, "average_precision", data, weight="w", weight_kind="sampling")
    assert_same(row, {"value": 1.0, "low": 0.025 ** (1 / units), "high": 1.0})


@pytest.mark.parametrize("metric", ["brier_score", "log_loss"])
def test_a_loss_has_statsmodels_error(all_engines, metric):
    losses = (Y - S) ** 2 if metric == "brier_score" else -np.log(np.where(Y, S, 1 - S))

    def on_the_log_scale(value, margin):
        return {"low": value / math.exp(margin / value), "high": value * math.exp(margin / value)}

    counted = DescrStatsW(losses, weights=DATA["k"].to_numpy())
    row = row_of(all_engines, metric, weight="k", weight_kind="frequency")
    assert_same(row, on_the_log_scale(counted.mean, Z * counted.std_mean) | {"n": counted.nobs})

    groups = np.arange(len(Y)) // 10
    fit = sm.OLS(losses, np.ones(len(Y))).fit(cov_type="cluster", cov_kwds={"groups": groups})
    row = row_of(all_engines, metric, DATA.with_columns(id=groups), cluster="id")
    assert_same(row, on_the_log_scale(losses.mean(), critical(19) * fit.bse[0]), 2e-4)


def test_a_loss_allows_for_events_that_were_not_seen(all_engines):
    row = row_of(all_engines, "brier_score", {"y": [0] * 500, "s": [0.002] * 500})
    assert_same(row["high"], Share.of(np.zeros(500), np.ones(500)).high * 0.998**2)


def test_recall_at_a_budget_joins_two_margins(all_engines):
    data = synthetic(2000).with_columns(s=pl.col("s") + pl.col("w") / 1e6)
    y = data["y"].to_numpy()
    fpr, tpr, _ = roc_curve(y, data["s"], drop_intermediate=False)
    play = Z * math.sqrt(0.1 * 0.9 / (~y).sum())
    below, at, above = (tpr[fpr <= limit].max() for limit in (0.1 - play, 0.1, 0.1 + play))
    wilson = Share.of(np.arange(y.sum()) < round(at * y.sum()), np.ones(y.sum()))
    low, high = (
        at - math.hypot(at - wilson.low, at - below),
        at + math.hypot(wilson.high - at, above - at),
    )
    row = row_of(all_engines, "tpr_at_fpr", data, max_fpr=0.1)
    assert_same(row, {"value": at, "low": low, "high": high}, 1e-4)


@pytest.mark.parametrize("negatives", [95, 105])
def test_a_grade_on_the_budget_may_fall_on_either_side(all_engines, negatives):
    """The middle grade brings the false positive rate to about 10%, and recall from 30 to 70%."""
    counts = {"y": [1, 1, 1, 0, 0], "s": [3, 2, 1, 2, 1], "k": [30, 40, 30, negatives, 900]}
    row = row_of(
        all_engines, "tpr_at_fpr", counts, max_fpr=0.1, weight="k", weight_kind="frequency"
    )
    assert row["low"] < 0.23
    assert 0.77 < row["high"] < 0.82


def test_too_few_negatives_cannot_show_a_small_budget_to_find_anything(all_engines):
    row = row_of(all_engines, "tpr_at_fpr", DATA.with_columns(s=pl.col("y") * 1.0), max_fpr=0.001)
    assert_same(row, {"value": 1.0, "low": 0.0})


@pytest.mark.parametrize("sign", [1, -1])
def test_ks_has_smirnovs_and_newcombes_limits(all_engines, sign):
    data = synthetic(400).with_columns(sign * pl.col("s"))
    y, s = data["y"].to_numpy().astype(bool), data["s"].to_numpy()
    test, sizes = ks_2samp(s[y], s[~y]), (y.sum(), (~y).sum())
    caught, alarms = ((s[rows] > test.statistic_location).sum() for rows in (y, ~y))
    gap = confint_proportions_2indep(caught, sizes[0], alarms, sizes[1], method="newcomb")
    low = test.statistic - math.sqrt(math.log(40) / 2 * (1 / sizes[0] + 1 / sizes[1]))
    expected = {"n": min(sizes), "value": test.statistic, "low": low, "high": max(np.abs(gap))}
    assert_same(all_engines.row("score_intervals", data, "y", "s", metrics="ks"), expected)


def test_the_equal_error_rate_has_wilsons_limits_on_the_smaller_class(all_engines):
    data = {"y": [1] * 50 + [0] * 200, "s": [1.0] * 40 + [0.0] * 10 + [1.0] * 40 + [0.0] * 160}
    low, high = proportion_confint(10, 50, method="wilson")
    row = all_engines.row("score_intervals", data, "y", "s", metrics="eer")
    assert_same(row, {"n": 50, "value": 0.2, "low": low, "high": high})


@pytest.mark.parametrize("design", [{}, {"cluster": "k"}], ids=str)
def test_a_list_of_false_positive_rates_gives_the_rows_of_each(all_engines, design):
    data, names = DATA.with_columns(k=pl.row_index() % 40), ["ks", "tpr_at_fpr", "roc_auc"]
    options = {"by": "g", **design}
    band = all_engines.table(
        "score_intervals", data, "y", "s", metrics=names, max_fpr=[0.5, 0.1, 0.5, 1], **options
    )
    assert band.columns[:3] == ["g", "max_fpr", "metric"]
    assert band["max_fpr"].to_list() == [None, 0.1, 0.5, 1, None] * 3
    for rate in (0.1, 0.5, 1):
        alone = bm.score_intervals(data, "y", "s", metrics=names, max_fpr=rate, **options)
        own = band.filter(pl.col("max_fpr").fill_null(rate) == rate)
        assert_same_table(own.drop("max_fpr"), alone)


@pytest.mark.parametrize("rates", [[], [0.1, 2], [0.1, None]], ids=str)
def test_each_false_positive_rate_is_checked(tables, rates):
    with pytest.raises(ERRORS, match="max_fpr"):
        tables.table("score_intervals", DATA, "y", "s", metrics="tpr_at_fpr", max_fpr=rates)


def test_rows_come_in_the_order_given_and_stack_on_the_rates(all_engines):
    names = ["log_loss", "gini", "log_loss"]
    table = all_engines.table("score_intervals", DATA, "y", "s", metrics=names, by="g")
    assert table["metric"].to_list() == names * 3
    assert table.schema == bm.rate_intervals(DATA, "y", "p", by="g").schema
    default = all_engines.table("score_intervals", DATA.with_columns(s=pl.col("s") * 8), "y", "s")
    assert_same_table(
        default, bm.score_intervals(DATA, "y", "s", metrics=["roc_auc", "average_precision"])
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["roc_auc", "tpr"]}, "each of metrics must be one of 'roc_auc', .*not 'tpr'"),
        ({"metrics": []}, "metrics must name at least one"),
        ({"metrics": "tpr_at_fpr"}, "tpr_at_fpr needs max_fpr"),
        ({"max_fpr": 0.1}, "no other metric takes it"),
        ({"metrics": "tpr_at_fpr", "max_fpr": 5}, r"max_fpr must be in \[0, 1\]"),
        ({"metrics": ["roc_auc", "brier_score"]}, "y_score must hold probabilities"),
    ],
)
def test_bad_arguments(tables, options, message):
    with pytest.raises(ERRORS, match=message):
        tables.table("score_intervals", DATA, "y", "w", **options)
