"""Intervals for the rates that are no proportions."""

import itertools

import numpy as np
import polars as pl
import pytest
from calls import ALIASES, RATES
from engines import ERRORS, assert_same, assert_same_table
from oracles import (
    Sampled,
    Share,
    critical,
    difference_limits,
    for_rare_events,
    margin,
    ratio_limits,
)
from samples import from_counts, synthetic
from sklearn.metrics import cohen_kappa_score, matthews_corrcoef
from statsmodels.stats.contingency_tables import Table2x2
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.proportion import confint_proportions_2indep

from binmetrics._core.catalog import CATALOG

DATA = synthetic().with_columns(p=pl.col("p") | (pl.col("id") % 5 == 0))
CELLS = np.array([1, 0, 1, 0]), np.array([1, 1, 0, 0])


def limits(engine, data, **options):
    table = engine.table("rate_intervals", data, "y", "p", metrics=RATES, **options)
    return {row["metric"]: [row["low"], row["high"]] for row in table.to_dicts()}


def test_against_statsmodels(all_engines):
    found = limits(all_engines, from_counts(30, 12, 9, 70))
    assert_same(found["youden_j"], confint_proportions_2indep(30, 39, 12, 82, method="newcomb"))
    assert_same(found["markedness"], confint_proportions_2indep(30, 42, 9, 79, method="newcomb"))
    counts = np.array([[30, 9], [12, 70]])
    assert_same(found["diagnostic_odds_ratio"], Table2x2(counts + 0.5).oddsratio_confint())
    kappa = cohens_kappa(counts + 0.25)
    half = critical(np.inf) * kappa.std_kappa / (1 - kappa.kappa**2)
    assert_same(found["cohen_kappa"], np.tanh(np.arctanh(kappa.kappa) + np.array([-half, half])))


def agreement_limits(score, cell, w, kind, cluster):
    """The delta method, with slopes from differences of scikit-learn's score."""

    def slopes(counts):
        def at(weights):
            return score(*CELLS, sample_weight=weights)

        shares = counts / counts.sum()
        return np.array([at(shares + h) - at(shares - h) for h in 1e-6 * np.eye(4)]) / 2e-6

    counts = np.bincount(cell, w)
    of_rows, freedom = slopes(counts)[cell], np.inf
    row_variance, size = np.average(of_rows**2, weights=w), w.sum()
    if kind == "sampling":
        kish = row_variance / ((w * of_rows / w.sum()) ** 2).sum()
        size = Sampled(cell, w).size(of_rows, w.sum(), kish)
    if cluster is not None:
        h = np.bincount(cluster, w * of_rows**2) / (w @ of_rows**2)
        u = np.bincount(cluster, w * of_rows) / w.sum()
        size, freedom = min(size, row_variance / (u**2 / (1 - h)).sum()), 1 / (h**2).sum() - 1
        size = for_rare_events(size, 1, (u**2 / (1 - h)).sum(), freedom + 1)
    smooth = counts / counts.sum() * size + 0.25
    value = score(*CELLS, sample_weight=smooth)
    se = np.sqrt(np.average(slopes(smooth) ** 2, weights=smooth) / smooth.sum())
    return np.tanh(np.arctanh(value) + np.array([-1, 1]) * critical(freedom) * se / (1 - value**2))


@pytest.mark.parametrize("cluster", [None, "id"])
@pytest.mark.parametrize(("weight", "kind"), [(None, None), ("k", "frequency"), ("w", "sampling")])
def test_from_their_definitions(all_engines, weight, kind, cluster):
    y, p, ids = DATA["y"].to_numpy(), DATA["p"].to_numpy(), cluster and DATA["id"].to_numpy()
    w = DATA[weight].to_numpy() if weight else np.ones(len(y))
    tpr, fpr, fnr, tnr, ppv, omitted, jaccard = (
        Share.of(event, w * base, Sampled.of(y, p, w, kind), ids)
        for event, base in [(p, y), (p, ~y), (~p, y), (~p, ~y), (y, p), (y, ~p), (y & p, y | p)]
    )
    r, cell = tpr.correlation(fpr), 2 * ~p + ~y
    youden, overlap = np.array(difference_limits(tpr, fpr, r)), np.array(jaccard[1:3])
    a, b = (np.array([one.value, 1 - one.value]) * one.size + 0.5 for one in (tpr, fpr))
    half = margin(
        *(critical(one.freedom) * (1 / c).sum() ** 0.5 for one, c in [(tpr, a), (fpr, b)]), r
    )
    expected = {
        "jaccard_index": overlap,
        "f1": 2 * overlap / (1 + overlap),
        "youden_j": youden,
        "balanced_accuracy": (1 + youden) / 2,
        "markedness": difference_limits(ppv, omitted, ppv.correlation(omitted)),
        "lr_positive": ratio_limits(tpr, fpr, r),
        "lr_negative": ratio_limits(fnr, tnr, r),
        "diagnostic_odds_ratio": a[0] / a[1] / b[0] * b[1] * np.exp([-half, half]),
        "mcc": agreement_limits(matthews_corrcoef, cell, w, kind, ids),
        "cohen_kappa": agreement_limits(cohen_kappa_score, cell, w, kind, ids),
    }
    found = limits(all_engines, DATA, weight=weight, weight_kind=kind, cluster=cluster)
    assert_same(found, expected, 1e-6)


