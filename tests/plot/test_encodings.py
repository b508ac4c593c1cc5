"""Which number a chart puts where. The rows are few enough to work out by hand."""

import datetime

import polars as pl
import pytest
from engines import assert_same
from marks import drawn, guides, layer_of, titles
from samples import compas, from_counts, ratings, repeated, synthetic
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import binmetrics as bm
from binmetrics import plot

ROWS = pl.DataFrame({"y": [1, 0, 1, 0, 0], "s": [0.9, 0.7, 0.4, 0.3, 0.1]})


@pytest.mark.parametrize(
    ("chart", "axes", "points"),
    [
        (
            plot.roc(bm.roc_curve(ROWS, "y", "s")),
            ("False positive rate", "True positive rate"),
            [(0, 0), (0, 1 / 2), (1 / 3, 1 / 2), (1 / 3, 1), (2 / 3, 1), (1, 1)],
        ),
        (
            plot.pr(bm.pr_curve(ROWS, "y", "s")),
            ("Recall", "Precision"),
            [(0, 1), (1 / 2, 1), (1 / 2, 1 / 2), (1, 2 / 3), (1, 1 / 2), (1, 2 / 5)],
        ),
        (
            plot.gains(bm.gains_table(ROWS, "y", "s", bins=5)),
            ("Share of rows, highest scores first", "Share of positives found"),
            [(0, 0), (0.2, 0.5), (0.4, 0.5), (0.6, 1), (0.8, 1), (1, 1)],
        ),
        (
            plot.calibration(bm.calibration_curve(ROWS, "y", "s", bins=2)),
            ("Mean score", "Positive rate"),
            [(0.8 / 3, 1 / 3), (0.8, 1 / 2)],
        ),
        (
            plot.outcome_by_score(bm.gains_table(ROWS, "y", "s", bins=2)),
            ("Lowest score in the bin", "Positive rate"),
            [("0.4", 2 / 3), ("0.1", 0)],
        ),
    ],
    ids=["roc", "pr", "gains", "calibration", "outcome_by_score"],
)
def test_lines(chart, axes, points):
    assert titles(chart, "line") == titles(chart, "circle") == axes
    assert_same(drawn(chart, "line", "x", "y"), points)


def test_det_puts_each_rate_on_its_own_normal_axis():
    chart = plot.det(bm.det_curve(ROWS, "y", "s"))
    layer, rows = layer_of(chart, "line")
    formulas = {step["as"]: step["calculate"] for step in chart.to_dict()["transform"]}
    assert titles(chart, "line") == ("False accept rate", "False reject rate")
    assert [formulas[layer["encoding"][axis]["field"]] for axis in "xy"] == [
        "quantileNormal(datum.far)",
        "quantileNormal(datum.frr)",
    ]
    assert_same(rows, [{"far": 1 / 3, "frr": 1 / 2}])


def test_each_panel_of_rates_draws_the_rate_that_it_names():
    table = bm.threshold_table(ROWS, "y", "s", thresholds=[0.8, 0.35])
    recall, fall_out = plot.rates(table, ["recall", "fpr"]).hconcat
    assert titles(recall, "line") == ("Threshold", "True positive rate")
    assert titles(fall_out, "line") == ("Threshold", "False positive rate")
    assert_same(drawn(recall, "line", "x", "y"), [("0.8", 1 / 2), ("0.35", 1)])
    assert_same(drawn(fall_out, "line", "x", "y"), [("0.8", 0), ("0.35", 1 / 3)])


def test_each_line_has_its_own_segments_points():
    rows = pl.DataFrame({"g": list("aabb"), "y": [1, 0, 0, 1], "s": [2, 1, 2, 1]})
    points = drawn(plot.roc(bm.roc_curve(rows, "y", "s", by="g")), "line", "color", "x", "y")
    assert points == [("a", 0, 0), ("a", 0, 1), ("a", 1, 1), ("b", 0, 0), ("b", 1, 0), ("b", 1, 1)]


