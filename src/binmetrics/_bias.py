"""AUCs inside each cohort, and across its border."""

import polars as pl

from binmetrics._arguments import Column, Names
from binmetrics._inputs import scored_rows
from binmetrics._ranking import area_under_roc
from binmetrics._rivals import share_of_pairs, weighted_in_class, with_rivals
from binmetrics._steps import SortedClass, Steps, sorted_classes
from binmetrics._table import Frame, Table, over


def bias_auc(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Names,
    within: Names | None = None,
    weight: Column | None = None,
) -> Frame:
    """One row per cohort: `n`, `subgroup_auc`, `bpsn_auc` and `bnsp_auc`.

    BPSN ranks the other cohorts' positives against this one's negatives, and is low if its scores
    run high. BNSP ranks its positives against the others' negatives, and is low if they run low.
    """
    table = Table.of_cohorts(data, by, within, y_true=y_true, y_score=y_score, weight=weight)
    rows = scored_rows(**table.inputs)
    table.frame = with_rivals(table.frame, table.within, rows, "rivals").with_columns(
        wrong_pairs=weighted_in_class(rows, rows.label, pl.col("rivals")),
        right_pairs=weighted_in_class(rows, ~rows.label, pl.col("rivals")),
    )
    in_cohort = pl.col("classes").list.agg
    positive_class, negative_class = SortedClass.both(rows)
    cohorts = table.per_segment(
        rows.problem,
        classes=sorted_classes(rows),
        wrong_pairs=pl.col("wrong_pairs").sum(),
        right_pairs=pl.col("right_pairs").sum(),
    ).with_columns(
        positives=in_cohort(positive_class.total),
        negatives=in_cohort(negative_class.total),
        subgroup_auc=in_cohort(area_under_roc(Steps.of(rows))),
    )
    positives, negatives = pl.col("positives"), pl.col("negatives")
    # Pairs with everyone, less those inside the cohort, are the pairs with the others.
    inside = pl.col("subgroup_auc").fill_null(0)
    right = pl.col("right_pairs") - inside * positives * negatives
    wrong = pl.col("wrong_pairs") - (1 - inside) * positives * negatives

    def others(size: pl.Expr) -> pl.Expr:
        return over(size.sum(), table.within) - size

    return table.result(
        cohorts,
        n=positives + negatives,
        subgroup_auc=pl.col("subgroup_auc"),
        bpsn_auc=share_of_pairs(right, others(positives), negatives),
        bnsp_auc=1 - share_of_pairs(wrong, positives, others(negatives)),
    )
