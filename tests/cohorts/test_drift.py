import datetime
import math

import numpy as np
import polars as pl
import pytest
from engines import ERRORS, DuckDB, Polars, Sql, assert_same, assert_same_table
from samples import repeated, synthetic
from scipy import stats
from statsmodels.stats.multitest import multipletests

from benchmarks.monitoring import Drift, alarms

DATA = synthetic(900).with_columns(x=pl.col("w").log() + 0.4 * (pl.col("g") == "c"))


def drift(engine, data, score="x", **options):
    return engine.table("score_drift", data, score, **{"by": "g", "reference": "a"} | options)


def bins_by_hand(own, reference, bins):
    """Each row's bin on both sides, with the bins numbered in order and none of them empty."""
    x = np.concatenate([own["x"], reference["x"]])
    if isinstance(bins, int):
        values, counts = np.unique(reference["x"], return_counts=True)
        if len(values) <= bins and counts.max() > 1:
            common = values[counts >= 5]
            edges = [*values, values[0] - 1e-9]
        else:
            common = values[(counts >= 5) & (counts * bins >= len(reference))]
            edges = np.quantile(reference["x"], np.arange(1, bins) / bins)
        bins = np.unique(np.round([*edges, *common, *(common - 1e-9)], 12))
    numbers = np.unique(np.searchsorted(bins, x.round(12)), return_inverse=True)[1]
    return numbers[: len(own)], numbers[len(own) :], numbers.max() + 1


def psi_of(a, e):
    return sum((one - other) * math.log(one / other) for one, other in zip(a, e, strict=True))


def by_hand(own, reference, bins, weight):
    *numbers, n_bins = bins_by_hand(own, reference, bins)
    sides = []
    for rows, number in zip((own, reference), numbers, strict=True):
        w = rows[weight].to_numpy() if weight else np.ones(len(rows))
        shares, n = np.bincount(number, w, n_bins) / w.sum(), w.sum() ** 2 / (w**2).sum()
        sides.append((np.where(shares > 0, shares, 0.5 / n), n))
    (a, n), (e, m) = sides
    mean = np.average(own["x"], weights=own[weight] if weight else None)
    expected = {"n": n, "mean_score": mean, "psi": psi_of(a, e)}
    if weight:
        return expected
    scale = (1 / n + 1 / m) * (1 + n_bins * (1 / n + 1 / m) / 2)
    p_value = None if own.equals(reference) else stats.chi2.sf(psi_of(a, e) / scale, n_bins - 1)
    return expected | {"p_value": p_value}


def counted(reference, own):
    """Rows from the number that each value has in cohort a, and in cohort b."""
    rows = [
        (g, *pair) for g, counts in {"a": reference, "b": own}.items() for pair in counts.items()
    ]
    return repeated(pl.DataFrame(rows, ["g", "x", "k"], orient="row"))


def test_a_worked_example(all_engines):
    """Shares of 50%, 30% and 20% become 40%, 30% and 30%."""
    data = {"g": list("aaabbb"), "x": [1, 2, 3] * 2, "k": [50, 30, 20, 80, 60, 60]}
    table = drift(all_engines, data, bins=[1, 2], weight="k", weight_kind="frequency")
    psi = 0.1 * math.log(5 / 4) + 0.1 * math.log(3 / 2)
    p_value = math.exp(-psi / 0.03 / 1.0225)
    assert table.columns[:7] == [
        "g",
        "is_reference",
        "n",
        "n_missing",
        "mean_score",
        "psi",
        "p_value",
    ]
    assert table.columns[7:] == ["p_adjusted", "n_clusters"]
    assert_same(
        table.rows(),
        [
            ("a", True, 100, 0, 1.7, 0, None, None, None),
            ("b", False, 200, 0, 1.9, psi, p_value, p_value, None),
        ],
    )


@pytest.mark.parametrize(
    ("score", "bins", "weight"),
    [
        (pl.col("x"), 10, None),
        (pl.col("x"), 200, None),
        (pl.col("x"), [-9, -1, 0, 2.5, 9], "w"),
        (pl.col("x").round(), 10, None),
        (pl.col("x").round(), 3, None),
        (pl.col("x").round(), [-9, -1, 0, 2.5, 9], None),
        (pl.col("x").round(1), 20, None),
        (pl.col("x").round(1), 200, None),
        (pl.col("x").clip(0, 1), 7, None),
    ],
    ids=str,
)
def test_against_numpy(all_engines, score, bins, weight):
    data = DATA.with_columns(x=score)
    table = drift(all_engines, data, within="p2", bins=bins, weight=weight, weight_kind="sampling")
    assert table.height == 6
    for row in table.to_dicts():
        stratum = data.filter(p2=row["p2"])
        assert_same(row, by_hand(stratum.filter(g=row["g"]), stratum.filter(g="a"), bins, weight))


