"""Several models: their curves over folds, and their leaderboard."""

import xml.etree.ElementTree as xml
from collections import Counter

import polars as pl
import pytest
from marks import drawn, layer_of, texts_in, words_in
from samples import synthetic
from sklearn.metrics import roc_auc_score

import binmetrics as bm
from binmetrics import plot

DATA = synthetic(600).with_columns(fold=pl.row_index() % 5, step=pl.row_index() // 300)
MODELS = pl.concat(
    DATA.with_columns(model=pl.lit(name), s=(pl.col("s") * k + pl.col("s2") * (4 - k)) / 4)
    for k, name in enumerate("abcde")
)
BY = ["model", "fold"]


def lines_by_colour(chart, folder):
    """How many lines the rendered picture has in each colour."""
    plot.save(chart, folder / "chart.svg")
    paths = xml.parse(folder / "chart.svg").iterfind(".//{*}path")
    lines = (path for path in paths if path.get("aria-roledescription") == "line mark")
    return sorted(Counter(line.get("stroke") for line in lines).values())


@pytest.mark.parametrize(
    ("draw", "table"),
    [
        (plot.roc, bm.roc_curve),
        (plot.det, bm.det_curve),
        (plot.gains, bm.gains_table),
        (plot.calibration, bm.calibration_curve),
    ],
)
def test_five_models_by_five_folds_have_five_colours(draw, table, tmp_path):
    chart = draw(table(MODELS, "y", "s", by=BY))
    assert lines_by_colour(chart, tmp_path) == [5] * 5
    assert {"model", *"abcde"} <= words_in(chart, tmp_path)


def test_acting_on_all_has_no_models_colour(tmp_path):
    chart = plot.decision_curve(bm.threshold_table(MODELS, "y", "s", by=BY))
    assert lines_by_colour(chart, tmp_path) == [5] * 5 + [25]


def test_prevalences_and_trends_take_the_models_colours(tmp_path):
    chart = plot.pr(*(table(MODELS, "y", "s", by=BY) for table in (bm.pr_curve, bm.auc_table)))
    assert chart.layer[-1].data["family"].to_list() == sorted("abcde" * 5)
    trend = plot.trend(bm.auc_interval(MODELS, "y", "s", by=[*BY, "step"]))
    assert lines_by_colour(trend, tmp_path) == [5] * 5


def test_the_legend_has_the_aucs_of_each_models_folds(tmp_path):
    chart = plot.roc(*(table(MODELS, "y", "s", by=BY) for table in (bm.roc_curve, bm.auc_table)))
    for name in "abcde":
        folds = MODELS.filter(model=name).partition_by("fold")
        aucs = [roc_auc_score(rows["y"], rows["s"]) for rows in folds]
        assert f"{name}: AUCs {min(aucs):.3f} to {max(aucs):.3f}" in words_in(chart, tmp_path)


def test_colours_skip_a_column_with_one_value_or_too_many(tmp_path):
    rows = MODELS.filter(pl.col("model") < "c").with_columns(run=1, fold=pl.row_index() % 10)
    chart = plot.roc(bm.roc_curve(rows, "y", "s", by=["run", "fold", "model"]))
    assert lines_by_colour(chart, tmp_path) == [10, 10]


def test_models_that_read_alike_keep_their_own_colours(tmp_path):
    rows = MODELS.with_columns(pl.col("model").replace({"a": None, "b": "(missing)"}))
    assert lines_by_colour(plot.roc(bm.roc_curve(rows, "y", "s", by=BY)), tmp_path) == [5] * 5


def test_the_leaderboard_shows_who_could_be_best(tmp_path):
    rows = DATA.with_columns(
        wrong=1 - pl.col("s"), right=pl.col("y") + pl.col("s"), twin=pl.col("y") + pl.col("s")
    )
    table = bm.compare_models(rows, "y", scores=["wrong", "s", "right", "twin"])
    chart = plot.intervals(table)
    assert drawn(chart, "circle", "y", "color") == [
        ("right", "Could be best"),
        ("twin", "Could be best"),
        ("s", "Ruled out"),
        ("wrong", "Ruled out"),
    ]
    assert drawn(chart, "rule", "x", "x2") == table.select("low", "high").rows()
    order = ["right", "twin", "s", "wrong"]
    assert [text for text in texts_in(chart, tmp_path) if text in order] == order
    assert len(set(layer_of(chart, "circle")[0]["encoding"]["color"]["scale"]["range"])) == 2

    untested = plot.intervals(table.with_columns(could_be_best=pl.lit(None, pl.Boolean)))
    assert set(drawn(untested, "circle", "color")) == {("Not compared",)}
