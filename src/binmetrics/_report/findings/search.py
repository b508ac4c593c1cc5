"""Search for slices with more false positives or false negatives than chance explains."""

import polars as pl

import binmetrics as bm
from binmetrics._core.unstable import row_index
from binmetrics._report.findings.audit import Audit
from binmetrics._verdicts.risk import CONFIDENCE, shared_confidence

SEARCHED = ["fpr", "fnr"]
_SLICES_IN_A_SEARCH = 500  # This is about as many as two or three features give.


def searches(audit: Audit) -> dict[str, pl.DataFrame]:
    """Run `find_slices` for each searched metric.

    The features get the user's names back, so the other inputs get names that cannot clash.
    """
    features = {audit.rows.names[role]: role for role in audit.options.features}
    roles = {
        "y_true": "label",
        "y_pred": audit.decision,
        "weight": audit.design["weight"],
        "cluster": audit.design["cluster"],
    }
    inputs = {name: f"binmetrics: {name}" for name, role in roles.items() if role is not None}
    rows = audit.frame.select(
        *(pl.col(role).alias(name) for name, role in features.items()),
        **{hidden: roles[name] for name, hidden in inputs.items()},
    )
    options = {
        "features": list(features),
        "min_size": audit.min_size,
        "confidence": shared_confidence(CONFIDENCE, len(SEARCHED)),
        "weight_kind": audit.design["weight_kind"],
        **inputs,
    }
    audit.progress("Searching…")
    return {metric: bm.find_slices(rows, metric=metric, **options).collect() for metric in SEARCHED}


def could_be_missed(audit: Audit, metric: str) -> float | None:
    """Estimate by how much a slice could be worse than the rest, and still not be found.

    We take a tenth of the rows as the slice, and measure the upper half of its interval at the
    confidence level that a typical search needs.
    """
    cluster = audit.design["cluster"]
    unit = pl.col(cluster).rank("dense") if cluster else row_index()
    tenth = bm.rate_intervals(
        audit.frame.filter(unit % 10 == 0),
        "label",
        audit.decision,
        metrics=metric,
        confidence=shared_confidence(CONFIDENCE, len(SEARCHED) * _SLICES_IN_A_SEARCH),
        **audit.design,
    )
    room: float | None = tenth.select(pl.col("high") - pl.col("value")).collect().item()
    return room