def test_a_p_value_far_in_the_tail(all_engines):
    data = DATA.with_columns(pl.col("x") + 2 * (pl.col("g") == "b"))
    for bins in (4, 5):
        expected = by_hand(data.filter(g="b"), data.filter(g="a"), bins, None)["p_value"]
        assert 0 < expected < 1e-50
        assert math.isclose(
            drift(all_engines, data, bins=bins)["p_value"][1], expected, rel_tol=1e-9
        )


def test_nothing_to_compare(all_engines):
    data = {
        "site": ["empty", "empty", "flat", "flat", "flat", "new"],
        "g": ["a", "b", "a", "b", "c", "b"],
        "x": [None, 1, 1, 1, None, 1],
    }
    for bins in (10, [5]):
        table = drift(all_engines, data, within="site", bins=bins)
        assert table["psi"].to_list() == [None, None, 0, 0, None, None]
        assert table["p_value"].null_count() == 6


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_constant_reference_still_shows_a_rise(all_engines, weight):
    data = pl.DataFrame({"g": ["a", "b"] * 50, "x": [0, 1] * 50, "w": 0.013})
    assert drift(all_engines, data, weight=weight, weight_kind="sampling")["p_value"][1] < 1e-9


@pytest.mark.parametrize("top", [1.0, 0.0, -1.0, math.inf])
@pytest.mark.parametrize(("lower", "bins"), [(0, 10), (9, 10), (40, 2)])
def test_a_reference_tied_at_its_top_still_shows_a_fall(all_engines, top, lower, bins):
    data = {"g": ["a"] * 100 + ["b"] * 100, "x": [top] * (100 - lower) + [-5.0] * (lower + 100)}
    shares = [(1, max(lower, 0.5) / 100), (0.005, 1 - lower / 100)]
    psi = sum((a - e) * math.log(a / e) for a, e in shares)
    assert_same(drift(all_engines, data, bins=bins)["psi"], [0.0, psi])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_move_between_grades_shows(all_engines, sign):
    data = counted({0.02: 50, 0.1: 450, 0.3: 500}, {0.02: 450, 0.1: 50, 0.3: 500})
    table = drift(all_engines, data.with_columns(pl.col("x") * sign))
    assert_same(table["psi"], [0.0, 0.8 * math.log(9)])


@pytest.mark.parametrize("value", [6, 1, -3])
def test_a_new_value_shows_beside_few_others(all_engines, value):
    table = drift(all_engines, counted({0: 920, 2: 80}, {0: 920, value: 80}))
    assert_same(table["psi"][1], psi_of([0.0005, 0.08], [0.08, 0.0005]))
    assert table["p_value"][1] < 1e-50


def test_heavy_sampling_weights_are_no_ties(all_engines):
    data = {"g": list("aaaabb"), "x": [1, 2, 3, 4, 0, 9], "w": [10, 10, 10, 10, 1, 1]}
    table = drift(all_engines, data, bins=4, weight="w", weight_kind="sampling")
    assert_same(table["psi"][1], psi_of([0.5, 0.25, 0.25, 0.5], [0.25] * 4))


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["web", "app", "till", ""])])
def test_categories(all_engines, dtype):
    data = counted({"web": 60, "app": 30, "": 10}, {"web": 20, "app": 20, "till": 10, None: 7})
    table = drift(all_engines, data.cast({"x": dtype}), bins=2)
    psi = psi_of([0.4, 0.4, 0.01, 0.2], [0.6, 0.3, 0.1, 0.005])
    p_value = stats.chi2.sf(psi / 0.03 / 1.06, 3)
    assert_same(table.row(1)[2:7], (50, 7, None, psi, p_value))


def test_sql_takes_an_enum_but_no_name_in_quotes(con):
    data, engine = counted({"u": 6, "v": 4}, {"u": 5, "v": 5}), DuckDB(con)
    table = drift(engine, data, Sql("x::ENUM('v', 'u')"))
    assert_same(table["psi"][1], psi_of([0.5, 0.5], [0.6, 0.4]))
    with pytest.raises(ERRORS, match="without quotes"):
        drift(engine, data, Sql("'x'"))


