"""Subtract the model's figures from those of a second model, the challenger, in every cohort."""

from collections.abc import Iterator

import polars as pl

from binmetrics._report.findings.audit import Audit, Breakdown, BreakdownTable
from binmetrics._verdicts.comparisons import Family, together


def challenger_threshold(audit: Audit) -> float | None:
    given = audit.options.challenger_threshold
    return audit.options.threshold if given is None else given


def compared_metrics(audit: Audit) -> list[str]:
    rates = ["selection_rate", "tpr", "fpr"] if audit.has_labels else ["selection_rate"]
    return (rates if audit.options.has_decisions else []) + (["roc_auc"] if audit.has_areas else [])


def _models(audit: Audit) -> Iterator[tuple[pl.Expr, pl.Expr, list[str]]]:
    """Yield the challenger's and the model's decisions, then their scores, with their metrics."""
    if rates := [name for name in compared_metrics(audit) if name != "roc_auc"]:
        yield audit.selected("challenger", challenger_threshold(audit)), audit.decision, rates
    if audit.has_areas:
        yield pl.col("challenger"), pl.col("score"), ["roc_auc"]


def is_the_same(audit: Audit) -> bool:
    """Tell whether the two models agree on every row that has both."""
    agree = [(challenger == model).all() for challenger, model, _ in _models(audit)]
    return bool(audit.frame.select(pl.all_horizontal(agree)).collect().item())


def differences(audit: Audit) -> list[BreakdownTable]:
    def family(part: Breakdown) -> Family:
        return together(
            audit.gate(new, [f"{name}_change<=0" for name in names], by=part.keys, previous=old)
            for new, old, names in _models(audit)
        )

    tables = audit.judged(list(map(family, audit.breakdowns)))
    return list(map(BreakdownTable, audit.breakdowns, tables))
