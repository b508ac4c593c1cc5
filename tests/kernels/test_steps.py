"""Weighted rows give the same areas and curves whether they are sorted packed or as structs."""

import numpy as np
import polars as pl
import pytest
from engines import assert_same_table
from samples import synthetic
from scipy.stats import rankdata
from sklearn import metrics

import binmetrics as bm
from binmetrics._kernels import ties


@pytest.fixture(params=[0, 10**9], ids=["packed", "as structs"])
def _each_way(request, monkeypatch):
    monkeypatch.setattr(ties, "tally_pays", lambda frame, keys: False)
    monkeypatch.setattr(ties, "_FEWEST_ROWS", request.param)


@pytest.mark.usefixtures("_each_way")
@pytest.mark.parametrize("prevalence", [0.05, 0.9])
@pytest.mark.parametrize("scale", [1e-280, 1, 1e280])
def test_awkward_rows_agree_with_scikit_learn(prevalence, scale):
    random = np.random.default_rng(0)
    s = random.choice([-np.inf, -0.0, 0.0, np.inf, *random.normal(size=20)], 400)
    y, w = random.random(400) < prevalence, random.choice([0, 1e-9, 0.5, 3], 400)
    incomplete = pl.DataFrame({"y": [None, True, False], "s": [1, None, 1], "w": [1, 1, None]})
    data = pl.DataFrame({"y": y, "s": s, "w": w * scale})
    data = pl.concat([data, incomplete], how="vertical_relaxed")
    ranks = rankdata(s)  # scikit-learn refuses infinite scores.
    expected = [
        area(y, ranks, sample_weight=w)
        for area in (metrics.roc_auc_score, metrics.average_precision_score)
    ]
    areas = data.select(area("y", "s", weight="w") for area in (bm.roc_auc, bm.average_precision))
    table = bm.auc_table(data.lazy(), "y", "s", weight="w").collect()
    assert areas.row(0) == pytest.approx(expected)
    assert table.select(areas.columns).row(0) == pytest.approx(expected)
    assert table["n_missing"].item() == 3
    fpr, tpr, _ = metrics.roc_curve(y, ranks, sample_weight=w, drop_intermediate=False)
    curve = bm.roc_curve(data, "y", "s", weight="w")
    np.testing.assert_allclose(curve.select("fpr", "tpr").to_numpy(), np.c_[fpr, tpr], atol=1e-12)


def test_an_interval_under_sampling_weights_is_the_same_packed(monkeypatch):
    data = synthetic()
    options = {"weight": "w", "weight_kind": "sampling"}
    from_structs = bm.auc_interval(data, "y", "s", **options)
    monkeypatch.setattr(ties, "tally_pays", lambda frame, keys: False)
    monkeypatch.setattr(ties, "_FEWEST_ROWS", 0)
    assert_same_table(bm.auc_interval(data, "y", "s", **options), from_structs)


@pytest.mark.parametrize("source", ["few", "stream"])
@pytest.mark.parametrize("call", ["auc_table", "operating_point"])
def test_sql_never_compares_each_row_with_every_step(con, source, call):
    """DuckDB would, if it expected few rows, as it does of a stream or after a filter."""
    rows = pl.DataFrame({"y": [1, 0], "s": [1, 0], "w": 1.0, "g": 1}).to_arrow()
    con.register("few", rows)
    con.register("stream", rows.to_reader())
    query = f"EXPLAIN (FORMAT JSON) FROM {call}({source}, y, s, by := ['g'], weight := w)"
    assert "ASOF_JOIN" in con.execute(query).fetchall()[0][1]


@pytest.mark.parametrize(
    "keys",
    [
        "[NULL, NULL, 1, 2]",
        "[NULL::INTEGER, NULL, NULL, NULL]",
        "[0.0::DOUBLE, -0.0::DOUBLE, 'NaN'::DOUBLE, NULL]",
        "[INTERVAL 1 MONTH, INTERVAL 30 DAY, INTERVAL 1 DAY, NULL]",
        "[[], [NULL], [1], NULL]",
        "['web' COLLATE NOCASE, 'WEB', 'app', NULL]",
    ],
)
def test_sql_weights_stay_with_the_segment_that_group_by_gives(con, keys):
    con.register("given", synthetic().select("y", "s", "w").drop_nulls().with_row_index("i"))
    con.execute(
        f"CREATE OR REPLACE TEMP TABLE keyed AS SELECT *, {keys}[i % 4 + 1] AS g FROM given"
    )
    groups = con.sql("SELECT list(y), list(s), list(w) FROM keyed GROUP BY g ORDER BY g").fetchall()
    expected = [metrics.roc_auc_score(y, s, sample_weight=w) for y, s, w in groups]
    areas = con.sql("SELECT roc_auc FROM auc_table(keyed, y, s, by := ['g'], weight := w)")
    assert areas.pl()["roc_auc"].to_list() == pytest.approx(expected)
