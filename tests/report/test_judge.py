"""The report says what the gate's machinery found, and vouches only for what was tested."""

import re
from datetime import date

import numpy as np
import polars as pl
import pytest
from bs4 import BeautifulSoup
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pages import ROOT
from reports import page, prose, under
from samples import from_counts, repeated, synthetic

import binmetrics as bm
from benchmarks import reports

BY_G = {"label": "y", "pred": "p", "by": "g"}
SCORED = {"label": "y", "score": "s", "threshold": 0.5}
MONTH = pl.col("day").dt.month()


def cohorts(**counts):
    return pl.concat(from_counts(*own, g=name) for name, own in counts.items())


def months(*parts):
    return pl.concat(part.with_columns(day=date(2026, k, 1)) for k, part in enumerate(parts, 1))


def labelled(rows, where):
    return rows.with_columns(pl.when(where).then("y"))


def said(report):
    return prose(str(report))


COHORT = st.tuples(
    st.sampled_from([3, 20, 100, 2000]),
    st.sampled_from([0.02, 0.3]),
    st.sampled_from([0.01, 0.1, 0.4]),
)
CLEAR = re.compile(r"([a-z ]+?) \((\d+) cohorts? with ([\d,]+) ")
TITLES = {"false positive rate": "fpr", "false negative rate": "fnr", "precision": "ppv"}


@pytest.mark.further
@settings(max_examples=25, phases=[Phase.generate])
@given(
    own=st.lists(COHORT, min_size=2, max_size=4),
    is_alike=st.booleans(),
    unlabelled=st.sampled_from([0, 0.02, 0.4]),
)
def test_the_report_and_the_gate_agree(own, is_alike, unlabelled):
    random = np.random.default_rng(0)
    g = np.repeat(np.arange(len(own)), [size for size, *_ in own])
    _, prevalence, error = np.array(own)[g * (not is_alike)].T
    y = random.random(len(g)) < prevalence
    rows = pl.DataFrame({"g": g, "y": y, "p": y ^ (random.random(len(g)) < error)})
    rows = labelled(rows, pl.Series(random.random(len(g)) >= unlabelled))
    report = bm.report(rows, **BY_G, reference={"g": 0})

    # With three cohorts or more, the comparisons with the best one take half of the risk.
    options = {"by": "g", "reference": 0, "confidence": 0.95 if len(own) == 2 else 0.975}
    require = [f"{metric}_difference<=0" for metric in TITLES.values()]
    gate = bm.check_limits(rows, "y", "p", require=require, **options).with_columns(
        metric=pl.col("metric").str.head(3), differs=(pl.col("low") > 0) | (pl.col("high") < 0)
    )
    found = set(report.findings.select("metric", "cohort").rows())
    for row in gate.filter("differs").to_dicts():
        is_worse = (row["value"] > 0) != (row["metric"] == "ppv")
        assert (row["metric"], str(row["g"]) if is_worse else "0") in found
    if found:
        assert "Chance could explain" not in said(report)
        return
    text = said(report).partition("every gap from 0 in")[2].partition(". A gap")[0]
    claimed = {
        TITLES[name.strip().removeprefix("and ")]: (int(k), int(n.replace(",", "")))
        for name, k, n in CLEAR.findall(text)
    }
    tested = gate.drop_nulls("low").group_by("metric").agg(pl.len(), pl.sum("n"))
    assert claimed == {metric: (k, n) for metric, k, n in tested.rows()}


@pytest.mark.parametrize(
    ("data", "metric"),
    [
        (cohorts(a=(0, 2, 0, 4998), b=(0, 4, 0, 96)), "fpr"),
        (cohorts(a=(261, 0, 43, 0), b=(10, 0, 15, 0)), "fnr"),  # UCI heart data, men and women
    ],
)
def test_few_rows_or_events_can_be_a_finding(data, metric):
    assert bm.report(data, **BY_G).findings.select("cohort", "metric").rows() == [("b", metric)]
    report = bm.report(data, **BY_G, min_size=101)
    assert (report.findings.height, "A lower min_size= would" in said(report)) == (0, True)


def grades(events, rows=28):
    """Nine grades whose scores are right, unless `events` says otherwise."""
    scores = [k / 10 for k in range(1, 10)]
    counts = [events.get(score, round(score * rows)) for score in scores]
    cells = {"s": scores * 2, "y": [1] * 9 + [0] * 9, "k": [*counts, *(rows - k for k in counts)]}
    return repeated(pl.DataFrame(cells))


