import datetime
import itertools

import polars as pl
import pytest
from catalog import TABLES, call, split_by
from engines import ERRORS, assert_same, assert_same_table
from samples import synthetic


def test_a_null_key_is_a_segment_and_comes_last(engine):
    data = {
        "g": ["n", "n", None, None, "s", "s"],
        "y": [1, 0, 1, 1, 1, 0],
        "s": [0.9, 0.2, 0.8, 0.1, 0.3, 0.7],
    }
    table = engine.table("rate_table", data, "y", "s", threshold=0.5, by="g")
    assert table.select("g", "tpr").rows() == [("n", 1), ("s", 0), (None, 0.5)]


@pytest.mark.parametrize("name", ["rate_table", "auc_table"])
@pytest.mark.parametrize("weight", [None, "w"])
def test_a_segment_without_usable_rows_keeps_its_row(engine, name, weight):
    data = {"g": ["a", "b", "b"], "y": [1, None, 0], "s": [0.5, 0.5, None], "w": [1, 1, 1]}
    table = call(engine, name, data, by="g", weight=weight)
    assert_same(table, {"g": ["a", "b"], "n": [1, 0], "n_missing": [0, 2]})


@pytest.mark.parametrize("name", TABLES)
def test_keys_keep_their_order_and_types(engine, name):
    day = pl.when("p2").then(datetime.date(2026, 1, 1))
    data = synthetic().with_columns(day=day, number=(pl.col("k") % 2).cast(pl.Int16))
    by = ["number", "day", "g"]
    keys = call(engine, name, data, **split_by(name, by))[:, :3]
    assert keys.schema == data.select(by).schema
    assert_same_table(
        keys.unique(maintain_order=True), data.select(by).unique().sort(by, nulls_last=True)
    )


@pytest.mark.parametrize("name", TABLES)
def test_no_rows_no_segments(engine, name):
    assert call(engine, name, synthetic().clear(), **split_by(name, "g")).is_empty()


WORKING_NAMES = [
    "segment",
    "shape",
    "label",
    "score",
    "w",
    "by 0",
    "y_pred",
    "problem",
    "place",
    "c",
]


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("key", ["a 'b' \"c\"", "^g.*$", "*", "data", *WORKING_NAMES])
def test_any_name_can_be_a_segment(engine, name, key):
    data = synthetic(60).drop("w")
    expected = call(engine, name, data, **split_by(name, "g")).rename({"g": key})
    assert_same_table(call(engine, name, data.rename({"g": key}), **split_by(name, key)), expected)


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
def test_a_segment_cannot_be_named_after_an_output(engine, name):
    data = synthetic(30)
    for output in call(engine, name, data, **split_by(name, "g")).columns:
        if output not in ("g", "cohort"):
            with pytest.raises(ERRORS, match=f"'{output}', which is also an output column"):
                call(engine, name, data.rename({"g": output}), **split_by(name, output))


@pytest.mark.parametrize(
    ("by", "message"), [("nope", "nope"), (["g", "g"], "twice"), ("g.*", r"g\.\*")]
)
def test_bad_by(engine, by, message):
    with pytest.raises(ERRORS, match=message):
        call(engine, "rate_table", synthetic(), by=by)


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
def test_a_null_inside_a_key_comes_last_too(engine, name, keys):
    data = pl.DataFrame({"g": keys, "y": 1, "s": 0.5}).reverse()
    table = call(engine, name, data, by="g")
    assert [key for key, _ in itertools.groupby(table["g"].to_list())] == keys
    if name == "disparities":
        assert table["is_reference"][0]
