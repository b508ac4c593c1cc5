"""`confusion_cell` names each row's cell."""

import math

import polars as pl
import pytest
from engines import ERRORS

import binmetrics as bm

ROWS = {
    "y": [1, 0, 1, 0, None, 1],
    "s": [0.5, 0.6, 0.4, 0.2, 0.9, None],
    "p": [1, 1, 0, 0, 1, None],
}


@pytest.mark.parametrize(("column", "threshold"), [("s", 0.5), ("p", None)])
def test_each_row_gets_its_cell(engine, column, threshold):
    cells = engine.aggregate("confusion_cell", ROWS, "y", column, threshold=threshold)
    assert cells["confusion_cell"].to_list() == ["tp", "fp", "fn", "tn", None, None]


def test_both_engines_have_the_same_enum(con):
    cells = ["tp", "fp", "fn", "tn"]
    assert con.sql("SELECT enum_range(confusion_cell(1, 0))").fetchall() == [(cells,)]
    grouped = pl.DataFrame(ROWS).group_by(bm.confusion_cell("y", "p")).len()
    assert grouped.schema["confusion_cell"] == pl.Enum(cells)


@pytest.mark.parametrize(
    ("y", "s", "threshold", "message"),
    [(2, 0.5, 0.5, "y_true must"), (1, 0.5, None, "pass a threshold"), (1, math.nan, 0.5, "NaN")],
)
def test_bad_rows(engine, y, s, threshold, message):
    with pytest.raises(ERRORS, match=message):
        engine.aggregate("confusion_cell", {"y": [y], "s": [s]}, "y", "s", threshold=threshold)
