"""Find where labels are missing in a way that biases figures: by the decision, or by the date."""

from datetime import date
from typing import TYPE_CHECKING

import polars as pl

from binmetrics._verdicts.comparisons import Family, judged, of_the_gate
from binmetrics._verdicts.requirements import LEAST_SIZE

if TYPE_CHECKING:
    from binmetrics._report.findings.audit import Audit

# Two shares of labelled rows are alike unless one is surely under this fraction of the other.
ALIKE = 0.95
_HAS_LABEL = pl.col("label").is_not_null()


def _with_flags(audit: "Audit", rows: pl.LazyFrame) -> pl.LazyFrame:
    """Add each row's decision as `flag`. Without one, the upper half of the scores is flagged."""
    score = pl.col("score")
    flag = audit.decision if audit.options.has_decisions else score > score.median()
    return rows.with_columns(flag=flag)


def unsettled_periods(audit: "Audit") -> list[date]:
    """List the latest periods whose labels are still arriving, as early labels are seldom typical.

    Each period is held against all before it. They begin with one that surely has fewer labels, and
    no later period that is large enough to tell has as many. Flagged and unflagged rows are taken
    apart, because more declines leave fewer labels too.
    """
    rows, value, n = _with_flags(audit, audit.all_rows), pl.col("value"), pl.col("n")
    options = {"by": ["time"], "within": ["flag"], **audit.design}
    shares = of_the_gate(
        rows.drop_nulls("time"), pl.lit(True), _HAS_LABEL, ["selection_rate>=0"], **options
    )
    usual = ((n * value).cum_sum() / n.cum_sum()).shift().fill_nan(None).over("flag")
    (periods,) = judged(
        [Family(shares.tests, lambda at: shares.figures(at).with_columns(neutral=ALIKE * usual))]
    )
    is_complete = (value >= pl.col("neutral")) & (n >= LEAST_SIZE)
    is_latest = is_complete.fill_null(False).cum_sum(reverse=True).over("flag") == 0
    lacks = is_latest & (pl.col("result") == "differs") & (value < pl.col("neutral"))
    time = pl.col("time")
    return periods.filter(time >= time.filter(lacks).min())["time"].unique().sort().to_list()


def uneven_labels(audit: "Audit", keys: list[str]) -> list[pl.DataFrame]:
    """List, for each key, the cohorts whose flagged and unflagged rows differ in having labels.

    `own` is the share of the flagged rows that have a label, and `base` that of the others. They
    surely differ by `least_gap`.
    """
    rows = _with_flags(audit, audit.settled_rows).drop_nulls("flag")
    if rows.select(pl.col("flag").n_unique()).collect().item() < 2:
        return []
    options = {"by": ["flag"], "reference": False, **audit.design}
    families = [
        of_the_gate(rows, pl.lit(True), _HAS_LABEL, ["tpr_difference<=0"], within=[key], **options)
        for key in keys
    ]
    least_gap = pl.max_horizontal("low", -pl.col("high"))
    is_clear = least_gap > (1 - ALIKE) * pl.max_horizontal("own", "base")
    return [
        table.filter(is_clear, result="differs").with_columns(least_gap=least_gap)
        for table in judged(families)
    ]
