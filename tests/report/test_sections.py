"""Clusters, the search, the challenger, trends, bands and calibration in the report."""

import json
from datetime import date, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from reports import cells, headlines, lines, page, prose, under
from samples import from_counts, repeated, synthetic
from sklearn.metrics import roc_auc_score

import binmetrics as bm

DATA = synthetic(2000)
SCORED = "--label y --score s --threshold 0.5"


@pytest.mark.further
def test_copies_of_rows_are_no_evidence_with_a_cluster(report):
    """Each of 200 people has 20 equal rows."""
    people = pl.concat([from_counts(25, 20, 25, 30, g="a"), from_counts(25, 26, 25, 24, g="b")])
    data = repeated(people.with_columns(k=20, id=pl.format("person {}", pl.row_index())))
    assert "Where g = b" in report(data, "--label y --pred p --search g").out
    assert "Where g = b" not in report(data, "--label y --pred p --search g --cluster id").out
    report(data, "--label y --pred p --by g --html page.html")
    assert headlines()[0].startswith("b: wrongly flagged 1.3 times")
    assert "Rows are taken as independent." in page().text
    report(data, "--label y --pred p --by g --cluster id --html page.html")
    assert headlines() == []
    assert "allow for rows with the same id." in page().text
    fpr = bm.rate_intervals(data, "y", "p", cluster="id").row(
        by_predicate=pl.col("metric") == "fpr", named=True
    )
    assert cells(page().table)[1][5] == f"46.0%|{100 * fpr['low']:.1f} to {fpr['high']:.1%}"


@pytest.mark.parametrize("form", ["csv", "json"])
@pytest.mark.thorough
def test_the_columns_of_csv_and_json_stay(report, form):
    data = DATA.with_columns(day=date(2026, 1, 1))
    plain = f"{SCORED} --by g --format {form}"
    more = "--cluster id --search w --challenger s2 --time day"
    assert report(data, f"{plain} {more} --html page.html").out == report(data, plain).out


@pytest.mark.parametrize("file", ["rows.parquet", "rows.csv"])
def test_the_search(cli, file):
    """The feature is named as one of the command's own columns is."""
    data = pl.concat(
        from_counts(90, 100 if age > 8 else 20, 10, 100 if age > 8 else 180, label=age)
        for age in range(1, 11)
    )
    getattr(data, f"write_{file[5:]}")(file)
    run = cli(f"report {file} --label y --pred p --search label --html page.html")
    finding = "Where label > 8, 50.0% of 400 negatives were flagged, against 10.0% elsewhere."
    assert finding in prose(run.out)
    assert finding in page().text
    assert "No slice has a higher false negative rate than chance explains." in page().text
    assert cells(under("Where the model fails").table)[1:] == [
        ["False positive rate"],
        ["label > 8", "400", "50.0%", "10.0%", "160"],
    ]


@pytest.mark.parametrize(("option", "threshold"), [("", 0.5), ("--challenger-threshold 0.7", 0.7)])
def test_the_challenger_less_the_model(report, option, threshold):
    run = report(DATA, f"{SCORED} --by g --challenger s2 {option} --html page.html")
    rows = {row[0]: row[1:] for row in cells(under("The challenger, s2").table)}
    for name, part in [("All rows", DATA), ("b", DATA.filter(g="b"))]:
        y, model, challenger = (part[column].to_numpy() for column in ("y", "s", "s2"))
        gained = (challenger >= threshold).astype(int) - (model >= 0.5)
        areas = roc_auc_score(y, challenger), roc_auc_score(y, model)
        expected = [100 * gained[among].mean() for among in (y | ~y, y, ~y)]
        shown = [float(cell.split("|")[0].rstrip("!✓")) for cell in rows[name]]
        assert shown[:3] == pytest.approx(expected, abs=0.051)
        assert shown[3] == pytest.approx(areas[0] - areas[1], abs=0.0005)
        if name == "All rows":
            finding = f"It has a lower AUC overall: {areas[0]:.3f} against {areas[1]:.3f}."
            assert finding in prose(run.out)


def test_a_challenger_that_differs_by_chance(report):
    data = from_counts(100, 100, 100, 100).with_columns(q=pl.col("p").shuffle(0))
    assert "Chance could explain every difference" in report(data, "--pred p --challenger q").out


