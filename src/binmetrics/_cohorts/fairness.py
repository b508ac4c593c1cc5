"""Gaps between the highest and the lowest cohort: the fairness criteria, and impact ratios."""

import math

import polars as pl

from binmetrics._cohorts.extremes import Comparison, against_the_highest
from binmetrics._core.arguments import Column, Keys, Threshold, WeightKind, as_share, as_size
from binmetrics._core.arithmetic import ROUNDING, ratio, reaches
from binmetrics._core.catalog import CATALOG, FOUR_FIFTHS, rate
from binmetrics._core.counts import Counts
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.table import Frame, Table, aggregate, joined, ordered, over, stacked
from binmetrics._inference.clusters import n_clusters
from binmetrics._inference.formulas import Uncertainty, lesser
from binmetrics._kernels.segment_counts import prefix_for, segment_counts

CRITERIA = {
    "demographic_parity": "selection_rate",
    "equal_opportunity": "tpr",
    "predictive_equality": "fpr",
    "predictive_parity": "ppv",
}


def _gap(metric: str, cohort: pl.Expr, min_size: float) -> pl.Expr:
    """Aggregate the cohorts into the gap between the lowest and the highest value of `metric`.

    The cohorts must be sorted, because the first of equal cohorts is the one that is named.
    """
    counts = Counts.read(prefix=prefix_for(metric))
    n = CATALOG[metric].size(counts)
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
    """Take the wider of the tpr's and the fpr's gaps, and the smaller of their ratios.

    An undefined gap counts as the wider.
    """
    tpr_width, fpr_width = (
        gap.struct.field("difference").fill_null(math.inf) for gap in (tpr, fpr)
    )
    tpr_ratio, fpr_ratio = tpr.struct.field("ratio"), fpr.struct.field("ratio")
    when_both = pl.when(tpr_ratio.is_not_null(), fpr_ratio.is_not_null())
    wider = pl.when(fpr_width > tpr_width + ROUNDING).then(fpr).otherwise(tpr)
    return wider.struct.with_fields(ratio=when_both.then(pl.min_horizontal(tpr_ratio, fpr_ratio)))


def _gap_limits(
    table: Table[Frame], counts: pl.LazyFrame, min_size: float, uncertainty: Uncertainty
) -> pl.LazyFrame:
    """Give each criterion the limits of the widest gap between any two cohorts."""
    criteria = [*CRITERIA.items(), ("equalized_odds", "tpr"), ("equalized_odds", "fpr")]
    comparisons = [
        Comparison(
            metric,
            is_rival=reaches(
                CATALOG[metric].size(Counts.read(prefix=prefix_for(metric))), min_size
            ),
            sides=2 if criterion == "equalized_odds" else 1,
        )
        for criterion, metric in criteria
    ]
    names = pl.lit(pl.Series([criterion for criterion, _ in criteria]))
    cohorts = against_the_highest(table, counts, comparisons, uncertainty, only_the_lowest=True)
    return cohorts.group_by(*table.within, criterion=names.gather(pl.col("place"))).agg(
        pl.col("difference_low", "difference_high").max(),
        pl.col("ratio_low", "ratio_high").min(),
        pl.col("has_limits").any(),
    )


