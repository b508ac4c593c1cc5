import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from engines import assert_same
from marks import words_in
from samples import synthetic

import binmetrics as bm
from binmetrics import plot

DATA = synthetic()
CHARTS = {
    "roc": ("roc_curve", "s", "False positive rate"),
    "pr": ("pr_curve", "s", "Recall"),
    "det": ("det_curve", "s", "False reject rate"),
    "rates": ("threshold_table", "s", "Threshold"),
    "gains": ("gains_table", "s", "Share of positives found"),
    "outcome_by_score": ("gains_table", "s", "Positive rate"),
    "calibration": ("calibration_curve", "s", "Mean score"),
    "decision_curve": ("threshold_table", "s", "Net benefit"),
    "confusion_matrix": ("rate_table", "p", "Predicted"),
    "intervals": ("rate_intervals", "p", "True positive rate"),
    "intervals auc": ("auc_interval", "s", "ROC AUC"),
    "disparities": ("disparities", "p", "False positive rate: ratio to the reference"),
}


def chart_of(name, data=DATA, by="g"):
    table, column, _ = CHARTS[name]
    return getattr(plot, name.split()[0])(getattr(bm, table)(data, "y", column, by=by))


@pytest.mark.parametrize("name", CHARTS)
def test_each_chart_names_its_axes_and_segments(name, tmp_path):
    data = DATA.select(pl.col("g").replace("c", None).alias("a.b[0]"), "y", "s", "p")
    chart = chart_of(name, data, by="a.b[0]").properties(title="Restyled")
    assert {CHARTS[name][2], "a", "b", "(missing)", "Restyled"} <= words_in(chart, tmp_path)


@pytest.mark.parametrize("name", sorted(set(CHARTS) - {"disparities"}))
@pytest.mark.parametrize("data", [DATA, DATA.filter("y").head(1)], ids=["rows", "one row"])
def test_without_segments(name, data, tmp_path):
    assert CHARTS[name][2] in words_in(chart_of(name, data, by=None), tmp_path)


def test_a_duckdb_relation_gives_the_same_chart(con):
    con.register("plotted", DATA.to_arrow())
    relation = con.sql("FROM roc_curve(plotted, y, s, by := ['g'])")
    assert_same(plot.roc(relation).data.rows(), chart_of("roc").data.rows())


def test_the_area_under_the_drawn_steps_is_the_average_precision():
    chart = chart_of("pr", by=None)
    assert chart.layer[0].mark.interpolate == "step-before"
    area = (chart.data["recall"].diff() * chart.data["precision"]).sum()
    assert_same(area, DATA.select(bm.average_precision("y", "s")).item())
    assert "threshold" in [
        tip["field"] for tip in chart.to_dict()["layer"][1]["encoding"]["tooltip"]
    ]


@pytest.mark.parametrize("name", ["roc", "pr", "det", "rates"])
def test_long_curves_are_thinned(name):
    data = synthetic(40_000, segments=list("abcdefgh"))
    data = data.with_columns(s=pl.col("s") + np.random.default_rng(0).random(data.height) / 100)
    drawn = sum(map(len, chart_of(name, data).to_dict()["datasets"].values()))
    assert 1000 < drawn < 5000


def test_a_resorted_table_gives_the_same_chart():
    resorted = bm.pr_curve(DATA, "y", "s").sort("threshold")
    assert plot.pr(resorted).data.equals(chart_of("pr", by=None).data)


def test_segments_that_read_alike_stay_apart():
    data = DATA.with_columns(pl.col("g").replace({"a": "(missing)", "b": None}))
    assert chart_of("roc", data).data["segment"].n_unique() == 3


def test_a_label_added_after_the_columns_is_a_segment_too():
    curves = [bm.roc_curve(DATA, "y", s).with_columns(model=pl.lit(s)) for s in ("s", "s2")]
    assert set(plot.roc(pl.concat(curves)).data["segment"]) == {"s", "s2"}


def test_pages_need_no_network_and_keep_text_as_text(tmp_path):
    name = "</script><b>"
    chart = chart_of("roc", DATA.with_columns(pl.lit(name).alias(name)), by=name)
    plot.save(chart, tmp_path / "chart.html")
    page = (tmp_path / "chart.html").read_text(encoding="utf-8")
    assert name not in page
    assert not re.search(r"<(script|link)[^>]*(src|href)=", page)
    plot.save(chart, tmp_path / "chart.png")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: chart_of("roc", by="w"), "segments are too many to read"),
        (lambda: chart_of("intervals", by="w"), "300 segments are too many"),
        (lambda: chart_of("roc", DATA.clear()), "no rows"),
        (lambda: plot.pr(bm.roc_curve(DATA, "y", "s")), "takes the result of pr_curve"),
        (lambda: plot.intervals(bm.rate_intervals(DATA, "y", "p"), "f1"), "The table has no f1"),
        (lambda: plot.intervals(bm.rate_intervals(DATA, "y", "p"), "f"), "metric must be one of"),
        (lambda: plot.trend(bm.auc_interval(DATA, "y", "s", by="k"), "fpr"), "one of 'roc_auc'"),
        (
            lambda: plot.intervals(bm.score_drift(DATA, "s", by="k", reference=0), "n"),
            "one of 'psi'",
        ),
        (
            lambda: plot.trend(pl.concat([bm.auc_interval(DATA, "y", "s", by="k")] * 2)),
            "a time twice",
        ),
        (lambda: plot.roc([1]), "Polars frame or a DuckDB relation"),
    ],
)
def test_what_cannot_be_drawn(draw, message):
    with pytest.raises((ValueError, TypeError), match=message):
        draw()


def test_without_altair_the_error_names_the_extra():
    code = "import sys; sys.modules['altair'] = None; import binmetrics; import binmetrics.plot"
    assert (
        ".[plot]"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


@pytest.mark.parametrize("name", ["calibration", "gains", "outcome_by_score"])
def test_many_bins_are_thinned(name):
    data = synthetic(40_000, segments=list("abcdefgh"))
    data = data.with_columns(s=np.random.default_rng(0).random(data.height))
    table = getattr(bm, CHARTS[name][0])(data, "y", "s", by="g", bins=1000)
    drawn = sum(map(len, getattr(plot, name)(table).to_dict()["datasets"].values()))
    assert 1000 < drawn < 5000