def test_trends_and_drift(report):
    first = synthetic(1000).with_columns(day=date(2026, 1, 31))
    later = [
        first.with_columns(day=date(2026, 2, 1)),
        first.with_columns(day=date(2026, 4, 9), s=pl.col("s") ** 2),
    ]
    run = report(pl.concat([*later, first]), f"{SCORED} --time day --html page.html")
    assert "Scores have moved in April 2026: their drift is" in prose(run.out)
    section = under("Month by month")
    rates = [(part.filter(~pl.col("y"))["s"] >= 0.5).mean() for part in (first, *later)]
    assert [(row[0], row[5].split("|")[0], row[-1][-1]) for row in cells(section.table)[1:]] == [
        (month, f"{rate:.1%}" + "\xa0!" * (drift == "!"), drift)
        for month, rate, drift in zip(
            ["2026-01-01|baseline", "2026-02-01", "2026-04-01"], rates, "-0!", strict=True
        )
    ]
    places, drawn = zip(
        *lines(section, "False positive rate", has_dates=True)[1]["c0"], strict=True
    )
    assert drawn == pytest.approx(rates, abs=0.001)
    assert (places[1] - places[0]) / (places[2] - places[0]) == pytest.approx(31 / 90, abs=0.002)


def test_a_collapse_is_a_finding_though_scores_stay(report):
    early, tiny = synthetic(1000), synthetic(8)
    months = [tiny, early, early, early.with_columns(~pl.col("y"))]
    data = pl.concat(rows.with_columns(day=date(2026, k, 1)) for k, rows in enumerate(months, 1))
    text = prose(report(data, "--label y --score s --time day").out)
    auc = roc_auc_score(early["y"], early["s"])
    finding = f"The AUC is worse in April 2026: {1 - auc:.3f}, against "
    assert finding in text
    assert "The baseline is January 2026 and February 2026." in text
    assert "Scores have moved" not in text


@pytest.mark.further
def test_copies_of_rows_are_no_drift_with_a_cluster(report):
    people = synthetic(300).with_columns(
        k=20, id=pl.row_index(), day=pl.date(2026, pl.row_index() % 3 + 1, 1)
    )
    options = "--score s --threshold 0.5 --time day"
    assert "Scores have moved" in report(repeated(people), options).out
    assert (
        "!"
        not in report(repeated(people), f"{options} --cluster id").out.split("The column day")[0]
    )
    moved = repeated(people).with_columns(s=pl.col("s") ** (pl.col("day").dt.month() ** 2))
    assert "Scores have moved" in report(moved, f"{options} --cluster id").out


@pytest.mark.parametrize(
    ("columns", "options", "sentence"),
    [
        (
            {"s2": pl.lit(None, pl.Float64)},
            "--challenger s2",
            "The challenger could not be tested overall",
        ),
        ({"s2": pl.col("s2").shift(500)}, "--challenger s2", "no value in 500 of 2,000 rows"),
        ({"day": date(2026, 1, 1)}, "--time day", "All dates are in one month"),
        ({"y": False}, "--search w", "There are too few positives (0) to search among."),
        (
            {"y": pl.row_index() < 9},
            "",
            "scores are too high overall: there are 0.01 times as many",
        ),
    ],
)
def test_chance_is_not_said_to_explain_what_was_not_tested(report, columns, options, sentence):
    assert sentence in prose(report(DATA.with_columns(**columns), f"{SCORED} {options}").out)


@pytest.mark.parametrize(
    "form", ["%F", "%FT%T+02:00", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y %H:%M", "%d %b %Y", "%B %d, %Y"]
)
def test_spellings_of_dates(report, form):
    times = [datetime(2026, 3, day, 23, 30) for day in (1, 2, 8, 16)]
    data = pl.DataFrame({"p": 1, "t": [*(time.strftime(form) for time in times), "NA"]})
    report(data, "--pred p --time t --every week --html page.html")
    assert [row[:2] for row in cells(under("Week by week").table)[1:]] == [
        ["2026-02-23|baseline", "1"],
        ["2026-03-02|baseline", "2"],
        ["2026-03-16", "1"],
        ["(missing)", "1"],
    ]


def test_the_dates_of_a_workbook(cli):
    pl.DataFrame({"p": 1, "t": [date(2026, 1, 2), date(2026, 2, 1)]}).write_excel("book.xlsx")
    cli("report book.xlsx --pred p --time t --html page.html")
    rows = cells(under("Month by month").table)[1:]
    assert [row[0] for row in rows] == ["2026-01-01|baseline", "2026-02-01"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["01/02/2026", "03/04/2026"], "ambiguous: in '01/02/2026', the parts could swap"),
        (["13/02/2026", "02/13/2026"], "which is not written like the other dates"),
        (["2026-02-01", "2026-02-30"], "'2026-02-30', which is not written"),
        ([20468, 20469], "which is not written as a date. Say how it is written with --date-f"),
        (pl.date_range(date(2025, 1, 1), date(2026, 12, 31), eager=True), "730 days"),
    ],
)
def test_dates_that_are_refused(report, values, message):
    run = report(pl.DataFrame({"p": 1, "t": values}), "--pred p --time t --every day")
    assert (run.status, message in run.err) == (1, True)


