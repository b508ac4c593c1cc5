"""Measure what remains of each gap among rows that agree in the columns of `adjust_for`."""

import polars as pl

import binmetrics as bm
from binmetrics._report.findings.audit import Row
from binmetrics._report.findings.gaps import Gap, measures


def _against(gap: Gap, side: Row) -> dict[tuple[object, ...], Row]:
    """Compare every cohort of the gap's breakdown with the cohort `side`, on every rate."""
    part, audit = gap.part, gap.part.audit
    table: pl.DataFrame = part.call(
        bm.disparities,
        "label",
        audit.decision,
        reference={key: side[key] for key in part.keys},
        min_size=audit.options.min_size,
        metrics=[metric for metric in measures(audit) if metric != "roc_auc"],
        adjust_for=list(audit.options.adjusting),
    )
    return table.rows_by_key([*part.keys, "metric"], named=True, unique=True)


def adjusted(gaps: list[Gap]) -> dict[tuple[object, ...], Row]:
    """Give the adjusted row of `disparities` for each gap in a rate, by the gap's identity.

    The row compares the worse cohort with the better. Its extra field `other` holds the reverse
    comparison, which tells how many rows of the better cohort had a match.
    """
    tables = {}

    def row(gap: Gap, own: Row, reference: Row) -> Row:
        key = (*gap.part.keys, gap.part.key(reference))
        if key not in tables:
            tables[key] = _against(gap, reference)
        return tables[key][(*gap.part.key(own), gap.metric)]

    return {
        gap.identity: row(gap, gap.worse, gap.better) | {"other": row(gap, gap.better, gap.worse)}
        for gap in gaps
        if gap.metric != "roc_auc"
    }