@pytest.mark.parametrize("cluster", [None, "id"])
def test_every_small_table(all_engines, cluster):
    """Each interval holds its value, and is null only with it or for want of a class."""
    tables = (
        from_counts(*counts, g=str(counts))
        for counts in itertools.product([0, 2, 6], repeat=4)
        if any(counts)
    )
    data = pl.concat(tables).with_columns(id=pl.row_index() % 2)
    table = all_engines.table(
        "rate_intervals", data, "y", "p", by="g", metrics=RATES, cluster=cluster
    )
    values = all_engines.table("rate_table", data, "y", "p", by="g")
    assert_same(
        table["value"],
        values.select(pl.concat_list(RATES)).to_series().explode(empty_as_null=False),
    )
    assert table["value"].is_between(table["low"], table["high"]).all()
    assert (table["low"] < table["high"]).all()
    assert table["high"].is_finite().all()
    without = table.filter(pl.col("low").is_null() != pl.col("value").is_null())
    infinite = {(one.name, None) for one in CATALOG.rates if one.range[1] == np.inf}
    assert set(without.select("metric", "value").rows()) == {("cohen_kappa", 0), *infinite}
    assert table.filter(g="(6, 0, 0, 6)", metric="mcc")["high"].item() == 1


@pytest.mark.parametrize("cluster", [None, "id"])
def test_rows_come_in_the_order_and_under_the_names_given(all_engines, cluster):
    names = ["mcc", *reversed(ALIASES), "tpr"]
    table = all_engines.table("rate_intervals", DATA, "y", "p", metrics=names, cluster=cluster)
    assert table["metric"].to_list() == names
    assert table["n"][0] == DATA.height
    default = all_engines.table("rate_intervals", DATA, "y", "p", cluster=cluster)
    renamed = table[1:].with_columns(pl.col("metric").replace(ALIASES))
    assert_same_table(
        renamed, renamed.select("metric").join(default, "metric", maintain_order="left")
    )
    one = all_engines.table("rate_intervals", DATA, "y", "p", metrics="mcc", cluster=cluster)
    assert_same_table(one, table[:1])


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        (["f1", "f2"], "metrics must be one of 'tpr', .*'mcc', .*'recall', .*not 'f2'"),
        (["roc_auc"], "metrics must be one of"),
        (["f1", None], "metrics must be one of"),
        ([], "metrics must name at least one"),
    ],
)
def test_bad_metrics(tables, metrics, message):
    with pytest.raises(ERRORS, match=message):
        tables.table("rate_intervals", DATA, "y", "p", metrics=metrics)


def test_an_infinite_ratio_has_a_lower_limit(all_engines):
    found = limits(all_engines, from_counts(40, 0, 10, 60))
    tpr, fpr = (Share.of(np.array([1, 0]), np.array(cells)) for cells in ([40, 10], [0, 60]))
    # At the limit, the interval of tpr - limit * fpr just reaches 0.
    assert_same(
        found["lr_positive"], [(0.8**2 - (0.8 - tpr.low) ** 2) ** 0.5 / fpr.high, None], 1e-6
    )
    low, _ = Table2x2(np.array([[40, 10], [0, 60]]) + 0.5).oddsratio_confint()
    assert_same(found["diagnostic_odds_ratio"], [low, None])
    unflagged, flagged = (
        limits(all_engines, from_counts(*c)) for c in [(0, 0, 9, 9), (9, 9, 0, 0)]
    )
    assert unflagged["lr_positive"] == flagged["lr_negative"] == [None, None]
    assert unflagged["diagnostic_odds_ratio"] == flagged["diagnostic_odds_ratio"] == [None, None]