def test_bands_of_a_number(report):
    data = pl.DataFrame({"p": 1, "age": [*range(18, 70), None]})
    assert "To band them, add --cut" in report(data, "--pred p --by age").err
    run = report(data, "--pred p --by age --cut AGE=25,45 --format json")
    assert run.err == ""
    assert [(row["age"], row["n"]) for row in json.loads(run.out)[1:]] == [
        ("under 25", 7),
        ("25 to under 45", 20),
        ("45 and over", 25),
        (None, 1),
    ]
    text = report(data, "--pred p --by age --cut age=25,45").out
    table = text[text.rindex("under 25") :]
    assert table.index("25 to under") < table.index("45 and over")


def test_calibration_where_scores_are_probabilities(report):
    random = np.random.default_rng(0)
    chance = random.uniform(0.05, 0.6, 6000)
    data = pl.DataFrame({"y": random.random(6000) < chance, "s": chance, "g": ["a", "b"] * 3000})
    assert "We found no sign that" in prose(report(data, "--label y --score s --by g").out)
    data = data.with_columns(s=pl.when(g="b").then(pl.col("s") / 2).otherwise("s"))
    run = report(data, "--label y --score s --by g --html page.html")
    ratio = data["y"].sum() / data["s"].sum()
    assert (
        f"too low overall: there are {ratio:.2f} times as many positives as they predict. "
        "Likewise in b (g)."
    ) in prose(run.out)
    y, s = (data.filter(g="b")[column].to_numpy() for column in "ys")
    slope = sm.Logit(y, sm.add_constant(np.log(s / (1 - s)))).fit(disp=False).params[1]
    row = cells(under("Calibration").table)[-1]
    assert [cell[:4] for cell in row] == ["b", f"{y.sum() / s.sum():.2f}", f"{slope:.2f}"]
    points = report(data.with_columns(s=pl.col("s") * 9), "--label y --score s").out
    assert "Calibration was not tested, as scores run from" in prose(points)


@pytest.mark.thorough
def test_the_largest_page_stays_under_two_megabytes(report):
    """Three columns, each with hundreds of long names and findings, and every section."""
    rows, columns = 24_000, [f"by{k}" for k in range(3)]
    data = synthetic(rows, segments=range(200)).with_columns(
        s=pl.when(pl.col("g") % 2 == 0).then(pl.col("s") ** 4).otherwise("s"),
        day=date(2025, 1, 1) + pl.duration(days=pl.row_index() % 400),
        **dict.fromkeys(columns, pl.format("{} " + "<long>" * 50, "g")),
    )
    by = " ".join(f"--by {column}" for column in columns)
    run = report(data, f"{SCORED} {by} --challenger s2 --time day --every day --html page.html")
    assert (run.status, "more cohorts are not shown" in page().text) == (0, True)
    assert Path("page.html").stat().st_size < 2_000_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--score s --threshold 1 --search w", "--search needs --label"),
        (f"{SCORED} --every week", "--every needs --time"),
        (f"{SCORED} --challenger-threshold 1", "needs --challenger"),
        ("--label y --pred p --challenger s2", "Give --challenger-threshold"),
        (f"{SCORED} --search w --format csv", "show in --format table and --html"),
        (f"{SCORED} --weight w --cluster id", "need --weight-kind"),
        (f"{SCORED} --cluster gaps", "--cluster 'gaps' is missing in 1 rows"),
        ("--score gaps --threshold 1 --time first", "missing in every row that can be used"),
        (f"{SCORED} --cut w=1", "once for a column of --by"),
        (f"{SCORED} --by w --cut w=2,1", "--cut takes rising numbers"),
        (f"{SCORED} --by g --cut g=1", "which is not a number"),
    ],
)
def test_options_that_do_not_fit(report, options, message):
    first = pl.when(pl.row_index() == 0).then(date(2026, 1, 1))
    run = report(DATA.with_columns(gaps=pl.col("id").shift(), first=first), options)
    assert (run.status > 0, run.out, run.err.count("\n")) == (True, "", 1)
    assert message in run.err
