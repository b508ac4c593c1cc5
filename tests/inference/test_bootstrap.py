import math

import duckdb
import numpy as np
import polars as pl
import pytest
from engines import ERRORS, DuckDB, Sql, assert_same, assert_same_table
from samples import repeated, synthetic
from scipy import stats
from sklearn.metrics import average_precision_score

import binmetrics as bm
from binmetrics._inference import bootstrap as module

DATA = synthetic()
MEAN = pl.col("s").mean(), "avg(s)"
GAIN = bm.roc_auc("y", "s") - bm.roc_auc("y", "s2"), "roc_auc(y, s) - roc_auc(y, s2)"


def bootstrap(engine, data, statistic, **options):
    """`statistic` is written once for Polars and once for SQL."""
    if isinstance(engine, DuckDB):
        return engine.table("bootstrap", data, Sql(statistic[1]), **options)
    return engine.table("bootstrap", data, statistic[0], **options)


def row_of(*arguments, **options):
    (row,) = bootstrap(*arguments, **options).to_dicts()
    return row


def test_against_scipy(engine):
    statistic = bm.average_precision("y", "s"), "average_precision(y, s)"
    row = row_of(engine, DATA, statistic, replicates=2000, confidence=0.8)
    assert_same(
        row,
        {
            "value": average_precision_score(DATA["y"], DATA["s"]),
            "n_undefined": 0,
            "n_clusters": None,
        },
    )
    y, s = DATA["y"].to_numpy(), DATA["s"].to_numpy()

    def by_definition(y, s):
        y = y > 0
        reaching = s >= s[y, None]
        return ((reaching & y).sum(1) / reaching.sum(1)).mean()

    theirs = stats.bootstrap(
        (y, s),
        by_definition,
        paired=True,
        method="percentile",
        confidence_level=0.8,
        n_resamples=2000,
        rng=0,
    )
    assert math.isclose(row["se"], theirs.standard_error, rel_tol=0.08)
    assert_same([row["low"], row["high"]], list(theirs.confidence_interval), 0.01)


def test_draws_are_uniform_and_independent(tables):
    """The mean of a replicate then has a known variance, as has its number of distinct rows."""
    data = pl.DataFrame({"s": np.arange(64.0)})
    row = row_of(tables, data, MEAN, replicates=20_000)
    assert math.isclose(row["se"], data["s"].std(ddof=0) / 8, rel_tol=0.02)
    assert_same([row["low"], row["high"]], stats.norm.interval(0.95, 31.5, row["se"]), 0.01)
    # The data itself, whose rows all differ, is given a value that lies among the replicates'.
    distinct = pl.col("s").n_unique().replace(64, 40), "coalesce(nullif(count(DISTINCT s), 64), 40)"
    row = row_of(tables, data, distinct, replicates=5000)
    one, two = (63 / 64) ** 64, (62 / 64) ** 64
    assert math.isclose(row["se"] ** 2, 64 * one + 64 * 63 * two - (64 * one) ** 2, rel_tol=0.08)
    assert row["low"] < 64 * (1 - one) < row["high"]


def test_each_segment_keeps_its_size(tables):
    data = DATA.with_columns(pl.when(pl.col("k") > 0).then("g"))
    size = pl.len() + pl.col("s").mean() / 2, "count(*) + avg(s) / 2"
    table = bootstrap(tables, data, size, by=["p", "g"], replicates=50)
    table = table.with_columns(pl.col("value", "low", "high").floor())
    sizes = data.group_by("p", "g").len().sort("p", "g", nulls_last=True)
    assert table.select("p", "g", "value").rows() == sizes.rows()
    assert table["low"].to_list() == table["high"].to_list() == sizes["len"].to_list()
    assert table.dtypes[2:] == [pl.Float64] * 4 + [pl.Int64] * 2


def test_a_difference_by_clusters_agrees_with_the_analytic_test(tables):
    data = repeated(DATA.with_row_index("person").with_columns(k=3))
    row = row_of(tables, data, GAIN, cluster="person")
    analytic = bm.compare_auc(DATA, "y", "s", "s2").row(0, named=True)
    assert_same(row, {"value": analytic["difference"], "n_clusters": 300})
    assert math.isclose(row["se"], analytic["se"], rel_tol=0.1)


