import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from engines import ERRORS, assert_same, assert_same_table
from samples import repeated, synthetic
from statsmodels.stats.contingency_tables import StratifiedTable

from benchmarks import adjusted

# Bickel, Hammel and O'Connell 1975: admitted and rejected, by department.
BERKELEY = {
    "men": [(512, 313), (353, 207), (120, 205), (138, 279), (53, 138), (22, 351)],
    "women": [(89, 19), (17, 8), (202, 391), (131, 244), (94, 299), (24, 317)],
}
DATA = synthetic().with_columns(
    job=pl.when(pl.col("w") > 0.3).then(pl.int_range(pl.len()) % 7),
    person=pl.int_range(pl.len()) % 41,
)


def applicants(cohorts):
    rows = [
        (g, job, p, count)
        for g, jobs in cohorts.items()
        for job, counts in enumerate(jobs)
        for p, count in zip((1, 0), counts, strict=True)
    ]
    return repeated(pl.DataFrame(rows, ["g", "job", "p", "k"], orient="row")).with_columns(y=0)


def gaps(engine, data, **options):
    defaults = {"by": "g", "adjust_for": ["job"], "metrics": ["selection_rate"]}
    return engine.table("disparities", data, "y", "p", **defaults | options)


def test_berkeley(all_engines):
    plain = gaps(all_engines, applicants(BERKELEY), adjust_for=None).row(1, named=True)
    assert_same(plain, {"ratio": 0.682, "n_unmatched": None}, 5e-4)
    men, women = gaps(all_engines, applicants(BERKELEY)).to_dicts()
    assert_same(women, {"ratio": 1.058, "p_value": 0.217, "n": 1835, "n_unmatched": 0}, 5e-4)
    assert_same(men, {"value": 1198 / 2691, "n": 2691, "ratio": 1.0, "ratio_low": None})


@pytest.mark.parametrize("seed", range(3))
def test_against_statsmodels(all_engines, seed):
    counts = np.random.default_rng(seed).integers(0, 3 + 5 * seed, (60, 2, 2))
    counts = counts[counts.sum(axis=2).min(axis=1) > 0]
    row = gaps(all_engines, applicants({"a": counts[:, 0], "b": counts[:, 1]}), reference="b")
    expected = StratifiedTable(list(counts))
    assert_same(
        row.row(0, named=True),
        {"ratio": expected.riskratio_pooled, "p_value": expected.test_null_odds().pvalue},
    )


def test_each_rate_matches_its_own_rows(all_engines):
    table = gaps(all_engines, DATA, metrics=["fpr", "precision"], reference="a")
    for metric, rows, event in [
        ("fpr", DATA.filter(y=0), "p"),
        ("precision", DATA.filter(p=1), "y"),
    ]:
        alone = rows.with_columns(p=event, y=0)
        expected = gaps(all_engines, alone, reference="a").drop("metric")
        assert_same_table(table.filter(metric=metric).drop("metric"), expected)


def test_rows_without_a_match(all_engines):
    cohorts = {
        "a": [(30, 70), (50, 50), (0, 0)],
        "b": [(20, 20), (0, 0), (7, 2)],
        "c": [(0, 0), (0, 0), (3, 1)],
    }
    _, b, c = gaps(all_engines, applicants(cohorts)).to_dicts()
    assert_same(b, {"n": 40, "n_unmatched": 9, "value": 0.5, "reference_value": 0.3})
    nothing = dict.fromkeys(["value", "reference_value", "ratio", "difference_low", "p_value"])
    assert_same(c, {"n": 0, "n_unmatched": 4, **nothing})


def test_the_small_side_of_each_group_decides_the_error(all_engines):
    """Both groups show a gap of 0.29, each with a standard error of 0.065 from its 50 rows."""
    cohorts = {"a": [(15, 35), (940, 10)], "b": [(10, 940), (35, 15)]}
    row = gaps(all_engines, applicants(cohorts), reference="b").row(0, named=True)
    width = row["difference_high"] - row["difference_low"]
    assert width == pytest.approx(2 * 1.96 * 0.065 / 2**0.5, rel=0.05)


def test_groups_that_decide_the_outcome_leave_some_doubt(all_engines):
    cohorts = {"a": [(40, 0), (0, 60)], "b": [(30, 0), (0, 20)]}
    row = gaps(all_engines, applicants(cohorts)).row(1, named=True)
    assert row["difference"] == pytest.approx(0)
    assert 0.03 < row["difference_high"] < 0.1  # Wilson's limit for none of 50 is 0.07.


@pytest.mark.parametrize("cluster", [None, "person"])
@pytest.mark.parametrize("kind", [None, "frequency", "sampling"])
def test_engines_agree_and_strata_stand_alone(all_engines, kind, cluster):
    options = {"weight": kind and "w", "weight_kind": kind, "cluster": cluster, "reference": "a"}
    options |= {"metrics": ["tpr", "ppv", "accuracy"], "adjust_for": ["job", "k"]}
    table = gaps(all_engines, DATA, within="p2", **options).filter(p2=1).drop("p2")
    assert table["difference_low"].count() > 0
    assert_same_table(table, gaps(all_engines.engines[0], DATA.filter(p2=1), **options))


def test_whole_weights_are_repeats_and_equal_sampling_weights_are_none(tables):
    weighted = gaps(tables, DATA, weight="k", weight_kind="frequency")
    assert_same_table(weighted, gaps(tables, repeated(DATA)), check_dtypes=False)
    sampled = gaps(tables, DATA.with_columns(w=1e-3), weight="w", weight_kind="sampling")
    assert_same_table(sampled, gaps(tables, DATA), check_dtypes=False)


def test_clusters_against_a_regression(tables):
    """The pooled difference is a cohort's coefficient beside one for each group."""
    rows = adjusted.sample(adjusted.Design("", clusters=1000, rows=10_000, gap=0.1), 1, seed=0)
    fit = smf.ols("p ~ g + C(job)", rows.cast({"p": pl.Float64}).to_pandas()).fit(
        cov_type="cluster", cov_kwds={"groups": rows["person"].to_numpy()}
    )
    row = gaps(tables, rows, cluster="person", reference=0).row(1, named=True)
    assert_same(row["difference"], fit.params["g"])
    assert_same(
        [row["difference_low"], row["difference_high"]], list(fit.conf_int().loc["g"]), 1e-3
    )


def test_no_rows(all_engines):
    assert gaps(all_engines, DATA.clear(), cluster="person").is_empty()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adjust_for": ["job", "g"]}, "adjust_for and by both name 'g'"),
        ({"within": "job"}, "adjust_for and within both name 'job'"),
        ({"adjust_for": ["job", "job"]}, "adjust_for names the column 'job' twice"),
        ({"adjust_for": ["jobs"]}, "jobs"),
        ({"cluster": "job"}, "cluster contains null"),
    ],
)
def test_refusals(tables, options, message):
    with pytest.raises(ERRORS, match=message):
        gaps(tables, DATA, **options)


@pytest.mark.thorough
@pytest.mark.parametrize("design", adjusted.DESIGNS, ids=lambda design: design.name)
def test_coverage_and_power(design):
    result = adjusted.measure(design, trials=400)
    assert min(result["difference"], result["ratio"]) > 0.92
    # The design with the rarest events finds its gap about half of the time.
    assert result["found"] > 0.4 if design.gap else result["found"] < 0.08