def test_small_bins_are_tested():
    found = bm.report(grades({0.5: 28, 0.4: 7, 0.6: 12}), label="y", score="s").findings
    assert "of 28 rows with a mean score of 50.0%, 100.0% are" in found["text"].item()
    assert "9 of 9 bins (252 rows)" in said(bm.report(grades({}), label="y", score="s"))
    data = pl.concat([grades({}), grades({}).filter(s=0.5)])
    text = said(bm.report(data, label="y", score="s", min_size=30))
    assert ("1 of 9 bins (56 rows)" in text, "not be tested in 8 of 9 bins" in text) == (True, True)


def test_declined_rows_without_labels_come_first_and_nothing_is_bounded():
    data = labelled(cohorts(a=(300, 50, 100, 950), b=(300, 340, 100, 660)), pl.col("p") == 0)
    report = bm.report(data.with_columns(s=0.2 + 0.6 * pl.col("p")), **SCORED, by="g", search="g")
    assert report.findings["text"][0].startswith("Read this first: no flagged row has a label.")
    assert said(report).startswith("Read this first: no flagged row")
    assert not re.search("could explain|been missed|not be found|no sign", said(report))


def test_the_weights_that_are_advised_cure_a_reviewed_sample():
    data = cohorts(a=(500, 500, 500, 8500), b=(500, 500, 500, 8500))
    data = labelled(data, (pl.col("p") == 1) | (pl.row_index() % 10 == 0))
    text = said(bm.report(data, **BY_G))
    assert "labelled share of the rows with its cohort and its decision" in text
    assert "1 for a flagged row and 10 for the others" in said(bm.report(data, label="y", pred="p"))
    assert "Chance could explain every gap from a in precision (1 cohort with 1,000" in text
    assert "9.1%?" in text
    cured = data.drop_nulls().with_columns(w=10 - 9 * pl.col("p"))
    report = bm.report(cured, **BY_G, weight="w", weight_kind="sampling")
    assert (report.findings.height, report.table["fnr"][0]) == (0, 0.5)


def test_the_cohort_that_was_sampled_is_named():
    data = cohorts(a=(500, 500, 500, 8500), b=(500, 500, 500, 8500))
    data = labelled(data, (pl.col("g") == "a") | (pl.col("p") == 1) | (pl.row_index() % 10 == 0))
    assert "labels depend on the decision in b (g)." in said(bm.report(data, **BY_G))


def test_precision_is_biased_too_if_flagged_rows_lack_labels():
    data = cohorts(a=(500, 500, 500, 8500), b=(500, 500, 500, 8500))
    data = labelled(data, (pl.col("p") == 0) | (pl.row_index() % 4 > 0))
    assert "Chance could explain" not in said(bm.report(data, **BY_G))


def test_labels_that_depend_on_the_score_without_a_threshold(tmp_path):
    report = bm.report(labelled(synthetic(4000), pl.col("s") < 0.6), label="y", score="s", by="g")
    report.save(tmp_path / "page.html")
    assert said(report).startswith("Read this first: labels depend on the score.")
    assert not re.search("could explain|no sign", said(report))


def test_more_declines_are_not_late_labels():
    parts = [cohorts(a=(50, flagged, 100, 1000 - flagged)) for flagged in (100, 100, 400, 400)]
    data = labelled(months(*parts), pl.col("p") == 0)
    assert "still arriving" not in said(bm.report(data, label="y", pred="p", time="day"))


def test_a_cohort_that_begins_after_the_baseline():
    usual = cohorts(a=(300, 100, 100, 1500))
    later = [cohorts(b=own) for own in [(30, 10, 10, 150)] * 2 + [(30, 90, 10, 70)]]
    data = months(usual, *(pl.concat([usual, one]) for one in [*later, later[0]]))
    found = bm.report(data, **BY_G, time="day").findings.filter(section="time", metric="fpr")
    assert "is higher in b (g) in April 2026: 56.2% of 160, against 6.2% of 160" in found["text"][0]
    text = said(
        bm.report(data.filter((pl.col("g") == "a") | (pl.col("y") == 0)), **BY_G, time="day")
    )
    assert "Some months have too little data to test in b (g)." in text


def test_all_clears_count_effective_rows():
    data = months(grades({}), grades({})).with_columns(w=1000)
    text = said(bm.report(data, **SCORED, time="day", weight="w", weight_kind="sampling"))
    assert "9 of 9 bins (504 rows)" in text
    assert "expected (1 month with 252 rows)" in text