@pytest.mark.parametrize("cluster", [None, "id"])
def test_the_seed_alone_picks_the_draws(tables, cluster, monkeypatch):
    options = {"by": "g", "cluster": cluster, "replicates": 50}
    first = bootstrap(tables, DATA, MEAN, **options)
    assert not (bootstrap(tables, DATA, MEAN, seed=1, **options)["se"] == first["se"]).any()
    monkeypatch.setattr(module, "_ROWS_AT_ONCE", 2000)
    shuffled = DATA.sample(fraction=1, shuffle=True, seed=1)
    assert_same_table(bootstrap(tables, shuffled, MEAN, **options), first)
    assert_same_table(bootstrap(tables, DATA.filter(g="b"), MEAN, **options), first.filter(g="b"))


def test_rows_with_one_hash_are_drawn_alike_in_any_order(tables):
    """DuckDB gives an empty list the hash of a null."""
    data = pl.DataFrame({"tags": [[], None, ["a"]] * 20 + [None]})
    statistic = pl.col("tags").count(), "count(tags)"
    assert_same_table(
        *(bootstrap(tables, rows, statistic, replicates=20) for rows in (data, data.reverse()))
    )


@pytest.mark.parametrize("cluster", [None, "tags"])
@pytest.mark.parametrize(
    "nested",
    [
        lambda tag: pl.concat_list(tag),
        lambda tag: pl.concat_arr(tag),
        lambda tag: pl.struct(pl.concat_list(pl.struct(tag))),
    ],
    ids=["list", "array", "struct"],
)
def test_the_order_in_which_categories_were_seen_changes_nothing(nested, cluster):
    def result(rows):
        tag = pl.col("g").cast(pl.Categorical(pl.Categories.random()))
        return bm.bootstrap(rows.select("s", tags=nested(tag)), MEAN[0], cluster=cluster)

    assert_same_table(result(DATA.sort("g")), result(DATA.sort("g", descending=True)))


def test_shares_of_a_cluster_count_it_each_time_it_is_drawn(tables):
    data = repeated(pl.DataFrame({"customer": range(30), "k": [1, 2, 3] * 10})).with_columns(
        share=1 / pl.len().over("customer")
    )
    statistic = pl.len() / pl.col("share").sum(), "count(*) / sum(share)"
    row = row_of(tables, data, statistic, cluster="customer")
    assert_same(row, {"value": 2.0, "se": np.std([1, 2, 3]) / 30**0.5}, 0.01)


@pytest.mark.parametrize(
    ("statistic", "value"),
    [
        ((bm.roc_auc("y", "s"), "roc_auc(y, s)"), 1),
        ((pl.col("w").sum(), "sum(w)"), 4),
        ((pl.len() / pl.col("s").n_unique(), "count(*) / count(DISTINCT s)"), 1),
        ((pl.col("s").n_unique(), "count(DISTINCT s)"), 40),
    ],
    ids=["all agree", "but for rounding", "all above", "all below"],
)
def test_replicates_that_all_agree_or_all_miss_give_no_interval(tables, statistic, value):
    data = pl.DataFrame({"y": [0] * 20 + [1] * 20, "s": range(40), "w": [0.1, 0.1 + 1e-14] * 20})
    row = row_of(tables, data, statistic, replicates=100)
    assert_same(row, {"value": float(value), "se": None, "low": None, "high": None})


@pytest.mark.further
def test_threads_and_batches_change_nothing_in_sql():
    """These rows take several batches, and come from a GROUP BY in no fixed order."""
    results = []
    for config in ({"threads": 1}, {"threads": 4, "default_order": "desc"}):
        with duckdb.connect(config=config) as con:
            bm.install(con)
            con.execute(
                "CREATE VIEW v AS SELECT i, min(i % 7) AS s FROM range(150000) AS t(i) GROUP BY i"
            )
            results.append(con.sql("FROM bootstrap(v, sum(s), replicates := 30)").pl())
    assert_same_table(*results)
    assert results[0]["n_undefined"].item() == 0