@takes_other_frames
def fairness_summary(
    data: Frame,
    y_true: Column,
    y_pred: Column,
    *,
    by: Keys,
    within: Keys | None = None,
    threshold: Threshold | None = None,
    weight: Column | None = None,
    min_size: float = 0,
    confidence: float = 0.95,
    weight_kind: WeightKind | None = None,
    cluster: Column | None = None,
) -> Frame:
    """For each fairness criterion, the gap between the lowest and the highest cohort.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_pred: The predictions, Boolean or 0 and 1, or scores if there is a `threshold`.
        by: Columns or expressions whose values name the cohorts.
        within: Columns or expressions inside whose values the whole comparison is made separately.
        threshold: The lowest score that counts as a positive prediction: a number, or a column.
        weight: Each row's weight. Weight 3 is three rows.
        min_size: Also leave out the cohorts whose denominator is under this.
        confidence: The intervals' level, between 0 and 1.
        weight_kind: With a weight: "frequency" (counts), "sampling" (surveys) or "amount" (money).
        cluster: The person, card or case behind each row, where one has several.

    Returns:
        One row per criterion: `criterion`, `difference`, `ratio`, `metric`, the cohorts `lowest`
        and `highest`, `n_lowest`, `n_highest`, `n_cohorts`, `n_cohorts_left_out`, `difference_low`,
        `difference_high`, `ratio_low` and `ratio_high`. The limits allow for both extremes having
        been picked. A cohort whose rate is undefined is left out, and with fewer than two left the
        gap is null. The selection rate also counts the rows that have no label.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"g": ["a", "a", "a", "b", "b"], "y": 0, "p": [1, 0, 0, 1, 1]})
    >>> parity = bm.fairness_summary(rows, "y", "p", by="g").row(0, named=True)
    >>> parity["criterion"], round(parity["ratio"], 3), parity["lowest"]
    ('demographic_parity', 0.333, {'g': 'a'})
    """
    min_size = as_size(min_size, "min_size")
    uncertainty = Uncertainty.of(confidence, weight, weight_kind, cluster)
    columns = {"y_true": y_true, "y_pred": y_pred, "threshold": threshold, "weight": weight}
    table: Table[Frame] = Table.of_cohorts(data, by, within, cluster=cluster, **columns)
    counts = segment_counts(table, CRITERIA.values()).cache()
    cohort = pl.struct(pl.col(key).alias(table.names[key]) for key in table.by)
    gaps = aggregate(
        counts.with_columns(cohort=cohort),
        table.within,
        **{metric: _gap(metric, pl.col("cohort"), min_size) for metric in CRITERIA.values()},
    )
    criteria = {criterion: pl.col(metric) for criterion, metric in CRITERIA.items()}
    criteria["equalized_odds"] = _equalized_odds(pl.col("tpr"), pl.col("fpr"))
    rows = (pl.struct(criterion=pl.lit(name), gap=gap) for name, gap in criteria.items())
    summary = stacked(ordered(gaps, table.within), *rows)
    limits = _gap_limits(table, counts, min_size, uncertainty)
    difference, quotient = (pl.col("gap").struct.field(name) for name in ("difference", "ratio"))
    when_gap, when_ratio = (
        pl.when("has_limits", gap.is_not_null()) for gap in (difference, quotient)
    )
    return table.result(
        joined(summary, limits, [*table.within, "criterion"]),
        "criterion",
        pl.col("gap").struct.unnest(),
        difference_low=when_gap.then(pl.col("difference_low").clip(0)),
        difference_high=when_gap.then(pl.max_horizontal("difference_high", difference)),
        ratio_low=when_ratio.then(pl.min_horizontal("ratio_low", quotient)),
        ratio_high=when_ratio.then(pl.min_horizontal("ratio_high", 1)),
    )


@takes_other_frames
def impact_ratios(
    data: Frame,
    y_pred: Column,
    *,
    by: Keys,
    within: Keys | None = None,
    threshold: Threshold | None = None,
    weight: Column | None = None,
    min_share: float = 0,
    confidence: float = 0.95,
    weight_kind: WeightKind | None = None,
    cluster: Column | None = None,
) -> Frame:
    """Each cohort's selection rate over the highest, for decisions whose outcomes are unknown.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_pred: The predictions, Boolean or 0 and 1, or scores if there is a `threshold`.
        by: Columns or expressions whose values name the cohorts.
        within: Columns or expressions inside whose values the whole comparison is made separately.
        threshold: The lowest score that counts as a positive prediction: a number, or a column.
        weight: Each row's weight. Weight 3 is three rows.
        min_share: Also exclude the cohorts whose share of the rows is under this.
        confidence: The intervals' level, between 0 and 1.
        weight_kind: With a weight: "frequency" (counts), "sampling" (surveys) or "amount" (money).
        cluster: The person, card or case behind each row, where one has several.

    Returns:
        One row per cohort: `n`, `share`, `selected`, `selection_rate`, `impact_ratio`,
        `below_four_fifths`, `excluded`, `n_missing`, the ratio's `low` and `high`, and
        `n_clusters`. A cohort with a null key is `excluded`: it is never the highest. The ratio is
        null if the highest rate is 0. The limits allow for the highest having been picked from all
        cohorts.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"g": ["a", "a", "b", "b"], "hired": [1, 1, 1, 0]})
    >>> bm.impact_ratios(rows, "hired", by="g").select("g", "impact_ratio").rows()
    [('a', 1.0), ('b', 0.5)]
    """
    min_share = as_share(min_share, "min_share")
    uncertainty = Uncertainty.of(confidence, weight, weight_kind, cluster)
    # With every label true, tp is the selected and fn the rest.
    columns = {"y_true": pl.lit(True), "y_pred": y_pred, "threshold": threshold, "weight": weight}
    table: Table[Frame] = Table.of_cohorts(data, by, within, cluster=cluster, **columns)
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
    when_known = pl.when("has_limits", pl.col("ratio_low").is_not_null(), impact.is_not_null())
    # A cohort that can be the highest cannot lie above it.
    high = pl.min_horizontal("ratio_high", pl.when(~excluded).then(1))
    return table.result(
        against_the_highest(table, cohorts, [Comparison("tpr", ~excluded)], uncertainty),
        n=counts.n,
        share=pl.col("share"),
        selected=counts.tp,
        selection_rate=selection_rate,
        impact_ratio=impact,
        below_four_fifths=~reaches(impact, FOUR_FIFTHS),
        excluded=excluded,
        n_missing=pl.col("n_missing"),
        low=when_known.then(lesser(pl.col("ratio_low"), impact)),
        high=when_known.then(high),
        n_clusters=n_clusters(uncertainty.is_clustered),
    )
