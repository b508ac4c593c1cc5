import math

import polars as pl
import pytest
from calls import ALIASES
from engines import ERRORS, Polars, assert_same
from hypothesis import given
from hypothesis import strategies as st
from samples import messy, ratings, synthetic

OBJECTIVES = [
    "tpr",
    "tnr",
    "ppv",
    "npv",
    "accuracy",
    "balanced_accuracy",
    "f1",
    "mcc",
    "cohen_kappa",
]
OBJECTIVES += ["jaccard_index", "youden_j", "markedness", "lr_positive", "diagnostic_odds_ratio"]
OBJECTIVES += ["recall", "sensitivity", "specificity", "precision"]
LIMITS = {
    "min_tpr": lambda row, bound: row["tpr"] is not None and row["tpr"] >= bound - 1e-12,
    "max_fpr": lambda row, bound: row["fpr"] is not None and row["fpr"] <= bound + 1e-12,
    "min_ppv": lambda row, bound: row["ppv"] is not None and row["ppv"] >= bound - 1e-12,
    "min_npv": lambda row, bound: row["npv"] is not None and row["npv"] >= bound - 1e-12,
    "max_selection_rate": lambda row, bound: row["selection_rate"] <= bound + 1e-12,
    "max_selected": lambda row, bound: row["tp"] + row["fp"] <= bound + 1e-12,
}


def best_of(rows, maximize=None, fp_cost=None, fn_cost=None, **limits):
    def value(row):
        if maximize:
            return row[ALIASES.get(maximize, maximize)]
        return -fp_cost * row["fp"] - fn_cost * row["fn"]

    rows = [row for row in rows if all(LIMITS[name](row, bound) for name, bound in limits.items())]
    rows = [row for row in rows if value(row) is not None]
    best = max(map(value, rows), default=None)
    equals = [row for row in rows if value(row) >= best - 1e-12]
    return min(equals, key=lambda row: (round(row["fp"], 9), row["fn"]), default=None)


@pytest.mark.parametrize("weight", [None, "w"])
@given(
    data=st.integers(0, 99).map(lambda seed: messy(seed, segments=4)),
    objective=st.sampled_from(
        [{"maximize": name} for name in ("recall", "ppv", "f1", "mcc", "specificity")]
        + [{"fp_cost": 0.1, "fn_cost": 0.3}, {"fp_cost": 1, "fn_cost": 0}]
    ),
    limits=st.dictionaries(
        st.sampled_from(list(LIMITS)), st.sampled_from([0, 0.3, 0.5, 1]), max_size=2
    ),
)
@pytest.mark.thorough
def test_the_best_of_all_thresholds(tables, data, weight, objective, limits):
    options = {"by": "g", "weight": weight}
    every = Polars(lazy=False).table("threshold_table", data, "y", "s", **options)
    options["weight_kind"] = "frequency" if "max_selected" in limits else None
    table = tables.table("operating_point", data, "y", "s", **options, **objective, **limits)
    assert table.drop("n_missing", "cost").schema == every.schema
    assert table.height == data["g"].n_unique()
    for row in table.to_dicts():
        rows = every.filter(pl.col("g").eq_missing(row["g"])).to_dicts()
        assert_same(row, best_of(rows, **objective, **limits) or dict.fromkeys(every.columns[1:]))


@pytest.mark.parametrize("name", OBJECTIVES)
def test_every_objective(tables, name):
    rows = tables.table("threshold_table", ratings(), "y", "s", weight="k").to_dicts()
    best = tables.row("operating_point", ratings(), "y", "s", weight="k", maximize=name)
    assert_same(best, best_of(rows, maximize=name))


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    ("y", "objective", "threshold"), [([1, 0, 0, 0], "lr_positive", 3), ([0, 0, 0, 1], "mcc", 4)]
)
def test_the_first_false_positive_can_be_the_best(tables, weight, y, objective, threshold):
    """Before it, these rates are undefined."""
    data = {"y": y, "s": [4, 3, 2, 1], "w": [0.1] * 4}
    best = tables.row("operating_point", data, "y", "s", weight=weight, maximize=objective)
    assert best["threshold"] == threshold


