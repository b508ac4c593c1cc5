import datetime

import polars as pl
import pytest
from calls import COHORT_TABLES, TABLES, call
from engines import ERRORS, DuckDB, Sql, assert_same
from samples import compas, from_counts, synthetic
from scipy.optimize import brentq
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import (
    confint_proportions_2indep,
    proportion_confint,
    proportions_ztest,
)


def fpr_rows(engine, data, **options):
    return engine.table("disparities", data, "y", "p", **{"by": "g"} | options).filter(metric="fpr")


def negatives(**cohorts):
    """Cohorts given as (false positives, negatives)."""
    return pl.concat(from_counts(0, fp, 0, n - fp, g=g) for g, (fp, n) in cohorts.items())


def mover_limits(a, n_a, b, n_b):
    """By definition: the ratios r at which an end of the interval for a - r * b touches 0."""
    (p, low_a, high_a), (q, low_b, high_b) = (
        (x / n, *proportion_confint(x, n, method="wilson")) for x, n in [(a, n_a), (b, n_b)]
    )
    low = brentq(lambda r: p - r * q - ((p - low_a) ** 2 + (r * (high_b - q)) ** 2) ** 0.5, -1, 999)
    high = brentq(lambda r: p - r * q + ((high_a - p) ** 2 + (r * (q - low_b)) ** 2) ** 0.5, 0, 999)
    return (low if a else 0.0), high


def test_aequitas_on_compas(tables):
    black, white = fpr_rows(tables, compas(), reference="Caucasian").to_dicts()
    assert_same(black, {"is_reference": False, "n": 1795, "ratio": 1.912093}, 5e-7)
    assert black["p_value"] == pytest.approx(
        proportions_ztest([805, 349], [1795, 1488])[1], rel=1e-9, abs=0
    )
    nothing = dict.fromkeys(["difference_low", "ratio_high", "p_value", "p_adjusted"])
    assert_same(white, {"is_reference": True, "difference": 0, "ratio": 1, **nothing})


def test_against_statsmodels(tables):
    cohorts = {
        "a": (30, 90),
        "b": (0, 60),
        "c": (44, 80),
        "d": (44, 80),
        "e": (3, 4),
        "f": (40, 40),
    }
    *rows, _ = fpr_rows(tables, negatives(**cohorts, z=(60, 200)), min_size=60).to_dicts()
    tested = {
        g: proportions_ztest([x, 60], [n, 200])[1] for g, (x, n) in cohorts.items() if g != "e"
    }
    adjusted = dict(
        zip(tested, multipletests(list(tested.values()), method="holm")[1], strict=True)
    )
    for row, (g, (x, n)) in zip(rows, cohorts.items(), strict=True):
        low, high = confint_proportions_2indep(x, n, 60, 200, method="newcomb")
        ratio_low, ratio_high = mover_limits(x, n, 60, 200)
        expected = {
            "n": n,
            "small": n < 60,
            "reference_value": 0.3,
            "difference": x / n - 0.3,
            "difference_low": low,
            "difference_high": high,
            "ratio": x / n / 0.3,
            "ratio_low": ratio_low,
            "ratio_high": ratio_high,
            "p_value": tested.get(g),
            "p_adjusted": adjusted.get(g),
        }
        assert_same(row, expected)


def test_an_expected_count_of_exactly_five_is_tested(tables):
    assert fpr_rows(tables, negatives(a=(7, 49), b=(3, 49)))["p_value"].count() == 1
    assert fpr_rows(tables, negatives(a=(6, 49), b=(3, 49)))["p_value"].count() == 0


def test_a_ratio_to_a_rate_of_zero_has_only_a_lower_limit(tables):
    row = fpr_rows(tables, negatives(a=(0, 9), b=(2, 4))).row(1, named=True)
    assert_same(row, {"difference": 0.5, "ratio": None, "ratio_high": None})
    inverse = fpr_rows(tables, negatives(a=(0, 9), b=(2, 4)), reference="b")["ratio_high"][0]
    assert_same(row["ratio_low"], 1 / inverse)
    assert fpr_rows(tables, negatives(a=(0, 9), b=(0, 4)))["ratio_low"][1] is None


