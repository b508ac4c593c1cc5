import datetime
import itertools
import math

import duckdb
import numpy as np
import polars as pl
import pytest
from engines import ERRORS, assert_same, assert_same_table
from oracles import Share
from samples import from_counts, repeated
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

import binmetrics as bm
from binmetrics._cohorts.slices import findings, search

FEATURES = ["shop", "card", "amount"]
IS_PLANTED = (pl.col("shop") == "b") & (pl.col("amount") > 80)


def rows(chance, n=4000, seed=0):
    """Synthetic rows whose chance of an error is an expression of their features."""
    random = np.random.default_rng(seed)
    features = pl.DataFrame(
        {
            "shop": random.choice(list("abcd"), n),
            "card": random.choice(list("xyz"), n),
            "amount": random.uniform(0, 100, n),
            "y": random.random(n) < 0.5,
            "luck": random.random(n),
            "w": random.lognormal(sigma=0.5, size=n),
            "k": random.integers(0, 3, n),
            "id": random.integers(0, 500, n),
        }
    )
    return features.with_columns(p=pl.col("y") != (pl.col("luck") < chance))


DATA = rows(0.1 + 0.5 * IS_PLANTED)


def find(engine, data, features=FEATURES, **options):
    return engine.table("find_slices", data, "y", "p", features=features, **options)


def selects(conditions, data):
    def one(column, value, low, high):
        x = pl.nth(data.columns.index(column))
        if low is not None:
            return x.cast(pl.Float64).is_between(low, high, "right")
        if value is not None:
            is_time = data.schema[column] == pl.Time
            return (
                x == datetime.time.fromisoformat(value) if is_time else x.cast(pl.String) == value
            )
        return x.is_null() | (x.cast(pl.String) == "NaN")

    return pl.all_horizontal(one(**condition) for condition in conditions).fill_null(False)


def assert_exact(table, data, metric="accuracy", weight=None):
    """Filtering by a row's conditions gives its figures."""
    assert table.height
    for row in table.to_dicts():
        inside = selects(row["conditions"], data)
        own, rest = (
            bm.rate_intervals(
                data.filter(side), "y", "p", metrics=metric, weight=weight, weight_kind="sampling"
            ).row(0, named=True)
            for side in (inside, ~inside)
        )
        # Under sampling weights a slice has limits of its own, which another test checks.
        expected = {
            name: own[name] for name in ("n", "value", *([] if weight else ["low", "high"]))
        }
        excess = own["n"] * abs(own["value"] - rest["value"])
        assert_same(row, expected | {"rest_value": rest["value"], "excess": excess})


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("metric", ["accuracy", "recall", "fpr", "ppv", "false_omission_rate"])
def test_a_planted_pair_comes_alone(all_engines, metric, weight):
    table = find(all_engines, DATA, metric=metric, weight=weight, weight_kind="sampling")
    assert [[one["column"] for one in found] for found in table["conditions"]] == [
        ["shop", "amount"]
    ]
    assert_exact(table, DATA, metric, weight)


def test_what_a_finding_says(all_engines):
    assert find(all_engines, DATA).select("slice", "conditions").row(0) == (
        "shop = b and amount > 80",
        [
            {"column": "shop", "value": "b", "low": None, "high": None},
            {"column": "amount", "value": None, "low": 80, "high": math.inf},
        ],
    )
    assert find(all_engines, DATA, FEATURES[::-1])["slice"].item() == "amount > 80 and shop = b"
    assert set(find(all_engines, DATA, depth=1)["slice"]) == {"amount > 80", "shop = b"}


@pytest.mark.further
def test_noise_gives_no_rows(all_engines):
    schema = find(all_engines, DATA).schema
    for data in (rows(0.1), rows(0), rows(1), DATA.clear(), DATA.with_columns(y=None)):
        table = find(all_engines, data)
        assert (table.height, table.schema) == (0, schema)


