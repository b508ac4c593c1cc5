"""Write the warnings that change how everything else must be read."""

from collections.abc import Iterator

from binmetrics._report.findings.audit import Audit, Breakdown, Row
from binmetrics._report.render.section import Finding, place
from binmetrics._report.render.words import both_sides, title, word_list


def _uneven(part: Breakdown, row: Row) -> str:
    where = "" if part.is_overall else f" {place(part, row)}"
    flagged, others = both_sides(row | {"metric": "selection_rate"})
    if not row["own"] or not row["base"]:
        kind = "unflagged" if row["own"] else "flagged"
        fact = f"no {kind} row has a label{where}"
        cure = f"Only labels for a random sample of the {kind} rows can cure that."
    else:
        fact = f"labels depend on the decision{where}"
        cure = part.audit.options.told(
            "If those are random samples, keep only the labelled rows, and pass {weight} with "
            "{weight_kind} sampling: "
            f"{1 / row['own']:.3g} for a flagged row and {1 / row['base']:.3g} for the others."
        )
    biased = word_list([title(name) for name in part.audit.metrics if name in part.audit.biased])
    return (
        f"Read this first: {fact}. {flagged} flagged rows have one, against {others} others. That "
        f"biases the {biased}, so the report vouches for none of them. {cure}"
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
    """Warn once of labels that depend on the decision: in all rows, or else in the first cohort."""
    for part, row in audit.uneven_labels[:1]:
        yield Finding.of(_uneven(part, row), part, row | {"metric": "labelled_share"})
    if audit.has_areas and audit.options.has_intervals:
        yield from _reversed(audit)
