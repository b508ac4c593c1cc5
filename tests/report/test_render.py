"""What a reader sees, letter for letter.

The rates are ProPublica's, or worked out by hand. The intervals are statsmodels' Wilson limits.
"""

import numpy as np
import polars as pl
import pytest
from reports import bars, cells, headlines, lines, page, prose, under
from samples import compas, from_counts, ratings, repeated, with_auc
from sklearn.metrics import average_precision_score, roc_curve
from statsmodels.stats.proportion import proportion_confint

COMPAS = "--label y --pred p --by g --reference g=Caucasian"
HIRES = pl.concat([from_counts(80, 0, 20, 0, g="a"), from_counts(40, 0, 60, 0, g="b")])


def test_the_terminals_table(report):
    assert (
        report(compas(), COMPAS).out
        == """\
African-American (g): wrongly flagged 1.9 times as often as Caucasian.
Caucasian (g): wrongly not flagged 1.7 times as often as African-American.

Positives are the rows where y is 1; the rest are negatives. A row is flagged when p is 1. Rows left
out for a missing value: 0 of 6,150.

For the four-fifths rule, say with --flag-is whether a flag is adverse or favourable.

                                        Base           False pos.  False neg.
                      Size  Left out    rate  Flagged        rate        rate  Precision
────────────────────────────────────────────────────────────────────────────────────────
All rows             6,150         0   46.6%    49.2%       35.2%       34.6%      61.9%

By g
  African-American   3,696         0   51.4%    58.8%      44.8%!       28.0%      63.0%
  Caucasian (ref)    2,454         0   39.4%    34.8%       23.5%      47.7%!      59.1%

! marks a finding

African-American (g): wrongly flagged 1.9 times as often as Caucasian
  44.8% of 1,795 negatives in this cohort were flagged, against 23.5% of 1,488 in Caucasian.

Caucasian (g): wrongly not flagged 1.7 times as often as African-American
  47.7% of 966 positives in this cohort were not flagged, against 28.0% of 1,901 in
  African-American.

Rows are taken as independent. If one person or case has several, the intervals are too narrow: name
that column with --cluster.
"""
    )


def test_the_pages_table(report):
    def shown(events, n):
        low, high = proportion_confint(events, n, method="wilson")
        return f"{events / n:.1%}|{100 * low:.1f} to {high:.1%}"

    report(compas(), f"{COMPAS} --html page.html")
    headings, black, white = cells(page().select("table")[1])
    assert dict(zip(headings, black, strict=True)) == {
        "Cohort": "African-American",
        "Size": "3,696",
        "Left out": "0",
        "Base rate": shown(1901, 3696),
        "Flagged": shown(2174, 3696),
        "False pos. rate": "44.8%\xa0!|42.6 to 47.2%",
        "False neg. rate": shown(532, 1901),
        "Precision": shown(1369, 2174),
    }
    assert white[0] == "Caucasian|reference"
    assert white[5:7] == [shown(349, 1488), shown(461, 966).replace("|", "\xa0!|")]
    for title, counts in {
        "False positive rate": {"African-American": (805, 1795), "Caucasian": (349, 1488)},
        "False negative rate": {"African-American": (532, 1901), "Caucasian": (461, 966)},
    }.items():
        for name, (events, n) in counts.items():
            text, *drawn = bars(under("By g"), title)[name]
            expected = [events / n, *proportion_confint(events, n, method="wilson")]
            assert (text, drawn) == (f"{events / n:.1%}", pytest.approx(expected, abs=0.001))


def test_an_auc_on_the_page(report):
    """Hanley and McNeil's 0.893, with a standard error of 0.0307, on the logit scale."""
    report(repeated(ratings()), "--label y --score s --html page.html")
    headings, row = cells(page().table)
    assert (headings[-1], row[-1]) == ("AUC", "0.893|0.816 to 0.940")
    assert "A positive outscores a negative 89.3% of the time." in page().get_text()


def test_the_curves_on_the_page(report):
    data = repeated(ratings())
    report(data, "--label y --score s --html page.html")
    across, points = lines(page(), "True positive rate")
    expected = np.transpose(roc_curve(data["y"], data["s"], drop_intermediate=False)[:2])
    assert (across, np.array(points["c0"])) == (
        "False positive rate",
        pytest.approx(expected, abs=0.001),
    )
    across, points = lines(page(), "Precision")
    area = np.trapezoid(*np.transpose(points["c0"])[::-1])
    expected = average_precision_score(data["y"], data["s"])
    assert (across, area) == ("Recall", pytest.approx(expected, abs=0.001))


