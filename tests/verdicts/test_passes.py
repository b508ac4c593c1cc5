"""May we release? Nothing is guessed, and `passes` answers with no option set."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from engines import ERRORS, assert_same
from samples import compas, from_counts, repeated, synthetic
from statsmodels.stats.proportion import proportion_confint

DATA = synthetic(900)
AGAINST_A = {"by": "g", "reference": "a"}


def checked(engine, data, *require, y_true="y", y_pred="p", **options):
    return engine.table("check_limits", data, y_true, y_pred, require=list(require), **options)


def rulings(engine, data, *require, **options):
    return checked(engine, data, *require, **options).select("verdict", "cause", "passes").rows()


def cohorts(**counts):
    return pl.concat(from_counts(*own, g=name) for name, own in counts.items())


def without(column, rows):
    return rows.with_columns(pl.lit(None, rows.schema[column]).alias(column))


@pytest.mark.parametrize("require", ["fpr_ratio<=1.25", "roc_auc_difference>=-0.03", "psi<=0.1"])
def test_a_reference_is_asked_for(tables, require):
    listed = "needs a reference.*The cohorts include 'African-American', 'Caucasian'"
    with pytest.raises(ERRORS, match=listed):
        checked(tables, compas(), "tpr>0", require, by="g")


@pytest.mark.parametrize(
    ("months", "first"),
    [([date(2026, m, 1) for m in (3, 2, 2, 1)], "2026-01-01"), (["2026-2", "2026-1"], "2026-1")],
)
def test_the_earliest_period_is_suggested(tables, months, first):
    with pytest.raises(ERRORS, match=f"such as the earliest period, '{first}'"):
        checked(tables, pl.DataFrame({"month": months, "y": 1, "p": 1}), "psi<=0.1", by="month")


@pytest.mark.parametrize("code", ["20001", "2000-5000"])
def test_a_code_is_no_period(tables, code):
    with pytest.raises(ERRORS, match=f"The cohorts include '{code}'"):
        checked(tables, {"g": [code], "y": [1], "p": [1]}, "psi<=0.1", by="g")


def test_compas_fails_against_the_named_reference(all_engines):
    """Aequitas gives 1.912093."""
    table = checked(all_engines, compas(), "fpr_ratio<=1.25", by="g", reference="Caucasian")
    expected = {"value": [1.912093, 1.0], "cause": [None, "reference"], "passes": [False, True]}
    assert_same(table, expected, 1e-6)


def test_the_direction_of_a_flag_is_asked_for(tables):
    data = cohorts(a=(6000, 0, 4000, 0), b=(7200, 0, 2800, 0))
    with pytest.raises(ERRORS, match="needs flag_is: 'adverse'"):
        checked(tables, data, "impact_ratio>=0.8", by="g")
    table = checked(tables, data, "impact_ratio>=0.8", by="g", flag_is="adverse")
    assert_same(table, {"value": [1.0, 0.7], "passes": [True, False]})


def test_only_probabilities_share_a_threshold(tables):
    data = DATA.with_columns(
        card=pl.when("y").then(90).otherwise(10), p=pl.col("s") >= 0.5, p2=pl.col("s2") >= 0.5
    )
    for new, old in [("s", "card"), ("card", "s")]:
        with pytest.raises(ERRORS, match="Pass previous_threshold"):
            checked(tables, data, "fpr_change<=0.01", y_pred=new, previous=old, threshold=0.5)

    def change(previous, **options):
        options |= {"y_pred": "s", "threshold": 0.5, "previous": previous}
        return checked(tables, data, "fpr_change<=0.01", **options)["value"].item()

    fpr = data.filter(~pl.col("y")).select(pl.col("p", "p2").mean()).row(0)
    assert_same(change("card", previous_threshold=50), fpr[0])
    assert_same([change("s2"), change("p2")], [fpr[0] - fpr[1]] * 2)
    areas = {"y_pred": "s", "threshold": 0.5, "previous": "card"}
    assert rulings(tables, data, "roc_auc_change>=0", **areas) == [("breached", None, False)]


def test_all_rows_come_first_and_differ_from_a_null_cohort(all_engines):
    data = pl.concat([from_counts(9, 0, 1, 0, g="a"), without("g", from_counts(1, 0, 4, 0, g="b"))])
    for keys in ({"by": "g"}, {"within": "g"}):
        table = checked(all_engines, data, "tpr>0.1", "missing_share<=0", **keys)
        assert table.columns[-3:] == ["is_overall", "cause", "passes"]
        assert table.select("g", "is_overall", "n")[::2].rows() == [
            (None, True, 15),
            ("a", False, 10),
            (None, False, 5),
        ]


@pytest.mark.parametrize(
    ("counts", "require", "ruling"),
    [
        ((82, 0, 18, 0), "tpr>=0.8", ("unsure", "chance", True)),
        ((78, 0, 22, 0), "tpr>=0.8", ("unsure", "chance", False)),
        ((24, 0, 6, 0), "tpr>=0.8", ("unsure", "chance", True)),
        ((25, 0, 4, 0), "tpr>=0.8", ("unsure", "chance", False)),
        ((9, 0, 0, 0), "tpr>=0.5", ("holds", None, True)),
        ((0, 100, 29, 0), "roc_auc>=0.8", ("breached", None, False)),
        ((0, 50, 0, 50), "tpr>=0.5", ("unsure", "undefined", False)),
        ((0, 50, 0, 50), "roc_auc>=0.5", ("unsure", "undefined", False)),
        ((0, 0, 50, 50), "ppv>=0.5", ("unsure", "undefined", False)),
        ((9, 1, 1, 9), "mcc>=0.1", ("unsure", "few_rows", False)),
    ],
)
def test_all_rows(all_engines, counts, require, ruling):
    assert rulings(all_engines, from_counts(*counts), require) == [ruling]


def test_strict_passes_only_what_holds(all_engines):
    data, require = from_counts(82, 0, 18, 0), ["tpr>=0.8", "tpr>=0.5"]
    assert checked(all_engines, data, *require, strict=True)["passes"].to_list() == [False, True]


@pytest.mark.parametrize("options", [{}, AGAINST_A])
def test_no_rows_never_pass(all_engines, options):
    require = ["tpr>0.5", "roc_auc>0.5", "missing_share<=1"]
    require += ["fpr_ratio<2", "psi<=0.1"] if options else []
    table = checked(all_engines, DATA.clear(), *require, y_pred="s", threshold=0.5, **options)
    assert table.select("requirement", "passes").rows() == [(one, False) for one in require]


def test_positives_without_scores_do_not_pass(all_engines):
    data = DATA.with_columns(pl.when(~pl.col("y")).then("s"))
    found = rulings(all_engines, data, "tpr>0.5", "roc_auc>0.5", y_pred="s", threshold=0.5)
    assert found == [("unsure", "missing", False)] * 2


def test_drift_needs_scores_on_both_sides(all_engines):
    options = {"y_true": None, "y_pred": "s", "max_missing": 1, **AGAINST_A}
    none = rulings(all_engines, without("s", DATA), "psi<=0.1", **options)
    assert none == [("unsure", "missing", False)] * 3
    lost = DATA.with_columns(pl.when(pl.col("g") != "c").then("s"))
    assert rulings(all_engines, lost, "psi<=0.5", **options)[1:] == [
        ("holds", None, True),
        ("breached", None, False),
    ]


def test_a_stray_row_without_a_score_or_a_prediction_fails_nothing(all_engines):
    data = pl.concat([cohorts(a=(900, 0, 0, 900), b=(900, 0, 0, 900), c=(20, 0, 0, 0))])
    lost = without("p", cohorts(c=(1, 0, 0, 0), d=(1, 0, 0, 0)))
    table = checked(all_engines, pl.concat([data, lost]), "tpr>=0.99", by="g")
    assert table.select("cause", "passes").rows()[3:] == [("missing", True)] * 2
    rows = pl.concat([data[:3600], lost[1:]])
    assert rulings(all_engines, rows, "psi<=0.1", **AGAINST_A)[2] == ("unsure", "missing", True)


def test_flagged_rows_without_labels_do_not_hide_among_the_rest(all_engines):
    """A bug flags 7% of the rows, which nobody labels."""
    data = pl.concat([from_counts(280, 46, 100, 10_734), without("y", from_counts(0, 840, 0, 0))])
    table = checked(all_engines, data, "ppv>=0.7", "fpr<=0.01", "npv>=0.9")
    assert_same(table, {"cause": ["missing", "missing", None], "passes": [False, False, True]})
    assert table["reason"][0] == "73% of the rows that it needs were left out."
    assert rulings(all_engines, data, "roc_auc>0.5", threshold=1) == [("unsure", "missing", False)]


def test_rows_that_only_the_previous_model_flagged_need_labels_too(all_engines):
    declined = without("y", from_counts(0, 0, 0, 60, old=1))
    data = pl.concat([from_counts(100, 0, 0, 0, old=1), from_counts(0, 0, 0, 900, old=0), declined])
    found = rulings(all_engines, data, "tpr_change>=-0.1", previous="old")
    assert found == [("unsure", "missing", False)]


def test_a_row_without_a_prediction_is_an_error(all_engines):
    """The model catches the 9,000 positives that it scores, and has nothing on 900 more."""
    lost = without("p", from_counts(900, 0, 0, 0, g="b"))
    data = pl.concat([cohorts(a=(9000, 0, 0, 900), b=(9000, 0, 0, 900)), lost])
    for require, rows, options in [
        (["tpr>=0.99", "tpr>=0.9"], data.filter(g="b"), {}),
        (["f1>=0.99", "f1>=0.95"], data.filter(g="b"), {}),
        (["tpr_change>=-0.01", "tpr_change>=-0.1"], data.filter(g="b"), {"previous": "y"}),
        (["tpr_ratio>=0.95", "tpr_difference>=-0.1"], data, AGAINST_A),
    ]:
        found = rulings(all_engines, rows, *require, **options)[-2:]
        assert found == [("unsure", "missing", False), ("holds", None, True)]
    negatives = pl.concat([from_counts(0, 0, 0, 950), without("p", from_counts(0, 0, 0, 50))])
    found = rulings(all_engines, negatives, "fpr<0.05", "fpr<=0.05")
    assert found == [("unsure", "missing", False), ("holds", None, True)]


@pytest.mark.parametrize(("rows", "unlabelled"), [(3, 1), (100, 18), (100, 19), (5, 5)])
def test_a_cohort_fails_if_it_lacks_too_much_beyond_chance(all_engines, rows, unlabelled):
    lacking = without("y", from_counts(unlabelled, 0, 0, 0, g="b"))
    data = pl.concat([cohorts(a=(900, 0, 100, 0), b=(rows - unlabelled, 0, 0, 0)), lacking])
    least, _ = proportion_confint(unlabelled, rows, 0.05 / 3, "beta")
    table = checked(all_engines, data, "tpr>=0.8", by="g")
    assert_same(table, {"cause": [None, None, "missing"], "passes": [True, True, least <= 0.1]})


@pytest.mark.parametrize(
    ("flagged", "passes"),
    [
        (122, True),  # The ratio meets the limit.
        (127, True),  # It misses the limit, and chance could explain all of the gap.
        (140, False),
    ],
)
def test_an_unsure_gap_fails_if_it_misses_the_limit_and_is_real(all_engines, flagged, passes):
    data = cohorts(a=(0, 100, 0, 900), b=(0, flagged, 0, 1000 - flagged))
    found = rulings(all_engines, data, "fpr_ratio<=1.25", "fpr_difference<=0.025", **AGAINST_A)
    assert found[2:] == [("unsure", "chance", passes)] * 2


def test_a_real_gap_within_the_limit_passes(all_engines):
    data = cohorts(a=(0, 1000, 0, 9000), b=(0, 1200, 0, 8800))
    row = checked(all_engines, data, "fpr_ratio<=1.25", **AGAINST_A).row(1, named=True)
    assert (row["verdict"], row["low"] > 1, row["passes"]) == ("unsure", True, True)


def test_a_real_gap_from_a_rate_of_0_fails(all_engines):
    data = cohorts(a=(0, 0, 0, 1000), b=(0, 8, 0, 992))
    row = checked(all_engines, data, "fpr_ratio<=3", **AGAINST_A).row(1, named=True)
    assert_same(row, {"verdict": "unsure", "value": None, "passes": False})


def test_an_unsure_change_fails_in_a_cohort_where_it_is_real(all_engines):
    data = cohorts(a=(9000, 0, 1000, 0), b=(900, 0, 100, 0))
    for lost, passes in [(2, True), (13, False)]:
        rows = data.with_columns(old=(pl.col("p") == 1) | (pl.row_index() >= data.height - lost))
        found = rulings(all_engines, rows, "tpr_change>=-0.0015", previous="old", by="g")
        assert found[2][2] == passes
    found = rulings(all_engines, rows, "tpr_change>=-0.01", previous="old", by="g")
    assert found[2] == ("unsure", "chance", False)


def test_a_gap_fails_if_no_cohort_could_be_compared(all_engines):
    options = AGAINST_A | {"flag_is": "adverse"}
    alone = rulings(all_engines, DATA.filter(g="a"), "tpr_ratio>0", "impact_ratio>0", **options)
    assert alone == [("unsure", "alone", False)] * 2
    data = cohorts(a=(50, 5, 50, 95), b=(9, 0, 9, 0), c=(9, 1, 9, 9))
    for rows, passes in [(data, True), (data.filter(pl.col("g") != "c"), False)]:
        found = rulings(all_engines, rows, "fpr_ratio<2", **AGAINST_A)
        assert found[1] == ("unsure", "undefined", passes)


def test_a_good_model_passes_with_tiny_cohorts(all_engines):
    random = np.random.default_rng(0)
    g = repeated(pl.DataFrame({"g": list("abcde"), "k": [2000, 900, 12, 5, 3]}))["g"]
    y = random.random(len(g)) < 0.4
    data = pl.DataFrame({"g": g, "y": y, "s": 2 * y + random.normal(size=len(g))})
    data = data.with_columns(pl.when(pl.row_index() < len(g) - 1).then("y"))
    require = ["roc_auc>=0.85", "tpr>=0.75", "fpr_ratio<=1.5", "f1>0.6"]
    table = checked(all_engines, data, *require, y_pred="s", threshold=1, **AGAINST_A)
    assert table["passes"].all()
    assert set(table.filter(g="e")["cause"]) == {"missing"}
