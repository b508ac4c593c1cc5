"""Test whether the scores are right as probabilities: in their level, their slope and each bin."""

from typing import Any, NamedTuple

import polars as pl

import binmetrics as bm
from binmetrics._core.catalog import CATALOG
from binmetrics._report.findings.audit import EVERYONE, Audit, Breakdown
from binmetrics._verdicts.comparisons import Family
from binmetrics._verdicts.requirements import LEAST_SIZE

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


def _in_bins(audit: Audit, edges: list[float]) -> tuple[pl.LazyFrame, dict[str, Any]]:
    """Count the rows by bin too, and give each count its mean score, which its test needs."""
    if not audit.can_count:
        return audit.frame, audit.design
    score = pl.col("score").cast(pl.Float64)
    weight = pl.lit(1.0) if audit.weight is None else pl.col("weight").cast(pl.Float64)
    rows = audit.frame.select(EVERYONE, *audit.options.keys, "label", score, weight=weight)
    number = pl.lit(pl.Series(edges)).search_sorted(score, "left")
    # Rounding must not move the mean of scores that lie on an edge into the next bin.
    mean = (score.dot("weight") / pl.sum("weight")).clip(score.min(), score.max())
    counts = (
        rows.filter(pl.col("weight") > 0)
        .group_by(pl.exclude("score", "weight"), bin=number)
        .agg(pl.sum("weight"), score=mean)
    )
    return counts.collect().lazy(), audit.design | {"weight": "weight"}


def _bins(part: Breakdown, rows: pl.LazyFrame, **options: Any) -> Family:
    """Give each bin's test. Its band stays at 95%, as the chart draws it."""
    bins = part.audit.calibration_curve(rows, by=part.keys, **options).with_columns(
        metric=pl.lit("positive_rate"), value="positive_rate", neutral="mean_score"
    )
    return Family(
        bins["p_value"].count(), lambda at: bins.with_columns(is_shown=pl.col("p_value") <= 1 - at)
    )


def _fits(part: Breakdown) -> Family:
    ideals = {name: CATALOG[name].ideal for name in ("observed_expected", "slope")}

    def figures(level: float) -> pl.DataFrame:
        fits = part.call(bm.calibration_fit, "label", "score", confidence=level)
        neutral = pl.col("metric").replace_strict(ideals, default=None, return_dtype=pl.Float64)
        return fits.with_columns(neutral=neutral, least_size=LEAST_SIZE).drop_nulls("neutral")

    return Family(len(ideals) * part.cohorts.height, figures)


def calibrations(audit: Audit) -> list[Calibration]:
    """Test the calibration of all rows, and of the cohorts of each single `by` column."""
    parts, edges = [part for part in audit.breakdowns if len(part.keys) == 1], _edges(audit)
    rows, design = _in_bins(audit, edges)
    bins = (_bins(part, rows, bins=edges, **design) for part in parts)
    tables = audit.judged([*map(_fits, parts), *bins])
    return list(map(Calibration, parts, tables, tables[len(parts) :]))