def test_weights_of_no_kind_get_no_all_clear():
    text = said(bm.report(synthetic(), **BY_G, weight="w"))
    assert text.startswith("Nothing was tested, as weight_kind= is not given.")


def test_labels_that_depend_on_the_decision_in_one_small_cohort():
    data = cohorts(a=(3000, 3000, 3000, 9000), b=(30, 30, 30, 90))
    data = labelled(data, (pl.col("g") == "a") | (pl.col("p") == 0))
    assert "no flagged row has a label in b (g)" in bm.report(data, **BY_G).findings["text"][0]


@pytest.mark.parametrize(
    ("shares", "unsettled"),
    [
        ([(200, 1), *[(2000, 0.85)] * 5], None),
        ([*[(2000, 0.9)] * 5, (2000, 1)], None),
        ([(2000, 1), (2000, 0.3), (2000, 1)], None),
        ([(2000, 0.9), (2000, 0.9), (2000, 0.5), (2000, 0.1), (2, 1)], "March 2026 to May 2026"),
        ([(2000, 1), *[(2000, 0)] * 3], "February 2026 to April 2026"),
    ],
)
def test_only_the_latest_periods_can_be_unsettled(shares, unsettled):
    parts = (labelled(synthetic(n), pl.row_index() < n * share) for n, share in shares)
    text = said(bm.report(months(*parts), label="y", pred="p", time="day"))
    assert re.findall(r"still arriving for (.*?)\.", text) == ([unsettled] if unsettled else [])


def test_time_removes_a_gap_only_if_the_unsettled_periods_caused_it():
    def month(flagged):
        return cohorts(a=(0, 100, 0, 900), b=(0, flagged, 0, 1000 - flagged))

    def gaps(*flagged):
        data = months(*map(month, flagged))
        data = labelled(data, (MONTH == 1) | (pl.row_index() % 5 > 0))
        assert bm.report(data, **BY_G).findings["metric"].to_list() == ["fpr"]
        report = bm.report(data, **BY_G, time="day")
        return report.findings.filter(section="cohorts").height, "only because of" in said(report)

    assert gaps(130, 130, 130) == (1, False)
    assert gaps(100, 200, 200) == (0, True)


def test_rows_without_a_date_are_named_as_untested():
    data = months(synthetic(), synthetic()).with_columns(pl.when(pl.row_index() >= 70).then("day"))
    assert "70 rows have no date, and could not be" in said(bm.report(data, time="day", **SCORED))


def test_the_challengers_all_clear_counts_its_own_rows():
    data = synthetic(2000).with_columns(c=pl.when(pl.row_index() < 121).then(pl.col("s") + 0.001))
    positives = data.head(121)["y"].sum()
    text = said(bm.report(data, challenger="c", **SCORED))
    assert f"share flagged (121 rows), true positive rate ({positives} positives)" in text
    text = said(bm.report(data, challenger="s", **SCORED))
    assert ("They are the same on all 2,000 rows" in text, "-0.0" in text) == (True, False)


def test_a_challenger_leads_and_the_other_sections_name_their_model():
    text = said(bm.report(synthetic(2000), challenger="s2", search="g", by="g", **SCORED))
    assert text.startswith("The challenger, s2: Overall it is worse.")
    assert all(words in text for words in ("Where s fails", "Calibration of s", "scores of s are"))


def test_doubled_defaults_in_one_channel_lead_and_get_its_chart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    usual, doubled = (94, 200, 46, 660), (109, 180, 171, 540)
    parts = [cohorts(a=usual, b=usual, c=doubled if k >= 7 else usual) for k in range(1, 13)]
    report = bm.report(months(*parts), **BY_G, time="day")
    assert report.findings.select("section", "cohort").row(0) == ("time", "c")
    report.save("page.html")
    lead = page().select_one(".answer p").text
    assert lead.startswith("c (g): worse from July 2026 on in the false negative rate")
    chart = under("Month by month").figure
    assert (chart.h3.text, chart.svg["aria-label"]) == ("c (g)", "False negative rate")
    assert (len(chart.select(".ring")), chart.select_one(".note").text) == (6, "baseline")