def test_the_default_reference_is_the_largest_overall_and_may_be_absent(tables):
    months = [negatives(b=(1, 9), c=(1, 10)), negatives(a=(1, 5), b=(1, 1)), negatives(a=(1, 2))]
    data = pl.concat(rows.with_columns(month=i) for i, rows in enumerate(months))
    table = fpr_rows(tables, data, within="month")
    assert table.columns[:3] == ["month", "g", "metric"]
    assert table["is_reference"].to_list() == [True, False, False, True, False]
    assert_same(table["reference_value"], [1 / 9, 1 / 9, 1.0, 1.0, None])
    assert_same(table.row(4, named=True), {"value": 0.5, "difference": None, "ratio_low": None})


@pytest.mark.parametrize(
    ("values", "reference"),
    [
        (pl.Series([7, 8]), 8),
        (pl.Series([7, 8]), 8.0),
        (pl.Series([7, 8]), "8"),
        (pl.Series([0, 1]), True),
        (pl.Series([2**53, 2**53 + 1]), 2**53 + 1),
        (pl.Series(["01", "1"]), 1),
        (pl.Series(["01", "1"]), {"g": 1}),
        (pl.Series([0.3, 0.1], dtype=pl.Float32), 0.1),
        (pl.Series([0.5, 2.0]), 2),
        (pl.Series([0.5, 2.0]), "2"),
        (pl.Series([datetime.datetime(2026, 1, 1), datetime.datetime(2026, 2, 1)]), "2026-02-01"),
        (pl.Series([True, False]), False),
        (pl.Series(["a", "it's"], dtype=pl.Categorical), "it's"),
        (pl.Series(["a", None]), {"g": None}),
        (pl.Series([datetime.date(2026, 1, 1), datetime.date(2026, 2, 1)]), "2026-02-01"),
    ],
)
@pytest.mark.thorough
def test_references_of_any_type(tables, values, reference):
    data = pl.DataFrame({"g": values, "y": 0, "p": [0, 1], "w": [2, 1]})
    table = fpr_rows(tables, data, reference=reference, weight="w", weight_kind="frequency")
    assert table["reference_value"].to_list() == [1, 1]
    assert table["is_reference"].sum() == 1


def test_a_reference_among_intersections(tables):
    table = fpr_rows(tables, synthetic(), by=["g", "k"], reference={"k": 2, "g": "b"})
    assert table.filter("is_reference").select("g", "k").rows() == [("b", 2)]


@pytest.mark.parametrize("name", ["disparities", "auc_disparities", "score_drift"])
def test_a_reference_may_be_a_subquery_in_sql(con, name):
    highest = "(SELECT max(g) FROM test_rows)"
    for by, reference in [("g", highest), (["g", "k"], f"{{g: {highest}, k: 2}}")]:
        columns, options = TABLES[name]
        options = options | {"by": by, "reference": Sql(reference)}
        table = DuckDB(con).table(name, synthetic(), *columns, **options)
        assert set(table.filter("is_reference")["g"]) == {"c"}


@pytest.mark.parametrize(
    ("by", "reference"),
    [
        ("g", "nobody"),
        ("g", 3),
        ("k", "a"),
        ("k", 1.5),
        ("k", "1.4"),
        ("p", 2),
        ("day", "2026-01-01 12:00"),
        (["g", "k"], {"g": "a", "k": "1.4"}),
        (["g", "nothing"], {"g": "a"}),
        ("g", {"g": "a", "nothing": None}),
        ("g", {"sex": "a"}),
        (["g", "k"], "a"),
        (["g", "k"], {"g": "a"}),
        (["g", "k"], {"g": "a", "k": 9}),
    ],
)
def test_a_reference_that_occurs_nowhere(tables, by, reference):
    data = synthetic().with_columns(day=datetime.date(2026, 1, 1), nothing=pl.lit(None, pl.Int8))
    with pytest.raises(ERRORS, match=r"reference .*(occurs nowhere|one value for each)"):
        fpr_rows(tables, data, by=by, reference=reference)


@pytest.mark.parametrize("name", COHORT_TABLES)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "by must name|argument: 'by'"),
        ({"by": []}, "by must name"),
        ({"by": ["g", "k"], "within": "k"}, "by and within both name 'k'"),
        ({"by": "g", "within": "nope"}, "nope"),
    ],
)
def test_bad_cohorts(tables, name, options, message):
    with pytest.raises(ERRORS, match=message):
        call(tables, name, synthetic(), **options)
