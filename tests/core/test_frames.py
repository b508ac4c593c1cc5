"""pandas frames and Arrow streams, as arguments of the tables."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from calls import TABLES
from engines import assert_same_table
from samples import synthetic

import binmetrics as bm

DATA = synthetic().with_columns(pl.when(pl.col("w") > 0.3).then("s"))
OTHERS = {
    "bootstrap": lambda data: bm.bootstrap(data, bm.f1("y", "p"), cluster="id", replicates=20),
    "find_slices": lambda data: bm.find_slices(data, "y", "p", features=iter(["g", "k"])),
    "check_limits": lambda data: bm.check_limits(data, "y", "p", require="tpr>0.5", by="g"),
}


def table(name, data):
    if name in OTHERS:
        return OTHERS[name](data)
    columns, options = TABLES[name]
    return getattr(bm, name)(data, *columns, by="g", **options)


@pytest.mark.parametrize("name", [*TABLES, *OTHERS])
def test_pandas_gives_pandas_whatever_its_other_columns_hold(name):
    frame = DATA.to_pandas().assign(unused=[{1}, "a", 2.5] * 100)
    frame[7] = 1j
    assert frame["s"].isna().any()
    pd.testing.assert_frame_equal(table(name, frame), table(name, DATA).to_pandas())


def test_arrow_streams_give_polars():
    odd = pa.UnionArray.from_sparse(pa.array(np.zeros(300, "int8")), [pa.array(np.ones(300))])
    arrow = DATA.to_arrow()
    relation = duckdb.from_arrow(arrow).project("*, union_value(a := 1) AS unused")
    for stream in (arrow.append_column("unused", odd), relation, arrow.to_reader()):
        assert_same_table(table("auc_table", stream), table("auc_table", DATA))


def test_expressions_periods_and_misspelt_names():
    frame = DATA.to_pandas().assign(month=pd.Period("2026-03"))
    result = bm.rate_table(frame, "y", pl.col("^s$") > pl.col("s2"), by="month")
    assert (result["month"][0], result["n"][0]) == (pd.Period("2026-03"), DATA["s"].count())
    with pytest.raises(ValueError, match=r"by names 'gg', which is not among the columns .*'g'"):
        bm.rate_table(frame, "y", "p", by="gg")


def test_a_category_of_codes_is_never_binned_as_a_number():
    """Ten of 40 equal codes are emptied into ten others. An empty code counts as half a row."""
    before = np.repeat(np.arange(100, 140), 100)
    codes = pd.Categorical([*before, *(before + (before % 4 == 1))])
    frame = pd.DataFrame({"month": np.repeat([1, 2], 4000), "code": codes})
    psi = 10 * (100 * np.log(2) + 99.5 * np.log(200)) / 4000
    options = {"by": "month", "reference": 1}
    assert bm.score_drift(frame, "code", **options)["psi"][1] == pytest.approx(psi)
    gate = bm.check_limits(frame, None, "code", require="psi<=0.1", **options)
    assert gate["verdict"][1] == "breached"
    frame = frame.assign(y=True, p=frame["code"] != 102)
    worst = bm.find_slices(frame, "y", "p", features="code")["slice"][0]
    assert worst == "code = 102"
    found = bm.report(frame, label="y", pred="p", search="code").findings
    assert found["cohort"].to_list() == [worst]


def test_categories_of_labels_and_grades_are_still_numbers():
    frame = pd.DataFrame({"y": [1, 0, 1, 0, None], "s": [40, 30, 20, 5, 7]}, dtype="category")
    assert bm.auc_table(frame, "y", "s")["roc_auc"][0] == 0.75


KEYS = {
    "bands": pd.cut([15, 5, 150], [0, 10, 100, 1000]),
    "intervals": pd.arrays.IntervalArray.from_tuples([(10, 100), (2, 10), (100, 1000)]),
    "periods": pd.array(["2026-02", "2026-01", "2026-03"], "period[M]"),
    "ordered": pd.Categorical(["mid", "low", "high"], ["low", "mid", "high"], ordered=True),
    "codes": pd.Categorical([10, 9, 11]),
    "large integers": pd.array([2**60 + 1, 2**60, 2**60 + 2], "Int64"),
    "offsets": pd.to_datetime([f"2026-01-0{day}T01:00+05:30" for day in (2, 1, 3)]).array,
    "numbers and text": pd.array(["a", 1, "b"], object),
}


@pytest.mark.parametrize("kind", KEYS)
def test_keys_come_back_in_their_type_and_order(kind):
    """The first key is the middle one, and it has twice the recall of the least."""
    keys = KEYS[kind].take([0, 0, 1, 1, 2, -1], allow_fill=True)
    frame = pd.DataFrame({"g": keys, "y": 1, "p": [1, 1, 1, 0, 0, 1]})
    least = KEYS[kind][1]
    for reference in (least, {"g": least}):
        gaps = bm.disparities(frame, "y", "p", by="g", reference=reference, metrics="tpr")
        expected = pd.Series(KEYS[kind].take([1, 0, 2, -1], allow_fill=True), name="g")
        pd.testing.assert_series_equal(gaps["g"], expected)
        assert gaps["ratio"].tolist() == [1, 2, 0, 2]
    assert bm.fairness_summary(frame, "y", "p", by="g")["lowest"][0] == {"g": KEYS[kind][2]}
    assert bm.score_drift(frame[:5], "g", by="p", reference=0)["psi"][1] >= 0
    report = bm.report(frame, label="y", pred="p", by="g", reference={"g": least}, search="g")
    assert report.table["tpr"].to_list()[1:] == [0.5, 1, 0, 1]


def test_the_row_for_all_the_data_keeps_large_integers_apart():
    frame = pd.DataFrame({"g": [2**60, 2**60 + 1], "y": 1, "p": 1})
    gate = bm.check_limits(frame, "y", "p", require="tpr>0", by="g")
    assert gate["g"].tolist() == [pd.NA, 2**60, 2**60 + 1]


def test_columns_that_are_named_by_integers():
    frame = pd.DataFrame([[1, 4, 7], [0, 3, 7], [1, 2, 7], [0, 1, 7]])
    assert bm.auc_table(frame, 0, 1, by=2)[[2, "roc_auc"]].to_numpy().tolist() == [[7, 0.75]]
    assert bm.rate_table(frame, 0, 1, threshold=2)["fp"][0] == 1
    report = bm.report(frame, label=0, score=1, by=[2], reference={2: 7})
    assert report.table["roc_auc"][0] == 0.75


def test_sparse_and_mixed_columns():
    frame = pd.DataFrame({"y": pd.arrays.SparseArray([1, 0, 1, 0]), "s": [4, 3, 2, 1]})
    assert bm.auc_table(frame, "y", "s")["roc_auc"][0] == 0.75
    with pytest.raises(TypeError, match="The column 'risk' cannot be read"):
        bm.auc_table(frame.assign(risk=[0.1, "high", 0.2, 0.3]), "y", "risk")
