"""`report` on frames, and what its findings say."""

import html
import json
import subprocess
import sys
from datetime import date

import duckdb
import nbclient
import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pytest
from bs4 import BeautifulSoup
from engines import assert_same, assert_same_table
from pages import ROOT
from reports import page, prose
from samples import from_counts, repeated, synthetic
from scipy.special import expit

import binmetrics as bm

LOANS = ROOT / "examples" / "loans.csv"
SCORED = {"label": "y", "score": "s", "threshold": 0.5}
DATA = synthetic(1500)


def calibrated(n, seed=0, spread=1.5):
    """Two equally good models of true probabilities, over twelve months and two cohorts."""
    random = np.random.default_rng(seed)
    truth, row = random.normal(-1, spread, n), pl.row_index()
    return pl.DataFrame({"y": random.random(n) < expit(truth), "s": expit(truth)}).with_columns(
        g=pl.Series(random.choice(["a", "b"], n)),
        day=pl.date(2026, row * 12 // n + 1, 15),
        luck=random.random(n),
        **{name: expit(truth + random.normal(size=n)) for name in ("one", "other")},
    )


def found(data, section, **options):
    return bm.report(data, **options).findings.filter(section=section)


@pytest.mark.further
def test_the_loans_of_the_example(cli, capsys):
    options = {"label": "defaulted", "score": "risk", "threshold": 0.2, "by": "channel"}
    report = bm.report(pd.read_csv(LOANS), time="month", **options)
    assert capsys.readouterr() == ("", "")
    drifts = report.findings.filter(metric="psi")
    assert drifts["cohort"].to_list() == ["online", "All rows"]
    assert all("from September 2025 on" in text for text in drifts["text"])
    assert "calibration" not in report.findings["section"]
    text = prose(str(report))
    assert "Labels are still arriving for November 2025 and December 2025." in text
    assert "2025-11-01 (unsettled) 0 600 - 34.2%!" in text
    assert "All rows 1.03" in text

    flags = " ".join(f"--{name} {value}" for name, value in options.items())
    run = cli(f"report {LOANS} {flags} --time month")
    assert all(
        finding in prose(run.out) for finding in report.findings.filter(section="time")["text"]
    )
    table = pl.DataFrame(json.loads(cli(f"report {LOANS} {flags} --format json").out))
    assert_same_table(report.table.drop("partial_auc"), table.drop("partial_auc"))


def test_a_notebook_shows_the_saved_page_in_a_frame(tmp_path):
    report = bm.report(DATA.with_columns(g=pl.format('"><b>{}', "g")), by="g", **SCORED)
    report.save(tmp_path / "page.html")
    frame = BeautifulSoup(report._repr_html_(), "html.parser").find()
    assert (frame.name, frame["sandbox"]) == ("iframe", [])
    assert frame["srcdoc"] == (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_the_example_notebook_runs():
    notebook = nbformat.read(ROOT / "examples" / "report.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(ROOT / "examples"), kernel_name="python3")
    shown = [output["data"] for cell in notebook.cells for output in cell.get("outputs", [])]
    assert "from September 2025 on" in html.unescape(shown[1]["text/html"])


def test_options_take_python_values():
    data = DATA.with_columns(outcome=pl.when("y").then(pl.lit("bad")).otherwise(pl.lit("good")))
    options = {"by": ["g", "k"], "reference": {"g": "c", "k": "2 and over"}, "cut": {"k": [2]}}
    named = bm.report(data, label="outcome", positive="bad", pred=pl.col("s") >= 0.5, **options)
    assert "c / 2 and over (ref)" in str(named)
    relation = duckdb.from_arrow(data.to_arrow())
    same = bm.report(relation, **SCORED, **options).table
    assert_same_table(named.table, same.select(named.table.columns))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "y"}, "Give either score= or pred=."),
        ({"label": "g", "score": "s"}, "Say which is positive with positive="),
        ({"label": "y", "pred": "s"}, "Give it as score=, with a threshold="),
        ({"label": "y", "score": "g"}, "score must be numeric"),
        ({"label": "why", "score": "s"}, r"label names 'why', which is not among the columns \["),
        (SCORED | {"by": "g", "reference": {"g": "z"}}, "reference= 'z' never occurs"),
        (SCORED | {"by": "g", "reference": "a"}, "reference must be a dict"),
        (SCORED | {"time": "g"}, "not written as a date. Parse it into dates first"),
        (SCORED | {"time": "day", "every": "decade"}, "every must be one of"),
        (SCORED | {"time": "day", "baseline": "2020..2021"}, "holds no rows"),
        (SCORED | {"time": "day", "baseline": "spring"}, "takes FROM..TO"),
    ],
)
def test_mistakes_are_the_librarys_errors(options, message):
    with pytest.raises(ValueError, match=message):
        bm.report(DATA.with_columns(day=date(2026, 1, 1)).to_pandas(), **options)


