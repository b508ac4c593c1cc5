"""The gate both ways. `benchmarks/verdicts.py` has more trials."""

import numpy as np
import polars as pl
import pytest

import binmetrics as bm
from benchmarks.verdicts import ON_THE_LIMIT, RELEASES, mistakes, passing, recall_falls


@pytest.mark.parametrize("case", ON_THE_LIMIT.values(), ids=ON_THE_LIMIT)
@pytest.mark.thorough
def test_a_truth_on_the_limit_is_neither_breached_nor_held(case):
    assert max(mistakes(case, trials=100)) <= 6


@pytest.mark.parametrize(
    ("name", "unlabelled", "least", "most"),
    [
        ("the same, AUC 0.73", 0, 0, 15),
        ("the same, one at a ratio of 1.5", 0, 0, 5),
        ("the same, AUC 0.79", 0.02, 94, 100),
        ("eight equal cohorts of 300 negatives", 0.02, 94, 100),
        ("four equal cohorts of 2,000", 0.02, 94, 100),
    ],
)
@pytest.mark.thorough
def test_good_models_pass_and_bad_ones_do_not(name, unlabelled, least, most):
    assert least <= passing(RELEASES[name], unlabelled, trials=200)[0] <= most


def test_a_fall_in_one_cohort_of_ten_is_found():
    assert recall_falls(trials=10) == 100


def test_the_risk_is_shared_among_requirements_and_cohorts():
    random = np.random.default_rng(0)
    data = pl.DataFrame({"y": 0, "p": random.random(80_000) < 0.4, "g": np.arange(80_000) % 200})
    table = bm.check_limits(data, "y", "p", require=["fpr<=0.4", "fpr>=0.4"], by="g")
    assert set(table["verdict"]) == {"unsure"}
    assert bm.rate_intervals(data, "y", "p", by="g", metrics="fpr")["low"].max() > 0.4
