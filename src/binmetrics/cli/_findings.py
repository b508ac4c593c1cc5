"""The audit in plain sentences. Only gaps that the data supports become findings."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from binmetrics.cli._audit import Audit, Slice

# A headline, what the denominator counts, and what happened to its share.
WORDS = {
    "fpr": ("wrongly flagged {}", "negatives", "were flagged"),
    "fnr": ("wrongly not flagged {}", "positives", "were not flagged"),
    "ppv": ("a flag is right {} for", "flagged rows", "were positive"),
    "selection_rate": ("selected {}", "rows", "were selected"),
}


@dataclass
class Finding:
    """All that was found about one cohort, the gap that matters most first."""

    slice: str
    cohort: str
    reference: str
    headline: str
    sentences: list[str] = field(default_factory=list)


def count(n: float) -> str:
    return f"{n:,.0f}" if n >= 100 or n == int(n) else f"{n:.3g}"


def _metrics(audit: Audit) -> list[str]:
    if not audit.has_labels:
        return ["selection_rate"]
    errors = ["fnr", "fpr"] if audit.request.flag_is == "favourable" else ["fpr", "fnr"]
    return [*errors, "ppv"] * audit.request.has_decisions


def _verdict(audit: Audit, row: dict[str, Any]) -> str:
    if audit.request.flag_is is None or row["metric"] == "ppv":
        return ""
    more_is_better = row["metric"] == "selection_rate" or (
        (row["metric"] == "fpr") == (audit.request.flag_is == "favourable")
    )
    is_ahead = (row["difference"] > 0) == more_is_better
    return f" This works {'for' if is_ahead else 'against'} the cohort."


def _rate_gaps(part: Slice, level: float) -> list[tuple[dict[str, Any], str, str]]:
    audit, gaps = part.audit, []
    effective = " (effective sizes)" * (audit.request.weight_kind == "sampling")
    for metric in _metrics(audit):
        rows = part.disparities.filter(metric=metric)
        reference = rows.row(by_predicate=pl.col("is_reference"), named=True)
        supported = rows.filter(
            pl.col("p_adjusted") < level, ~pl.col("small"), not reference["small"]
        )
        verb, base, event = WORDS[metric]
        if metric == "selection_rate" and audit.counts_unflagged:
            verb, event = "spared a flag {}", "were not flagged"
        for row in supported.sort("p_value", maintain_order=True).to_dicts():
            extent = "more often than" if row["difference"] > 0 else "less often than"
            if (row["ratio"] or 0) >= 1.25:
                extent = f"{row['ratio']:.1f} times as often as"
            sentence = (
                f"{row['value']:.1%} of {count(row['n'])} {base} in this cohort {event}, against "
                f"{reference['value']:.1%} of {count(reference['n'])} in the reference{effective}."
            )
            gaps.append((row, verb.format(extent), sentence + _verdict(audit, row)))
    return gaps


def _auc_gaps(part: Slice) -> list[tuple[dict[str, Any], str, str]]:
    """Intervals that do not overlap, which is stricter than a test of the difference."""
    areas = part.intervals.filter(
        pl.col("metric") == "roc_auc",
        pl.col("n") >= part.audit.request.min_size,
        pl.col("low").is_not_null(),
    )
    gaps = []
    for reference in areas.filter(part.is_reference).to_dicts():
        apart = (pl.col("high") < reference["low"]) | (pl.col("low") > reference["high"])
        for row in areas.filter(apart).to_dicts():
            headline = f"ranked {'better' if row['value'] > reference['value'] else 'worse'} than"
            sentence = (
                f"A positive outscores a negative {row['value']:.1%} of the time in this cohort, "
                f"with {count(row['n'])} rows in its smaller class, against "
                f"{reference['value']:.1%}, with {count(reference['n'])}, in the reference."
            )
            gaps.append((row, headline, sentence))
    return gaps


def findings(audit: Audit) -> list[Finding]:
    parts = audit.slices[1:]
    # Holm allows for the cohorts of one rate and slice, and this for the rates and slices.
    level = 0.05 / max(len(parts) * len(_metrics(audit)), 1)
    found: dict[tuple[object, ...], Finding] = {}
    for part in parts:
        reference = part.cohort(part.reference)
        for row, headline, sentence in _rate_gaps(part, level) + _auc_gaps(part):
            new = Finding(part.name, part.cohort(row), reference, f"{headline} {reference}")
            key = (*part.keys, *(row[key] for key in part.keys))
            found.setdefault(key, new).sentences.append(sentence)
    return list(found.values())


def definitions(audit: Audit) -> list[str]:
    """What the words mean for this file, and how many rows there were."""
    names, request, overall = audit.rows.names, audit.request, audit.overall
    sentences = []
    if audit.has_labels:
        sentences.append(
            f"Positives are the rows where {names['label']} is {audit.rows.positive}; "
            "the rest are negatives."
        )
    if request.pred is not None:
        sentences.append(f"A row is flagged when {names['pred']} says so.")
    elif request.threshold is not None:
        sentences.append(
            f"A row is flagged when {names['score']} is at least {request.threshold:.15g}."
        )
    if not audit.has_labels:
        sentences.append(f"Selected means {'not ' * audit.counts_unflagged}flagged.")
    if audit.weight:
        sentences.append(f"Sizes and rates are weighted by {names['weight']}.")
    left_out = f"{overall['n_missing']:,} of {audit.rows.frame.height:,}"
    return [*sentences, f"Rows left out for a missing value: {left_out}."]
