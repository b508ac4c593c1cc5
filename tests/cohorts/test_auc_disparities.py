import numpy as np
import polars as pl
import pytest
from engines import ERRORS, assert_same, assert_same_table
from oracles import critical, difference_limits, guarded, obuchowski
from samples import synthetic
from scipy import stats
from statsmodels.stats.multitest import multipletests

DATA = synthetic(500).with_columns(
    s=pl.when(pl.col("cohort") == "x").then("s2").otherwise("s")
    + pl.col("y") * (pl.col("id") % 3) / 9
)


@pytest.mark.parametrize("cluster", [None, "id"])
@pytest.mark.parametrize("weight", [None, "w"])
def test_from_each_cohorts_own_interval(all_engines, weight, cluster):
    options = {"by": "cohort", "weight": weight, "weight_kind": "sampling", "cluster": cluster}
    table = all_engines.table("auc_disparities", DATA, "y", "s", **options)
    own = all_engines.table("auc_interval", DATA, "y", "s", **options).to_dicts()
    y, s, ids, w = (DATA[name].to_numpy() for name in ("y", "s", "id", "w"))

    def described(row):
        in_cohort = (DATA["cohort"] == row["cohort"]).to_numpy() * (w if weight else 1.0)
        area = obuchowski(y, in_cohort, ids, s)
        classes = [in_cohort * members for members in (y, ~y)]
        units = min(len(set(ids[c > 0])) if cluster else c.sum() ** 2 / (c @ c) for c in classes)
        freedom = area.freedom if cluster else np.inf
        interval, usual = (
            guarded(area.value, row["se"], units, critical(f)) for f in (freedom, np.inf)
        )
        return area._replace(freedom=freedom), interval, usual

    (base, b, usual_b), *others = map(described, own)
    for row, (area, a, usual_a) in zip(table[1:].to_dicts(), others, strict=True):
        r = area.contributions @ base.contributions / (area.se * base.se) if cluster else 0
        gap = a.value - b.value
        assert_same(row, {"roc_auc": a.value, "reference_auc": b.value, "difference": gap})
        assert_same([row["low"], row["high"]], difference_limits(a, b, r), 1e-6)
        nearer = difference_limits(usual_a, usual_b, r)[int(gap < 0)]
        z = critical(np.inf) * gap / (gap - nearer)
        assert_same(row["p_value"], 2 * stats.t.sf(z, min(area.freedom, base.freedom)), 2e-4)
    assert_same(table["p_adjusted"], [None, *multipletests(table["p_value"][1:], method="holm")[1]])
    assert_same(table.row(0, named=True), {"is_reference": True, "difference": 0, "low": None})


def test_reference_sizes_and_strata(all_engines):
    data = DATA.filter((pl.col("g") != "c") | (pl.col("cohort") != "v"))
    options = {"by": "cohort", "reference": "v", "min_size": 10}
    table = all_engines.table("auc_disparities", data, "y", "s", within="g", **options)
    sizes = data.group_by("g", "cohort").agg(n=pl.len(), k=pl.col("y").sum()).sort("g", "cohort")
    assert_same(table["n"], sizes["n"])
    assert_same(table["small"], [min(k, n - k) < 10 for n, k in sizes.select("n", "k").rows()])
    assert set(table["small"]) == {True, False}
    assert table.filter(g="c")["reference_auc"].count() == 0
    alone = all_engines.table("auc_disparities", data.filter(g="b"), "y", "s", **options)
    assert_same_table(table.filter(g="b").drop("g"), alone)


@pytest.mark.parametrize("reference", ["u", "x"])
@pytest.mark.parametrize(("rows", "is_a_gap"), [(6, False), (100, True)])
def test_separated_classes_are_a_gap_only_on_enough_rows(all_engines, rows, is_a_gap, reference):
    perfect = pl.DataFrame({"cohort": "x", "y": [True, False] * (rows // 2)}).with_columns(
        s=pl.col("y") * 1.0
    )
    data = pl.concat([DATA.filter(cohort="u").select(perfect.columns), perfect])
    table = all_engines.table("auc_disparities", data, "y", "s", by="cohort", reference=reference)
    row = table.row(by_predicate=~pl.col("is_reference"), named=True)
    assert (row["low"] * row["high"] > 0) == (row["p_value"] < 0.05) == is_a_gap


def test_the_confidence_does_not_move_the_test(tables):
    one, other = (
        tables.table("auc_disparities", DATA, "y", "s", by="cohort", confidence=level)["p_value"]
        for level in (0.5, 0.999)
    )
    assert_same(one, other)


def test_a_cohort_of_one_class_is_not_compared(all_engines):
    data = DATA.with_columns(y=pl.col("y") & (pl.col("cohort") != "x"))
    row = all_engines.table("auc_disparities", data, "y", "s", by="cohort").row(2, named=True)
    assert_same(
        row, dict.fromkeys(["roc_auc", "difference", "low", "high", "p_value", "p_adjusted"])
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "z"}, "occurs nowhere"),
        ({"min_size": -1}, "min_size must"),
        ({"by": []}, "by must"),
    ],
)
def test_bad_arguments(tables, options, message):
    with pytest.raises(ERRORS, match=message):
        tables.table("auc_disparities", DATA, "y", "s", **{"by": "cohort"} | options)
