"""What holds for every table, whatever it computes."""

import polars as pl
import pytest
from catalog import TABLES, call, split_by
from engines import DuckDB, Polars, assert_same_table
from samples import repeated, synthetic

DATA = synthetic()


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("weight", [None, "w"])
def test_engines_agree_in_names_types_and_numbers(con, name, weight):
    options = {"by": ["g", "p2"], "weight": weight}
    data = DATA.with_columns(
        pl.when(pl.col("w") > 0.2).then("s"), pl.when(pl.col("w") < 4).then("g")
    )
    expected = call(Polars(lazy=False), name, data, **options)
    assert_same_table(call(DuckDB(con), name, data, **options), expected)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("weight", [None, "w"])
def test_row_order_is_irrelevant(engine, name, weight):
    shuffled = DATA.sample(fraction=1, shuffle=True, seed=1)
    options = {"by": "g", "weight": weight}
    assert_same_table(call(engine, name, shuffled, **options), call(engine, name, DATA, **options))


@pytest.mark.parametrize("name", TABLES)
def test_whole_weights_are_repeats_and_zero_is_no_row(engine, name):
    weighted = call(engine, name, DATA, by="g", weight="k")
    assert_same_table(weighted, call(engine, name, repeated(DATA), by="g"), check_dtypes=False)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("weight", [None, "w"])
def test_a_segment_equals_its_rows_alone(engine, name, weight):
    segment = call(engine, name, DATA, weight=weight, **split_by(name, "g")).filter(g="b")
    alone = call(engine, name, DATA.filter(g="b"), weight=weight, **split_by(name, None))
    assert_same_table(segment.drop("g"), alone)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(("weight", "dtype"), [(None, pl.Int64), ("k", pl.Float64)])
def test_counts_are_integers_unless_weighted(engine, name, weight, dtype):
    counts = {"n", "tp", "fp", "fn", "tn", "positives", "negatives", "selected"}
    counts |= {"n_lowest", "n_highest", "weight"}
    integers = {"n_missing", "bin", "n_cohorts", "n_cohorts_left_out"}
    table = call(engine, name, DATA, weight=weight, by="g").select(pl.selectors.numeric())
    for column, actual in table.schema.items():
        expected = pl.Int64 if column in integers else dtype if column in counts else pl.Float64
        assert actual == expected, column
