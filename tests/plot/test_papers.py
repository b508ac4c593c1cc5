"""What a reader of a paper looks for: figures in a forest plot, bands, and the usual marks."""

from statistics import NormalDist

import polars as pl
import pytest
from engines import assert_same
from marks import drawn, guides, layer_of, texts_in, titles, words_in
from samples import from_counts, synthetic

import binmetrics as bm
from binmetrics import plot

DATA = synthetic(2000)


def test_a_forest_plot_writes_its_figures_under_the_users_name(tmp_path):
    """These are Newcombe's (1998) counts and limits: 81 of 263, and 0 of 20."""
    data = pl.concat([from_counts(81, 0, 182, 0, g="a"), from_counts(0, 0, 20, 0, g="b")])
    data = pl.concat([data, from_counts(0, 0, 0, 5, g="c")])
    chart = plot.intervals(bm.rate_intervals(data, "y", "p", by="g", metrics="sensitivity"))
    expected = {"30.8% (25.5% to 36.6%)", "0.00% (0.00% to 16.1%)", "undefined", "263", "20", "n"}
    assert {"Sensitivity", *expected} <= words_in(chart, tmp_path)


def test_ratios_have_a_log_axis_with_plain_ticks(tmp_path):
    data = pl.concat([from_counts(95, 5, 5, 95, g="a"), from_counts(0, 50, 50, 50, g="b")])
    table = bm.rate_intervals(data, "y", "p", by="g", metrics="diagnostic_odds_ratio")
    chart = plot.intervals(table)
    assert layer_of(chart, "circle")[0]["encoding"]["x"]["scale"]["type"] == "log"
    texts = texts_in(chart, tmp_path)
    assert {"1", "10", "100", "1,000"} <= {*texts}
    assert not [text for text in texts if "e+" in text]


def test_the_title_has_the_false_positive_rate():
    table = bm.score_intervals(DATA, "y", "s", metrics=["tpr_at_fpr", "ks"], max_fpr=[0.001])
    assert titles(plot.intervals(table), "circle")[0] == "Recall at a false positive rate of 0.1%"
    assert drawn(plot.intervals(table, "ks"), "circle", "y") == [("all",)]


def test_a_test_with_two_levels_has_a_line_of_net_benefit():
    data = from_counts(30, 10, 20, 40).with_columns(pl.col("p").cast(pl.Float64))
    points = drawn(plot.decision_curve(bm.threshold_table(data, "y", "p")), "circle", "x", "y")
    benefits = {float(threshold): benefit for threshold, benefit in points}
    assert_same([benefits[t] for t in (0, 0.2, 0.5)], [0.5, 0.3 - 0.1 / 4, 0.3 - 0.1])


def test_given_thresholds_are_not_filled_in():
    table = bm.threshold_table(DATA, "y", "s", thresholds=[0.2, 0.6])
    assert drawn(plot.decision_curve(table), "circle", "x") == [("0.6",), ("0.2",)]


@pytest.mark.parametrize(("sign", "stops_at_half"), [(1, True), (-1, False)])
def test_a_det_plot_marks_equal_errors_and_stops_at_half(sign, stops_at_half):
    chart = plot.det(bm.det_curve(DATA, "y", sign * pl.col("s")))
    low, high = layer_of(chart, "line")[0]["encoding"]["x"]["scale"]["domain"]
    assert guides(chart) == [{"x": low, "y": low, "x2": high, "y2": high}]
    assert (NormalDist().cdf(high) == 0.5) == stops_at_half


def test_a_band_on_the_roc_curve(tmp_path):
    options = {"by": "g", "max_fpr": [0.1, 0.3]}
    table = bm.score_intervals(DATA, "y", "s", metrics=["roc_auc", "tpr_at_fpr"], **options)
    band, curve = table.drop_nulls("max_fpr"), bm.roc_curve(DATA, "y", "s", by="g")
    for chart in (plot.roc(band), plot.roc(curve, band), plot.roc(curve, table)):
        area = chart.layer[0]
        fields = [getattr(area.encoding, name).to_dict()["field"] for name in ("x", "y", "y2")]
        assert area.data.select(fields).rows() == band.select("max_fpr", "low", "high").rows()
        assert area.data["segment"].str.head(1).to_list() == band["g"].to_list()
    assert any(text.startswith("a: AUC") for text in texts_in(chart, tmp_path))
    with pytest.raises(ValueError, match="of the same segments"):
        plot.roc(curve, band.filter(g="a"))
