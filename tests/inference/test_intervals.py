import math

import numpy as np
import polars as pl
import pytest
from calls import INTERVAL_TABLES, call
from engines import ERRORS, DuckDB, Sql, assert_same, assert_same_table
from oracles import Sampled, Share, events_and_bases, variance_if_alike
from samples import from_counts, repeated, synthetic
from scipy.stats import norm
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

from binmetrics._inference.formulas import two_sided_p

DATA = synthetic()


def test_the_normal_distribution(con):
    z = np.concatenate([np.linspace(-9, 9, 721), np.linspace(9, 37, 57)])
    in_sql = con.execute("SELECT _bm_two_sided_p(unnest(?))", [z.tolist()]).fetchall()
    np.testing.assert_allclose(np.ravel(in_sql), 2 * norm.sf(abs(z)), rtol=1e-12)
    in_polars = pl.DataFrame({"z": z}).select(two_sided_p(pl.col("z"))).to_series()
    np.testing.assert_allclose(in_polars, 2 * norm.sf(abs(z)), rtol=1e-12)

    levels = [1e-17, 1e-9, 0.001, 0.3, 0.5, 0.95, 0.999, 1 - 1e-12, 1 - 2**-53]
    query = "SELECT _bm_critical_value(level) FROM unnest(?) AS t(level)"
    critical = np.ravel(con.execute(query, [levels]).fetchall())
    np.testing.assert_allclose(critical, norm.isf((1 - np.array(levels)) / 2), atol=1e-12, rtol=0)


@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.999])
@pytest.mark.parametrize("weight", [None, "w"])
def test_wilson(tables, confidence, weight):
    options = {"weight": weight, "weight_kind": "sampling", "confidence": confidence}
    table = tables.table("rate_intervals", DATA, "y", "p", **options)
    w = DATA["w"].to_numpy() if weight else np.ones(DATA.height)
    y, p = DATA["y"].to_numpy(), DATA["p"].to_numpy()
    proportions = events_and_bases(y, p)
    for row, (name, (event, base)) in zip(table.to_dicts(), proportions.items(), strict=True):
        n, value = w[base].sum() ** 2 / (w[base] ** 2).sum(), np.average(event, weights=w * base)
        size = Share.of(event, w * base, Sampled.of(y, p, w)).size if weight else n
        low, high = proportion_confint(value * size, size, 1 - confidence, "wilson")
        assert_same(row, {"metric": name, "n": n, "value": value, "low": low, "high": high})


def test_wilson_at_the_ends_and_without_a_denominator(tables):
    rows = tables.table("rate_intervals", from_counts(7, 0, 0, 0), "y", "p").rows_by_key(
        "metric", named=True, unique=True
    )
    assert (rows["tpr"]["high"], rows["fnr"]["low"]) == (1, 0)
    assert_same(rows["fpr"], {"n": 0, "value": None, "low": None, "high": None})


def pairs(both, only_a, only_b, neither):
    cells = {"a": [1, 1, 0, 0], "b": [1, 0, 1, 0], "k": [both, only_a, only_b, neither], "y": 1}
    return repeated(pl.DataFrame(cells))


@pytest.mark.parametrize(
    ("cells", "low", "high"),
    [((36, 12, 2, 0), 0.0569, 0.3404), ((20, 12, 2, 16), 0.0562, 0.3292)],
)
def test_newcombes_paired_examples(tables, cells, low, high):
    """Newcombe (1998), Statistics in Medicine 17, method 10."""
    row = tables.table("compare_rates", pairs(*cells), "y", "a", "b").row(0, named=True)
    assert_same(row, {"metric": "tpr", "n": 50, "difference": 0.2, "low": low, "high": high}, 1e-4)


@pytest.mark.parametrize("weight", [None, "w"])
def test_compare_rates(tables, weight):
    data = DATA.with_columns(pl.when(pl.col("k") > 0).then("p2"))
    table = tables.table(
        "compare_rates", data, "y", "p", "p2", weight=weight, weight_kind="sampling"
    )
    assert table["metric"].to_list() == ["tpr", "fpr", "accuracy", "selection_rate"]
    y, p, p2, w = (data.drop_nulls()[name].to_numpy() for name in ("y", "p", "p2", "w"))
    for row in table.to_dicts():
        (a, base), (b, _) = (events_and_bases(y, one)[row["metric"]] for one in (p, p2))
        rows = base * (w if weight else 1.0)
        kish = size = rows.sum() ** 2 / (rows @ rows)
        if weight:
            gaps = a * 1.0 - b
            size = Sampled.of(a, b, rows).size(gaps - gaps @ rows / rows.sum(), rows.sum(), kish)
            size /= variance_if_alike(a, b, rows)
        rows *= size / rows.sum()
        cells = [[rows[first & second].sum() for second in (b, ~b)] for first in (a, ~a)]
        expected = {
            "n": kish,
            "value_a": np.average(a, weights=rows),
            "value_b": np.average(b, weights=rows),
            "p_value": mcnemar(cells, exact=False, correction=False).pvalue,
        }
        assert_same(row, expected)
        assert row["low"] < row["difference"] < row["high"]


