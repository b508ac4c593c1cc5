"""AUCs inside each cohort, and between its rows and those of the other cohorts."""

import polars as pl

from binmetrics._core.arguments import Column, Keys
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.inputs import Rows, scored_rows
from binmetrics._core.table import Frame, Table, over
from binmetrics._kernels.placements import share_of_pairs, weighted_in_class, with_placements
from binmetrics._kernels.steps import SortedClass, Steps, sorted_classes
from binmetrics._kernels.ties import on_rows_or_tally
from binmetrics._metrics.ranking import area_under_roc


def _pairs(table: Table[Frame], rows: Rows) -> pl.LazyFrame:
    """Give each cohort's class sizes and own AUC, and count its rows' pairs with all rows.

    `right_pairs` are those that its negatives rank right, and `wrong_pairs` those that its
    positives rank wrong.
    """
    placed = with_placements(table.frame, table.within, rows, "placement").with_columns(
        wrong_pairs=weighted_in_class(rows, rows.label, pl.col("placement")),
        right_pairs=weighted_in_class(rows, ~rows.label, pl.col("placement")),
    )
    in_cohort = pl.col("classes").list.agg
    positive_class, negative_class = SortedClass.both(rows)
    cohorts = (
        table.with_frame(placed)
        .per_segment(
            rows.problem,
            classes=sorted_classes(rows),
            wrong_pairs=pl.col("wrong_pairs").sum(),
            right_pairs=pl.col("right_pairs").sum(),
            n_missing=rows.n_missing,
        )
        .with_columns(
            positives=in_cohort(positive_class.total),
            negatives=in_cohort(negative_class.total),
            subgroup_auc=in_cohort(area_under_roc(Steps.of(rows))),
        )
    )
    return cohorts.drop("classes")


@takes_other_frames
def bias_auc(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Keys,
    within: Keys | None = None,
    weight: Column | None = None,
) -> Frame:
    """AUCs inside each cohort, and between its rows and those of the other cohorts.

    BPSN ranks the other cohorts' positives against this one's negatives, and is low if its scores
    run high. BNSP ranks its positives against the others' negatives, and is low if they run low.
    Calibrated scores show this too wherever base rates differ, so it is no proof of a fault.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        by: Columns or expressions whose values name the cohorts.
        within: Columns or expressions inside whose values the whole comparison is made separately.
        weight: Each row's weight. Weight 3 is three rows.

    Returns:
        One row per cohort: `n`, `subgroup_auc`, `bpsn_auc`, `bnsp_auc` and `n_missing`. An area is
        null if either of its sides has no rows.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"g": ["a", "a", "b", "b"], "y": [1, 0, 1, 0], "s": [4, 3, 2, 1]})
    >>> bm.bias_auc(rows, "y", "s", by="g").rows()
    [('a', 2, 1.0, 0.0, 1.0, 0), ('b', 2, 1.0, 1.0, 0.0, 0)]
    """
    table = Table.of_cohorts(data, by, within, y_true=y_true, y_score=y_score, weight=weight)
    cohorts = on_rows_or_tally(table, scored_rows(**table.inputs), _pairs)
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
        n_missing=pl.col("n_missing"),
    )
