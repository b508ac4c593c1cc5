"""Who is said to be worse off, in which order, and what is said when nobody is."""

import re

import polars as pl
import pytest
from reports import headlines, page, prose
from samples import compas, from_counts, synthetic, with_auc
from statsmodels.stats.proportion import confint_proportions_2indep

AUDIT = "--label y --pred p --by g"


@pytest.mark.parametrize("reference", ["", "--reference G=caucasian"])
@pytest.mark.parametrize("flag_is", ["", "--flag-is adverse"])
def test_propublicas_finding_leads(report, reference, flag_is):
    run = report(compas(), f"{AUDIT} {reference} {flag_is} --html page.html")
    assert (
        headlines()[0] == "African-American: wrongly flagged 1.9 times as often as Caucasian by g"
    )
    finding = (
        "44.8% of 1,795 negatives in this cohort were flagged, against 23.5% of 1,488 in Caucasian."
        + " This works against the cohort." * bool(flag_is)
    )
    assert page().li.text == finding
    assert finding in prose(run.out)


@pytest.mark.parametrize(
    ("flag_is", "headline", "second"),
    [
        ("adverse", "African-American: wrongly flagged 1.9", "28.0% of 1,901 positives .* spared"),
        (
            "favourable",
            "Caucasian: wrongly not flagged 1.7",
            "23.5% of 1,488 negatives .* favoured",
        ),
    ],
)
def test_both_errors_can_work_against_one_cohort(report, flag_is, headline, second):
    report(compas(), f"{AUDIT} --flag-is {flag_is} --html page.html")
    (only,) = headlines()
    assert only.startswith(headline)
    assert re.fullmatch(f"{second} by mistake less often.", page().select("li")[1].text)


def test_the_harmed_cohort_comes_before_those_that_do_better(report):
    better = [from_counts(400, 60, 100, 840, g=f"better {k}") for k in range(5)]
    others = [from_counts(400, 200, 100, 800, g="a"), from_counts(100, 120, 30, 80, g="harmed")]
    report(pl.concat(better + others), f"{AUDIT} --html page.html")
    assert headlines() == [
        "harmed: wrongly flagged 3.0 times as often as a by g",
        "a: wrongly flagged 3.0 times as often as better 0 by g",
    ]


@pytest.mark.parametrize("reference", "abc")
def test_the_worst_off_leads_whichever_is_the_reference(report, reference):
    """The 50 negatives of a do not tell it from b."""
    counts = {"a": (15, 35), "b": (180, 220), "c": (60, 340)}
    data = pl.concat(from_counts(0, fp, 0, tn, g=g) for g, (fp, tn) in counts.items())
    report(data, f"{AUDIT} --reference g={reference} --html page.html")
    assert headlines()[0] == "b: wrongly flagged 3.0 times as often as c by g"


def test_a_reference_with_too_few_positives_hides_no_gap(report):
    counts = {"a": (15, 0, 14, 5000), "b": (50, 0, 450, 50), "c": (450, 0, 50, 50)}
    data = pl.concat(from_counts(*cells, g=g) for g, cells in counts.items())
    assert "b (g): wrongly not flagged 9.0 times as often as c" in report(data, AUDIT).out


def test_a_cohort_that_is_one_cluster(report):
    text = prose(report(compas(), f"{AUDIT} --cluster g").out)
    assert "Gaps could not be tested in Caucasian (g) on the false positive rate, " in text
    assert "for too few rows or clusters." in text


@pytest.mark.parametrize(("flagged", "own_card"), [(300, []), (600, ["b / y"])])
def test_an_intersection_is_folded_unless_it_is_worse(report, flagged, own_card):
    counts = {("a", "x"): 100, ("a", "y"): 100, ("b", "x"): 300, ("b", "y"): flagged}
    data = pl.concat(from_counts(0, k, 0, 1000 - k, g=g, h=h) for (g, h), k in counts.items())
    report(data, f"{AUDIT} --by h --html page.html")
    names = [headline.split(":")[0] for headline in headlines()]
    assert (names[0], [name for name in names if "/" in name]) == ("b", own_card)
    repeats = "b / x" if own_card else "b / x and b / y"
    assert page().select(".finding")[0].select("li")[-1].text == f"The same gap shows in {repeats}."


