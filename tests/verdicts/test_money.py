"""Budgets that count rows while the weight is money, and costs that are columns."""

from itertools import permutations

import numpy as np
import polars as pl
import pytest
from engines import ERRORS, assert_same, assert_same_table
from samples import synthetic

from binmetrics._kernels import ties

FRAUD = {"y": [1, 1, 0, 1], "s": [0.9, 0.8, 0.7, 0.6], "amount": [500, 300, 50, 200]}
MONEY = {"weight": "amount", "weight_kind": "amount"}
DATA = synthetic().with_columns(
    amount=pl.col("k") * pl.col("s2"), s=pl.when(pl.col("w") < 5).then(pl.col("s").round(2))
)


def test_the_top_rows_hold_their_share_of_the_money(engine):
    assert_same(engine.value("recall_at_k", FRAUD, "y", "s", k=2, **MONEY), 0.8)
    assert_same(engine.value("precision_at_k", FRAUD, "y", "s", k=3, **MONEY), 800 / 850)
    for kind in ("frequency", "sampling"):
        options = {"k": 2, "weight": "amount", "weight_kind": kind}
        assert_same(engine.value("recall_at_k", FRAUD, "y", "s", **options), 0.002)


@pytest.mark.parametrize("k", [1, 2, 3, 4, 9])
def test_ties_share_the_places_and_a_row_without_money_takes_one(engine, k):
    rows = [(0, 0.9, 0), (1, 0.5, 70), (0, 0.5, 20), (1, 0.5, 0), (1, 0.1, 30)]
    tops = [sorted(order, key=lambda row: -row[1])[:k] for order in permutations(rows)]
    found = np.mean([sum(y * amount for y, _, amount in top) for top in tops])
    data = pl.DataFrame([*rows, (1, 0.95, None), (None, 0.95, 5)], list(FRAUD), orient="row")
    assert_same(engine.value("recall_at_k", data, "y", "s", k=k, **MONEY), float(found / 100))


def test_a_budget_with_a_weight_needs_its_kind(engine):
    for kind, message in [(None, "needs weight_kind.*amount"), ("money", "weight_kind must be")]:
        options = {"weight": "amount", "weight_kind": kind}
        with pytest.raises(ERRORS, match=message):
            engine.value("precision_at_k", FRAUD, "y", "s", k=2, **options)
        with pytest.raises(ERRORS, match=message):
            engine.row(
                "operating_point", FRAUD, "y", "s", maximize="tpr", max_selected=2, **options
            )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("rate_intervals", {"threshold": 0.5}),
        ("calibration_fit", {}),
        ("check_limits", {"require": ["tpr>0.5"], "threshold": 0.5}),
    ],
)
def test_intervals_take_amounts_as_sampling_weights(tables, name, options):
    sampled = tables.table(name, DATA, "y", "s", weight="amount", weight_kind="sampling", **options)
    assert_same_table(tables.table(name, DATA, "y", "s", **MONEY, **options), sampled)


def test_a_missed_fraud_costs_its_amount(all_engines):
    row = all_engines.row("operating_point", FRAUD, "y", "s", fp_cost=5, fn_cost="amount")
    assert_same(row, {"threshold": 0.6, "tp": 3, "fp": 1, "cost": 5.0})


def cheapest(rows, fp_cost, fn_cost, weight=None, max_selected=np.inf, **_):
    rows = rows.drop_nulls("s").with_columns(one=1)
    y, s, w = (rows[name].to_numpy() for name in ("y", "s", weight or "one"))
    fp, fn = (rows[one].to_numpy() if isinstance(one, str) else one for one in (fp_cost, fn_cost))
    cost, threshold = min(
        (round((w * np.where(y, fn * (s < t), fp * (s >= t))).sum(), 9), -t)
        for t in [np.inf, *s[w > 0]]
        if (s >= t).sum() <= max_selected
    )
    return float(cost), float(-threshold)


@pytest.mark.parametrize(
    "options",
    [
        {"fp_cost": 1, "fn_cost": "amount"},
        {"fp_cost": "amount", "fn_cost": 2},
        {"fp_cost": "s2", "fn_cost": "amount", "weight": "w"},
        {"fp_cost": 0.2, "fn_cost": "amount", "max_selected": 15},
        {"fp_cost": 0.2, "fn_cost": 1, "max_selected": 15, **MONEY},
    ],
)
@pytest.mark.parametrize("tallies", [False, True])
def test_the_cheapest_threshold_is_found(all_engines, monkeypatch, options, tallies):
    monkeypatch.setattr(ties, "tally_pays", lambda *_: tallies)
    table = all_engines.table("operating_point", DATA, "y", "s", by="g", **options)
    for row in table.to_dicts():
        cost, threshold = cheapest(DATA.filter(g=row["g"]), **options)
        assert_same(row["cost"], cost)
        chosen, best = (pl.col("s") >= t for t in (row["threshold"], threshold))
        assert DATA.filter(chosen != best, pl.col("amount") > 0, g=row["g"]).is_empty()


def test_cost_columns_work_with_a_confidence(all_engines):
    options = {"fp_cost": 1, "max_fpr": 0.3, "confidence": 0.9, "max_selected": 70, **MONEY}
    data = DATA.with_columns(three=3)
    column = all_engines.table("operating_point", data, "y", "s", fn_cost="three", **options)
    assert_same_table(
        column, all_engines.table("operating_point", data, "y", "s", fn_cost=3, **options)
    )
    assert data.filter(pl.col("s") >= column["threshold"].item()).height in range(1, 71)


@pytest.mark.parametrize("bad", [-1.0, None, float("nan")])
@pytest.mark.parametrize("argument", ["fp_cost", "fn_cost"])
def test_a_bad_cost_on_a_usable_row_is_refused(tables, bad, argument):
    options = {"fp_cost": 1, "fn_cost": 1, argument: "c"}
    data = pl.DataFrame(FRAUD).with_columns(c=pl.Series([1, 1, 1, bad], dtype=pl.Float64))
    with pytest.raises(ERRORS, match=argument):
        tables.row("operating_point", data, "y", "s", **options)
    unusable = data.with_columns(y=pl.Series([1, 1, 0, None]))
    assert tables.row("operating_point", unusable, "y", "s", **options)["cost"] == 0


def test_money_is_not_counted_twice(tables):
    with pytest.raises(ERRORS, match="fn_cost is also the weight"):
        tables.row("operating_point", FRAUD, "y", "s", fp_cost=5, fn_cost="amount", **MONEY)
    with pytest.raises(ERRORS, match="fn_cost must be numeric"):
        tables.row("operating_point", DATA, "y", "s", fp_cost=5, fn_cost="g")
