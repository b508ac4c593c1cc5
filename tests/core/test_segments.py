import datetime
import itertools

import polars as pl
import pytest
from calls import TABLES, call, split_by
from engines import ERRORS, assert_same, assert_same_table
from samples import synthetic


def test_a_null_key_is_a_segment_and_comes_last(tables):
    data = {
        "g": ["n", "n", None, None, "s", "s"],
        "y": [1, 0, 1, 1, 1, 0],
        "s": [0.9, 0.2, 0.8, 0.1, 0.3, 0.7],
    }
    table = tables.table("rate_table", data, "y", "s", threshold=0.5, by="g")
    assert table.select("g", "tpr").rows() == [("n", 1), ("s", 0), (None, 0.5)]


@pytest.mark.parametrize("name", ["rate_table", "auc_table"])
@pytest.mark.parametrize("weight", [None, "w"])
def test_a_segment_without_usable_rows_keeps_its_row(tables, name, weight):
    data = {"g": ["a", "b", "b"], "y": [1, None, 0], "s": [0.5, 0.5, None], "w": [1, 1, 1]}
    table = call(tables, name, data, by="g", weight=weight)
    assert_same(table, {"g": ["a", "b"], "n": [1, 0], "n_missing": [0, 2]})


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.thorough
def test_keys_keep_their_order_and_types(tables, name):
    day = pl.when("p2").then(datetime.date(2026, 1, 1))
    data = synthetic().with_columns(day=day, number=(pl.col("k") % 2).cast(pl.Int16))
    by = ["number", "day", "g"]
    keys = call(tables, name, data, **split_by(name, by))[:, :3]
    assert keys.schema == data.select(by).schema
    assert_same_table(
        keys.unique(maintain_order=True), data.select(by).unique().sort(by, nulls_last=True)
    )


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.thorough
def test_no_rows_no_segments(tables, name):
    assert call(tables, name, synthetic().clear(), **split_by(name, "g")).is_empty()


ODD_NAMES = ["a 'b' \"c\"", "^g.*$", "*", "data", "segment", "shape", "label", "score", "w", "by 0"]
ODD_NAMES += ["y_pred", "problem", "place", "c", "r", "types", "stratum"]


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.thorough
def test_any_names_can_be_segments(tables, name):
    data = synthetic(60).drop("w")

    def with_copies(table):
        return table.with_columns(pl.col("g").alias(key) for key in ODD_NAMES).drop("g")

    expected = with_copies(call(tables, name, data, **split_by(name, "g")))
    actual = call(tables, name, with_copies(data), **split_by(name, ODD_NAMES))
    assert sorted(actual.columns) == sorted(expected.columns)
    assert_same(actual.to_dicts(), expected.to_dicts())


@pytest.mark.parametrize("name", ["rate_table", "disparities"])
@pytest.mark.thorough
def test_any_name_can_be_the_only_segment(tables, name):
    data = synthetic(60).drop("w")
    expected = call(tables, name, data, by="g")
    for key in ODD_NAMES:
        actual = call(tables, name, data.rename({"g": key}), by=key)
        assert_same_table(actual, expected.rename({"g": key}))


@pytest.mark.parametrize(
    "names",
    [
        ("weight", "threshold", "y_true"),
        ("y_score", "y_true", "by"),
        ("c", "x", "t"),
        ("a b", "^s$", "'"),
    ],
)
def test_any_name_can_be_an_input(engine, names):
    data = synthetic(60).select("y", "s", "w")
    renamed, (y, s, w) = data.rename(dict(zip("ysw", names, strict=True))), names
    for name, options in [("rate_table", {"threshold": 0.5}), ("auc_table", {}), ("pr_curve", {})]:
        expected = engine.table(name, data, "y", "s", weight="w", **options)
        assert_same_table(engine.table(name, renamed, y, s, weight=w, **options), expected)
    expected = engine.value("mcc", data, "y", "s", threshold=0.5, weight="w")
    assert_same(engine.value("mcc", renamed, y, s, threshold=0.5, weight=w), expected)
    assert_same(engine.value("gini", renamed, y, s), engine.value("gini", data, "y", "s"))


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.thorough
def test_a_segment_cannot_be_named_after_an_output(engine, name):
    data = synthetic(30)
    columns = call(engine, name, data, **split_by(name, "g")).columns
    outputs = [column for column in columns if column not in ("g", "cohort", "cost")]
    data = data.with_columns(pl.col("g").alias(output) for output in outputs)
    with pytest.raises(ERRORS, match="which is also an output column") as refusal:
        call(engine, name, data, **split_by(name, outputs))
    assert all(f"'{output}'" in str(refusal.value) for output in outputs)


@pytest.mark.parametrize(
    ("by", "message"), [("nope", "nope"), (["g", "g"], "twice"), ("g.*", r"g\.\*")]
)
def test_bad_by(tables, by, message):
    with pytest.raises(ERRORS, match=message):
        call(tables, "rate_table", synthetic(), by=by)


@pytest.mark.parametrize(
    "name", ["rate_table", "roc_curve", "calibration_curve", "tally", "disparities"]
)
@pytest.mark.parametrize(
    "keys",
    [
        [{"u": 0}, {"u": 1}, {"u": None}, None],
        [[1], [1, 2], [1, None], [None], None],
        [{"u": [{"v": 1}]}, {"u": [{"v": None}]}, {"u": [None]}, {"u": None}],
    ],
    ids=["struct", "list", "deep"],
)
def test_a_null_inside_a_key_comes_last_too(tables, name, keys):
    data = pl.DataFrame({"g": keys, "y": 1, "s": 0.5}).reverse()
    table = call(tables, name, data, by="g")
    assert [key for key, _ in itertools.groupby(table["g"].to_list())] == keys
    if name == "disparities":
        assert table["is_reference"][0]