def test_without_a_finding_it_says_what_could_have_been_missed(report):
    """The farther limit of Newcombe's interval, at a level for three measures."""
    data = pl.concat(
        [from_counts(1000, 400, 1000, 1600, g="a"), from_counts(500, 210, 500, 790, g="b")]
    )
    _, high = confint_proportions_2indep(210, 1000, 400, 2000, method="newcomb", alpha=0.05 / 3)
    assert (
        "By g: Chance could explain every gap from a in false positive rate (1 cohort with 1,000 "
        "negatives), false negative rate (1 cohort with 1,000 positives) and precision (1 cohort "
        f"with 710 flagged rows). A gap of up to {100 * high:.1f} points in false positive rate, "
    ) in prose(report(data, AUDIT).out)


@pytest.mark.parametrize(
    ("lower", "higher", "ratio", "sureness"),
    [
        ((1000, 4000), (2500, 2500), "0.400", "so chance does not explain that"),
        (
            (1999, 3001),
            (2500, 2500),
            "0.7996",
            "there is a gap, but it could be within four fifths",
        ),
        ((15, 25), (20, 20), "0.750", "so chance could explain the whole gap"),
    ],
)
def test_how_sure_a_ratio_below_four_fifths_is(report, lower, higher, ratio, sureness):
    cohorts = {"a": lower, "b": higher}
    data = pl.concat(from_counts(yes, 0, no, 0, g=g) for g, (yes, no) in cohorts.items())
    text = prose(report(data, "--pred p --by g --flag-is favourable").out)
    assert f"{ratio}! b (highest)" in text
    assert f"is below four fifths of b, at an impact ratio of {ratio}." in text
    assert sureness in text


def test_exactly_four_fifths_is_not_below(report):
    data = pl.concat([from_counts(2000, 0, 3000, 0, g="a"), from_counts(2500, 0, 2500, 0, g="b")])
    text = prose(report(data, "--pred p --by g --flag-is favourable").out)
    assert "0.800 b (highest)" in text
    assert "four fifths" not in text


@pytest.mark.parametrize(
    ("other", "min_size", "is_found"),
    [((50, 24, 50, 76), 30, False), ((5, 20, 5, 0), 30, False), ((5, 20, 5, 0), 20, True)],
)
def test_findings_need_evidence_and_enough_rows(report, other, min_size, is_found):
    data = pl.concat([from_counts(100, 40, 100, 160, g="a"), from_counts(*other, g="b")])
    text = report(data, f"--label y --pred p --by g --min-size {min_size}").out
    assert ("b (g): wrongly flagged" in text) == is_found


def weighted_cells(**cohorts):
    """Cohorts given as (false positives, true negatives)."""
    rows = [
        (g, 0, p, k) for g, counts in cohorts.items() for p, k in zip((1, 0), counts, strict=True)
    ]
    return pl.DataFrame(rows, ["g", "y", "p", "k"], orient="row")


@pytest.mark.parametrize(
    ("cohorts", "sentence"),
    [
        ({"a": (20, 1980), "b": (30, 30)}, "50.0% of 60 negatives in this cohort were flagged"),
        ({"a": (100, 10**6), "b": (400, 10**5)}, "0.40% of 100,400 negatives"),
        ({"a": (200, 10**6), "b": (400, 10**5)}, "against 0.020% of 1,000,200"),
        ({"a": (1, 9), "b": (90, 10)}, "against 10.0% of 10 in a"),
        ({"a": (1, 10**6), "b": (1, 39)}, "A row is flagged when p is 1."),
        ({"a": (1, 10**6), "b": (1, 39)}, "wrongly flagged 25,000 times as often"),
        ({"a": (1000, 10**6), "b": (1, 39)}, "could explain every gap"),
    ],
)
def test_rare_events_and_small_references(report, cohorts, sentence):
    run = report(
        weighted_cells(**cohorts),
        "--label y --pred p --weight k --weight-kind frequency --by g --reference g=a",
    )
    assert sentence in " ".join(run.out.split())


def test_noise_in_many_cohorts_is_no_finding(report):
    data = synthetic(40_000, segments=["large"] * 300 + [str(i) for i in range(200)])
    data = data.with_columns(pl.col("s").shuffle(0))
    assert (
        "could explain every gap" in report(data, "--label y --score s --threshold 0.5 --by g").out
    )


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
    data = pl.concat([with_auc("a", *reference), with_auc("b", *other)])
    text = " ".join(report(data, "--label y --score s --by g --reference g=a").out.split())
    finding = (
        "a (g): ranked worse than b, with an AUC of 0.600 against 0.700 A positive outscores a "
        "negative 60.0% of the time in this cohort (at least 400 of each), against 70.0% in b "
        "(at least 1,000)."
    )
    assert (finding if is_found else "Chance could explain every gap") in text
