import datetime
import itertools
import math

import numpy as np
import polars as pl
import pytest
from engines import ERRORS, assert_same, assert_same_table
from oracles import Share
from samples import from_counts, repeated
from scipy import stats

import binmetrics as bm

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
        expected = {name: own[name] for name in ("n", "value", "low", "high")}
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
    table = find(all_engines, data, [*FEATURES, "copy", "band", "noisy"], depth=1)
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
