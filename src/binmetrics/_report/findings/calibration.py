"""Test whether the scores are right as probabilities: in their level, their slope and each bin."""

from typing import NamedTuple

import polars as pl

import binmetrics as bm
from binmetrics._report.findings.audit import Audit, Breakdown, level

_BINS, _SAMPLED_SCORES = 10, 100_000
_TESTS_PER_COHORT = 3  # We test the level, the slope, and all the bins together.


class Calibration(NamedTuple):
    part: Breakdown
    # This holds observed over expected, and the slope. Each `stands_out` if it is surely not 1.
    fits: pl.DataFrame
    # A bin `stands_out` if its rate of positives surely differs from its mean score.
    bins: pl.DataFrame


def _edges(audit: Audit) -> list[float]:
    """Choose the edges of the bins, which are deciles of the scores.

    If there are few distinct scores, each gets a bin. So do the scores of exactly 0 and 1.
    """
    scores = audit.rows.frame["score"].drop_nulls().cast(pl.Float64)
    sample = scores.gather_every(scores.len() // _SAMPLED_SCORES + 1).sort()
    edges = sample.unique()
    if edges.len() > 2 * _BINS:
        edges = sample.gather([sample.len() * k // _BINS for k in range(1, _BINS)])
        if sample[-1] == 1:
            edges = pl.concat([edges, sample.filter(sample < 1).tail(1)])
    return sorted({0.0, *edges})


def calibrations(audit: Audit) -> list[Calibration]:
    """Test the calibration of all rows, and of the cohorts of each single `by` column."""
    parts, edges = [part for part in audit.breakdowns if len(part.keys) == 1], _edges(audit)
    confidence = level(_TESTS_PER_COHORT * sum(part.cohorts.height for part in parts))
    is_tested = pl.col("low").is_not_null() & ~audit.is_small

    def of(part: Breakdown) -> Calibration:
        rows, design = audit.frame, audit.design
        fits = bm.calibration_fit(
            rows, "label", "score", by=part.keys, confidence=confidence, **design
        )
        bins = bm.calibration_curve(rows, "label", "score", by=part.keys, bins=edges, **design)
        sizes = part.intervals.filter(metric="roc_auc").select(*part.keys, smaller_class="n")
        is_slope = pl.col("metric") == "slope"
        tested_fits = (
            fits.filter(pl.col("metric") != "intercept")
            .collect()
            .join(sizes, part.keys, nulls_equal=True, maintain_order="left")
            .with_columns(
                n_fitted="n", n=pl.min_horizontal("n", pl.when(is_slope).then("smaller_class"))
            )
            .with_columns(
                is_small=audit.is_small,
                is_tested=is_tested,
                stands_out=is_tested & ((pl.col("low") > 1) | (pl.col("high") < 1)),
            )
        )
        is_off = is_tested & (pl.col("p_adjusted") <= 1 - confidence)
        return Calibration(
            part, tested_fits, bins.collect().with_columns(is_tested=is_tested, stands_out=is_off)
        )

    return list(map(of, parts))
