"""Find where labels are missing in a way that biases figures: by the decision, or by the date."""

from datetime import date
from typing import TYPE_CHECKING

import polars as pl

from binmetrics._verdicts.comparisons import Family, judged, of_the_gate
from binmetrics._verdicts.requirements import LEAST_SIZE

if TYPE_CHECKING:
    from binmetrics._report.findings.audit import Audit

# Two shares of labelled rows are alike unless one is surely under this fraction of the other.
_ALIKE = 0.95
_HAS_LABEL = pl.col("label").is_not_null()


def unsettled_periods(audit: "Audit") -> list[date]:
    """List the latest periods whose labels are still arriving, as early labels are seldom typical.

    Each period is held against all before it. They begin with one that surely has fewer labels, and
    no later period that is large enough to tell has as many.
    """
    rows, value, n = audit.all_rows.drop_nulls("time"), pl.col("value"), pl.col("n")
    shares = of_the_gate(
        rows, pl.lit(True), _HAS_LABEL, ["selection_rate>=0"], by=["time"], **audit.design
    )
    usual = ((n * value).cum_sum() / n.cum_sum()).shift().fill_nan(None)
    (periods,) = judged(
        [Family(shares.tests, lambda at: shares.figures(at).with_columns(neutral=_ALIKE * usual))]
    )
    is_complete = (value >= pl.col("neutral")) & (n >= LEAST_SIZE)
    is_latest = is_complete.fill_null(False).cum_sum(reverse=True) == 0
    lacks = is_latest & (pl.col("result") == "differs") & (value < pl.col("neutral"))
    return periods.filter(lacks.cum_sum() > 0)["time"].to_list()


def uneven_labels(audit: "Audit", keys: list[str]) -> list[pl.DataFrame]:
    """List, for each key, the cohorts whose flagged and unflagged rows differ in having labels.

    `own` is the share of the flagged rows that have a label, and `base` that of the others.
    """
    rows = audit.settled_rows.with_columns(flag=audit.decision).drop_nulls("flag")
    if rows.select(pl.col("flag").n_unique()).collect().item() < 2:
        return []
    options = {"by": ["flag"], "reference": False, **audit.design}
    families = [
        of_the_gate(rows, pl.lit(True), _HAS_LABEL, ["tpr_difference<=0"], within=[key], **options)
        for key in keys
    ]
    least_gap = pl.max_horizontal("low", -pl.col("high"))
    is_clear = least_gap > (1 - _ALIKE) * pl.max_horizontal("own", "base")
    return [table.filter(is_clear, result="differs") for table in judged(families)]
