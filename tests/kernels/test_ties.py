"""Rows and their tally give the same results, and the faster is chosen."""

import duckdb
import numpy as np
import polars as pl
import pytest
from calls import BUDGETS, COHORT_TABLES, RANKING, TABLES, call
from engines import DuckDB, Polars, assert_same, assert_same_table
from samples import messy, synthetic
from sklearn import metrics

import binmetrics as bm
from binmetrics._kernels import ties

CHOOSING = ["auc_table", "threshold_table", "roc_curve", "pr_curve", "operating_point"]
CHOOSING += ["gains_table", "calibration_curve", "auc_interval", "bias_auc", "auc_disparities"]
CHOOSING += ["score_drift"]
TINY = pl.concat(messy(seed).cast({"y": pl.Int8, "s": pl.Float64}) for seed in range(4))
DATA = pl.concat(
    [TINY.with_columns((pl.col("s") + 3) / 8), synthetic().select(TINY.columns)],
    how="vertical_relaxed",
)


@pytest.fixture(scope="module")
def always_tallying():
    with duckdb.connect() as con:
        bm.install(con)
        con.execute(
            "CREATE OR REPLACE TEMP MACRO _bm_tally_pays(held) AS TABLE SELECT true AS pays"
        )
        yield DuckDB(con)


def force_tally(monkeypatch):
    monkeypatch.setattr(ties, "tally_pays", lambda frame, keys: True)
    monkeypatch.setattr(ties, "_FEWEST_ROWS", 0)


@pytest.mark.parametrize("name", CHOOSING)
@pytest.mark.parametrize(
    ("data", "options"),
    [(DATA, {"by": "g"}), (DATA, {"by": "g", "weight": "w"}), (DATA, {}), (DATA.clear(), {})],
    ids=["segments", "weighted", "whole", "no rows"],
)
@pytest.mark.thorough
def test_a_table_is_the_same_from_its_tally(always_tallying, monkeypatch, name, data, options):
    options = options | ({"by": "g"} if name in COHORT_TABLES else {})
    if "weight_kind" in TABLES[name][1]:
        options["weight_kind"] = "sampling"
    from_rows = call(Polars(lazy=True), name, data, **options)
    force_tally(monkeypatch)
    assert_same_table(call(Polars(lazy=True), name, data, **options), from_rows)
    assert_same_table(call(always_tallying, name, data, **options), from_rows)


@pytest.mark.parametrize(
    ("seed", "options"),
    list(
        enumerate(
            [
                {"maximize": "lr_positive"},
                {"maximize": "mcc", "min_ppv": 0.5},
                {"fp_cost": 1, "fn_cost": 3},
                {"maximize": "ppv", "max_selected": 2},
            ]
        )
    ),
)
def test_an_operating_point_is_the_same_from_its_tally(always_tallying, monkeypatch, seed, options):
    def best(engine):
        return engine.table(
            "operating_point", messy(seed, segments=60), "y", "s", by="g", **options
        )

    from_rows = best(Polars(lazy=True))
    force_tally(monkeypatch)
    assert_same_table(best(Polars(lazy=True)), from_rows)
    assert_same_table(best(always_tallying), from_rows)


@pytest.mark.parametrize("weight", [None, "w"])
def test_an_aggregate_is_the_same_from_its_tally(monkeypatch, weight):
    def results():
        areas = [getattr(bm, name)("y", "s", weight=weight) for name in RANKING]
        areas += [getattr(bm, name)("y", "s", weight=weight, **BUDGETS[name]) for name in BUDGETS]
        some = pl.col("s") > 0.9  # leaves some groups empty
        areas.append(bm.gini(pl.col("y").filter(some), pl.col("s").filter(some)).alias("some"))
        return [
            DATA.select(areas),
            DATA.clear().select(areas),
            DATA.group_by("g").agg(areas).sort("g"),
        ]

    from_rows = results()
    force_tally(monkeypatch)
    for actual, expected in zip(results(), from_rows, strict=True):
        assert_same_table(actual, expected)


@pytest.mark.parametrize("decimals", [2, 12])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_only_tied_scores_are_tallied(con, decimals, is_sorted):
    scores = np.random.default_rng(0).random(200_000).round(decimals)
    held = pl.DataFrame({"segment": 1, "score": np.sort(scores) if is_sorted else scores})
    con.register("held_rows", held.to_arrow())
    assert ties.tally_pays(held, ["segment"]) == (decimals == 2)
    assert con.sql("FROM _bm_tally_pays('held_rows')").fetchall() == [(decimals == 2,)]


def test_many_tied_rows_agree_with_scikit_learn_and_are_read_once(con):
    data = synthetic(60_000).select("y", "s")
    expected = metrics.roc_auc_score(data["y"], data["s"])
    con.register("stream", data.to_arrow().to_reader())
    assert_same(
        con.sql("SELECT n, roc_auc FROM auc_table(stream, y, s)").fetchall(), [(60_000, expected)]
    )
    reads = []
    source = data.lazy().map_batches(lambda rows: reads.append(rows.height) or rows)
    query = bm.auc_table(source, "y", "s")
    assert not reads
    assert_same(
        [query.collect()["roc_auc"].item(), data.select(bm.roc_auc("y", "s")).item()],
        [expected] * 2,
    )
    assert reads == [60_000]


def test_tables_share_an_input_that_was_collected_first():
    reads = []
    source = DATA.lazy().map_batches(lambda rows: reads.append(rows.height) or rows)
    held = source.select("y", "s").collect().lazy()
    tables = [bm.auc_table, bm.roc_curve, bm.calibration_fit]
    results = pl.collect_all([table(held, "y", "s") for table in tables])
    assert reads == [DATA.height]
    for table, result in zip(tables, results, strict=True):
        assert_same_table(result, table(DATA, "y", "s"))
