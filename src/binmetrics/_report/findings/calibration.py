"""Whether the scores are right as probabilities: in their level, their slope and each bin."""

from typing import NamedTuple

import polars as pl

import binmetrics as bm
from binmetrics._report.findings.audit import Audit, Slice, level

_BINS, _SAMPLED_SCORES = 10, 100_000


class Calibration(NamedTuple):
    part: Slice
    fits: pl.DataFrame  # observed over expected and the slope, which `stands_out` if it is not 1
    bins: pl.DataFrame  # each of which `stands_out` if its rate is not its mean score


def _edges(audit: Audit) -> list[float]:
    """Few distinct scores get a bin each, and so do the sure ones, 0 and 1."""
    scores = audit.rows.frame["score"].drop_nulls().cast(pl.Float64)
    sample = scores.gather_every(scores.len() // _SAMPLED_SCORES + 1).sort()
    edges = sample.unique()
    if edges.len() > 2 * _BINS:
        edges = sample.gather([sample.len() * k // _BINS for k in range(1, _BINS)])
        if sample[-1] == 1:
            edges = pl.concat([edges, sample.filter(sample < 1).tail(1)])
    return sorted({0.0, *edges})


def calibrations(audit: Audit) -> list[Calibration]:
    """Each cohort has three tests, of which one is that of all its bins together."""
    parts, edges = [part for part in audit.slices if len(part.keys) == 1], _edges(audit)
    confidence = level(3 * sum(part.cohorts.height for part in parts))
    is_tested = pl.col("low").is_not_null() & ~audit.is_small

    def of(part: Slice) -> Calibration:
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
