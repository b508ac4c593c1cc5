"""Numbers as a reader wants them, and the sentences about all rows."""

import math

import polars as pl

from binmetrics.cli.audit import Audit

_ON_THE_BOUND = 1e-12  # what rounding leaves of a share of 0 or 1


def count(n: float) -> str:
    return f"{n:,.0f}" if n >= 100 or n == int(n) else f"{n:.3g}"


def percent(share: float) -> str:
    """One decimal, or as many as keep a rare event, or a nearly sure one, from rounding away."""
    distance = min(share, 1 - share)
    decimals = (
        1 if distance < _ON_THE_BOUND else min(max(1, -math.floor(math.log10(distance)) - 1), 6)
    )
    return f"{share:.{decimals}%}"


def definitions(audit: Audit) -> list[str]:
    """What the words mean for this file, and how many rows there were."""
    names, request, overall = audit.rows.names, audit.request, audit.overall
    sentences = []
    if audit.has_labels:
        sentences.append(
            f"Positives are the rows where {names['label']} is {audit.rows.positives['label']}; "
            "the rest are negatives."
        )
    if request.pred is not None:
        sentences.append(
            f"A row is flagged when {names['pred']} is {audit.rows.positives['pred']}."
        )
    elif request.threshold is not None:
        sentences.append(
            f"A row is flagged when {names['score']} is at least {request.threshold:.15g}."
        )
    if not audit.has_labels:
        sentences.append(
            f"Selected means {'not flagged' if audit.counts_unflagged else 'flagged'}."
        )
    if audit.weight:
        sentences.append(f"Sizes and rates are weighted by {names['weight']}.")
    left_out = f"{overall['n_missing']:,} of {audit.rows.frame.height:,}"
    return [*sentences, f"Rows left out for a missing value: {left_out}."]


def summary(audit: Audit) -> list[str]:
    def share(metric: str, sentence: str) -> list[str]:
        row = audit.slices[0].intervals.row(by_predicate=pl.col("metric") == metric, named=True)
        if row["value"] is None:
            return []
        return [sentence.format(value=percent(row["value"]), n=count(row["n"]))]

    if not audit.has_labels:
        return share("selection_rate", "{value} of {n} rows were selected.")
    sentences = share("prevalence", "{value} of {n} rows are positives.")
    if audit.request.has_decisions:
        sentences += share("tpr", "{value} of {n} positives were flagged.")
        sentences += share("fpr", "{value} of {n} negatives were flagged.")
    if audit.has_areas:
        sentences += share("roc_auc", "A positive outscores a negative {value} of the time.")
    if audit.request.weight_kind == "sampling":
        sentences.append("Those sizes are effective ones.")
    return sentences