def test_against_a_search_by_hand(all_engines):
    shop, card = pl.col("shop"), pl.col("card")
    chance = (
        0.05
        + 0.2 * (shop == "a")
        + 0.4 * ((shop == "c") & (card == "x"))
        + 0.3 * (shop == "d") * (card == "z")
    )
    data = rows(chance, 1500).with_columns(tier=pl.col("id") % 2)
    features, wrong = ["shop", "card", "tier"], (data["y"] != data["p"]).to_numpy()
    singles = {f"{f} = {v}": (data[f] == v).to_numpy() for f in features for v in data[f].unique()}
    pairs = [(a, b) for a, b in itertools.combinations(singles, 2) if a[:4] != b[:4]]
    slices = singles | {f"{a} and {b}": singles[a] & singles[b] for a, b in pairs}
    tested = {name: inside for name, inside in slices.items() if inside.sum() >= 125}

    def adjusted(inside, among):
        cells = [[(side & e).sum() for e in (wrong, ~wrong)] for side in (inside, among & ~inside)]
        test = stats.chi2_contingency(cells, correction=False, lambda_="log-likelihood")
        return test.pvalue / 2 * len(tested) if cells[0][0] > test.expected_freq[0, 0] else 1

    kept = {
        name: adjusted(inside, np.ones_like(wrong))
        for name, inside in tested.items()
        if all(
            adjusted(inside, singles[part]) <= 0.05 for part in name.split(" and ") if part != name
        )
    }
    expected = [
        name
        for name in sorted(kept, key=kept.get)
        if kept[name] <= 0.05
        and not any(name in other and kept[other] < kept[name] for other in kept)
    ]
    table = find(all_engines, data, features, min_size=125)
    assert len(expected) > 1
    assert len(tested) < len(slices)
    assert table["slice"].to_list() == expected
    np.testing.assert_allclose(table["p_adjusted"], [kept[name] for name in expected], rtol=1e-9)
    assert set(table["n_tested"]) == {len(tested)}
    assert_same_table(find(all_engines, data, features, min_size=125, top=1), table[:1])


def test_a_pair_must_stand_out_inside_each_parent(all_engines):
    """Errors are 45% in the pair and 17% in the rest of shop a, which is too few rows to tell."""
    cells = [("a", "x", 100, 45), ("a", "y", 12, 2), ("b", "x", 500, 50), ("b", "y", 500, 50)]
    data = pl.concat(
        from_counts(n - errors, 0, errors, 0, shop=shop, card=card)
        for shop, card, n, errors in cells
    )
    pair, parent = (
        stats.chi2_contingency(counts, correction=False, lambda_="log-likelihood").statistic
        for counts in ([[45, 55], [102, 910]], [[47, 65], [100, 900]])
    )
    assert pair > parent
    assert find(all_engines, data, ["shop", "card"])["slice"].to_list() == ["shop = a"]


def test_a_few_values_below_a_heavy_tie(all_engines):
    i = pl.int_range(4000)
    x = pl.when(i < 120).then(-i - 1).when(i >= 2400).then(i).otherwise(0)
    data = pl.select(y=True, p=(i >= 60) & (i % 10 > 0), x=x, huge=i % 60 + 2**62)
    assert find(all_engines, data, ["x", "huge"]).select("slice", "n").rows() == [("x <= -1", 120)]


def test_nulls_among_integers_that_are_all_one_float(all_engines):
    i = pl.int_range(1000)
    data = pl.select(y=True, p=(i >= 60) & (i % 10 > 0), x=pl.when(i >= 100).then(i % 60 + 2**62))
    assert find(all_engines, data, ["x"]).select("slice", "n").rows() == [("x is null", 100)]


def test_a_collation_counts_from_duckdb_2(con):
    query = """
        WITH visits AS (
            SELECT ['WEB', 'web', 'app', 'shop'][i % 4 + 1] COLLATE NOCASE AS channel, true AS y,
                if(i % 4 < 2, i % 3 = 0, i % 21 > 0) AS p
            FROM range(400) AS numbers(i)
        )
        SELECT slice, n, n_tested FROM find_slices(visits, y, p, features := ['channel'])
    """
    apart = {("channel = WEB", 100, 4), ("channel = web", 100, 4)}
    expected = apart if duckdb.__version__.startswith("1.") else {("channel = WEB", 200, 3)}
    assert set(con.execute(query).fetchall()) == expected


