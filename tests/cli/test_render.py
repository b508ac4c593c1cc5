"""What a reader sees, letter for letter.

The rates are ProPublica's, or worked out by hand. The intervals are statsmodels' Wilson limits.
"""

import polars as pl
import pytest
from reports import page
from samples import compas, from_counts, ratings, repeated
from statsmodels.stats.proportion import proportion_confint

COMPAS = "--label y --pred p --by g --reference g=Caucasian"
HIRES = pl.concat([from_counts(80, 0, 20, 0, g="a"), from_counts(40, 0, 60, 0, g="b")])


def cells(table):
    return [[cell.get_text("|") for cell in row.select("th, td")] for row in table.select("tr")]


def test_the_terminals_table(report):
    assert (
        report(compas(), COMPAS).out.split("\n\n", 1)[1]
        == """\
                                        Base           False pos.  False neg.
                      Size  Left out    rate  Flagged        rate        rate  Precision
────────────────────────────────────────────────────────────────────────────────────────
All rows             6,150         0   46.6%    49.2%       35.2%       34.6%      61.9%

By g
  African-American   3,696         0   51.4%    58.8%       44.8%       28.0%      63.0%
  Caucasian (ref)    2,454         0   39.4%    34.8%       23.5%       47.7%      59.1%

African-American (g): wrongly flagged 1.9 times as often as Caucasian
  44.8% of 1,795 negatives in this cohort were flagged, against 23.5% of 1,488 in the reference.
  28.0% of 1,901 positives in this cohort were not flagged, against 47.7% of 966 in the reference.
"""
    )


def test_the_pages_table(report):
    def shown(events, n):
        low, high = proportion_confint(events, n, method="wilson")
        return f"{events / n:.1%}|{low:.1%} to {high:.1%}"

    report(compas(), f"{COMPAS} --html page.html")
    headings, black, white = cells(page().select("table")[1])
    assert dict(zip(headings, black, strict=True)) == {
        "Cohort": "African-American",
        "Size": "3,696",
        "Left out": "0",
        "Base rate": shown(1901, 3696),
        "Flagged": shown(2174, 3696),
        "False pos. rate": "44.8%|42.6% to 47.2%",
        "False neg. rate": shown(532, 1901),
        "Precision": shown(1369, 2174),
    }
    assert white[0] == "Caucasian|reference"
    assert white[5:7] == [shown(349, 1488), shown(461, 966)]
    charts = [
        (figure.figcaption.text, {text.text for text in figure.select("text")})
        for figure in page().select("figure")
    ]
    assert [(caption, sorted(t for t in texts if "rate" in t)) for caption, texts in charts] == [
        ("The share of negatives that were flagged.", ["False positive rate"]),
        ("The share of positives that were not flagged.", ["False negative rate"]),
    ]


def test_an_auc_on_the_page(report):
    """Hanley and McNeil's 0.893, with a standard error of 0.0307."""
    report(repeated(ratings()), "--label y --score s --html page.html")
    headings, row = cells(page().table)
    assert (headings[-1], row[-1]) == ("AUC", "0.893|0.833 to 0.953")
    assert "A positive outscores a negative 89.3% of the time." in page().get_text()


@pytest.mark.parametrize(
    ("flag_is", "a", "b", "finding"),
    [
        ("favourable", "80.0% 1.000", "40.0% 0.500", "b (g): selected less often than a"),
        ("adverse", "20.0% 0.333", "60.0% 1.000", "b (g): spared a flag 3.0 times as often as a"),
    ],
)
def test_impact_ratios_of_the_good_outcome(report, flag_is, a, b, finding):
    text = report(HIRES, f"--pred p --by g --flag-is {flag_is}").out
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert "Size Left out Selected Impact ratio" in lines
    assert {f"a (ref) 100 0 {a}", f"b 100 0 {b}", finding} <= set(lines)


@pytest.mark.parametrize(("flag_is", "verdict"), [("adverse", "against"), ("favourable", "for")])
def test_who_gains_from_each_error(report, flag_is, verdict):
    """One cohort was wrongly flagged more often, and wrongly spared less often."""
    text = " ".join(report(compas(), f"{COMPAS} --flag-is {flag_is}").out.split())
    assert f"against 23.5% of 1,488 in the reference. This works {verdict}" in text
    assert (
        "28.0% of 1,901 positives in this cohort were not flagged, "
        f"against 47.7% of 966 in the reference. This works {verdict}"
    ) in text


def cohort(g, right, wrong):
    """Two equal classes with scores of 0 or 1, so that the AUC is the share of right ones."""
    return from_counts(right, wrong, wrong, right, g=g).with_columns(s="p")


@pytest.mark.parametrize(
    ("reference", "other", "is_found"),
    [
        ((24, 16), (7000, 3000), False),
        ((7000, 3000), (24, 16), False),
        ((240, 160), (700, 300), True),
    ],
)
def test_a_gap_in_auc_counts_the_variance_of_both_sides(report, reference, other, is_found):
    """AUCs of 0.6 and 0.7. With 40 rows a class, the standard error of 0.055 explains that."""
    data = pl.concat([cohort("a", *reference), cohort("b", *other)])
    text = " ".join(report(data, "--label y --score s --by g --reference g=a").out.split())
    finding = (
        "b (g): ranked better than a A positive outscores a negative 70.0% of the time in this "
        "cohort, with 1,000 rows in its smaller class, against 60.0%, with 400, in the reference."
    )
    assert (finding if is_found else "The data supports no gap") in text