def test_each_stratum_may_have_a_thousand_categories(tables):
    data = pl.select(
        x=pl.int_range(2000).cast(pl.String), half=pl.int_range(2000) % 2, g=pl.lit("a")
    )
    assert drift(tables, data, within="half")["psi"].to_list() == [0, 0]
    with pytest.raises(ERRORS, match="over 1,000 different values"):
        drift(tables, data.head(1001))


@pytest.mark.parametrize(
    ("values", "bins", "mean"), [((1, 3), 10, 2.0), ((1, 3), [2], 2.0), ((False, True), 10, None)]
)
def test_nulls_can_have_a_bin(all_engines, values, bins, mean):
    low, high = values
    data = counted({low: 45, high: 45, None: 10}, {low: 5, high: 5, None: 90})
    assert drift(all_engines, data, bins=bins)["psi"][1] == 0
    table = drift(all_engines, data, bins=bins, count_missing=True)
    assert_same(table.row(1)[2:6], (100, 90, mean, psi_of([0.05, 0.05, 0.9], [0.45, 0.45, 0.1])))


def test_a_reference_of_nulls_alone_has_one_bin_for_all_numbers(all_engines):
    data = {"site": list("uuuuvvv"), "g": list("aabbaab"), "x": [None, None, 1, 9, 2, 5, 3]}
    table = drift(all_engines, data, within="site", count_missing=True)
    assert_same(table["psi"][1], psi_of([0.25, 1], [1, 0.25]))


def test_p_values_are_adjusted_inside_each_stratum(all_engines):
    table = drift(all_engines, DATA, within="p2").filter(~pl.col("is_reference"))
    for rows in table.partition_by("p2"):
        assert_same(rows["p_adjusted"], multipletests(rows["p_value"], method="holm")[1].tolist())


def clustered_by_hand(sides):
    """The p-value from each side's clusters, weights, and a column of events for each test."""
    parts = []
    for clusters, w, events in sides:
        weight = np.eye(40)[clusters].T * w / w.sum()
        m, p = weight.sum(1), weight.sum(0) @ events
        u = weight @ events - np.outer(m, p)
        variance = (u**2 / (1 - m)[:, None]).sum(0)
        size = np.minimum(p * (1 - p) / variance, w.sum())
        parts.append((p, u, variance, size, 1 / (m**2).sum(), w.sum()))
    p, u, variance, size, worth, n = map(np.array, zip(*parts, strict=True))
    room = (1 / worth - 1 / n)[:, None]
    likeness = ((1 / size - 1 / n[:, None]) / room).clip(0, 1)
    borrowed = np.minimum(size, 1 / (1 / n[:, None] + likeness[::-1] * room))
    size = np.where(p * (1 - p) < (p * (1 - p))[::-1], borrowed, size)
    correlation = (u[0] * u[1]).sum(0) / variance.prod(0) ** 0.5
    pooled = (p * size).sum(0) / size.sum(0)
    spread = (1 / size).sum(0) - 2 * correlation / size.prod(0) ** 0.5
    z = abs(p[0] - p[1]) / (pooled * (1 - pooled) * spread) ** 0.5
    return len(z) * 2 * stats.t.sf(z.max(), worth.min() - 1)


@pytest.mark.parametrize("kind", ["numbers", "categories", "nulls"])
def test_clusters_against_numpy(all_engines, kind):
    random = np.random.default_rng(0)
    is_new = np.arange(1200) % 2
    ids = random.integers(30, size=1200) + 10 * is_new
    level = random.normal(size=40)[ids] + random.normal(size=1200) + 0.8 * is_new
    x, k = np.digitize(level, [-1, 0, 1]), random.integers(1, 4, size=1200)
    column, events = {
        "numbers": (pl.col("x"), [x <= 0, x <= 1, x <= 2]),
        "categories": (pl.col("x").cast(pl.String), [x == 0, x == 1, x == 2, x == 3]),
        "nulls": (pl.col("x").replace(0, None), [x == 0, x == 1, (x == 1) | (x == 2), x > 0]),
    }[kind]
    data = pl.DataFrame({"g": is_new, "x": x, "id": ids, "k": k}).with_columns(column)
    options = {"weight": "k", "weight_kind": "frequency", "reference": 0, "count_missing": True}
    table = drift(all_engines, data, cluster="id", **options)
    sides = [(ids[rows], k[rows], np.array(events).T[rows]) for rows in (is_new == 1, is_new == 0)]
    assert table["n_clusters"].to_list() == [30, 30]
    assert math.isclose(table["p_value"][1], clustered_by_hand(sides), rel_tol=2e-4)
    assert_same(table["psi"], drift(Polars(lazy=True), data, **options)["psi"].to_list())


