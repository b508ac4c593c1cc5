"""Tables that compare selection rates count every row that has a prediction."""

import polars as pl
import pytest
from calls import call
from engines import assert_same, assert_same_table
from samples import synthetic

# Most rows that were not selected have no label, and some rows lack another input.
DATA = synthetic(600).with_columns(
    y=pl.when(pl.col("p") | (pl.col("id") % 4 == 1), pl.col("s2") < 0.8).then("y"),
    s=pl.when(pl.col("w") > 0.2).then("s"),
    p=pl.when(pl.col("w") > 0.2).then("p"),
    k=pl.when(pl.col("w") < 5).then("k"),
)
DESIGNS = [
    {},
    {"weight": "k", "cluster": "id"},
    {"weight": "w", "weight_kind": "sampling"},
]
CALLS = [
    ("disparities", {"by": "cohort", "within": ["p2"]}),
    ("disparities", {"by": "cohort", "adjust_for": ["g"]}),
    ("fairness_summary", {"by": "cohort", "within": ["p2"], "min_size": 15}),
    ("compare_rates", {"by": "cohort"}),
]


@pytest.mark.parametrize("design", DESIGNS, ids=["plain", "clusters", "sampled"])
@pytest.mark.parametrize(("name", "options"), CALLS)
def test_only_the_selection_rate_counts_them(all_engines, name, options, design):
    def rows(engine, data, is_selection):
        table = call(engine, name, data, **options | design)
        return table.filter((pl.col("metric") == "selection_rate") == is_selection)

    table, polars = call(all_engines, name, DATA, **options | design), all_engines.engines[0]
    labelled = rows(polars, DATA.with_columns(pl.col("y").fill_null(False)), True)
    assert_same_table(table.filter(metric="selection_rate"), labelled)
    emptied = DATA.with_columns(pl.when(pl.col("y").is_not_null()).then(pl.col("s", "p")))
    assert_same_table(
        table.filter(pl.col("metric") != "selection_rate"), rows(polars, emptied, False)
    )


def test_declined_rows_have_no_label(all_engines):
    """Only the approved can repay, so among labelled rows both cohorts are always approved."""
    approved = [1] * 8 + [0] * 2 + [1] * 4 + [0] * 6
    data = {"g": ["a"] * 10 + ["b"] * 10, "p": approved, "y": [one or None for one in approved]}
    gaps = all_engines.table("disparities", data, "y", "p", by="g", metrics=["selection_rate"])
    assert_same(gaps.row(1, named=True), {"n": 10, "value": 0.4, "ratio": 0.5, "n_missing": 0})
    assert_same(all_engines.table("fairness_summary", data, "y", "p", by="g")["ratio"][0], 0.5)


@pytest.mark.parametrize("name", ["disparities", "compare_rates"])
def test_other_rates_need_no_cluster_for_them(all_engines, name):
    data = DATA.with_columns(pl.when(pl.col("y").is_not_null()).then("id"))
    call(all_engines, name, data, by="g", cluster="id", metrics=["tpr"])