def test_confusion_cells():
    chart = plot.confusion_matrix(bm.rate_table(from_counts(tp=6, fp=1, fn=2, tn=9), "y", "p"))
    assert titles(chart, "text") == titles(chart, "rect") == ("Predicted", "Actual")
    assert drawn(chart, "text", "y", "x", "text") == [
        ("Positive", "Positive", 6),
        ("Negative", "Positive", 1),
        ("Positive", "Negative", 2),
        ("Negative", "Negative", 9),
    ]
    assert drawn(chart, "rect", "color") == [(0.75,), (0.1,), (0.25,), (0.9,)]


def test_a_rates_dot_and_bar():
    chart = plot.intervals(bm.rate_intervals(compas(), "y", "p", by="g"), "fpr")
    counts = {"African-American": (805, 1795), "Caucasian": (349, 1488)}
    bars = [(g, *proportion_confint(x, n, method="wilson")) for g, (x, n) in counts.items()]
    assert titles(chart, "rule")[0] == "False positive rate"
    assert_same(drawn(chart, "rule", "y", "x", "x2"), bars)
    assert_same(drawn(chart, "circle", "y", "x"), [(g, x / n) for g, (x, n) in counts.items()])


def test_an_aucs_dot_and_bar():
    """Hanley and McNeil's AUC and its standard error."""
    chart = plot.intervals(bm.auc_interval(repeated(ratings()), "y", "s", method="wald"))
    assert_same(drawn(chart, "circle", "x"), [(0.8932,)], 1e-4)
    assert_same(drawn(chart, "rule", "x", "x2"), [(0.8932 - 0.0602, 0.8932 + 0.0602)], 2e-4)


def test_disparities_and_their_line_of_parity():
    table = bm.disparities(compas(), "y", "p", by="g", reference="Caucasian")
    ratios, differences = plot.disparities(table), plot.disparities(table, measure="difference")
    assert_same(
        drawn(ratios, "circle", "x", "color"), [(1.912093, "Cohort"), (1, "Reference")], 1e-6
    )
    score_interval = confint_proportions_2indep(805, 1795, 349, 1488, "score", "ratio")
    assert_same(drawn(ratios, "rule", "x", "x2")[0], score_interval, 1e-3)
    bar = confint_proportions_2indep(805, 1795, 349, 1488, method="newcomb")
    assert_same(drawn(differences, "rule", "x", "x2"), [bar, (None, None)])
    parity = [one.to_dict()["layer"][0]["encoding"]["x"]["datum"] for one in (ratios, differences)]
    assert parity == [1, 0]


def test_slices():
    data = pl.concat([from_counts(0, 60, 0, 40, g="<a>"), from_counts(0, 30, 0, 270, g="b")])
    chart = plot.slices(bm.find_slices(data, "y", "p", features="g", metric="fpr"), "fpr")
    dots = [("g = <a>", "In the slice", 0.6), ("g = <a>", "In all other rows", 0.1)]
    assert_same(drawn(chart, "circle", "y", "color", "x"), dots)
    bars = [proportion_confint(60, 100, method="wilson"), (None, None)]
    assert_same(drawn(chart, "rule", "x", "x2"), bars)
    assert titles(chart, "circle")[0] == "False positive rate"
    assert (
        "No slice is worse" in plot.slices(bm.find_slices(data, "y", "p", features="y")).to_json()
    )


def test_the_interval_of_any_rate_under_any_name():
    table = bm.rate_intervals(from_counts(30, 10, 20, 40), "y", "p", metrics=["recall", "f1"])
    for metric, value in {"tpr": 0.6, "f1": 2 / 3}.items():
        assert_same(drawn(plot.intervals(table, metric), "circle", "x"), [(value,)])


def test_a_joined_table_gives_each_figure_its_own_limits():
    data = from_counts(30, 10, 20, 40, g="a")
    rates = bm.rate_intervals(data, "y", "p", by="g")
    areas = bm.auc_table(data, "y", "p", by="g").select("g", "roc_auc")
    for table in (rates.join(areas, "g"), areas.join(rates, "g")):
        assert_same(drawn(plot.intervals(table, "fpr"), "circle", "x"), [(0.2,)])
    with pytest.raises(ValueError, match="metric must be one of 'roc_auc'"):
        plot.intervals(bm.auc_interval(data, "y", "p", by="g").join(rates, "g"), "fpr")