def test_cohorts_with_the_same_outcomes_at_each_score_lie_on_one_line(report):
    """At score s, s in 20 are positive. One cohort has mostly low scores, the other high ones."""
    rows = [
        (g, y, s, copies * (s if y else 20 - s))
        for s in range(1, 11)
        for g, copies in [("low", (11 - s) ** 2), ("high", s**2)]
        for y in (0, 1)
    ]
    data = repeated(pl.DataFrame(rows, ["g", "y", "s", "k"], orient="row"))
    report(data, "--label y --score s --by g --html page.html")
    across, points = lines(under("By g"), "Positives")
    expected = pytest.approx(np.array([(s, s / 20) for s in range(1, 11)]), abs=0.005)
    assert (across, *map(np.array, points.values())) == ("Score", expected, expected)


def test_a_cohort_with_a_finding_is_always_drawn(report):
    data = pl.concat(
        [*(with_auc(f"Site {k}", 400 + k, 100) for k in range(1, 30)), with_auc("Site 30", 112, 88)]
    )
    report(data, "--label y --score s --by g --html page.html")
    section = under("By g")
    assert [row[0] for row in cells(section.table)[1:12]] == [f"Site {k}" for k in range(1, 12)]
    assert bars(section, "AUC")["Site 30"][:2] == ("0.560", pytest.approx(0.56, abs=0.001))
    assert len(section.select(".track.found")) == 1
    colours = {item.text.strip(): item.svg["class"][1] for item in section.select(".legend li")}
    curve = lines(section, "True positive rate")[1][colours["Site 30"]]
    assert curve[1] == pytest.approx((0.44, 0.56))


def test_long_names_and_rare_events(report):
    names = [f"{'A very long name, ' * 15}district {k}" for k in range(6)]
    data = pl.concat(from_counts(8, 30, 4, 2958, g=name) for name in names)
    report(data, "--label y --pred p --by g --html page.html")
    drawn = bars(under("By g"), "False negative rate")
    assert [(name[-10:], bar[0]) for name, bar in drawn.items()] == [
        (f"district {k}", "33.3%*") for k in range(6)
    ]
    row = cells(under("By g").table)[2]
    assert (row[0].count("|"), row[1], row[6]) == (0, "3,000", "33.3%*|13.8 to 60.9%|of 12")
    assert sum("*" in cell for cell in row) == 1


def test_the_page_says_what_reading_assumed(report):
    data = pl.DataFrame(
        {
            "y": ["fraud", "ok", "pending", None, None],
            "s": [0.9, 0.2, None, 0.3, 0.4],
            "g": ["North", "North", "north ", None, "South"],
        }
    )
    report(data, "--label y --positive fraud --negative * --score s --by g --html page.html")
    assert [item.text for item in under("About the data").select("li")][:-1] == [
        "'y' is missing in 2 of 5 rows, which are left out.",
        "'s' is missing in 1 of 5 rows, which are left out.",
        "'g' is missing in 1 of 5 rows, which form a group of their own.",
        "In 'g', spellings of one cohort were merged: 'North', 'north '.",
    ]


@pytest.mark.parametrize(
    ("flag_is", "a", "b", "finding"),
    [
        (
            "favourable",
            "a (highest) 100 0 80.0% 1.000",
            "b 100 0 40.0% 0.500!",
            "b (g): selected 0.500 times as often as a",
        ),
        (
            "adverse",
            "a 100 0 20.0% 0.333!",
            "b (highest) 100 0 60.0% 1.000",
            "a (g): spared a flag 0.333 times as often as b",
        ),
    ],
)
def test_impact_ratios_of_the_good_outcome(report, flag_is, a, b, finding):
    text = report(HIRES, f"--pred p --by g --flag-is {flag_is}").out
    shown = {"Size Left out Selected Impact ratio", a, b, finding}
    assert shown <= set(map(prose, text.splitlines()))


def test_impact_ratios_against_the_four_fifths_line(report):
    hired = {"a": (150, 150), "b": (118, 82), "c": (82, 118)}
    data = pl.concat(from_counts(yes, 0, no, 0, g=g) for g, (yes, no) in hired.items())
    report(data, "--pred p --by g --flag-is favourable --html page.html")
    assert headlines() == ["c: selected 0.695 times as often as b by g"]
    assert [(row[0], row[-1]) for row in cells(under("By g").table)[1:]] == [
        ("a", "0.847"),
        ("b|highest", "1.000"),
        ("c", "0.695\xa0!"),
    ]
    drawn = bars(under("By g"), "Impact ratio")
    assert (drawn["c"][1], drawn["guide"]) == pytest.approx((82 / 118, 0.8), abs=0.001)


@pytest.mark.parametrize("huge", [1.7e308, np.inf])
def test_huge_scores_are_drawn_at_the_edge(report, huge):
    data = pl.DataFrame({"y": [0, 0, 1, 1], "s": [-huge, 1, 2, huge]})
    report(data, "--label y --score s --html page.html")
    assert lines(page(), "Positives")[1]["c0"] == [(1, 0), (2, 1)]
