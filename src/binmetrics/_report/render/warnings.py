"""Write the warnings that change how everything else must be read."""

from collections.abc import Iterator

from binmetrics._report.findings.audit import Audit, Breakdown, Row
from binmetrics._report.render.section import Finding, place
from binmetrics._report.render.words import both_sides, title, word_list


def _cure(audit: Audit, row: Row) -> str:
    if not audit.options.has_decisions:
        return audit.options.told("If a threshold decided which rows got one, pass {threshold}.")
    if not row["own"] or not row["base"]:
        kind = "unflagged" if row["own"] else "flagged"
        return f"Only labels for a random sample of the {kind} rows can cure that."
    # One pair of weights would make up gaps between cohorts that were sampled differently.
    weights = (
        "for each row, 1 over the labelled share of the rows with its cohort and its decision"
        if audit.options.keys
        else f"{1 / row['own']:.3g} for a flagged row and {1 / row['base']:.3g} for the others"
    )
    return audit.options.told(
        "If those are random samples, keep only the labelled rows, and pass {weight} with "
        f"{{weight_kind}} sampling: {weights}."
    )


def _uneven(part: Breakdown, row: Row) -> str:
    where = "" if part.is_overall else f" {place(part, row)}"
    flagged, others = both_sides(row | {"metric": "selection_rate"})
    kind, fact = "flagged", "labels depend on the decision"
    if not part.audit.options.has_decisions:
        kind, fact = "higher-scoring", "labels depend on the score"
    elif not row["own"] or not row["base"]:
        fact = f"no {'unflagged' if row['own'] else 'flagged'} row has a label"
    biased = word_list([title(name) for name in part.audit.metrics if name in part.audit.biased])
    return (
        f"Read this first: {fact}{where}. {flagged} {kind} rows have one, against {others} others. "
        f"That biases the {biased}, so the report vouches for none of them. "
        + _cure(part.audit, row)
    )


def _reversed(audit: Audit) -> Iterator[Finding]:
    """Warn if the scores seem reversed, or seem to be the confidence in the predicted class."""
    part, scores = audit.breakdowns[0], audit.rows.frame["score"]
    auc = part.estimate(audit.overall, "roc_auc")
    if auc["high"] is None:
        return
    is_confidence = audit.has_probabilities and (scores >= 0.5).all() and auc["low"] < 0.5
    if auc["high"] < 0.5 or is_confidence:
        text = (
            f"Read this first: the AUC is {auc['value']:.2f}, so higher scores do not mean more "
            "positives, and what follows may be upside down. If a higher score means safer, pass 1 "
            "minus the score, or make the other label the positive one. If the score is the "
            "confidence in whichever class was predicted, pass the probability of the positive "
            "class."
        )
        yield Finding.of(text, part, auc)


def warnings(audit: Audit) -> Iterator[Finding]:
    """Warn once of labels that depend on the decision: where that is surely the most so."""
    for part, row in sorted(audit.uneven_labels, key=lambda one: -one[1]["least_gap"])[:1]:
        yield Finding.of(_uneven(part, row), part, row | {"metric": "labelled_share"})
    if audit.has_areas and audit.options.has_intervals:
        yield from _reversed(audit)
