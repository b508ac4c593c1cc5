import numpy as np
import polars as pl
import pytest
from engines import ERRORS, assert_same
from fairlearn import metrics as fairlearn
from samples import from_counts, on_messy_frames, synthetic


def summary(engine, data, **options):
    table = engine.table("fairness_summary", data, "y", "p", **{"by": "g"} | options)
    return table.rows_by_key("criterion", named=True, unique=True)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("seed", [0, 1])
def test_against_fairlearn(tables, weight, seed):
    data = synthetic(seed=seed)
    rows = summary(tables, data, by=["g", "p2"], weight=weight, weight_kind="sampling")
    cohorts = data.select("g", "p2").to_pandas()
    options = {"sensitive_features": cohorts, "sample_weight": weight and data[weight].to_numpy()}
    for criterion, name in {
        "demographic_parity": "demographic_parity",
        "equal_opportunity": "equal_opportunity",
        "predictive_equality": "false_positive_rate",
        "equalized_odds": "equalized_odds",
    }.items():
        for gap in ("difference", "ratio"):
            expected = getattr(fairlearn, f"{name}_{gap}")(data["y"], data["p"], **options)
            assert_same(rows[criterion][gap], float(expected))


def test_extremes_ties_and_small_cohorts(tables):
    counts = {"a": (2, 2, 8, 8), "b": (9, 1, 1, 9), "c": (4, 4, 16, 6), "tiny": (1, 0, 0, 1)}
    data = pl.concat(from_counts(*cells, g=g) for g, cells in counts.items())
    rows = summary(tables, data, min_size=10)
    assert list(rows) == [
        "demographic_parity",
        "equal_opportunity",
        "predictive_equality",
        "predictive_parity",
        "equalized_odds",
    ]
    tpr = {"difference": 0.7, "metric": "tpr", "lowest": {"g": "a"}, "highest": {"g": "b"}}
    sizes = {"n_lowest": 10, "n_highest": 10, "n_cohorts": 3, "n_cohorts_left_out": 1}
    assert_same(rows["equal_opportunity"], tpr | sizes | {"ratio": 2 / 9})
    assert_same(rows["equalized_odds"], tpr | sizes | {"ratio": 2 / 9})
    assert_same(rows["predictive_parity"], {"difference": None, "lowest": None, "n_cohorts": 1})
    assert_same(summary(tables, data)["predictive_parity"], {"difference": 0.5, "ratio": 0.5})


def test_a_cohort_without_positives(tables):
    y = [1, 1, 0, 0, 0, 0]
    rows = summary(tables, {"g": list("aaaabb"), "y": y, "p": y})
    assert_same(
        rows["equalized_odds"], {"difference": None, "ratio": None, "n_cohorts_left_out": 1}
    )
    assert rows["predictive_equality"]["difference"] == 0


def test_nobody_selected(tables):
    rows = summary(tables, {"g": list("aaabb"), "y": [1, 0, 0, 1, 0], "p": [0] * 5})
    assert_same(rows["demographic_parity"], {"difference": 0, "ratio": None})


@pytest.mark.parametrize("cohorts", [0, 1])
def test_nothing_to_compare(tables, cohorts):
    rows = summary(tables, from_counts(1, 1, 1, 1, g="a").head(4 * cohorts))
    assert len(rows) == 5
    for row in rows.values():
        assert_same(row, {"difference": None, "n_cohorts": cohorts, "n_cohorts_left_out": 0})


def test_impact_ratios(tables):
    selected = {"a": (75, 100), "b": (60, 100), "c": (59, 100), "few": (4, 4), None: (90, 96)}
    data = pl.concat(
        (from_counts(x, 0, n - x, 0, g=g) for g, (x, n) in selected.items()), how="vertical_relaxed"
    )
    expected = {
        "g": list(selected),
        "n": [100, 100, 100, 4, 96],
        "share": [0.25, 0.25, 0.25, 0.01, 0.24],
        "selected": [75, 60, 59, 4, 90],
        "selection_rate": [0.75, 0.6, 0.59, 1.0, 0.9375],
        "impact_ratio": [1.0, 0.8, 59 / 75, 4 / 3, 1.25],
        "below_four_fifths": [False, False, True, False, False],
        "excluded": [False, False, False, True, True],
        "n_missing": [0] * 5,
    }
    table = tables.table("impact_ratios", data, "p", by="g", min_share=0.02)
    assert table.columns == [*expected, "low", "high", "n_clusters"]
    assert_same(table, expected)
    table = tables.table("impact_ratios", data, "p", by=["y", "g"], min_share=0.01)
    assert table["excluded"].to_list() == [False, False, False, False, True]


def test_no_impact_ratio_if_nobody_is_selected(tables):
    table = tables.table("impact_ratios", {"g": ["a", "b"], "p": [0, 0]}, "p", by="g")
    assert_same(table, {"impact_ratio": [None] * 2, "below_four_fifths": [None] * 2})


@pytest.mark.parametrize(
    ("name", "columns", "option"),
    [
        ("disparities", "yp", "min_size"),
        ("fairness_summary", "yp", "min_size"),
        ("impact_ratios", "p", "min_share"),
    ],
)
def test_negative_minimums(tables, name, columns, option):
    with pytest.raises(ERRORS, match=f"{option} must be in"):
        tables.table(name, synthetic(), *columns, by="g", **{option: -1})


@pytest.mark.parametrize("weight", [None, "w"])
@on_messy_frames
def test_bias_auc_against_all_pairs(tables, data, weight):
    rows = data.with_columns(w=pl.col("w") if weight else 1.0).drop_nulls(["y", "s", "w"])
    y, s, w = (rows[name].cast(pl.Float64).to_numpy() for name in "ysw")
    wins = (1 + np.sign(s[:, None] - s)) / 2

    def auc(positives, negatives):
        pairs = np.outer(w * y * positives, w * (1 - y) * negatives)
        return np.average(wins, weights=pairs) if pairs.any() else None

    table = tables.table("bias_auc", data, "y", "s", by="g", weight=weight)
    assert table["g"].to_list() == data["g"].unique().sort(nulls_last=True).to_list()
    for row in table.to_dicts():
        own = rows["g"].eq_missing(row["g"]).to_numpy()
        areas = {
            "subgroup_auc": auc(own, own),
            "bpsn_auc": auc(~own, own),
            "bnsp_auc": auc(own, ~own),
        }
        assert_same(row, {"n": w[own].sum(), **areas})
