import numpy as np
import pytest
from engines import ERRORS, assert_same
from samples import messy, synthetic, usable_segments


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        *(
            (name, {"bins": bins}, "bins must be")
            for name in ("gains_table", "calibration_curve")
            for bins in (0, 2.5)
        ),
        (
            "calibration_table",
            {"strategy": "equal"},
            "strategy must be one of 'uniform', 'quantile'",
        ),
    ],
)
def test_bad_arguments(tables, name, options, message):
    with pytest.raises(ERRORS, match=message):
        tables.table(name, synthetic(), "y", "s", **options)


def test_gains_by_hand(tables):
    data = {"y": [1, 1, 0, 1, 0, 0, 0, 1], "s": [9, 8, 7, 7, 7, 7, 2, 1]}
    expected = {
        "bin": [1, 2, 4],
        "threshold": [8, 7, 1],
        "n": [2, 4, 2],
        "positives": [2, 1, 1],
        "positive_rate": [1.0, 0.25, 0.5],
        "lift": [2.0, 0.5, 1.0],
        "cumulative_share": [0.25, 0.75, 1.0],
        "cumulative_gain": [0.5, 0.75, 1.0],
        "cumulative_lift": [2.0, 1.0, 1.0],
    }
    table = tables.table("gains_table", data, "y", "s", bins=4)
    assert table.columns == list(expected)
    assert_same(table, expected)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    ("data", "bins"), [(messy(0), 1), (messy(1), 3), (messy(2), 10), (messy(3), 4)]
)
def test_gains_by_definition(tables, data, weight, bins):
    expected = []
    for g, y, s, w in usable_segments(data, weight):
        numbers = np.array([int(w[s > one].sum() / w.sum() * bins + 1e-9) + 1 for one in s])
        for number in np.unique(numbers):
            here, so_far = numbers == number, numbers <= number
            gain = (w * y)[so_far].sum() / (w * y).sum() if y.any() else None
            row = {"g": g, "bin": number, "threshold": s[here].min(), "n": w[here].sum()}
            expected.append(row | {"positives": (w * y)[here].sum(), "cumulative_gain": gain})
    table = tables.table("gains_table", data, "y", "s", by="g", weight=weight, bins=bins)
    assert_same(table.to_dicts(), expected)
