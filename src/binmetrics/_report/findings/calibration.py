"""Test whether the scores are right as probabilities: in their level, their slope and each bin."""

from typing import NamedTuple

import polars as pl

from binmetrics._report.findings.audit import Audit, Breakdown
from binmetrics._verdicts.comparisons import Family

_BINS, _SAMPLED_SCORES = 10, 100_000


class Calibration(NamedTuple):
    part: Breakdown
    fits: pl.DataFrame  # This compares observed over expected, and the slope, with 1.
    bins: pl.DataFrame  # This compares each bin's rate of positives with its mean score.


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


def _bins(part: Breakdown, edges: list[float]) -> Family:
    """Give each bin's test. Its band stays at 95%, as the chart draws it."""
    part.audit.progress(f"Computing calibration_curve for {part.name}…")
    bins = part.audit.calibration_curve(part.audit.frame, by=part.keys, bins=edges).with_columns(
        metric=pl.lit("positive_rate"), value="positive_rate", neutral="mean_score"
    )
    return Family(
        bins["p_value"].count(), lambda at: bins.with_columns(is_shown=pl.col("p_value") <= 1 - at)
    )


def calibrations(audit: Audit) -> list[Calibration]:
    """Test the calibration of all rows, and of the cohorts of each single `by` column."""
    parts, edges = [part for part in audit.breakdowns if len(part.keys) == 1], _edges(audit)
    fits = [audit.gate("score", ["observed_expected<=1", "slope<=1"], by=one.keys) for one in parts]
    tables = audit.judged([*fits, *(_bins(part, edges) for part in parts)])
    return list(map(Calibration, parts, tables, tables[len(parts) :]))
