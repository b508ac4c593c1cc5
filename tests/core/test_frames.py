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
    assert (result["month"][0], result["n"][0]) == (pd.Timestamp("2026-03-01"), DATA["s"].count())
    with pytest.raises(ValueError, match=r"by names 'gg', which is not among the columns .*'g'"):
        bm.rate_table(frame, "y", "p", by="gg")
