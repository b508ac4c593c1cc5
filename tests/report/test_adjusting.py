"""What `adjust_for` adds to the report's findings."""

import numpy as np
import polars as pl
import pytest
from reports import page, prose
from samples import repeated, synthetic

import binmetrics as bm

JUDGEMENT = "is a judgement that the numbers cannot make"


def applicants(**cohorts):
    """For each cohort, the hired and the rejected of each job."""
    cells = [
        (cohort, job, hired, k)
        for cohort, jobs in cohorts.items()
        for job, counts in enumerate(jobs)
        for hired, k in zip([1, 0], counts, strict=True)
    ]
    return repeated(pl.DataFrame(cells, ["g", "job", "hired", "k"], orient="row"))


# Bickel, Hammel and O'Connell (1975): Berkeley's admissions to six departments.
BERKELEY = applicants(
    men=[(512, 313), (353, 207), (120, 205), (138, 279), (53, 138), (22, 351)],
    women=[(89, 19), (17, 8), (202, 391), (131, 244), (94, 299), (24, 317)],
)


def finding(data, **options):
    report = bm.report(data, pred="hired", by="g", adjust_for="job", **options)
    return report.findings["text"].item()


def test_the_plain_finding_stays_at_berkeley(report):
    """Weighing each department by m·r / (m + r) gives 1.8 points in the women's favour."""
    plain = bm.report(BERKELEY, pred="hired", by="g").findings
    both = bm.report(BERKELEY, pred="hired", by="g", adjust_for="job").findings
    assert both.drop("text").equals(plain.drop("text"))
    added = both["text"].item().removeprefix(plain["text"].item() + " ")
    assert added.startswith("Among rows that agree in job, the gap from men turns from 14.2 points")
    assert "to 1.8 points the other way. The data allows -4." in added
    assert "no gap, or a smaller one may remain. All of this cohort's rows had a match." in added

    run = report(BERKELEY, "--pred hired --by g --adjust-for JOB --html page.html")
    for text in (prose(run.out), prose(page().get_text())):
        assert (added in text, text.count(JUDGEMENT)) == (True, 1)


@pytest.mark.parametrize(
    ("a", "b", "words"),
    [
        ([(640, 160), (80, 120)], [(140, 60), (240, 560)], "shrinks from 34.0 points to 10.0 p"),
        ([(160, 40), (320, 480)], [(400, 400), (20, 180)], "grows from 6.0 points to 30.0 points"),
        ([(300, 200), (300, 200)], [(200, 300), (200, 300)], "stays at 20.0 points. The data"),
        ([(560, 240), (60, 140)], [(160, 40), (320, 480)], "reverses, from 14.0 points to 10.0"),
        ([(20, 20), (900, 100)], [(20, 20), (0, 0), (700, 300)], "or all of it may remain. 96.2%"),
        ([(600, 400)], [(400, 600), (100, 150)], "so a gap remains. 20.0% of this cohort's rows"),
        (
            [(600, 400)],
            [(0, 0), (400, 600)],
            "None of this cohort's rows agree in job with any in a",
        ),
        ([(600, 400)], [(4, 6), (400, 590)], "all of it may remain. 99.0% of this cohort's rows"),
    ],
)
def test_each_outcome_has_its_words(a, b, words):
    assert words in finding(applicants(a=a, b=b))


@pytest.mark.parametrize(
    "design", [{}, {"cluster": "id"}, {"weight": "w", "weight_kind": "sampling"}], ids=str
)
@pytest.mark.parametrize("reference", ["a", "b"])
def test_the_figures_are_the_librarys_from_the_worse_side(design, reference):
    random = np.random.default_rng(0)
    data = pl.DataFrame({"g": random.choice(["a", "b"], 4000), "y": random.random(4000) < 0.4})
    data = data.with_columns(
        x=random.integers(0, 3, 4000), w=random.uniform(1, 2, 4000), id=pl.row_index() // 4
    ).with_columns(
        p=pl.lit(random.random(4000)) < 0.1 + 0.1 * pl.col("x") + 0.2 * (pl.col("g") == "b")
    )
    options = {"by": "g", "adjust_for": "x"} | design
    report = bm.report(data, label="y", pred="p", reference={"g": reference}, **options)
    for metric, worse, better in [("fpr", "b", "a"), ("fnr", "a", "b")]:
        gaps = bm.disparities(data, "y", "p", reference=better, **options)
        row = gaps.filter(g=worse, metric=metric).row(0, named=True)
        left, low, high = (100 * row[f"difference{end}"] for end in ("", "_low", "_high"))
        text = report.findings.filter(metric=metric, cohort=worse)["text"].item()
        assert f"{left:.1f} points. The data allows {low:.1f} to {high:.1f} points" in text
    assert prose(str(report)).count(JUDGEMENT) == 1