@pytest.mark.parametrize(("positives", "has_interval"), [(1, False), (2, False), (3, True)])
def test_undefined_replicates_are_counted(tables, positives, has_interval):
    """About 36%, 13% and 5% of the replicates have no positive, and a tenth is allowed."""
    data = pl.DataFrame({"y": np.arange(50) < positives, "s": np.arange(50) * 7 % 50})
    row = row_of(tables, data, (bm.roc_auc("y", "s"), "roc_auc(y, s)"))
    assert row["n_undefined"] == pytest.approx(1000 * (1 - positives / 50) ** 50, abs=45)
    assert row["n_undefined"] > 10
    assert [row[name] is not None for name in ("value", "se", "low", "high")] == [True] + [
        has_interval
    ] * 3


def test_degenerate_data_gives_nulls(tables):
    nothing = {"se": None, "low": None, "high": None}
    assert_same(
        row_of(tables, DATA.with_columns(id=1), MEAN, cluster="id"), nothing | {"n_clusters": 1}
    )
    assert_same(row_of(tables, DATA[:1], MEAN), nothing | {"value": DATA["s"][0]})
    assert_same(
        row_of(tables, DATA.filter("y"), GAIN, replicates=9),
        nothing | {"value": None, "n_undefined": 9},
    )
    infinite = pl.col("s").max() * math.inf, "max(s) * 'inf'::DOUBLE"
    assert_same(
        row_of(tables, DATA, infinite, replicates=9), nothing | {"value": None, "n_undefined": 9}
    )
    empty = row_of(tables, DATA.clear(), (pl.len(), "count(*)"), cluster="id")
    assert_same(empty, nothing | {"value": 0, "n_clusters": 0})
    assert bootstrap(tables, DATA.clear(), MEAN, by="g").shape == (0, 7)


def test_columns_of_any_name(tables):
    names = ["value", "segment", "replicate", "place", "row", "rows", "unit", "first", "size"]
    names += ["seed", "confidence", "data", "cluster"]
    data = DATA.select("g", *(pl.col("s").alias(name) for name in names))
    statistic = pl.mean_horizontal(names).mean(), f"avg({' + '.join(names)}) / {len(names)}"
    table = bootstrap(tables, data, statistic, by="g", cluster="cluster", replicates=20)
    assert_same(table["value"], DATA.group_by("g").agg(MEAN[0]).sort("g")["s"])
    assert table["se"].count() == 3


@pytest.mark.parametrize(
    ("statistic", "options", "message"),
    [
        ((pl.col("s") * 2, "s * 2"), {}, "statistic must be an aggregate"),
        ((pl.lit(1), "1"), {}, "statistic must be an aggregate"),
        (("f1", "'f1'"), {}, "statistic must be a"),
        ((pl.col("g").max(), "max(g)"), {}, "statistic must give one number, not (String|VARCHAR)"),
        ((bm.rates("y", "p"), "rates(y, p)"), {}, "statistic must give one number"),
        ((pl.col("s", "s2").mean(), "avg(COLUMNS('^s2?$'))"), {}, "must give one number"),
        ((bm.tpr("y", "s"), "tpr(y, s)"), {}, "y_pred must be Boolean"),
        *(
            (MEAN, {"replicates": bad}, "replicates must be a whole")
            for bad in (1, 100_001, 1e12, 2.5)
        ),
        (MEAN, {"seed": -1}, "seed must be"),
        (MEAN, {"confidence": 95}, "confidence must be"),
        (MEAN, {"cluster": "gaps"}, "cluster contains null"),
        (MEAN, {"by": "se"}, "also an output column"),
    ],
)
def test_bad_arguments(tables, statistic, options, message):
    data = DATA.with_columns(gaps=pl.when("y").then("id"), se="g")
    with pytest.raises(ERRORS, match=message):
        bootstrap(tables, data, statistic, **options)


@pytest.mark.parametrize("by", [None, "g"])
def test_polars_statistics_of_every_kind(by):
    data = DATA.select("g", pl.Series("thing", [object()] * DATA.height, pl.Object), "s")
    expected = bm.bootstrap(data, pl.col("s").max(), by=by, replicates=20)
    for statistic in [
        pl.last().max(),
        pl.col("s").sort(descending=True).get(0),
        pl.col("s").map_batches(lambda s: s.to_numpy().max(), pl.Float64, returns_scalar=True),
    ]:
        assert_same_table(bm.bootstrap(data, statistic, by=by, replicates=20), expected)