def test_calibration_follows_rare_events_and_shows_the_bins_sizes():
    data = {"y": [1, 0, 1, 0], "s": [0.01, 0.01, 0.03, 0.03], "k": [10, 990, 4, 96]}
    chart = plot.calibration(
        bm.calibration_curve(
            pl.DataFrame(data), "y", "s", weight="k", weight_kind="frequency", bins=[0.02]
        )
    )
    assert_same(drawn(chart, "circle", "x", "y", "size"), [(0.01, 0.01, 1000), (0.03, 0.04, 100)])
    x, y = (layer_of(chart, "circle")[0]["encoding"][axis]["scale"]["domain"] for axis in "xy")
    assert x == y
    assert x == pytest.approx([0, 0.045], abs=0.004)
    assert guides(chart) == [{"x": 0, "y": 0, "x2": x[1], "y2": x[1]}]


TWO = pl.DataFrame({"g": list("aaaabbb"), "y": [1, 0, 1, 0, 1, 0, 0], "s": [4, 3, 2, 1, 3, 2, 1]})


def test_roc_names_each_auc():
    curves, areas = (f(TWO, "y", "s", by="g") for f in (bm.roc_curve, bm.auc_table))
    points = drawn(plot.roc(curves, areas.reverse()), "line", "color", "x", "y")
    assert {name for name, *point in points if point == [0.5, 0.5]} == {"a: AUC 0.750"}
    assert {name for name, *point in points if point == [0, 1]} == {"b: AUC 1.000"}
    alone = plot.roc(bm.roc_curve(ROWS, "y", "s"), bm.auc_table(ROWS, "y", "s"))
    assert alone.to_dict()["title"]["text"] == "AUC 0.833"
    for other in (areas[:1], bm.auc_table(TWO, "y", "s")):
        with pytest.raises(ValueError, match="areas must be the auc_table of the same segments"):
            plot.roc(curves, other)


@pytest.mark.parametrize("intervals", [bm.auc_interval, bm.score_intervals])
def test_roc_names_each_interval(intervals):
    def label(areas):
        figure = "value" if "value" in areas else "roc_auc"
        return "AUC {:.3f} ({:.3f} to {:.3f})".format(*areas[figure, "low", "high"].row(0))

    data = synthetic()
    curves, areas = (f(data, "y", "s", by="g") for f in (bm.roc_curve, intervals))
    names = drawn(plot.roc(curves, areas.reverse()), "line", "color")
    assert list(dict.fromkeys(names)) == [(f"{g}: {label(areas.filter(g=g))}",) for g in "abc"]
    curve, area = (f(data, "y", "s") for f in (bm.roc_curve, intervals))
    assert plot.roc(curve, area).to_dict()["title"]["text"] == label(area)
    assert plot.roc(curve, area.with_columns(low=None)).title.text == label(area)[:9]
    with pytest.raises(ValueError, match="of the same segments"):
        plot.roc(curves, area)


def test_roc_takes_no_other_figure_for_the_auc():
    data = synthetic()
    curve = bm.roc_curve(data, "y", "s")
    for other in (
        bm.compare_auc(data, "y", "s", "s2"),
        bm.bootstrap(data, bm.ks("y", "s"), replicates=9),
        bm.rate_table(data, "y", "p"),
    ):
        with pytest.raises(ValueError, match="areas must be the result of auc_table, score_int"):
            plot.roc(curve, other)
    with pytest.raises(ValueError, match="The table has no roc_auc"):
        plot.roc(curve, bm.score_intervals(data, "y", "s", metrics="gini"))


def test_pr_shows_each_prevalence():
    spec = plot.pr(*(f(TWO, "y", "s", by="g") for f in (bm.pr_curve, bm.auc_table))).to_dict()
    rule = spec["layer"][-1]
    fields = [rule["encoding"][channel]["field"] for channel in ("color", "y")]
    lines = [[row[name] for name in fields] for row in spec["datasets"][rule["data"]["name"]]]
    assert_same(lines, [["a", 0.5], ["b", 1 / 3]])


