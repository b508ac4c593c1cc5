import datetime
import math

import numpy as np
import polars as pl
import pytest
from engines import ERRORS, assert_same, assert_same_table
from samples import synthetic
from scipy import stats

DATA = synthetic(900).with_columns(x=pl.col("w").log() + 0.4 * (pl.col("g") == "c"))


def drift(engine, data, score="x", **options):
    return engine.table("score_drift", data, score, **{"by": "g", "reference": "a"} | options)


def by_hand(own, reference, bins, weight):
    if isinstance(bins, int):
        bins = np.unique(np.quantile(reference["x"], np.arange(1, bins) / bins).round(12))
    sides = []
    for rows in (own, reference):
        w = rows[weight].to_numpy() if weight else np.ones(len(rows))
        totals = np.bincount(np.searchsorted(bins, rows["x"].round(12)), w, len(bins) + 1)
        sides.append((totals / w.sum(), w.sum() ** 2 / (w**2).sum()))
    (a, n), (e, m) = sides
    is_used = a + e > 0
    a, e = np.where(a > 0, a, 0.5 / n)[is_used], np.where(e > 0, e, 0.5 / m)[is_used]
    psi = ((a - e) * np.log(a / e)).sum()
    scale = (1 / n + 1 / m) * (1 + len(a) * (1 / n + 1 / m) / 2)
    p_value = None if own.equals(reference) else stats.chi2.sf(psi / scale, len(a) - 1)
    mean = np.average(own["x"], weights=own[weight] if weight else None)
    return {"n": n, "mean_score": mean, "psi": psi, "p_value": p_value}


def test_a_worked_example(all_engines):
    """Shares of 50%, 30% and 20% become 40%, 30% and 30%."""
    data = {"g": list("aaabbb"), "x": [1, 2, 3] * 2, "k": [50, 30, 20, 80, 60, 60]}
    table = drift(all_engines, data, bins=[1, 2], weight="k", weight_kind="frequency")
    psi = 0.1 * math.log(5 / 4) + 0.1 * math.log(3 / 2)
    assert table.columns == ["g", "is_reference", "n", "n_missing", "mean_score", "psi", "p_value"]
    assert_same(
        table.rows(),
        [
            ("a", True, 100, 0, 1.7, 0, None),
            ("b", False, 200, 0, 1.9, psi, math.exp(-psi / 0.03 / 1.0225)),
        ],
    )


@pytest.mark.parametrize("score", [pl.col("x"), pl.col("x").round(), pl.col("x").round(1)], ids=str)
@pytest.mark.parametrize(
    ("bins", "weight"), [(10, None), (7, None), (200, None), ([-9, -1, 0, 2.5, 9], "w")], ids=str
)
def test_against_numpy(all_engines, score, bins, weight):
    data = DATA.with_columns(x=score)
    table = drift(all_engines, data, within="p2", bins=bins, weight=weight, weight_kind="sampling")
    assert table.height == 6
    for row in table.to_dicts():
        stratum = data.filter(p2=row["p2"])
        assert_same(row, by_hand(stratum.filter(g=row["g"]), stratum.filter(g="a"), bins, weight))


def test_a_p_value_far_in_the_tail(all_engines):
    data = DATA.with_columns(pl.col("x") + 2 * (pl.col("g") == "b"))
    for bins in (4, 5):
        expected = by_hand(data.filter(g="b"), data.filter(g="a"), bins, None)["p_value"]
        assert 0 < expected < 1e-50
        assert math.isclose(
            drift(all_engines, data, bins=bins)["p_value"][1], expected, rel_tol=1e-9
        )


def test_nothing_to_compare(all_engines):
    data = {
        "site": ["empty", "empty", "flat", "flat", "flat", "new"],
        "g": ["a", "b", "a", "b", "c", "b"],
        "x": [None, 1, 1, 1, None, 1],
    }
    for bins in (10, [5]):
        table = drift(all_engines, data, within="site", bins=bins)
        assert table["psi"].to_list() == [None, None, 0, 0, None, None]
        assert table["p_value"].null_count() == 6


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_constant_reference_still_shows_a_rise(all_engines, weight):
    data = pl.DataFrame({"g": ["a", "b"] * 50, "x": [0, 1] * 50, "w": 0.013})
    assert drift(all_engines, data, weight=weight, weight_kind="sampling")["p_value"][1] < 1e-9


@pytest.mark.parametrize("top", [1.0, 0.0, -1.0, math.inf])
@pytest.mark.parametrize(("lower", "bins"), [(0, 10), (9, 10), (40, 2)])
def test_a_reference_tied_at_its_top_still_shows_a_fall(all_engines, top, lower, bins):
    data = {"g": ["a"] * 100 + ["b"] * 100, "x": [top] * (100 - lower) + [-5.0] * (lower + 100)}
    shares = [(1, max(lower, 0.5) / 100), (0.005, 1 - lower / 100)]
    psi = sum((a - e) * math.log(a / e) for a, e in shares)
    assert_same(drift(all_engines, data, bins=bins)["psi"], [0.0, psi])


def test_infinite_scores_are_ordinary(all_engines):
    x = pl.col("x").round()
    extreme = pl.when(x.abs() > 0).then(x * math.inf).otherwise(0)
    table = drift(all_engines, DATA.with_columns(x=extreme))
    expected = drift(all_engines, DATA.with_columns(x=x.sign()))
    assert_same_table(table.drop("mean_score"), expected.drop("mean_score"))
    assert table["mean_score"].null_count() == 3


def test_months_and_short_floats(all_engines):
    months = [datetime.date(2026, month, 1) for month in (1, 1, 2, 2)]
    data = {"g": months, "x": pl.Series([0.1, 0.3, 0.05, 0.2], dtype=pl.Float32)}
    assert drift(all_engines, data, reference="2026-01-01", bins=[0.1])["psi"].to_list() == [0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": None}, "reference"),
        ({"reference": "z"}, "reference .*z.* occurs nowhere"),
        ({"reference": "z", "bins": [0]}, "reference .*z.* occurs nowhere"),
        *(({"bins": bad}, "bins must be") for bad in (1, 1001, 2.5, "10")),
        *(({"bins": bad}, "bins.* must be") for bad in ([], [1, 0], [0, math.inf], [*range(1000)])),
        ({"weight": "w"}, "needs weight_kind"),
        ({"score": "cohort"}, "y_score must be numeric"),
        ({"score": "spoilt"}, "y_score contains NaN"),
    ],
)
def test_bad_input(tables, options, message):
    data = DATA.with_columns(spoilt=pl.when(g="c").then(math.nan).otherwise("x"))
    with pytest.raises(ERRORS, match=message):
        drift(tables, data, **options)
