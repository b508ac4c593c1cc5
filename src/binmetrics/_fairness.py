"""Gaps between the highest and the lowest cohort: the fairness criteria, and impact ratios."""

import polars as pl

from binmetrics._arguments import Column, Names, Threshold, in_range
from binmetrics._counts import Counts, ratio
from binmetrics._intervals import DENOMINATORS, segment_counts
from binmetrics._rates import rate
from binmetrics._rounding import ROUNDING, reaches
from binmetrics._table import Frame, Table, aggregate, ordered, over, stacked

CRITERIA = {
    "demographic_parity": "selection_rate",
    "equal_opportunity": "tpr",
    "predictive_equality": "fpr",
    "predictive_parity": "ppv",
}


def _gap(metric: str, cohort: pl.Expr, min_size: float) -> pl.Expr:
    """An aggregate over cohorts that are in sort order, as the first of equals wins."""
    counts = Counts.read()
    n = DENOMINATORS[metric](counts)
    value = pl.when(reaches(n, min_size)).then(rate(metric, counts))
    is_lowest, is_highest = reaches(value.min(), value), reaches(value, value.max())
    when_compared = pl.when(value.count() >= 2)

    def at(is_extreme: pl.Expr, column: pl.Expr) -> pl.Expr:
        return when_compared.then(column.filter(is_extreme).first())

    return pl.struct(
        difference=when_compared.then(value.max() - value.min()),
        ratio=when_compared.then(ratio(value.min(), value.max())),
        metric=pl.lit(metric),
        lowest=at(is_lowest, cohort),
        highest=at(is_highest, cohort),
        n_lowest=at(is_lowest, n),
        n_highest=at(is_highest, n),
        n_cohorts=value.count().cast(pl.Int64),
        n_cohorts_left_out=value.null_count().cast(pl.Int64),
    )


def _equalized_odds(tpr: pl.Expr, fpr: pl.Expr) -> pl.Expr:
    """The wider of two gaps, an undefined one being the widest, with the smaller ratio."""
    tpr_width, fpr_width = (gap.struct.field("difference").fill_null(2) for gap in (tpr, fpr))
    tpr_ratio, fpr_ratio = tpr.struct.field("ratio"), fpr.struct.field("ratio")
    smaller = pl.when(tpr_ratio <= fpr_ratio).then(tpr_ratio).when(tpr_ratio > fpr_ratio)
    wider = pl.when(fpr_width > tpr_width + ROUNDING).then(fpr).otherwise(tpr)
    return wider.struct.with_fields(ratio=smaller.then(fpr_ratio))


def fairness_summary(
    data: Frame,
    y_true: Column,
    y_pred: Column,
    *,
    by: Names,
    within: Names | None = None,
    threshold: Threshold | None = None,
    weight: Column | None = None,
    min_size: float = 0,
) -> Frame:
    """One row per criterion: the gap between the cohorts with the lowest and the highest rate.

    A cohort whose rate is undefined, or whose denominator is under `min_size`, is left out and
    counted. With fewer than two cohorts left, the gap is null.
    """
    min_size = in_range(min_size, "min_size", "[0, inf)")
    table = Table.of_cohorts(
        data, by, within, y_true=y_true, y_pred=y_pred, threshold=threshold, weight=weight
    )
    cohort = pl.struct(pl.col(key).alias(table.names[key]) for key in table.by)
    gaps = aggregate(
        segment_counts(table).with_columns(cohort=cohort),
        table.within,
        **{metric: _gap(metric, pl.col("cohort"), min_size) for metric in CRITERIA.values()},
    )
    criteria = {criterion: pl.col(metric) for criterion, metric in CRITERIA.items()}
    criteria["equalized_odds"] = _equalized_odds(pl.col("tpr"), pl.col("fpr"))
    rows = (pl.struct(criterion=pl.lit(name), gap=gap) for name, gap in criteria.items())
    summary = stacked(ordered(gaps, table.within), *rows)
    return table.result(summary, "criterion", pl.col("gap").struct.unnest())


def impact_ratios(
    data: Frame,
    y_pred: Column,
    *,
    by: Names,
    within: Names | None = None,
    threshold: Threshold | None = None,
    weight: Column | None = None,
    min_share: float = 0,
) -> Frame:
    """Each cohort's selection rate over the highest, for decisions whose outcomes are unknown.

    A cohort with a null key, or a share of the rows under `min_share`, is shown but `excluded`:
    it is never the highest.
    """
    min_share = in_range(min_share, "min_share", "[0, 1]")
    table = Table.of_cohorts(
        data, by, within, y_true=pl.lit(True), y_pred=y_pred, threshold=threshold, weight=weight
    )
    counts = Counts.read()
    share = ratio(counts.n, over(counts.n.sum(), table.within))
    has_null_key = pl.any_horizontal(pl.col(table.by).is_null())
    cohorts = segment_counts(table).with_columns(
        rate("selection_rate", counts),
        share=share,
        excluded=has_null_key | ~reaches(share.fill_null(0), min_share),
    )
    selection_rate, excluded = pl.col("selection_rate"), pl.col("excluded")
    impact = ratio(
        selection_rate, over(pl.when(~excluded).then(selection_rate).max(), table.within)
    )
    return table.result(
        cohorts,
        n=counts.n,
        share=pl.col("share"),
        selected=counts.tp,
        selection_rate=selection_rate,
        impact_ratio=impact,
        below_four_fifths=~reaches(impact, 0.8),
        excluded=excluded,
    )
