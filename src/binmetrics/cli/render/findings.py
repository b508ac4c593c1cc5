"""The gaps between cohorts that the data supports, in plain sentences."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from binmetrics._core.arithmetic import ROUNDING, reaches
from binmetrics._core.catalog import CATALOG
from binmetrics.cli.audit import Audit, Slice
from binmetrics.cli.render.words import count, percent

# A headline, and what happened to the proportion's share of its denominator.
WORDS = {
    "fpr": ("wrongly flagged {}", "were flagged"),
    "fnr": ("wrongly not flagged {}", "were not flagged"),
    "ppv": ("a flag is right {} for", "were positive"),
    "selection_rate": ("selected {}", "were selected"),
}
Gap = tuple[dict[str, Any], str, str]  # a cohort's row, a headline and a sentence


@dataclass
class Finding:
    """All that was found about one cohort, the gap that matters most first."""

    slice: str
    cohort: str
    headline: str
    sentences: list[str] = field(default_factory=list)


def _metrics(audit: Audit) -> list[str]:
    if not audit.has_labels:
        return ["selection_rate"]
    if not audit.request.has_decisions:
        return []
    errors = ["fnr", "fpr"] if audit.request.flag_is == "favourable" else ["fpr", "fnr"]
    return [*errors, "ppv"]


def _bases(audit: Audit) -> dict[str, str]:
    """Every measure that is compared, and the rows that it rests on."""
    bases = {metric: CATALOG[metric].noun for metric in _metrics(audit)}
    if audit.has_areas:
        bases["roc_auc"] = "rows of one class"
    return bases


def _verdict(audit: Audit, row: dict[str, Any]) -> str:
    if audit.request.flag_is is None or row["metric"] == "ppv":
        return ""
    # The error that helps a person: a missed flag if flags harm, and a wrong one if they help.
    helpful_error = "fnr" if audit.request.flag_is == "adverse" else "fpr"
    more_is_better = row["metric"] in ("selection_rate", helpful_error)
    is_ahead = (row["difference"] > 0) == more_is_better
    return f" This works {'for' if is_ahead else 'against'} the cohort."


def _reference(part: Slice, metric: str) -> tuple[dict[str, Any], bool]:
    """The reference's row of `intervals`, and whether it is large enough to compare with."""
    rows = part.intervals.with_columns(is_sound=~part.audit.is_small & pl.col("low").is_not_null())
    reference = rows.row(by_predicate=part.is_reference & (pl.col("metric") == metric), named=True)
    return reference, reference["is_sound"]


def _rate_gaps(part: Slice, level: float) -> Iterator[Gap]:
    audit = part.audit
    if not _metrics(audit):
        return
    effective = " (effective sizes)" if audit.request.weight_kind == "sampling" else ""
    n, value = pl.col("n"), pl.col("value")
    # At so strict a level, an interval that rests on a handful of events is not to be trusted.
    is_higher = (pl.col("difference_low") > 0) & reaches(n * value, 5)
    is_lower = (pl.col("difference_high") < 0) & reaches(n * (1 - value), 5)
    supported = part.disparities(1 - level).filter(is_higher | is_lower, ~audit.is_small)
    evidence = pl.max_horizontal(pl.col("difference_low"), -pl.col("difference_high"))
    for metric in _metrics(audit):
        reference, is_sound = _reference(part, metric)
        base, (verb, event) = CATALOG[metric].noun, WORDS[metric]
        if metric == "selection_rate" and audit.counts_unflagged:
            verb, event = "spared a flag {}", "were not flagged"
        rows = supported.filter(is_sound, metric=metric).sort(
            -evidence.round(9), maintain_order=True
        )
        for row in rows.to_dicts():
            extent = "more often than" if row["difference"] > 0 else "less often than"
            if (row["ratio"] or 0) >= 1.25 - ROUNDING:
                extent = f"{row['ratio']:.1f} times as often as"
            sentence = (
                f"{percent(row['value'])} of {count(row['n'])} {base} in this cohort {event}, "
                f"against {percent(reference['value'])} of {count(reference['n'])} "
                f"in the reference{effective}."
            )
            yield row, verb.format(extent), sentence + _verdict(audit, row)


def _auc_gaps(part: Slice, level: float) -> Iterator[Gap]:
    if not part.audit.has_areas:
        return
    reference, is_sound = _reference(part, "roc_auc")
    if not is_sound:
        return
    is_apart = (pl.col("low") > ROUNDING) | (pl.col("high") < -ROUNDING)
    gaps = part.auc_disparities(1 - level).select(is_found=is_apart & ~pl.col("small"))
    for row in part.intervals.filter(metric="roc_auc").filter(gaps["is_found"]).to_dicts():
        headline = f"ranked {'better' if row['value'] > reference['value'] else 'worse'} than"
        sentence = (
            f"A positive outscores a negative {percent(row['value'])} of the time in this cohort, "
            f"with {count(row['n'])} rows in its smaller class, against "
            f"{percent(reference['value'])}, with {count(reference['n'])}, in the reference."
        )
        yield row, headline, sentence


def findings(audit: Audit) -> list[Finding]:
    parts, found = audit.slices[1:], dict[tuple[object, ...], Finding]()
    for part in parts:
        # Bonferroni: a 5% chance of any false finding, shared among slices, measures and cohorts.
        measures, others = len(_bases(audit)), max(part.cohorts.height - 1, 1)
        level, reference = 0.05 / (len(parts) * measures * others), part.cohort(part.reference)
        for row, headline, sentence in (*_rate_gaps(part, level), *_auc_gaps(part, level)):
            new = Finding(part.name, part.cohort(row), f"{headline} {reference}")
            key = (*part.keys, *(row[key] for key in part.keys))
            found.setdefault(key, new).sentences.append(sentence)
    return list(found.values())


def caveats(audit: Audit) -> list[str]:
    """The comparisons that could not be made, so that silence is not read as parity."""
    bases, sentences = _bases(audit), []
    for part in audit.slices[1:]:
        if lacking := [base for metric, base in bases.items() if not _reference(part, metric)[1]]:
            sentences.append(
                f"Some rates were not compared by {part.name}: the reference, "
                f"{part.cohort(part.reference)}, has too few {' and '.join(lacking)}. "
                "Choose another with --reference."
            )
    return sentences