def test_models_that_never_differ_have_no_p_value(tables):
    table = tables.table("compare_rates", pairs(5, 0, 0, 5), "y", "a", "b")
    assert_same(table, {"difference": [0, None, 0, 0], "p_value": [None] * 4})


@pytest.mark.parametrize("name", INTERVAL_TABLES)
@pytest.mark.thorough
def test_equal_sampling_weights_are_no_weights(tables, name):
    def sampled(weight):
        data = DATA.with_columns(w=weight)
        return call(tables, name, data, by="g", weight="w", weight_kind="sampling")

    assert_same_table(sampled(0.1), call(tables, name, DATA, by="g"), check_dtypes=False)


@pytest.mark.parametrize("level", [0, 1, -0.5, math.nan, "high"])
def test_bad_levels(tables, level):
    with pytest.raises(ERRORS, match="confidence must"):
        call(tables, "rate_intervals", DATA, confidence=level)


@pytest.mark.parametrize("name", INTERVAL_TABLES)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": "w", "weight_kind": None}, "needs weight_kind"),
        ({"weight": "w", "weight_kind": "survey"}, "weight_kind must be one of 'frequency', 'sam"),
        ({"confidence": 95}, "confidence must"),
    ],
)
@pytest.mark.thorough
def test_bad_arguments(tables, name, options, message):
    with pytest.raises(ERRORS, match=message):
        call(tables, name, DATA, by="g", **options)


@pytest.mark.parametrize("name", INTERVAL_TABLES)
def test_the_confidence_may_be_a_subquery(con, name):
    one, other = (
        call(DuckDB(con), name, DATA, by="g", confidence=level)
        for level in (0.9, Sql("(SELECT 0.9)"))
    )
    assert_same_table(one, other)


@pytest.mark.parametrize("name", ["compare_rates", "disparities"])
def test_a_choice_of_metrics(all_engines, name):
    names, options = ["fall_out", "tpr", "tpr"], {"by": "g", "cluster": "id"}
    table = call(all_engines, name, DATA, metrics=names, **options)
    everything = call(all_engines, name, DATA, **options)
    for place, first_name in enumerate(["fpr", "tpr", "tpr"]):
        expected = everything.filter(metric=first_name).with_columns(metric=pl.lit(names[place]))
        assert_same_table(table[place::3], expected)


@pytest.mark.parametrize(("name", "metric"), [("compare_rates", "ppv"), ("disparities", "f1")])
def test_a_metric_that_the_table_lacks(tables, name, metric):
    with pytest.raises(ERRORS, match=f"each of metrics must be one of 'tpr', .*not '{metric}'"):
        call(tables, name, DATA, by="g", metrics=metric)


def test_scores_are_not_predictions(tables):
    with pytest.raises(ERRORS, match="pred_b must be Boolean"):
        tables.table("compare_rates", DATA, "y", "p", "s")


def test_thresholds_make_predictions_of_scores(tables):
    data = DATA.with_columns(cut=pl.col("k") / 4, s2=pl.when(pl.col("w") > 0.3).then("s2"))
    flags = data.with_columns(p=pl.col("s") >= 0.4, p2=pl.col("s2") >= pl.col("cut"))
    expected = tables.table("compare_rates", flags, "y", "p", "p2")
    both = tables.table("compare_rates", data, "y", "s", "s2", threshold_a=0.4, threshold_b="cut")
    assert_same_table(both, expected)
    assert_same_table(
        tables.table("compare_rates", flags, "y", "p", "s2", threshold_b="cut"), expected
    )
    with pytest.raises(ERRORS, match="pass a threshold_a"):
        tables.table("compare_rates", data, "y", "s", "s2", threshold_b=0.5)
    with pytest.raises(ERRORS, match="threshold_b must be"):
        tables.table("compare_rates", data, "y", "p", "s2", threshold_b="g")