def test_ruling_out_as_many_as_an_npv_allows(all_engines):
    """Ratings under 3 are 39 of 44 negatives, and those under 4 are 45 of 52."""
    for least, threshold in [(0.88, 3), (0.86, 4), (0.99, None)]:
        options = {"weight": "k", "maximize": "specificity", "min_npv": least}
        assert (
            all_engines.row("operating_point", ratings(), "y", "s", **options)["threshold"]
            == threshold
        )
    with pytest.raises(ERRORS, match="A limit needs an objective"):
        all_engines.row("operating_point", ratings(), "y", "s", min_npv=0.5)


def test_the_cost(all_engines):
    def best(**options):
        data = ratings().with_columns(cost=pl.lit("low"))
        return all_engines.row("operating_point", data, "y", "s", weight="k", **options)

    assert_same(best(fp_cost=1, fn_cost=2.5), {"threshold": 4, "cost": 13 + 7 * 2.5})
    assert best()["cost"] is None
    assert_same(best(fp_cost=1, fn_cost=2.5, by="cost"), {"cost": "low", "cost_1": 30.5})


def test_youden_is_the_default(tables):
    row = tables.row("operating_point", ratings(), "y", "s", weight="k")
    assert_same(row, {"threshold": 4, "tp": 44, "fp": 13})


def test_ties_are_never_split_and_the_opening_row_competes(tables):
    data = {"y": [1, 1, 1, 0], "s": [0.9, 0.5, 0.5, 0.1]}
    row = tables.row("operating_point", data, "y", "s", maximize="tpr", max_selected=2)
    assert_same(row, {"threshold": 0.9, "tp": 1})
    row = tables.row("operating_point", data | {"y": [0, 1, 1, 0]}, "y", "s", fp_cost=1, fn_cost=0)
    assert_same(row, {"threshold": math.inf, "tp": 0})


@pytest.mark.parametrize(
    "goal",
    [
        {"maximize": "ppv", "min_tpr": 0.5},
        {"maximize": "ppv", "min_tpr": 0.5, "confidence": 0.95},
        {"maximize": "tnr"},
        {"maximize": "tpr"},
        {"fp_cost": 1, "fn_cost": 0},
        {"fp_cost": 0, "fn_cost": 0},
    ],
)
def test_of_equals_none_wins_that_another_beats(all_engines, goal):
    data = {"y": [0] * 400 + [1] * 200, "s": range(600)}
    assert_same(all_engines.row("operating_point", data, "y", "s", **goal), {"tp": 200, "fp": 0})


def test_of_equals_that_trade_errors_the_highest_wins(all_engines):
    data = {"y": [1, 0, 1, 0], "s": [4, 3, 2, 1]}
    assert all_engines.row("operating_point", data, "y", "s")["threshold"] == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"maximize": "fpr"},
            "maximize must be one of 'tpr', .*'precision', not 'fpr'",
        ),
        ({"max_fpr": 0.1}, "A limit needs an objective"),
        ({"fp_cost": 1}, "both fp_cost and fn_cost"),
        ({"fp_cost": 1, "fn_cost": 1, "maximize": "f1"}, "either maximize"),
        ({"fp_cost": 1, "fn_cost": -1}, "fn_cost must be in"),
        *(({"maximize": "f1", limit: -1}, f"{limit} must be in") for limit in LIMITS),
        ({"maximize": "f1", "min_ppv": 90}, r"min_ppv must be in \[0, 1\]"),
    ],
)
def test_bad_arguments(tables, options, message):
    with pytest.raises(ERRORS, match=message):
        tables.table("operating_point", synthetic(), "y", "s", **options)