def test_ten_folds_share_one_colour():
    folds = pl.concat(TWO.filter(g="ab"[k % 2]).with_columns(fold=k) for k in range(10))
    chart = plot.roc(*(f(folds, "y", "s", by="fold") for f in (bm.roc_curve, bm.auc_table)))
    colour = layer_of(chart, "line")[0]["encoding"]["color"]
    assert (len(colour["scale"]["domain"]), len(colour["scale"]["range"]), colour["legend"]) == (
        10,
        1,
        None,
    )
    assert chart.to_dict()["title"]["text"] == "10 lines, one for each fold; AUC 0.750 to 1.000"


def estimates():
    """Each table by `g`, the metric to draw, its columns, the axis' title and the dashed line."""
    data, limits = synthetic(), ["low", "high"]
    one, gap = (data, "y", "s"), ["difference", *limits]
    return [
        (bm.compare_auc(*one, "s2", by="g"), None, gap, "ROC AUC: first model minus second", 0),
        (
            bm.compare_rates(data, "y", "p", "p2", by="g"),
            "fpr",
            gap,
            "False positive rate: first model minus second",
            0,
        ),
        (bm.auc_disparities(*one, by="g"), None, gap, "ROC AUC: difference from the reference", 0),
        (
            bm.disparities(data, "y", "p", by="g"),
            "fnr",
            ["difference", "difference_low", "difference_high"],
            "False negative rate: difference from the reference",
            0,
        ),
        (bm.calibration_fit(*one, by="g"), "slope", ["value", *limits], "Calibration slope", 1),
        (
            bm.calibration_fit(*one, by="g"),
            "intercept",
            ["value", *limits],
            "Calibration intercept",
            0,
        ),
        (bm.auc_interval(*one, by="g"), None, ["roc_auc", *limits], "ROC AUC", None),
        (
            bm.bootstrap(data, bm.ks("y", "s"), by="g", replicates=9),
            None,
            ["value", *limits],
            "Value",
            None,
        ),
        (
            bm.score_drift(data, "s", by="g", reference="a"),
            None,
            ["psi"],
            "Population stability index",
            0,
        ),
    ]


@pytest.mark.parametrize(
    ("table", "metric", "columns", "title", "neutral"), estimates(), ids=range(9)
)
def test_every_table_as_bars_and_as_a_trend(table, metric, columns, title, neutral):
    rows = table.filter(metric=metric) if metric else table
    bars, trend = plot.intervals(table, metric), plot.trend(table, metric)
    assert (
        drawn(bars, "circle", "y", "x")
        == drawn(trend, "line", "x", "y")
        == rows["g", columns[0]].rows()
    )
    if columns[1:]:
        assert (
            drawn(bars, "rule", "x", "x2")
            == drawn(trend, "area", "y", "y2")
            == rows[columns[1:]].rows()
        )
    assert titles(bars, "circle")[0] == titles(trend, "line")[1] == title
    lines = [] if neutral is None else [neutral]
    assert [line["x"] for line in guides(bars)] == [line["y"] for line in guides(trend)] == lines


def test_a_trend_finds_its_dates_and_has_a_line_for_each_other_value():
    days = [datetime.date(2026, 1, 1), datetime.date(2026, 2, 1), None]
    data = pl.concat(
        from_counts(0, k + 5 * (g == "b"), 0, 10 - k - 5 * (g == "b"), g=g).with_columns(
            day=pl.lit(day, pl.Date)
        )
        for k, day in enumerate(days, 1)
        for g in "ab"
    )
    table = bm.rate_intervals(data, "y", "p", by=["day", "g"], metrics="fpr")
    points = [(g, x[:10], y) for g, x, y in drawn(plot.trend(table), "line", "color", "x", "y")]
    assert_same(
        points,
        [
            ("a", "2026-01-01", 0.1),
            ("b", "2026-01-01", 0.6),
            ("a", "2026-02-01", 0.2),
            ("b", "2026-02-01", 0.7),
        ],
    )
    assert titles(plot.trend(table, time="g"), "line") == ("g", "False positive rate")
    with pytest.raises(ValueError, match="time must be one of 'day', 'g'"):
        plot.trend(table, time="month")
    with pytest.raises(ValueError, match="by a column of times"):
        plot.trend(bm.rate_intervals(data, "y", "p"))