def test_the_import_loads_nothing_that_draws():
    code = "import sys, binmetrics; print(sorted(m for m in sys.modules if '._report.' in m))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def grades(scores, events, rows=1000):
    counts = {"s": scores * 2, "k": [*events, *(rows - k for k in events)]}
    return repeated(pl.DataFrame(counts).with_columns(y=pl.row_index() < len(scores))).drop("k")


def test_a_curve_that_bends_is_a_finding_and_is_drawn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = bm.report(grades([0.2, 0.5, 0.8], [250, 400, 850]), label="y", score="s")
    (finding,) = report.findings.to_dicts()
    assert "of 1,000 rows with a mean score of 50.0%, 40.0% are positives" in finding["text"]
    report.save("page.html")
    curve = page().find("svg", attrs={"aria-label": "Positives, with bands"})
    assert (len(curve.select(".range")), len(curve.select(".ring"))) == (3, 3)


def test_sure_scores_that_are_wrong_are_a_finding():
    data = pl.concat([grades([0.0, 1.0], [200, 800]), calibrated(200).select("s", "y")])
    report = bm.report(data, label="y", score="s")
    assert report.findings["metric"].to_list() == ["positive_rate"]
    assert "The slope rests on 200 of 2,200 rows" in str(report)


@pytest.mark.parametrize("start", ["a late start", "no labels"])
def test_a_fall_is_found_behind_a_poor_first_month(start):
    data, month = calibrated(7200), pl.col("day").dt.month()
    is_noise = (month >= 7) & (pl.col("luck") < 0.7)
    data = data.with_columns(pl.when(is_noise).then(pl.col("s").shuffle(0)).otherwise("s"))
    if start == "no labels":
        data = data.with_columns(pl.when(month > 1).then("y"))
    else:
        data = data.filter((month > 1) | (pl.row_index() < 35))
    (text,) = found(data, "time", label="y", score="s", time="day").filter(metric="roc_auc")["text"]
    assert text.startswith("The AUC is worse from July 2026 on")


def test_doubled_defaults_are_told_as_that():
    is_late = pl.col("day").dt.month() >= 7
    data = calibrated(12_000).with_columns(y=pl.col("y") | (is_late & (pl.col("luck") < 0.45)))
    texts = " ".join(found(data, "time", time="day", **SCORED)["text"])
    assert "The base rate is higher from July 2026 on" in texts
    assert "The ratio of observed to expected is higher from July 2026 on" in texts


def test_a_short_incident_is_no_standing_gap():
    week = pl.row_index() // 2000
    data = calibrated(34_000).with_columns(day=date(2026, 1, 5) + pl.duration(weeks=week))
    is_down = (week == 11) & (pl.col("g") == "b")
    data = data.with_columns(s=pl.when(is_down).then(0.9).otherwise("s"))
    options = {"label": "y", "pred": pl.col("s") >= 0.5, "by": "g"}
    assert found(data, "cohorts", **options).height
    report = bm.report(data, time="day", every="week", **options)
    assert "cohorts" not in report.findings["section"]
    (text,) = report.findings.filter(metric="fpr", columns="g")["text"]
    assert text.startswith("The false positive rate is higher in b (g) in the week of 2026-03-23:")


def test_blank_scores_are_a_drift():
    is_blank = (pl.col("day").dt.month() == 5) & (pl.col("luck") < 0.9)
    data = calibrated(6000).with_columns(pl.when(~is_blank).then("s"))
    (text,) = found(data, "time", score="s", threshold=0.5, time="day")["text"]
    assert text.startswith("Scores have moved in May 2026")


