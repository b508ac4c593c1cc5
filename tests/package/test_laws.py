"""What holds for every table, whatever it computes."""

from functools import cache

import polars as pl
import pytest
from calls import AMOUNTS, TABLES, call, split_by
from engines import DuckDB, Polars, assert_same_table
from samples import repeated, synthetic

DATA = synthetic()
WITHOUT_A_ROW_PER_SEGMENT = [
    *(name for name in TABLES if name.endswith("_curve")),
    *("threshold_table", "gains_table", "fairness_summary", "tally"),
]
pytestmark = pytest.mark.parametrize("name", TABLES)


@cache
def by_segment(engine, name, weight):
    return call(engine, name, DATA, weight=weight, **split_by(name, "g"))


@pytest.mark.every_case
@pytest.mark.parametrize("weight", [None, "w"])
def test_engines_agree_in_names_types_and_numbers(con, name, weight):
    options = {"by": ["g", "p2"], "weight": weight}
    data = DATA.with_columns(
        pl.when(pl.col("w") > 0.2).then("s"), pl.when(pl.col("w") < 4).then("g")
    )
    expected = call(Polars(lazy=False), name, data, **options)
    assert_same_table(call(Polars(lazy=True), name, data, **options), expected)
    assert_same_table(call(DuckDB(con), name, data, **options), expected)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.thorough
def test_row_order_is_irrelevant(tables, name, weight):
    shuffled = DATA.sample(fraction=1, shuffle=True, seed=1)
    actual = call(tables, name, shuffled, weight=weight, **split_by(name, "g"))
    assert_same_table(actual, by_segment(tables, name, weight))


@pytest.mark.thorough
def test_whole_weights_are_repeats_and_zero_is_no_row(tables, name):
    weighted = call(tables, name, DATA, by="g", weight="k")
    assert pl.Int64 not in weighted.select(pl.selectors.by_name(AMOUNTS, require_all=False)).dtypes
    assert_same_table(weighted, call(tables, name, repeated(DATA), by="g"), check_dtypes=False)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.thorough
def test_a_segment_equals_its_rows_alone(tables, name, weight):
    alone = call(tables, name, DATA.filter(g="b"), weight=weight, **split_by(name, None))
    assert_same_table(by_segment(tables, name, weight).filter(g="b").drop("g"), alone)


@pytest.mark.parametrize(("weight", "dtype"), [(None, pl.Int64), ("w", pl.Float64)])
@pytest.mark.thorough
def test_counts_are_integers_unless_weighted(tables, name, weight, dtype):
    integers = {"n_missing", "n_clusters", "bin", "n_cohorts", "n_cohorts_left_out"}
    table = by_segment(tables, name, weight).select(pl.selectors.numeric())
    for column, actual in table.schema.items():
        expected = pl.Int64 if column in integers else dtype if column in AMOUNTS else pl.Float64
        assert actual == expected, column


@pytest.mark.parametrize("weight", [None, "k"])
@pytest.mark.thorough
def test_rows_left_out_are_counted(all_engines, name, weight):
    data = DATA.with_columns(
        pl.when(pl.col("w") > 0.3, pl.col("g") != "c").then(pl.col("s", "p")),
        pl.when(pl.col("w") < 4).then("k"),
    )
    table = call(all_engines, name, data, by="g", weight=weight)
    assert ("n_missing" in table) != (name in WITHOUT_A_ROW_PER_SEGMENT)
    if "n_missing" in table:
        is_missing = pl.any_horizontal(pl.col({"s", weight or "s"}).is_null())
        expected = data.group_by("g").agg(is_missing.sum())
        assert set(table.select("g", "n_missing").rows()) == set(expected.rows())