def test_runs_of_bins_are_counted_where_cells_are_empty(all_engines):
    """The features follow each other, so many pairs of runs hold no row and are not tested."""
    a, b = np.arange(1000) // 200, (np.arange(1000) + 100) % 1000 // 200
    ones = 5 + np.arange(1000) % 2  # Ten values are cut into bins, at 10, 20, 30 and 40.
    data = pl.DataFrame({"a": 10 * a + ones, "b": 10 * b + ones, "y": True, "p": a > 0})
    runs = [(i, j) for i in range(5) for j in range(i, 5) if (i, j) != (0, 4)]
    of_a, of_b = ([(i <= x) & (x <= j) for i, j in runs] for x in (a, b))
    sizes = [rows.sum() for rows in [*of_a, *of_b, *(x & y for x in of_a for y in of_b)]]
    for min_size in (0, 150):
        table = find(all_engines, data, ["a", "b"], min_size=min_size)
        assert set(table["n_tested"]) == {sum(size >= max(min_size, 1) for size in sizes)}


def test_batches_change_nothing(tables, monkeypatch):
    """In SQL, two features of 1,000 values fill a batch of pairs, and the runs two of clusters."""
    data = rows(0.1 + 0.8 * pl.col("amount") / 100 * pl.col("id") / 500, 3000).with_columns(
        u=(pl.row_index() % 1000).cast(pl.String), v=(pl.row_index() // 3).cast(pl.String)
    )
    options = {"bins": 12, "cluster": "id"}
    features = ["amount", "u", "v", "id"]
    expected = bm.find_slices(data, "y", "p", features=features, **options)
    monkeypatch.setattr(search, "_SLICES_AT_ONCE", 1000)
    monkeypatch.setattr(findings, "_ROWS_AT_ONCE", 500_000)
    assert_same_table(find(tables, data, features, **options), expected)
    assert expected.height


def test_the_worst_range_inside_a_bad_parent(all_engines):
    i, a, x = pl.int_range(4000), pl.col("a"), pl.col("x")
    is_right = pl.when(a > 0).then(i // 4 % 50 > 0).otherwise((x <= 0.8) & (i // 4 % 2 == 0))
    data = pl.select(y=True, a=i % 4, x=i / 4000).with_columns(p=is_right)
    assert find(all_engines, data, ["a", "x"])["slice"].to_list() == ["a = 0", "a = 0 and x > 0.8"]


def test_two_causes_give_two_rows_and_their_proxies_none(all_engines):
    amount = pl.col("amount")
    data = rows(
        0.05 + 0.3 * amount.is_between(20, 60) + 0.2 * (pl.col("card") == "x"), 8000
    ).with_columns(
        copy="card", band=(amount // 25).cast(pl.String), noisy=amount + 30 * pl.col("id") / 500
    )
    # Proxies of the first cause rank above the second, and must not use up `top`.
    table = find(all_engines, data, [*FEATURES, "copy", "band", "noisy"], depth=1, top=2)
    assert_same_table(find(all_engines, data, [*FEATURES, "copy", "band", "noisy"], depth=1), table)
    assert table["slice"].to_list() == ["20 < amount <= 60", "card = x"]


def odd_features():
    """A column in which the amounts over 80 stand apart, and the text that selects them."""
    amount, is_high, nan = pl.col("amount"), pl.col("amount") > 80, math.nan
    high = pl.when(is_high).then
    return [
        (is_high, "x = true"),
        (~is_high, "x = false"),
        (high(pl.lit("it's <b>")).otherwise("shop").cast(pl.Categorical), "x = it's <b>"),
        (high(pl.lit("e")).otherwise("shop").cast(pl.Enum(list("abcde"))), "x = e"),
        (datetime.date(2026, 1, 1) + pl.duration(days=amount // 20), "x = 2026-01-05"),
        ((amount // 20).cast(pl.UInt8), "x = 4"),
        ((amount // 20).cast(pl.Int64) + 2**62, f"x = {2**62 + 4}"),
        ((amount // 20 / 10).cast(pl.Float32), "x = 0.4"),
        (high(pl.lit(None)).otherwise(pl.lit("same")), "x is null"),
        (high(pl.when("y").then(nan)).otherwise(amount), "x is null or NaN"),
        (high(-math.inf).otherwise(amount), "x = -inf"),
        (high(math.inf).otherwise(amount), "x > 100"),
        (high(-amount).when(pl.col("id") < 9).then(-math.inf).otherwise(amount), "-inf < x <= 0"),
        (pl.when(~is_high).then(0).otherwise(amount - 79), "x > 0"),
        (pl.when(~is_high).then(500).otherwise(amount), "x <= 100"),
        (pl.when(is_high).then(amount), "x > -inf"),
        (high(datetime.time(1, 0, 0, 500_000)).otherwise(datetime.time(1)), "x = 01:00:00.5"),
        (amount.ceil().cast(pl.Int16), "x > 80"),
        (amount.ceil().cast(pl.Decimal(9, 2)), "x > 80"),
        ((amount.ceil() / 100).cast(pl.Float32), "x > 0.8"),
        (amount * 1e-20, "x > 8e-19"),
        (amount * -1e300, "x <= -8e+301"),
    ]


@pytest.mark.parametrize(("feature", "text"), odd_features(), ids=range(len(odd_features())))
@pytest.mark.thorough
def test_features_of_every_kind(all_engines, feature, text):
    data = rows(0.05 + 0.4 * (pl.col("amount") > 80)).with_columns(x=feature, same=1.5, none=None)
    table = find(all_engines, data, ["same", "x", "none"])
    assert table["slice"].to_list() == [text]
    assert_exact(table, data)


def test_features_of_any_name(all_engines):
    names = [
        "w",
        "cell",
        "levels",
        "is_error",
        "weight",
        "features",
        "x",
        "a b",
        "^s$",
        'q"',
        "bins",
        "unit",
    ]
    data = DATA.select("y", "p", *(pl.col("amount").alias(name) for name in names))
    assert find(all_engines, data, names, depth=1)["slice"].to_list() == ["w > 80"]


def test_whole_weights_are_repeats_and_order_is_irrelevant(all_engines):
    data = DATA.with_columns(k=pl.col("k") * (1 + (pl.col("amount") > 50)))
    weighted = find(all_engines, data, weight="k", weight_kind="frequency", bins=7)
    shuffled = repeated(data).sample(fraction=1, shuffle=True, seed=0)
    assert weighted.height
    assert_same_table(weighted, find(all_engines, shuffled, bins=7), check_dtypes=False)


def test_one_heavy_error_is_no_finding(all_engines):
    is_heavy = pl.row_index() == 0
    data = rows(0.005 + is_heavy).with_columns(w=pl.when(is_heavy).then(25).otherwise(1))
    assert find(all_engines, data, weight="w", weight_kind="frequency").height
    assert find(all_engines, data, weight="w", weight_kind="sampling").is_empty()


def sampled(**shops):
    """Each shop's numbers of errors and of other rows, and the sampling weight of each kind."""
    return pl.concat(
        from_counts(others, 0, errors, 0, shop=shop).with_columns(
            w=pl.when(pl.col("y") == pl.col("p")).then(other_weight).otherwise(error_weight)
        )
        for shop, (errors, others, error_weight, other_weight) in shops.items()
    )


@pytest.mark.parametrize(
    "shops",
    [
        {"a": (40, 0, 1, 10), "b": (1800, 200, 1, 10)},
        {"a": (200, 1800, 10, 1), "b": (0, 40, 10, 1)},
    ],
    ids=["no heavy row inside", "no heavy error outside"],
)
def test_missing_a_few_heavy_rows_is_no_finding(all_engines, shops):
    """A tenth of the rows are heavy, so 40 rows have none by a chance of 1.5%."""
    options = {"weight": "w", "weight_kind": "sampling", "confidence": 0.99}
    assert find(all_engines, sampled(**shops), ["shop"], **options).is_empty()


def test_a_light_stratum_is_judged_by_its_own_weights(all_engines):
    data = sampled(a=(60, 140, 1, 1), b=(200, 1800, 100, 100))
    (row,) = find(all_engines, data, ["shop"], weight="w", weight_kind="sampling").to_dicts()
    low, high = proportion_confint(140, 200, method="wilson")
    assert_same(row, {"slice": "shop = a", "n": 200.0, "low": low, "high": high})


def test_limits_under_sampling_weights(all_engines):
    data = sampled(a=(600, 20, 1, 10), b=(1000, 1000, 1, 10))
    (row,) = find(all_engines, data, ["shop"], weight="w", weight_kind="sampling").to_dicts()
    missed = 10 - (600 + 20 * 10**2) / (600 + 20 * 10)
    weights = np.repeat([1, 10, missed], [600, 20, 3])
    is_right = np.arange(623) >= 600
    share = np.average(is_right, weights=weights)
    variance = np.sum((weights * (is_right - share)) ** 2) / weights.sum() ** 2
    size = share * (1 - share) / variance
    low, high = proportion_confint(0.25 * size, size, method="wilson")
    assert_same(row, {"value": 0.25, "low": low, "high": high})


def test_clusters(all_engines):
    people = repeated(rows(0.2, 300).with_row_index("person").with_columns(k=20))
    assert find(all_engines, people).height
    assert find(all_engines, people, cluster="person").is_empty()

    (row,) = find(all_engines, DATA, cluster="id").to_dicts()
    inside, is_right = (
        DATA.select(one).to_series().to_numpy() for one in (IS_PLANTED, pl.col("y") == pl.col("p"))
    )
    share = Share.of(is_right, inside * 1.0, cluster=DATA["id"].to_numpy())
    assert_same(
        row,
        {
            "low": share.low,
            "high": share.high,
            "n_clusters": DATA.filter(IS_PLANTED)["id"].n_unique(),
        },
        1e-6,
    )
    assert row["p_adjusted"] > find(all_engines, DATA)["p_adjusted"].item()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["shop", "nope"]}, "nope"),
        ({"features": []}, "features must name from 1 to 50"),
        (
            {"features": [f"f{k}" for k in range(51)]},
            "features must name from 1 to 50 columns, not 51",
        ),
        ({"features": ["shop", "shop"]}, "features names .* twice"),
        ({"features": ["shop", "serial"]}, "'serial' has more than 1,000 categories"),
        ({"features": ["listed"]}, "features must hold .* 'listed' is"),
        ({"metric": "prevalence"}, "metric must be one of 'tpr'"),
        ({"metric": "f1"}, "metric must be one of"),
        ({"bins": 21}, "bins must be a whole number from 2 to 20"),
        ({"depth": 3}, "depth must be"),
        ({"top": 0}, "top must be"),
        ({"min_size": -1}, "min_size must be"),
        ({"confidence": 5}, "confidence must be"),
        ({"weight": "w"}, "needs weight_kind"),
        ({"cluster": "gaps"}, "cluster contains null"),
        ({"threshold": 0.5}, "y_pred must be numeric"),
    ],
)
def test_bad_input(tables, options, message):
    data = rows(0.1).with_columns(
        *(pl.lit(1).alias(f"f{k}") for k in range(51)),
        serial=pl.row_index().cast(pl.String),
        listed=pl.concat_list("k"),
        gaps=pl.when("y").then("id"),
    )
    with pytest.raises(ERRORS, match=message):
        find(tables, data, **options)
