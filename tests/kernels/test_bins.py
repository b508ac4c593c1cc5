"""Counts at given thresholds come from bins, and agree with a count of the rows."""

import math

import numpy as np
import pytest
from engines import assert_same
from samples import messy, usable_segments


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("count", [1, 2, 7, 8, 9, 64])
def test_any_number_of_thresholds(tables, weight, count):
    """A binary search goes wrong next to a power of two."""
    data = messy(count, segments=4)
    thresholds = [2.0, -math.inf, *np.linspace(-3.5, 5, 61).tolist(), math.inf][:count]
    expected = [
        (
            g,
            cut,
            *(
                float(w[(y == label) & ((s >= cut) == flag)].sum())
                for flag in (1, 0)
                for label in (1, 0)
            ),
        )
        for g, y, s, w in usable_segments(data, weight)
        for cut in sorted(set(thresholds), reverse=True)
        if len(y)
    ]
    options = {"by": "g", "weight": weight, "thresholds": thresholds}
    table = tables.table("threshold_table", data, "y", "s", **options)
    assert_same(table[:, :6].rows(), expected)
