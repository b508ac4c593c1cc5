"""Rates over comparisons, each of which depends on all that share one of its two identities."""

import numpy as np
import polars as pl
import pytest
from engines import ERRORS, assert_same, assert_same_table
from scipy import stats

import binmetrics as bm
from benchmarks import units

PAIR = ("a", "b")


def comparisons(identities=60, seed=0):
    """Synthetic pairs, in which some identities match more easily than others."""
    rng = np.random.default_rng(seed)
    a, b = np.triu_indices(identities)
    ease = rng.normal(size=identities) / 2
    score = ease[a] + ease[b] + rng.normal(size=(2, len(a))) + 2 * (a == b)
    rows = {"a": a, "b": b, "y": a == b, "p": score[0] > 1, "old": score.mean(0) > 1}
    return pl.DataFrame(rows | {"g": (a + b) % 2, "w": rng.uniform(1, 3, len(a))})


DATA = comparisons()


def test_the_size_follows_from_the_sums_by_identity(all_engines):
    row = all_engines.row("rate_intervals", DATA, "y", "p", pair=PAIR, metrics="far")
    impostors = DATA.filter(y=False)
    n, rate = impostors.height, impostors["p"].mean()
    own = [impostors.filter((pl.col("a") == i) | (pl.col("b") == i))["p"] for i in range(60)]
    variance = sum(((p - rate).sum() / n) ** 2 for p in (p.cast(float) for p in own)) / (1 - 2 / 60)
    # Sixty identities make thirty pairs that share none.
    k = stats.t.ppf(0.975, 29) ** 2 * variance / (rate * (1 - rate))
    limits = np.sort(np.roots([1 + k, -2 * rate - k, rate**2]))
    assert_same(row, {"n": n, "value": rate, "n_clusters": 60, "n_missing": 0})
    assert_same([row["low"], row["high"]], limits.tolist(), 1e-4)


@pytest.mark.parametrize("options", [{}, {"weight": "w", "weight_kind": "sampling"}])
def test_one_identity_on_both_sides_is_a_cluster(all_engines, options):
    data = DATA.with_columns(y=pl.col("g") == 1, p=pl.when(pl.col("w") < 2.9).then("p"))
    paired = all_engines.table("rate_intervals", data, "y", "p", pair=("a", "a"), **options)
    assert_same_table(paired, bm.rate_intervals(data, "y", "p", cluster="a", **options))


def test_the_order_and_the_type_of_identities_do_not_matter(all_engines):
    options = {"by": "g", "pair": PAIR, "prevalence": 0.1}
    swapped = DATA.with_columns(
        a=pl.when(pl.col("w") > 2).then("a").otherwise("b"),
        b=pl.when(pl.col("w") > 2).then("b").otherwise("a"),
    )
    expected = bm.rate_intervals(DATA, "y", "p", **options)
    for types in ({"a": pl.Int16}, {"a": pl.String, "b": pl.Categorical}):
        typed = swapped.cast(pl.String if "b" in types else {}).select(PAIR).cast(types)
        data = swapped.with_columns(typed)
        assert_same_table(all_engines.table("rate_intervals", data, "y", "p", **options), expected)


def test_one_probe_against_all_has_no_interval(all_engines):
    row = all_engines.row("rate_intervals", DATA.filter(a=0), "y", "p", pair=PAIR, metrics="far")
    assert (row["n"], row["low"], row["high"]) == (59, None, None)


@pytest.mark.parametrize("options", [{}, {"weight": "w", "weight_kind": "sampling"}])
def test_the_gate_counts_each_row_once_and_widens_as_the_table_does(all_engines, options):
    data = DATA.with_columns(pl.when(pl.col("w") < 2.95).then("p"))
    require = ["far<=0.5", "far_ratio<=2", "far_change<=0.1", "missing_share<0.5"]
    options |= {"by": "g", "reference": 0, "previous": "old", "require": require}
    gate = all_engines.table("check_limits", data, "y", "p", pair=PAIR, **options)
    plain = bm.check_limits(data, "y", "p", **options)
    assert_same_table(gate["n", "value", "n_missing"], plain["n", "value", "n_missing"])
    widths = (gate["high"] - gate["low"]) / (plain["high"] - plain["low"])
    assert widths.filter(gate["metric"] == "far").min() > 1.5
    assert gate.filter(metric="far")["n_clusters"].to_list() == [60] * 3


def test_the_gate_has_the_limits_of_the_table(all_engines):
    data = comparisons(200)
    row = all_engines.row("check_limits", data, "y", "p", require="far<0.5", pair=PAIR)
    expected = bm.rate_intervals(data, "y", "p", pair=PAIR, metrics="far").row(0, named=True)
    assert_same([row["low"], row["high"]], [expected["low"], expected["high"]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pair": PAIR, "cluster": "a"}, "pair or cluster"),
        ({"pair": ("a", "null")}, "pair contains null"),
        ({"pair": ("a", "b", "g")}, "pair must be two columns"),
        ({"pair": "a"}, "pair must be two columns"),
        ({"pair": ["probe", "gallery"]}, "pair (must be two columns|names 'probe')"),
        ({"cluster": ["a", "b"]}, "together name one cluster.*pair"),
        ({"pair": PAIR, "metrics": "f1"}, "f1.* (has no interval|cannot be judged) with pair"),
    ],
)
def test_mistakes_name_the_argument(tables, options, message):
    data = DATA.with_columns(null=pl.when(pl.col("w") < 2.99).then("b"))
    with pytest.raises(ERRORS, match=message):
        tables.table("rate_intervals", data, "y", "p", **options)
    options = options | {"require": options.get("metrics", "tpr") + ">0", "metrics": None}
    del options["metrics"]
    with pytest.raises(ERRORS, match=message):
        tables.table("check_limits", data, "y", "p", **options)


def test_sql_refuses_a_list_of_columns_as_a_cluster(con):
    con.register("test_rows", DATA.to_arrow())
    with pytest.raises(ERRORS, match=r"write \(a, b\).*pair := \[a, b\]"):
        con.sql("FROM auc_interval(test_rows, y, w, cluster := [a, b])").fetchall()


def test_no_rows(all_engines):
    row = all_engines.row("rate_intervals", DATA.clear(), "y", "p", pair=PAIR, metrics="far")
    assert_same(row, {"n": 0, "value": None, "n_clusters": 0})


def test_the_command_takes_a_pair_and_a_prevalence(report):
    data = DATA.with_columns(pl.col("b").cast(pl.Float64).cast(pl.String))
    options = "--label y --pred p --require 'ppv>=0.5' --format json --prevalence 0.01 --pair a b"
    run = report(data, options, "check")
    expected = bm.check_limits(DATA, "y", "p", require="ppv>=0.5", pair=PAIR, prevalence=0.01)
    assert run.status == 3
    assert_same_table(pl.read_json(run.out.encode())["low", "high"], expected["low", "high"])
    assert report(data, options + " --cluster a", "check").status == 2
    assert report(data, options + " --require 'f1>0'", "check").status == 2
    assert "--pair 'b' is missing" in report(data.with_columns(b=None), options, "check").err


def test_false_accepts_are_covered_where_clusters_and_rows_fall_short():
    with_pair, by_probe, as_independent = units.false_accepts(100, 0, 0.02, trials=200)
    assert 93 <= with_pair <= 99.5
    assert as_independent < by_probe < 90