def test_a_given_min_size_applies_to_the_matched_rows():
    data = applicants(a=[(600, 400)], b=[(4, 6), (400, 590)])
    assert "Too few rows (10) agree in job with any in a" in finding(data, min_size=30)


def test_matched_rows_of_one_cluster_are_too_few():
    data = applicants(a=[(600, 400)], b=[(20, 30), (400, 600)])
    data = data.with_columns(id=pl.when(g="b", job=0).then(0).otherwise(pl.row_index() + 1))
    assert "Too few clusters agree in job with any in a" in finding(data, cluster="id")


def test_numbers_match_exactly_unless_they_are_cut(report):
    data = BERKELEY.with_columns(job=pl.col("job") + pl.row_index() / 10_000)
    exact = prose(report(data, "--pred hired --by g --adjust-for job").out)
    assert "so the gap could not be adjusted" in exact
    assert "which has 4,526 values. If many had no match, band it with --cut." in exact
    banded = prose(report(data, "--pred hired --by g --adjust-for job --cut job=1,2,3,4,5").out)
    assert finding(data, cut={"job": [1, 2, 3, 4, 5]}) == finding(BERKELEY)
    assert ("1.8 points the other way" in banded, "band it" in banded) == (True, False)


def test_missing_values_match_each_other(report):
    data = BERKELEY.with_columns(pl.col("job").replace(0, None))
    run = report(data, "--pred hired --by g --adjust-for job --html page.html")
    assert "1.8 points the other way" in prose(run.out)
    assert "'job' is missing in 933 of 4,526 rows, which match each other" in page().get_text()


def test_without_a_finding_nothing_is_adjusted():
    data = applicants(a=[(50, 50)], b=[(50, 50)])
    text = prose(str(bm.report(data, pred="hired", by="g", adjust_for="job")))
    assert "No gap in a rate was found, so none was adjusted for job." in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--pred p --by g --adjust-for G", "--adjust-for and --by both name 'g'."),
        ("--pred p --by g --adjust-for p", "--adjust-for and --pred both name 'p'."),
        ("--pred p --by g --adjust-for k --adjust-for K", "--adjust-for names a column twice"),
        ("--pred p --by g --adjust-for row", "'row' has 10,001 values, more than 10,000. Band"),
        ("--pred p --adjust-for k", "--adjust-for needs --by, and --threshold or --pred."),
        ("--label y --score s --by g --adjust-for k", "--adjust-for needs --by, and --threshold"),
        ("--pred p --by g --adjust-for k --weight w", "need --weight-kind"),
        ("--pred p --by g --adjust-for k --format csv", "show in --format table and --html"),
        ("--pred p --by g --adjust-for k --cut w=1", "a column of --by or --adjust-for."),
        ("--pred p --by g --adjust-for k --reference k=1", "a column of --by."),
    ],
)
def test_mistakes_of_the_command(report, options, message):
    run = report(synthetic(10_001).with_row_index("row"), options)
    assert (run.status > 0, message in run.err) == (True, True)


@pytest.mark.parametrize(
    ("name", "message"),
    [("g", "adjust_for= and by= both name 'g'"), ("post", "adjust_for names 'post', which is not")],
)
def test_mistakes_in_python(name, message):
    with pytest.raises(ValueError, match=message):
        bm.report(BERKELEY, pred="hired", by="g", adjust_for=name)
