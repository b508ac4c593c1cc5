"""What remains of each gap among rows that agree in the columns of `adjust_for`."""

import polars as pl

import binmetrics as bm
from binmetrics._report.findings.audit import Row
from binmetrics._report.findings.gaps import Gap, measures


def _against_the_better(gap: Gap) -> dict[tuple[object, ...], Row]:
    """Compare every cohort of the gap's slice with its better side, on every rate."""
    part, audit = gap.part, gap.part.audit
    table: pl.DataFrame = part.call(
        bm.disparities,
        "label",
        audit.decision,
        reference={key: gap.better[key] for key in part.keys},
        min_size=audit.options.min_size,
        metrics=[metric for metric in measures(audit) if metric != "roc_auc"],
        adjust_for=list(audit.options.adjusting),
    )
    return table.rows_by_key([*part.keys, "metric"], named=True, unique=True)


def adjusted(gaps: list[Gap]) -> dict[tuple[object, ...], Row]:
    """Give the row of `disparities` for each gap in a rate, by the gap's identity."""
    tables, rows = {}, {}
    for gap in gaps:
        if gap.metric == "roc_auc":
            continue
        better = (*gap.part.keys, gap.part.key(gap.better))
        if better not in tables:
            tables[better] = _against_the_better(gap)
        rows[gap.identity] = tables[better][(*gap.part.key(gap.worse), gap.metric)]
    return rows
