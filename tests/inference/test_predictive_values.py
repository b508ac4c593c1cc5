"""Intervals of the predictive values at a stated prevalence, and the gate on them."""

import numpy as np
import polars as pl
import pytest
from engines import ERRORS, assert_same, assert_same_table
from samples import synthetic

import binmetrics as bm
from benchmarks import units

DATA = synthetic(2000).with_columns(large=pl.row_index() // 5)
COUNTED = {"weight": "n", "weight_kind": "frequency"}


def counted(tp, fn, fp, tn, **more):
    cells = pl.DataFrame({"tp": tp, "fn": fn, "fp": fp, "tn": tn, **more}).with_row_index("trial")
    rows = cells.unpivot(["tp", "fn", "fp", "tn"], index=["trial", *more], value_name="n")
    cell = pl.col("variable")
    return rows.with_columns(y=cell.is_in(["tp", "fn"]), p=cell.is_in(["tp", "fp"]))


def test_it_agrees_with_the_usual_logit_interval(all_engines):
    """Mercaldo, Lau and Zhou (2007) give these counts, and their formula gives these limits."""
    data = counted(240, 178, 87, 288)
    table = all_engines.table("rate_intervals", data, "y", "p", prevalence=0.03, **COUNTED)
    rows = {metric: ends for metric, *ends in table["metric", "value", "low", "high"].rows()}
    assert list(rows) == ["tpr", "fnr", "fpr", "tnr", "ppv", "fdr", "npv", "false_omission_rate"]
    assert_same(rows["ppv"], [0.0711, 0.0589, 0.0856], 3e-4)
    assert_same(rows["npv"], [0.9831, 0.9809, 0.9851], 3e-4)
    for name, rest in [("ppv", "fdr"), ("npv", "false_omission_rate")]:
        assert_same(rows[rest], [1 - rows[name][i] for i in (0, 2, 1)])
    assert table.filter(metric="ppv")["n"].item() == 240 + 87


@pytest.mark.parametrize(
    "options", [{}, {"cluster": "large"}, {"weight": "w", "weight_kind": "sampling"}]
)
def test_the_limits_are_those_of_the_likelihood_ratio(all_engines, options):
    options |= {"by": "p2", "metrics": ["precision", "lr_positive", "recall"]}
    table = all_engines.table("rate_intervals", DATA, "y", "p", prevalence=0.2, **options)
    plain, ends = bm.rate_intervals(DATA, "y", "p", **options), pl.col("value", "low", "high")
    expected = plain.filter(metric="lr_positive").select(ends / (ends + 4))
    assert_same_table(table.filter(metric="precision").select(ends), expected)
    unchanged = pl.col("metric") != "precision"
    assert_same_table(table.filter(unchanged), plain.filter(unchanged))


def test_empty_cells(all_engines):
    data = counted([40, 0, 0, 5], [10, 9, 9, 5], [0, 3, 0, 0], [60, 9, 9, 0])
    options = {"by": "trial", "metrics": "ppv", "prevalence": 0.1, **COUNTED}
    table = all_engines.table("rate_intervals", data, "y", "p", **options)
    perfect, useless, *undefined = table["value", "low", "high"].rows()
    assert (perfect[0], perfect[2], useless[:2]) == (1, 1, (0, 0))
    assert 0.5 < perfect[1] < 0.7
    assert undefined == [(None, None, None)] * 2


@pytest.mark.parametrize("negatives", [20, 400, 5000])
def test_fewer_false_positives_never_lower_the_lower_limit(negatives):
    fp = np.arange(min(negatives, 300), -1, -1)
    data, options = counted(40, 10, fp, negatives - fp), {"by": "trial", "prevalence": 0.01}
    table = bm.rate_intervals(data, "y", "p", metrics="ppv", **options, **COUNTED)
    gate = bm.check_limits(data, "y", "p", require="ppv>0.1", **options, **COUNTED)
    assert table["low"].is_sorted()
    assert gate.filter(is_overall=False)["low"].is_sorted()


@pytest.mark.parametrize("metric", ["f1", "accuracy", "selection_rate"])
def test_other_figures_that_depend_on_it_are_refused(tables, metric):
    with pytest.raises(ERRORS, match=f"{metric} has no interval with prevalence"):
        tables.table("rate_intervals", DATA, "y", "p", metrics=metric, prevalence=0.1)


@pytest.mark.parametrize("require", ["average_precision>0.1", "f1_change>0", "slope>0"])
def test_the_gate_refuses_them_too(tables, require):
    with pytest.raises(ERRORS, match="cannot be judged with prevalence"):
        tables.table("check_limits", DATA, "y", "p", require=require, prevalence=0.1)


def test_the_gate_judges_at_the_stated_prevalence(all_engines):
    data = counted([800, 800], [200, 200], [100, 400], [900, 3600], g=["a", "b"])
    require = ["ppv>=0.5", "ppv_ratio>=0.9", "tpr>=0.7", "ppv_change>=0"]
    options = {"by": "g", "reference": "a", "previous": "p", "prevalence": 0.01, **COUNTED}
    gate = all_engines.table("check_limits", data, "y", "p", require=require, **options)
    assert gate.filter(metric="ppv")["verdict"].to_list() == ["breached"] * 3
    assert_same(gate.filter(metric="ppv")["value"], [0.008 / 0.107] * 3)
    assert_same(gate.filter(metric="ppv_ratio")["value"], [1.0, 1.0])
    assert gate.filter(metric="tpr")["passes"].all()


@pytest.mark.parametrize(
    ("counts", "require", "passes"),
    [
        ((80, 20, 0, 100), "ppv>=0.9", False),
        ((80, 20, 0, 100), "fdr<=0.1", False),
        ((1, 0, 100, 5000), "npv>=0.9999", False),
        ((800, 200, 40, 3960), "ppv>=0.07", True),
    ],
)
def test_an_unsure_value_passes_only_if_its_errors_could_be_seen(
    all_engines, counts, require, passes
):
    options = {"require": require, "prevalence": 0.001, **COUNTED}
    row = all_engines.row("check_limits", counted(*counts), "y", "p", **options)
    assert_same(row, {"verdict": "unsure", "cause": "chance", "passes": passes})


@pytest.mark.parametrize(
    "lost", [{"y": None, "p": False, "n": 800}, {"y": False, "p": None, "n": 90}]
)
def test_missing_rows_count_as_they_would_at_that_prevalence(all_engines, lost):
    seen = counted(3000, 1000, 10, 4000)
    data = pl.concat([seen, pl.DataFrame(lost)], how="diagonal_relaxed")
    options = {"require": "ppv>=0.5", **COUNTED}
    assert all_engines.row("check_limits", data, "y", "p", **options)["verdict"] == "holds"
    row = all_engines.row("check_limits", data, "y", "p", prevalence=0.01, **options)
    assert_same(row, {"verdict": "unsure", "cause": "missing"})


@pytest.mark.parametrize("design", units.TESTS)
def test_they_cover_the_truth(design):
    assert min(units.predictive_values(*design)) >= 93