def test_a_shift_of_thirty_clusters_a_month_is_found():
    random, cluster = np.random.default_rng(0), np.arange(6000) // 50
    noise = 0.6 * random.normal(size=120)[cluster] + 0.8 * random.normal(size=6000)
    data = pl.DataFrame({"id": cluster, "s": noise + (cluster >= 90)})
    data = data.with_columns(day=pl.date(2026, pl.col("id") // 30 + 1, 1))
    drifts = found(data, "time", score="s", threshold=0, time="day", cluster="id")
    assert "Scores have moved in April 2026" in " ".join(drifts["text"])


def test_labels_that_are_missing_throughout_leave_every_period_settled():
    data = calibrated(6000).with_columns(pl.when(pl.col("luck") < 0.5).then("y"))
    assert "unsettled" not in str(bm.report(data, time="day", **SCORED))


@pytest.mark.parametrize(
    ("options", "baseline"),
    [
        ({"baseline": "2026-03..2026-05"}, "March 2026 to May 2026"),
        ({"baseline": (date(2026, 5, 20), date(2026, 6, 1))}, "May 2026 and June 2026"),
        ({"every": "quarter"}, "Q1 2026"),
        ({"every": "year"}, "2026"),
    ],
)
def test_the_baseline_is_named(options, baseline):
    text = prose(str(bm.report(calibrated(6000), pred="y", time="day", **options)))
    assert f"The baseline is {baseline}." in text


def test_a_challenger_that_is_worse_only_in_intersections():
    data = pl.concat(from_counts(400, 0, 100, 0, a=a, b=b) for a in "xy" for b in "xy")
    change = pl.when(pl.col("a") == pl.col("b")).then(360).otherwise(470)
    data = data.with_columns(q=pl.row_index() % 500 < change)
    report = bm.report(data, label="y", pred="p", challenger="q", by=["a", "b"])
    worse = report.findings.filter(pl.col("value") < 0, section="challenger", metric="tpr")
    assert_same(worse, {"cohort": ["x / x", "y / y"], "value": [-0.08, -0.08]})
    text = prose(str(report))
    assert (
        "Overall it is better, but it is worse in 2 cohorts: x / x (a and b) and y / y (a and b)."
        in text
    )
    assert "x / x -8.0! -8.0!" in text
    assert "x / y +14.0! +14.0✓" in text


def test_a_challengers_auc_is_small_on_the_rows_that_have_both():
    data = DATA.with_columns(pl.when(pl.row_index() < 7).then("s2"))
    report = bm.report(data, label="y", score="s", challenger="s2")
    assert "* of " in prose(str(report)).split("The challenger, s2")[1]


@pytest.mark.parametrize(
    "score",
    [1 - pl.col("s"), pl.max_horizontal("s", 1 - pl.col("s"))],
    ids=["reversed", "top class"],
)
def test_scores_that_point_elsewhere_are_told_first(score):
    report = bm.report(calibrated(1000).with_columns(s=score), label="y", score="s")
    assert report.findings["section"][0] == "warning"
    assert str(report).startswith("Read this first")
    assert "overconfident overall" not in str(report)


def test_names_do_not_move_the_text_around_them(tmp_path):
    names = {"مصر": (50, 200, 50, 100), "a\u202eb\x1b": (50, 100, 50, 400)}
    data = pl.concat(from_counts(*counts, g=name) for name, counts in names.items())
    report = bm.report(data, label="y", pred="p", by="g")
    report.save(tmp_path / "page.html")
    for text in (str(report), (tmp_path / "page.html").read_text(encoding="utf-8")):
        assert text.count("مصر") == text.count("\u2068مصر\u2069") > 1
        assert "a\\u202eb\\u001b" in text
        assert not {"\u202e", "\x1b"} & set(text)
    assert report.findings["cohort"][0] == "مصر"


@pytest.mark.parametrize(
    ("data", "options", "sentence"),
    [
        (DATA.with_columns(pl.col("s") * 100), {}, "If they are percentages, divide them by 100."),
        (DATA.with_columns(pl.col("s").round()), {}, "not tested, as every score is 0 or 1."),
        (DATA.head(40), {"by": "g", "min_size": 30}, "A lower min_size= would test more."),
        (DATA, {"by": "g", "weight": "w"}, "Nothing was tested, as weight_kind= is not given."),
    ],
)
def test_what_was_not_tested_comes_before_the_tables(data, options, sentence):
    assert sentence in prose(str(bm.report(data, **SCORED, **options))).split("Size ")[0]


def test_grades_from_1_to_10_are_not_taken_for_percentages():
    grades = DATA.with_columns((pl.col("s") * 10).ceil().clip(1, 10))
    text = prose(str(bm.report(grades, label="y", score="s")))
    assert "Calibration was not tested" in text
    assert "percentages" not in text


def test_every_all_clear_says_what_could_have_been_missed():
    options = {"by": "g", "search": "luck", "challenger": "other", "time": "day"}
    report = bm.report(calibrated(6000), label="y", score="one", threshold=0.5, **options)
    text = prose(str(report)) + prose(str(bm.report(calibrated(6000), label="y", score="s")))
    for words in [
        "of the rarer class). A gap of up to",
        "negatives could be worse by about",
        "of the rarer class). Over all rows, a difference of up to",
        "months with 5,000 rows). In a typical month, a change of up to",
        "10 of 10 bins (6,000 rows). Positives could still be",
    ]:
        assert words in text


@pytest.mark.further
def test_many_tests_raise_no_alarm_on_rows_with_nothing_wrong():
    """Each section makes about a hundred tests, so without their correction it would fire."""
    data = calibrated(24_000).with_columns(g=pl.row_index() % 30)
    options = {"label": "y", "threshold": 0.5, "by": "g"}
    assert bm.report(data, score="s", time="day", **options).findings.is_empty()
    assert found(data, "challenger", score="one", challenger="other", **options).is_empty()
