"""Subtract the model's figures from those of a second model, the challenger, in every cohort."""

from collections.abc import Iterator

import polars as pl

import binmetrics as bm
from binmetrics._report.findings.audit import EXCLUDES_ZERO, Audit, Breakdown, BreakdownTable, level


def challenger_threshold(audit: Audit) -> float | None:
    given = audit.options.challenger_threshold
    return audit.options.threshold if given is None else given


def compared_metrics(audit: Audit) -> list[str]:
    rates = ["selection_rate", "tpr", "fpr"] if audit.has_labels else ["selection_rate"]
    return (rates if audit.options.has_decisions else []) + (["roc_auc"] if audit.has_areas else [])


def _paired(part: Breakdown, confidence: float) -> Iterator[pl.DataFrame]:
    audit = part.audit
    if audit.options.has_decisions:
        models = audit.selected("challenger", challenger_threshold(audit)), audit.decision
        for label, metrics in audit.by_label(set(compared_metrics(audit)) - {"roc_auc"}):
            yield part.call(
                bm.compare_rates, label, *models, metrics=metrics, confidence=confidence
            )
    if audit.has_areas:
        areas = part.call(bm.compare_auc, "label", "challenger", "score", confidence=confidence)
        is_paired = pl.when(pl.col("challenger").is_not_null()).then(audit.decision)
        classes = part.call(bm.rate_intervals, "label", is_paired, metrics=["tpr", "fpr"])["n"]
        # The rows of `classes` alternate between a cohort's positives and its negatives.
        yield areas.rename({"auc_a": "value_a", "auc_b": "value_b"}).with_columns(
            n=pl.min_horizontal(classes[::2], classes[1::2]), metric=pl.lit("roc_auc")
        )


def differences(audit: Audit) -> list[BreakdownTable]:
    """Give each breakdown's differences as `value`. One `stands_out` if it is surely not 0."""
    cohorts = sum(part.cohorts.height for part in audit.breakdowns)
    confidence = level(cohorts * len(compared_metrics(audit)))
    is_tested = pl.col("low").is_not_null() & ~audit.is_small
    columns = {
        "value": pl.col("difference"),
        "is_small": audit.is_small,
        "is_tested": is_tested,
        "stands_out": is_tested & EXCLUDES_ZERO,
    }
    return [
        BreakdownTable(
            part, pl.concat(_paired(part, confidence), how="diagonal").with_columns(**columns)
        )
        for part in audit.breakdowns
    ]
