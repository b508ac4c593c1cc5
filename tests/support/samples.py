"""Synthetic rows for the tests: `y` label, `s` score, `p` prediction, `w` weight, `g` segment."""

import numpy as np
import polars as pl
import pytest

_MESSY_VALUES = [
    [0, 1, 0, 1, 0, 1, None],
    [*range(-3, 6), None],
    [0, 0.1, 0.3, 1, 1, 2.5, 7, None],
]


def synthetic(n=300, seed=0, segments=("a", "b", "c")):
    """Tied scores in [0, 1], a second model (`s2`, `p2`), whole weights `k` and clusters `id`."""
    random = np.random.default_rng(seed)
    y = random.random(n) < 0.4
    s, s2 = (1 / (1 + np.exp(0.5 - skill * y - random.normal(size=n))) for skill in (1.2, 0.6))
    return pl.DataFrame(
        {
            "g": random.choice(segments, n),
            "y": y,
            "s": s.round(2),
            "s2": s2.round(2),
            "p": s >= 0.5,
            "p2": s2 >= 0.5,
            "w": random.lognormal(size=n),
            "k": random.integers(0, 4, n),
            "cohort": random.choice(["u", "v", "x"], n, p=[0.7, 0.2, 0.1]),
            "id": random.zipf(1.3, n) % 25,
        }
    )


def messy(seed, segments=15):
    """Ties, nulls, zero weights, small and one-class segments, and column types by the seed."""
    random = np.random.default_rng(seed)
    names = [None, *(f"segment {i}" for i in range(1, segments))]
    rows = [
        (name, *(choices[random.integers(len(choices))] for choices in _MESSY_VALUES))
        for name in names
        for _ in range(random.choice([1, 2, 4, 8, 16, 32]))
    ]
    schema = {"g": pl.String, "y": pl.Int8, "s": pl.Int8, "w": pl.Float64}
    label_type = [pl.Boolean, pl.UInt8, pl.Int64, pl.Float32][seed % 4]
    score_type = [pl.Float64, pl.Float32, pl.Int32, pl.Decimal(9, 2)][seed % 4]
    frame = pl.DataFrame(rows, schema, orient="row").sample(fraction=1, shuffle=True, seed=seed)
    return frame.cast({"y": label_type, "s": score_type})


on_messy_frames = pytest.mark.parametrize("data", [messy(seed) for seed in range(4)], ids=range(4))


def usable_segments(data, weight):
    """The labels, scores and weights of each segment's usable rows, in result order."""
    for (name,), rows in data.sort("g", nulls_last=True).group_by("g", maintain_order=True):
        rows = rows.with_columns(w=pl.col(weight) if weight else 1.0)
        rows = rows.drop_nulls(["y", "s"]).filter(pl.col("w") > 0)
        yield name, *(rows[column].cast(pl.Float64).to_numpy() for column in "ysw")


def from_counts(tp, fp, fn, tn, **constants):
    cells = pl.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "k": [tp, fp, fn, tn]})
    return repeated(cells).with_columns(**{k: pl.lit(v) for k, v in constants.items()})


def repeated(data):
    """Each row `k` times."""
    return data[np.repeat(np.arange(data.height), data["k"])]


def ratings():
    """Hanley and McNeil (1982), Radiology 143: ratings 1 to 5 of 109 CT images."""
    counts = [33, 6, 6, 11, 2, 3, 2, 2, 11, 33]
    return pl.DataFrame({"y": [0] * 5 + [1] * 5, "s": [1, 2, 3, 4, 5] * 2, "k": counts})


def compas():
    """ProPublica's published counts (2016), at a decile score of 5 or more."""
    return pl.concat(
        [
            from_counts(1369, 805, 532, 990, g="African-American"),
            from_counts(505, 349, 461, 1139, g="Caucasian"),
        ]
    )


def with_auc(g, right, wrong):
    """Two equal classes with scores of 0 or 1, so that the AUC is the share of right ones."""
    return from_counts(right, wrong, wrong, right, g=g).with_columns(s="p")