def test_what_memory_cannot_hold_is_refused(tables):
    row = pl.int_range(4000)
    data = pl.select(x=row, g=(row - 999).clip(0), id=0)
    with pytest.raises(ERRORS, match="too many cohorts for so many bins"):
        drift(tables, data, reference=0, bins=1000, cluster="id")
    data = pl.select(x=pl.int_range(12000), site=pl.int_range(12000) // 2, g=pl.lit("a"))
    with pytest.raises(ERRORS, match="too many within values"):
        drift(tables, data, within="site", bins=1000)


def test_too_few_clusters_have_no_test(all_engines):
    data = DATA.with_columns(
        x=pl.when(pl.col("g") != "c").then("x"), id=pl.when(g="a").then("k").otherwise(0)
    )
    table = drift(all_engines, data, cluster="id")
    assert table["n_clusters"].to_list()[1:] == [1, 0]
    assert table["p_value"].null_count() == 3


@pytest.mark.parametrize(
    "design",
    [
        Drift(500, 500, cluster_size=5),
        Drift(300, 300, cluster_size=10, shared=0.5),
        Drift(100, 1000, cluster_size=10, likeness=0.9),
        Drift(600, 600, thinned="low scores"),
        Drift(300, 1500, thinned="positives"),
    ],
    ids=["five rows a person", "shared", "few against many", "low scores", "positives"],
)
def test_false_alarms_are_rare(design):
    assert alarms(design, trials=300)["p_value"] <= 0.07


@pytest.mark.parametrize(
    "design",
    [
        Drift(1500, 1500, cluster_size=50, shift=1),
        Drift(100, 100, cluster_size=10, shift=5),
        Drift(300, 300, cluster_size=10, shared=1, shift=0.5),
        Drift(1000, 1000, thinned="low scores", shift=0.5),
    ],
    ids=["30 clusters", "10 that moved far", "shared", "low scores"],
)
def test_a_shift_is_found(design):
    assert alarms(design, trials=60)["p_value"] >= 0.95


def test_infinite_scores_are_ordinary(all_engines):
    x = pl.col("x").round()
    extreme = pl.when(x.abs() > 0).then(x * math.inf).otherwise(0)
    table = drift(all_engines, DATA.with_columns(x=extreme))
    expected = drift(all_engines, DATA.with_columns(x=x.sign()))
    assert_same_table(table.drop("mean_score"), expected.drop("mean_score"))
    assert table["mean_score"].null_count() == 3


def test_months_and_short_floats(all_engines):
    months = [datetime.date(2026, month, 1) for month in (1, 1, 2, 2)]
    data = {"g": months, "x": pl.Series([0.1, 0.3, 0.05, 0.2], dtype=pl.Float32)}
    assert drift(all_engines, data, reference="2026-01-01", bins=[0.1])["psi"].to_list() == [0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": None}, "reference"),
        ({"reference": "z"}, "reference .*z.* occurs nowhere"),
        ({"reference": "z", "bins": [0]}, "reference .*z.* occurs nowhere"),
        *(({"bins": bad}, "bins must be") for bad in (1, 1001, 2.5, "10")),
        *(({"bins": bad}, "bins.* must be") for bad in ([], [1, 0], [0, math.inf], [*range(1000)])),
        ({"weight": "w"}, "needs weight_kind"),
        ({"score": "day"}, "y_score must be numeric"),
        ({"score": "cohort", "bins": [0]}, "no list of edges"),
        ({"count_missing": "yes"}, "count_missing must be"),
        ({"cluster": "gaps"}, "cluster contains null"),
        ({"score": "spoilt"}, "y_score contains NaN"),
    ],
)
def test_bad_input(tables, options, message):
    data = DATA.with_columns(
        spoilt=pl.when(g="c").then(math.nan).otherwise("x"),
        day=datetime.date(2026, 1, 1),
        gaps=pl.when(g="a").then(1),
    )
    with pytest.raises(ERRORS, match=message):
        drift(tables, data, **options)