def test_a_rise_that_no_month_shows_alone_is_pooled():
    parts = [cohorts(a=(94, 0, 47, 9))] * 6 + [cohorts(a=(109, 0, 90, 9))] * 6
    report = bm.report(months(*parts), label="y", pred="p", time="day", baseline="2026-01")
    (text,) = report.findings.filter(metric="fnr")["text"]
    assert "from July 2026 on: 45.2% of 1,194, against 33.3% of 846 before. That is worse" in text


def test_four_fifths_needs_a_direction(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans = pl.read_csv(ROOT / "examples" / "loans.csv")
    options = {"score": "risk", "threshold": 0.2, "by": "channel"}
    for more in ({}, {"label": "defaulted"}):
        for flag_is in (None, "adverse"):
            bm.report(loans, **options, **more, flag_is=flag_is).save("page.html")
            is_drawn = page().find("h3", string="Impact ratio") is not None
            assert (is_drawn, "say with flag_is=" in page().text) == (bool(flag_is), not flag_is)


def test_every_marked_gap_is_adjusted():
    rates = {"fx": 200, "fy": 380, "mx": 390, "my": 500}
    data = pl.concat(
        from_counts(k // 2, 0, 500 - k // 2, 0, sex=name[0], race=name[1], job=job)
        for name, k in rates.items()
        for job in "ab"
    )
    options = {"by": ["sex", "race"], "flag_is": "favourable", "adjust_for": "job"}
    text = said(bm.report(data, pred="p", **options))
    assert text.count("agree in job, the gap") == len(re.findall(r"0\.\d+!", text)) == 5


def test_a_notebook_that_strips_the_frame_shows_the_text():
    report = bm.report(cohorts(**{"<b>": (9, 1, 1, 9)}), **BY_G)
    inside = re.search("<pre[^>]*>(.*)</pre></iframe>", report._repr_html_(), re.DOTALL)[1]
    assert BeautifulSoup(inside, "html.parser").text == str(report)


# Each of these is beyond chance alone, at a p-value near 0.01, and within it among its peers.
USUAL, ODD = (0, 200, 0, 1800), (0, 252, 0, 1748)


def test_cohorts_share_the_risk():
    assert bm.report(cohorts(a=USUAL, b=ODD), **BY_G).findings.height == 1
    others = {f"c{k}": USUAL for k in range(9)}
    assert bm.report(cohorts(a=USUAL, b=ODD, **others), **BY_G).findings.is_empty()


def test_the_best_cohort_counts_as_picked_from_all_pairs():
    others = {f"c{k}": (0, 240, 0, 1760) for k in range(20)}
    data = cohorts(a=(0, 480, 0, 3520), best=USUAL, worst=(0, 281, 0, 1719), **others)
    assert bm.report(data, **BY_G).findings.is_empty()


def test_periods_share_the_risk():
    def changes(*counts):
        data = months(*(from_counts(*own) for own in counts))
        return bm.report(data, pred="p", time="day").findings.height

    assert changes(USUAL, ODD) == 1
    assert changes(USUAL, ODD, *[USUAL] * 10) == 0
    assert changes(*[USUAL] * 6, *[(0, 220, 0, 1780)] * 6) == 0
    assert changes(*[USUAL] * 6, *[(0, 230, 0, 1770)] * 6) == 1


def test_the_challengers_tests_share_the_risk():
    def differences(data, **options):
        same = cohorts(**{f"c{k}": (0, 50, 0, 50) for k in range(9)}).with_columns(q="p")
        rows = pl.concat([data.with_columns(q=1 - pl.col("p")), same])
        report = bm.report(rows, pred="p", challenger="q", **options)
        return report.findings.filter(section="challenger").height

    one = cohorts(a=(0, 33, 0, 18))
    assert (differences(one), differences(one, by="g")) == (1, 0)
    assert differences(cohorts(a=(0, 36, 0, 17), b=(0, 17, 0, 36)), by="g") == 0
    assert differences(cohorts(a=(0, 46, 0, 17), b=(0, 17, 0, 46)), by="g") == 2


def test_bins_share_the_risk():
    odd = grades({0.5: 22, 0.4: 9, 0.6: 14})
    assert bm.report(odd, label="y", score="s").findings.is_empty()
    assert bm.report(odd.filter(s=0.5), label="y", score="s", min_size=0).findings.height


@pytest.mark.parametrize("fault", reports.FAULTS.values(), ids=reports.FAULTS)
@pytest.mark.thorough
def test_planted_faults_are_found(fault):
    assert sum(map(fault, range(20))) >= 15
