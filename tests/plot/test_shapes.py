"""Which figure and limits `intervals` and `trend` take from a table."""

import itertools

import polars as pl
import pytest
from engines import assert_same
from marks import drawn, guides, layer_of, titles, words_in
from samples import synthetic

import binmetrics as bm
from binmetrics import plot

DATA = synthetic()
RATES = bm.rate_intervals(DATA, "y", "p", by="g", metrics=["fpr", "tpr"])
SCORES = bm.score_intervals(DATA, "y", "s", by="g", metrics=["roc_auc", "log_loss"])
FITS = bm.calibration_fit(DATA, "y", "s", by="g")
AUCS = bm.auc_interval(DATA, "y", "s", by="g")
IMPACTS = bm.impact_ratios(DATA, "p", by="g")
SUMMARY = bm.fairness_summary(DATA, "y", "p", by="cohort", within="g")
GAPS = bm.disparities(DATA, "y", "p", by="g", metrics=["recall", "far"])


def dots_and_bars(chart):
    dots, bars = drawn(chart, "circle", "x"), drawn(chart, "rule", "x", "x2")
    return [(*dot, *bar) for dot, bar in zip(dots, bars, strict=True)]


def assert_draws(table, expected, title, line, *metric, **options):
    """Both charts show the figure and limits that `expected` holds after its segment."""
    bars, trend = (draw(table, *metric, **options) for draw in (plot.intervals, plot.trend))
    assert dots_and_bars(bars) == expected[:, 1:].rows()
    assert drawn(trend, "line", "x", "y") == expected[:, :2].rows()
    assert drawn(trend, "area", "y", "y2") == expected[:, 2:].rows()
    assert titles(bars, "circle")[0] == titles(trend, "line")[1] == title
    lines = [] if line is None else [line]
    assert [one["x"] for one in guides(bars)] == [one["y"] for one in guides(trend)] == lines


