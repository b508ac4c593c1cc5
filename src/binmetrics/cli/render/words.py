"""Numbers as a reader wants them, and the sentences about all rows."""

import math
from collections.abc import Sequence

from binmetrics._core.arithmetic import ROUNDING
from binmetrics._core.catalog import CATALOG
from binmetrics.cli.audit.cohorts import Audit
from binmetrics.cli.read.rows import Dataset
from binmetrics.cli.request import Request

_ON_THE_BOUND = 1e-12  # what rounding leaves of a share of 0 or 1
_MOST_NOTES = 40


def count(n: float) -> str:
    return f"{n:,.0f}" if n >= 100 or n == int(n) else f"{n:.3g}"


def percent(share: float) -> str:
    """One decimal, or as many as keep a rare event, or a nearly sure one, from rounding away."""
    distance = min(share, 1 - share)
    decimals = (
        1 if distance < _ON_THE_BOUND else min(max(1, -math.floor(math.log10(distance)) - 1), 6)
    )
    return f"{share:.{decimals}%}"


def points(difference: float) -> str:
    """The size of a gap between two shares."""
    return percent(min(abs(difference), 1)).replace("%", " points")


def signed_points(difference: float) -> str:
    return ("-" if difference < 0 else "+") + points(difference).removesuffix(" points")


def impact(ratio: float) -> str:
    """Three decimals, or as many as keep a ratio under four fifths from showing as that."""
    is_below = ratio < 0.8 * (1 - ROUNDING)
    texts = (f"{ratio:.{decimals}f}" for decimals in range(3, 11))
    return next(text for text in texts if not is_below or float(text) < 0.8)


def title(metric: str) -> str:
    return "AUC" if metric == "roc_auc" else CATALOG[metric].title.lower()


def figure(metric: str, value: float) -> str:
    return f"{value:.3f}" if metric == "roc_auc" else percent(value)


def shortened(name: str, most: int = 200) -> str:
    """Long names mostly differ at an end."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-most // 2 :]}"


def joined(items: Sequence[str], most: int = 8) -> str:
    """With semicolons if the items have commas."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    comma = "; " if any(", " in item for item in items) else ", "
    return " and ".join(filter(None, [comma.join(shown[:-1]), *shown[-1:]]))


def likewise(others: str) -> str:
    return others and f". Likewise in {others}"


def missing_values(rows: Dataset, request: Request) -> list[str]:
    groups = [*request.named_keys, *request.features, "time"]
    effects = dict.fromkeys(groups, "form a group of their own")
    effects["challenger"] = "are left out of its comparison"
    sentences = (
        f"{rows.names[role]!r} is missing in {count:,} of {rows.frame.height:,} rows, which "
        f"{effects.get(role, 'are left out')}."
        for role, count in rows.frame.null_count().row(0, named=True).items()
        if count
    )
    return list(dict.fromkeys(sentences))


def about_the_data(audit: Audit) -> list[str]:
    """What is missing in each column, and what reading it assumed."""
    sentences = [*missing_values(audit.rows, audit.request), *audit.rows.notes[:_MOST_NOTES]]
    if further := len(audit.rows.notes[_MOST_NOTES:]):
        sentences.append(f"And {further:,} more notes.")
    return sentences


def independence(audit: Audit) -> str:
    if audit.request.cluster is not None:
        return f"Intervals and findings allow for rows with the same {audit.rows.names['cluster']}."
    return (
        "Rows are taken as independent. If one person or case has several, the intervals are too "
        "narrow: name that column with --cluster."
    )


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
        row = audit.slices[0].estimate(audit.overall, metric)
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
