import math
from decimal import Decimal
from functools import cache

import polars as pl
import pytest
from calls import OVER_SCORES, TABLES
from engines import ERRORS, assert_same, assert_same_table
from samples import synthetic

DATA = synthetic()
AS_ROWS = {"y_true": "y", "y_score": "s", "weight": "w"}
OF_ONE_SCORE = {
    name: (columns, options) for name, (columns, options) in TABLES.items() if columns[-1] == "s"
} | {"rate_intervals": (["y", "s"], {"threshold": 0.5, "weight_kind": "frequency"})}


@cache
def stacked(engine, weight):
    shards = (
        engine.table("tally", shard, "y", "s", by="g", weight=weight)
        for shard in DATA.iter_slices(110)
    )
    return pl.concat(shards).rename(AS_ROWS)


def test_the_format(tables):
    data = {
        "g": ["b", "b", "b", "b", None, "a", "a", "a"],
        "y": [1, 1, 0, 0, 1, None, 1, 1],
        "s": pl.Series([0.0, -0.0, 0.0, 2.0, math.inf, 1.0, None, 1.0], dtype=pl.Float32),
        "w": [1, 2, 1, 1, 5, 1, 1, 0],
    }
    rows = [("b", False, 2, 1), ("b", False, 0, 1), ("b", True, 0, 3), (None, True, math.inf, 5)]
    schema = {"g": pl.String, "y_true": pl.Boolean, "y_score": pl.Float32, "weight": pl.Float64}
    expected = pl.DataFrame(rows, schema, orient="row")
    assert_same_table(tables.table("tally", data, "y", "s", by="g", weight="w"), expected)


@pytest.mark.parametrize("name", OF_ONE_SCORE)
@pytest.mark.thorough
def test_stacked_tallies_give_the_rows_tables(tables, name):
    weight = "w" if name.endswith("_table") else None
    columns, options = OF_ONE_SCORE[name]
    tallies = stacked(tables, weight)
    assert_same_table(
        tables.table(name, tallies, *columns, by="g", weight="w", **options),
        tables.table(name, DATA, *columns, by="g", weight=weight, **options),
        check_dtypes=False,
    )


@pytest.mark.parametrize("name", ["rates", *OVER_SCORES])
def test_stacked_tallies_give_the_rows_aggregates(engine, name):
    options = {"weight": "w", "threshold": 0.5} if name == "rates" else {"weight": "w"}
    value = (
        engine.ranking
        if name in ("roc_auc", "average_precision", "gini", "ks", "eer")
        else engine.value
    )
    tallies = stacked(engine, "w")
    assert_same(value(name, tallies, "y", "s", **options), value(name, DATA, "y", "s", **options))


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Decimal(6, 3), pl.Decimal(38, 30)])
def test_decimals_give_the_largest_grid_point_reached(tables, dtype):
    def typed(numbers):
        return pl.Series([str(number) for number in numbers]).cast(dtype)

    data = pl.DataFrame({"y": 1, "s": typed(Decimal(k) / 1000 for k in range(-1000, 1000))})
    table = tables.table("tally", data, "y", "s", decimals=2)
    assert table["y_score"].equals(
        typed(Decimal(k) / 100 for k in range(99, -101, -1)), check_dtypes=True
    )
    assert set(table["weight"]) == {10}


def test_decimals_at_the_extremes(tables):
    scores = [math.inf, 1e300, math.nextafter(0.3, 0), -1e-300, -math.inf]
    table = tables.table("tally", {"y": [1] * 5, "s": scores}, "y", "s", decimals=1)
    assert table["y_score"].to_list() == [math.inf, 1e300, 0.2, -0.1, -math.inf]
    table = tables.table("tally", {"y": [1], "s": [2**60 + 1]}, "y", "s", decimals=1)
    assert table["y_score"].to_list() == [2**60 + 1]


@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_auc_moves_by_at_most_half_the_share_of_pairs_that_tie(tables, decimals):
    data = synthetic(800, segments=range(20)).with_columns(s=pl.col("s") + pl.col("w") / 100)
    tally = tables.table("tally", data, "y", "s", by="g", decimals=decimals).rename(AS_ROWS)
    pairs = tally.filter("y").join(tally.filter(~pl.col("y")), on=["g", "s"])
    exact = tables.table("auc_table", data, "y", "s", by="g")
    rounded = tables.table("auc_table", tally, "y", "s", by="g", weight="w")
    for before, after in zip(exact.to_dicts(), rounded.to_dicts(), strict=True):
        tied = pairs.filter(g=before["g"])
        bound = tied["w"].dot(tied["w_right"]) / before["positives"] / before["negatives"] / 2
        assert abs(after["roc_auc"] - before["roc_auc"]) <= bound + 1e-12


@pytest.mark.parametrize("decimals", [-1, 1.5, 16])
def test_bad_decimals(tables, decimals):
    with pytest.raises(ERRORS, match="decimals must be"):
        tables.table("tally", DATA, "y", "s", decimals=decimals)


def test_unusable_rows_are_checked_too(tables):
    with pytest.raises(ERRORS, match="y_score contains NaN"):
        tables.table("tally", {"y": [None, 1], "s": [math.nan, 0.5]}, "y", "s")
