"""Calibration's bands and legend, and decision curves."""

import polars as pl
import pytest
import vl_convert
from engines import assert_same
from marks import drawn, guides, layer_of, texts_in, words_in
from samples import synthetic

import binmetrics as bm
from binmetrics import plot

DATA = synthetic()


def kinds_of_marks(chart):
    return [layer["mark"]["type"] for layer in chart.to_dict()["layer"] if "data" not in layer]


def test_calibration_has_a_band_through_each_bins_limits():
    rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.2, 0.2, 0.7, 0.7], "k": [10, 30, 12, 8]})
    table = bm.calibration_curve(rows, "y", "s", weight="k", weight_kind="frequency")
    limits = table["mean_score", "low", "high"].rows()
    chart = plot.calibration(table)
    for mark in ("area", "rule"):
        assert_same(drawn(chart, mark, "x", "y", "y2"), limits)
        assert layer_of(chart, mark)[0]["mark"]["clip"]


@pytest.mark.parametrize(
    "table",
    [
        bm.calibration_curve(DATA, "y", "s")[:, :5],
        bm.calibration_curve(DATA, "y", "s", cluster=pl.lit(1)),
        bm.calibration_curve(DATA, "y", "s", by="id"),
    ],
    ids=["no limits", "null limits", "a crowd"],
)
def test_calibration_without_bands(table, tmp_path):
    chart = plot.calibration(table)
    assert kinds_of_marks(chart) == ["line", "circle"]
    assert "Mean score" in words_in(chart, tmp_path)


@pytest.mark.parametrize(
    ("sizes", "labels"),
    [
        ([1000, 1000], ["1,000"]),
        ([999, 1001], ["999", "1,001"]),
        ([1_000_000, 1_000_001], ["1,000,000", "1,000,001"]),
        ([999.7, 999.9], ["1,000"]),
        ([0.3, 0.1 + 0.2], ["0.3"]),
        ([0.001234, 12345.6], ["0.00123", "12,346"]),
        ([3, 1234], ["3", "1,234"]),
    ],
)
def test_the_legend_gives_each_size_once_and_truly(sizes, labels, tmp_path):
    rows = pl.DataFrame({"y": [0, 1], "s": [0.2, 0.7], "k": sizes})
    texts = texts_in(
        plot.calibration(bm.calibration_curve(rows, "y", "s", weight="k", weight_kind="frequency")),
        tmp_path,
    )
    assert [text for text in texts if text[0].isdigit() and "%" not in text] == labels


def benefits(chart):
    """The segment, threshold and net benefit of each point of acting on all, then of the model."""
    spec = chart.to_dict()
    return [
        [
            (row["segment"], float(row[line["x"]["field"]]), row[line["y"]["field"]])
            for row in spec["datasets"][spec["data"]["name"]]
        ]
        for line in (one["encoding"] for one in spec["layer"] if one["mark"]["type"] == "line")
    ]


def y_range(chart):
    return layer_of(chart, "circle")[0]["encoding"]["y"]["scale"]["domain"]


def test_net_benefit_follows_its_definition(con):
    thresholds = [0.8, 0.5, 0.25, 0.0]

    def mean_gain(g, t, acts):
        rows = DATA.filter(g=g)["y", "s", "w"].rows()
        gains = (w * (1 if y else -t / (1 - t)) for y, s, w in rows if acts(s, t))
        return sum(gains) / sum(w for *_, w in rows)

    expected = [
        [(g, t, mean_gain(g, t, acts)) for g in "abc" for t in thresholds]
        for acts in (lambda s, t: True, lambda s, t: s >= t)
    ]
    con.register("decided", DATA.to_arrow())
    given = [1.0, *thresholds]
    for table in (
        bm.threshold_table(DATA, "y", "s", by="g", weight="w", thresholds=given),
        con.sql(
            f"FROM threshold_table(decided, y, s, by := ['g'], weight := w, thresholds := {given})"
        ),
    ):
        chart = plot.decision_curve(table)
        assert_same(benefits(chart), expected)
        assert guides(chart) == [{"y": 0}]


SURE = pl.DataFrame({"y": [0, 1, 1, 0, 0], "s": [1 - 1e-9, 0.9, 0.5, 0.3, 0.1]})


def test_the_axis_ignores_the_plunge_near_one():
    assert y_range(plot.decision_curve(bm.threshold_table(SURE, "y", "s"))) == pytest.approx(
        [-0.1, 0.4], rel=0.1
    )


def test_the_plunging_line_of_acting_on_all_is_still_seen():
    chart = plot.decision_curve(bm.threshold_table(SURE, "y", "s"))
    with_it = vl_convert.vegalite_to_png(chart.to_dict())
    chart.layer[1].mark.opacity = 0
    assert vl_convert.vegalite_to_png(chart.to_dict()) != with_it


def test_a_model_that_only_harms_stays_in_view():
    chart = plot.decision_curve(bm.threshold_table(SURE, "y", "s", thresholds=[0.9, 0.95]))
    assert y_range(chart)[0] < 1 / 5 - 1 / 5 * 9


@pytest.mark.parametrize("data", [SURE.head(1), SURE.filter(y=1), SURE.filter(y=0)])
def test_one_row_or_one_class(data, tmp_path):
    chart = plot.decision_curve(bm.threshold_table(data, "y", "s"))
    assert "Net benefit" in words_in(chart, tmp_path)
    bottom, top = y_range(chart)
    assert bottom < 0 < top


def test_long_decision_curves_are_thinned():
    data = synthetic(40_000, segments=list("abcdefgh")).with_columns(
        s=pl.col("w") / (1 + pl.col("w"))
    )
    on_all, model = benefits(plot.decision_curve(bm.threshold_table(data, "y", "s", by="g")))
    assert 1000 < len(on_all) == len(model) < 5000


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (pl.col("s") * 10, "needs probabilities, but the table has the threshold 9"),
        (pl.col("s") - 0.2, "has the threshold -0.1"),
        (pl.col("s").ceil(), "a threshold that is at least 0 and below 1"),
    ],
)
def test_scores_without_a_decision_curve(scores, message):
    with pytest.raises(ValueError, match=message):
        plot.decision_curve(bm.threshold_table(SURE.with_columns(scores), "y", "s"))
