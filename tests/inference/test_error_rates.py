"""Intervals and tests both ways, on the samples that people have.

The engines agree elsewhere, so Polars alone runs these. `benchmarks/coverage.py` has more trials.
"""

import re
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl
import pytest
from engines import assert_same
from samples import from_counts

import binmetrics as bm
from benchmarks.coverage import (
    alarms,
    covered,
    covered_bins,
    covered_over_scores,
    covered_requirements,
    false_alarms,
    few_events,
)
from benchmarks.designs import CLUSTERED, INDEPENDENT, Design
from binmetrics._inference import means

TRIALS = 300  # Chance then moves a share of 5% by up to 4 points, over so many figures.
THINNED = {
    "negatives": Design(2000, prevalence=0.2, shift=2.5, threshold=1.7, thinned="negatives"),
    "unflagged": Design(2000, thinned="unflagged"),
    "low scores": Design(3000, thinned="low scores", prevalence=0.5),
}
SCORED = {
    "ties": INDEPENDENT["500, in about 12 grades"],
    "rare positives": INDEPENDENT["500, 5% positives"],
    "negatives kept": Design(3000, prevalence=0.1, thinned="negatives"),
    "clusters": Design(100, 5),
}


def test_a_two_phase_sample_has_the_published_limits(all_engines):
    """The counts are from R's `nwtco`, and the limits from its `survey` package."""
    cells = from_counts(330, 76, 24, 575).with_columns(w=6.046745 ** (1 - pl.col("p")))
    options = {"weight": "w", "weight_kind": "sampling", "metrics": ["recall"]}
    row = all_engines.row("rate_intervals", cells, "y", "p", **options)
    assert_same(row, {"low": 0.601, "high": 0.775}, 0.005)


def test_an_empty_cell_takes_the_weight_that_its_class_implies(all_engines):
    """No false positive among 100 negatives of weight 10 allows for about 4 such rows."""
    cells = from_counts(800, 0, 100, 100).with_columns(w=10 - 9 * pl.col("y"))
    options = {"weight": "w", "weight_kind": "sampling", "metrics": ["precision"]}
    row = all_engines.row("rate_intervals", cells, "y", "p", **options)
    assert 800 / (800 + 60) < row["low"] < 800 / (800 + 35)


@pytest.mark.parametrize("design", THINNED.values(), ids=THINNED)
@pytest.mark.thorough
def test_sampling_by_label_flag_or_score(design):
    for name, percents in covered(design, TRIALS):
        assert 90 < percents.min() <= percents.max() < 99.5, name
    for name, percents in alarms(design.without_gaps, TRIALS):
        assert percents.max() < 9.5, name
    for name, percents in alarms(replace(design, gap=0.8), 30):
        assert percents.max() > 80, name


@pytest.mark.parametrize("design", SCORED.values(), ids=SCORED)
@pytest.mark.thorough
def test_aggregates_over_scores_are_covered(design):
    for name, percents in covered_over_scores(design, TRIALS):
        # The intervals of KS and the equal error rate are known to be wide.
        assert 91 < percents.item() < (101 if re.search("`ks`|`eer`", name) else 99.2), name
    for name, percents in covered_requirements(design, TRIALS):
        assert percents.min() > 91, name


def test_areas_near_one_differ_only_where_they_do():
    design = INDEPENDENT["AUC 0.97, 30 positives"]
    assert dict(alarms(design.without_gaps, TRIALS))["`auc_disparities`"].item() < 5
    assert dict(alarms(replace(design, gap=-3.2), 50))["`auc_disparities`"].item() > 80


@pytest.mark.parametrize("rows", [60, 100_000])
def test_few_events_miss_on_neither_side(rows):
    misses = few_events(rows, np.geomspace(0.1, 40, 60)).max()
    assert 2 < misses["above"].item() < 2.6
    assert 2 < misses["below"].item() < 2.6


def test_the_default_interval_of_an_area_near_one_covers():
    design = INDEPENDENT["AUC 0.97, 30 positives"]
    areas = bm.auc_interval(design.rows(TRIALS).filter(is_base=False), "y", "s", by="trial")
    assert (
        areas.select(pl.lit(design.truth()["roc_auc"]).is_between("low", "high").mean()).item()
        > 0.94
    )


@pytest.mark.parametrize("change", [{}, {"skew": 1}, {"unevenness": 0.6}], ids=str)
@pytest.mark.thorough
def test_rare_events_in_few_clusters_are_covered(change):
    design = replace(CLUSTERED["30 of 50 rows, 2% positives"], **change)
    percents = dict(
        chain(*(one(design, 600) for one in (covered, covered_over_scores, covered_bins)))
    )
    for name, percent in percents.items():
        if re.search("proportions|`disparities|brier|calibration_curve", name):
            assert percent.min() >= 92, name
    assert dict(false_alarms(design, 300))["`calibration_curve`, any bin"].item() <= 7


def test_common_events_in_many_clusters_pay_little_for_that(monkeypatch):
    rows = CLUSTERED["100 clusters"].rows(40).filter(is_base=False)
    options = {"by": "trial", "cluster": "cluster"}

    def widths():
        bins = bm.calibration_curve(
            rows, "y", "probability", bins=4, strategy="quantile", **options
        )
        tables = [
            bm.rate_intervals(rows, "y", "p", **options),
            bm.score_intervals(rows, "y", "probability", metrics="brier_score", **options),
            bins.with_columns(metric=pl.col("bin").cast(pl.String)),
        ]
        stacked = pl.concat(
            one.select("metric", width=pl.col("high") - pl.col("low")) for one in tables
        )
        return stacked.group_by("metric", maintain_order=True).mean()["width"]

    guarded = widths()
    monkeypatch.setattr(means, "FEW_CLUSTERS", 1e-9)
    assert 1 < (guarded / widths()).max() <= 1.03


def test_one_cluster_of_events_is_worth_little_more_than_none(all_engines):
    """In 30 clusters, no event bounds a rate at 12%. Two events cannot make that 0.6%."""
    data = pl.DataFrame({"id": np.arange(1500) // 50, "y": np.arange(1500) < 2, "s": 0.001})
    rate = all_engines.row("rate_intervals", data, "y", "y", metrics=["prevalence"], cluster="id")
    loss = all_engines.row("score_intervals", data, "y", "s", metrics=["brier_score"], cluster="id")
    ratio = all_engines.table("calibration_fit", data, "y", "s", cluster="id")["high"][0]
    assert min(rate["high"], loss["high"], ratio * 0.001) > 0.11
