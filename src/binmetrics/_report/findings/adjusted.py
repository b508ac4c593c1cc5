"""Measure what remains of each gap among rows that agree in the columns of `adjust_for`."""

from collections.abc import Iterable

import binmetrics as bm
from binmetrics._report.findings.audit import Row
from binmetrics._report.findings.gaps import Gap, measures


def _against_the_better(gap: Gap) -> dict[tuple[object, ...], Row]:
    """Compare every cohort of the gap's breakdown with its better cohort, on every rate."""
    part, audit = gap.part, gap.part.audit
    table = part.call(
        bm.disparities,
        "label",
        audit.decision,
        reference=part.values(gap.better),
        min_size=audit.options.min_size or 0,
        metrics=[metric for metric in measures(audit) if metric != "roc_auc"],
        adjust_for=list(audit.options.adjusting),
    )
    return table.rows_by_key([*part.keys, "metric"], named=True, unique=True)


def adjusted(gaps: Iterable[Gap]) -> Iterable[tuple[Gap, Row]]:
    """Yield each gap in a rate with its adjusted row of `disparities`."""
    tables = {}
    for gap in gaps:
        if gap.metric != "roc_auc":
            better = (*gap.part.keys, gap.part.key(gap.better))
            if better not in tables:
                tables[better] = _against_the_better(gap)
            yield gap, tables[better][(*gap.part.key(gap.worse), gap.metric)]