@pytest.mark.parametrize(
    ("metric", "title", "line"),
    [
        ("fpr", "False positive rate", None),
        ("roc_auc", "ROC AUC", None),
        ("log_loss", "Log loss", None),
        ("slope", "Calibration slope", 1),
        ("cost_per_case", "Cost per case", None),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_stacked_tables_draw_any_of_their_metrics(metric, title, line, order):
    own = FITS.filter(metric="intercept").with_columns(metric=pl.lit("cost_per_case"))
    table = pl.concat([FITS, own, SCORES, RATES][::order])
    expected = table.filter(metric=metric)["g", "value", "low", "high"]
    assert_draws(table, expected, title, line, metric)


def test_the_default_is_tpr_or_else_the_first():
    assert titles(plot.intervals(pl.concat([SCORES, RATES])), "circle")[0] == "True positive rate"
    assert titles(plot.intervals(pl.concat([SCORES, FITS])), "circle")[0] == "ROC AUC"


def test_four_columns_are_enough(con):
    table = con.sql("SELECT 'uplift'::ENUM('uplift') metric, 2 AS value, 1 low, 4 high")
    assert dots_and_bars(plot.intervals(table)) == [(2, 1, 4)]


def test_impact_ratios_beside_four_fifths(tmp_path):
    expected = IMPACTS["g", "impact_ratio", "low", "high"]
    for table in (IMPACTS, expected):
        assert_draws(table, expected, "Impact ratio", 0.8)
    fair = expected.with_columns(impact_ratio=1.0, low=0.95, high=1.0)
    for draw in (plot.intervals, plot.trend):
        assert {"Dashed: four fifths", "0.8"} <= words_in(draw(fair), tmp_path)


def test_null_limits_leave_the_dots(tmp_path):
    table = bm.impact_ratios(DATA, "p", by="g", cluster=pl.lit(1))
    chart = plot.intervals(table)
    assert dots_and_bars(chart) == [(ratio, None, None) for ratio in table["impact_ratio"]]
    assert {"a", "b", "c"} <= words_in(chart, tmp_path)


@pytest.mark.parametrize(
    ("measure", "title", "line", "ticks"),
    [
        ("difference", "Highest cohort's rate minus the lowest's", 0, "~%"),
        ("ratio", "Lowest cohort's rate over the highest's", 1, ",~r"),
    ],
)
def test_the_widest_gaps(measure, title, line, ticks):
    columns = ["g", measure, f"{measure}_low", f"{measure}_high"]
    assert_draws(SUMMARY, SUMMARY[columns], title, line, measure=measure)
    odds = SUMMARY.filter(criterion="equalized_odds")[columns]
    assert_draws(SUMMARY, odds, title, line, "equalized_odds", measure=measure)
    bars = plot.intervals(SUMMARY.filter(g="a").drop("g"), measure=measure)
    criteria = SUMMARY.filter(g="a")[["criterion"]].rows()
    assert drawn(bars, "circle", "y") == criteria
    assert layer_of(bars, "circle")[0]["encoding"]["x"]["axis"]["format"] == ticks
    assert set(drawn(plot.trend(SUMMARY, measure=measure), "line", "color")) == set(criteria)


@pytest.mark.parametrize(
    ("metric", "name"),
    [("fpr", "False positive rate"), ("far", "False accept rate"), ("fall_out", "Fall-out")],
)
def test_comparisons_of_chosen_metrics_under_other_names(metric, name):
    ratios = GAPS.filter(metric="far")["g", "ratio", "ratio_low", "ratio_high"]
    assert dots_and_bars(plot.disparities(GAPS, metric)) == ratios[:, 1:].rows()
    title = f"{name}: ratio to the reference"
    assert_draws(GAPS, ratios, title, 1, metric, measure="ratio")
    pairs = bm.compare_rates(DATA, "y", "p", "p2", by="g", metrics=["recall", "far"])
    expected = pairs.filter(metric="far")["g", "difference", "low", "high"]
    assert_draws(pairs, expected, f"{name}: first model minus second", 0, metric)


def test_a_ranking_of_models_draws_their_values():
    aucs = SCORES.filter(metric="roc_auc")
    table = pl.concat(aucs.select("g", pl.lit(m).alias("model"), pl.exclude("g")) for m in "xz")
    table = table.with_columns(
        difference=-0.1, difference_low=-0.2, difference_high=0.0, could_be_best=True
    )
    assert_draws(table, table["g", "value", "low", "high"], "ROC AUC", None)
    assert set(drawn(plot.trend(table), "line", "color")) == {("x",), ("z",)}
    assert dots_and_bars(plot.intervals(table.drop("could_be_best"))) == dots_and_bars(
        plot.intervals(table)
    )


def test_a_change_of_verdict_does_not_break_a_line():
    table = RATES.filter(metric="fpr").select(
        "g",
        pl.lit("fpr_ratio<=1.25").alias("requirement"),
        pl.Series("verdict", ["holds", "unsure", "breached"]),
        pl.Series("reason", [None, "Too few rows.", None]),
        pl.lit("fpr_ratio").alias("metric"),
        pl.exclude("g", "metric"),
    )
    assert_draws(table, table["g", "value", "low", "high"], "Fpr ratio", None)
    assert set(drawn(plot.trend(table), "line", "color")) == {("fpr_ratio<=1.25",)}


# Each table, with one row for each segment, and its figure and limits.
JOINED = {
    "rates": (RATES.filter(metric="fpr"), ["value", "low", "high"]),
    "aucs": (AUCS, ["roc_auc", "low", "high"]),
    "impacts": (IMPACTS, ["impact_ratio", "low", "high"]),
    "gaps": (GAPS.filter(metric="far"), ["difference", "difference_low", "difference_high"]),
    "auc gaps": (bm.auc_disparities(DATA, "y", "s2", by="g"), ["difference", "low", "high"]),
    "two aucs": (bm.compare_auc(DATA, "y", "s", "s2", by="g"), ["difference", "low", "high"]),
    "areas": (bm.auc_table(DATA, "y", "s2", by="g"), None),
    "bare rates": (RATES.filter(metric="tpr")["g", "metric", "value"], None),
    "one bin": (bm.calibration_curve(DATA, "y", "s", by="g", bins=1), None),
}


@pytest.mark.parametrize(("left", "right"), list(itertools.permutations(JOINED, 2)))
def test_no_join_pairs_a_figure_with_the_limits_of_another(left, right):
    sides = [JOINED[left], JOINED[right]]
    table = sides[0][0].join(sides[1][0], "g", maintain_order="left")
    try:
        seen = dots_and_bars(plot.intervals(table))
    except ValueError as error:
        seen = str(error)
    if isinstance(seen, str):
        assert sides[0][1] is None, "The left table keeps its columns, so it can be drawn."
        assert "Select the segments and then" in seen or "takes the result of" in seen
    else:
        assert seen in [side[columns].rows() for side, columns in sides if columns]


def test_a_join_that_repeats_the_figure_is_not_ambiguous():
    table = bm.auc_table(DATA, "y", "s", by="g").join(AUCS, "g", maintain_order="left")
    assert_same(dots_and_bars(plot.intervals(table)), AUCS["roc_auc", "low", "high"].rows())


def test_the_metric_chooses_between_two_joined_figures():
    table = bm.score_drift(DATA, "s", by="g", reference="a").join(AUCS, "g")
    assert titles(plot.intervals(table), "circle")[0] == "Population stability index"
    assert titles(plot.intervals(table, "roc_auc"), "circle")[0] == "ROC AUC"


def test_a_stack_of_unlike_tables_draws_no_bar_without_its_dot():
    table = pl.concat([RATES, bm.compare_rates(DATA, "y", "p", "p2", by="g")], how="diagonal")
    expected = RATES.filter(metric="tpr")["value", "low", "high"].rows()
    assert dots_and_bars(plot.intervals(table)) == expected + [(None, None, None)] * 3


def test_the_order_of_columns_is_free_while_there_is_one_figure():
    table = RATES["g", "metric", "low", "value", "high"]
    assert dots_and_bars(plot.intervals(table)) == dots_and_bars(plot.intervals(RATES))
    with pytest.raises(ValueError, match=r"then \['roc_auc', .*\] or \['metric', 'value', 'low',"):
        plot.intervals(table.with_columns(roc_auc=0.7))


def test_intervals_ignores_the_metric_of_auc_interval():
    assert plot.intervals(AUCS, "tpr").to_dict() == plot.intervals(AUCS).to_dict()
    with pytest.raises(ValueError, match="metric must be one of 'impact_ratio'"):
        plot.intervals(IMPACTS.join(AUCS, "g"), "roc_auc")


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.intervals(SCORES, "gini"), "no gini: metric must be one of 'roc_auc', 'log"),
        (lambda: plot.disparities(GAPS, "ppv"), "no ppv: metric must be one of 'recall', 'far'"),
        (lambda: plot.intervals(SUMMARY, "tpr"), "one of 'demographic_parity'"),
        (lambda: plot.intervals(RATES, measure="ratio"), "disparities or fairness_summary"),
        (lambda: plot.trend(GAPS, measure="odds"), "measure must be one of"),
        (lambda: plot.trend(SUMMARY.drop("g")), "by a column of times"),
        (lambda: plot.intervals(RATES.drop("low")), "columns metric, value, low and high"),
        (lambda: plot.intervals(RATES.clear()), "no rows"),
        (lambda: plot.intervals(RATES.with_columns(metric=None)), "names no metric"),
    ],
)
def test_what_cannot_be_drawn(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
