"""DeLong's interval for an AUC, and his paired test of two.

As shares of the other class, each class's placements average to the AUC or to one minus it, and
their variances give its standard error.
"""

from functools import partial

import polars as pl

from binmetrics._core.arguments import Column, Names, WeightKind
from binmetrics._core.arithmetic import ratio, reaches
from binmetrics._core.inputs import Rows, paired_rows, score, scored_rows
from binmetrics._core.table import Frame, Table
from binmetrics._inference.formulas import Uncertainty, two_sided_p
from binmetrics._kernels.placements import share_of_pairs, weighted_in_class, with_placements
from binmetrics._kernels.steps import Steps, sorted_classes
from binmetrics._kernels.ties import on_rows_or_tally
from binmetrics._metrics.ranking import area_under_roc

_NO_VARIANCE = 1e-14  # what rounding leaves of 0, as placements are at most 1


def _class_sizes(rows: Rows, uncertainty: Uncertainty) -> dict[str, pl.Expr]:
    sizes = {}
    for name, in_class in {"positive": rows.label, "negative": ~rows.label}.items():
        where = in_class & rows.is_complete
        sizes[f"{name}s"] = rows.total(where)
        sizes[f"{name}_size"] = uncertainty.size(rows.total(where), rows.squared.total(where))
    return sizes


def _standard_error(mean: pl.Expr, positive_square: pl.Expr, negative_square: pl.Expr) -> pl.Expr:
    """From the placements' mean, and their mean square in each class. Needs two rows of each."""

    def variance_of_mean(mean_square: pl.Expr, size: pl.Expr) -> pl.Expr:
        variance = mean_square - mean * mean
        without_rounding = pl.when(variance < _NO_VARIANCE).then(0.0).otherwise(variance)
        return pl.when(~reaches(1, size)).then(without_rounding / (size - 1))

    return (
        variance_of_mean(positive_square, pl.col("positive_size"))
        + variance_of_mean(negative_square, pl.col("negative_size"))
    ).sqrt()


def _mean_squares(s: Steps) -> pl.Expr:
    """Of the share of the other class that a row is ranked wrongly against.

    A negative's square is what the steps below it add up to.
    """
    below, not_above = 1 - s.tpr, 1 - s.tpr_before
    tied = s.fpr - s.fpr_before
    return pl.struct(
        roc_auc=area_under_roc(s),
        positive_square=s.mean(((s.fpr_before + s.fpr) / 2) ** 2),
        negative_square=s.mean(
            s.fpr_before * (below + not_above) + tied * (3 * below + not_above) / 4
        ),
    )


def _moments(table: Table[Frame], rows: Rows, uncertainty: Uncertainty) -> pl.LazyFrame:
    step_list, steps = Steps.of(rows).computed(pl.col("classes"))
    sizes = _class_sizes(rows, uncertainty)
    segments = table.per_segment(rows.problem, classes=sorted_classes(rows), **sizes)
    moments = step_list.list.agg(_mean_squares(steps))
    return segments.select(*table.keys, *sizes, moments=moments).unnest("moments")


def auc_interval(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Names | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
    confidence: float = 0.95,
) -> Frame:
    """Each segment's AUC with DeLong's interval.

    Args:
        data: A DataFrame, which gives a DataFrame, or a LazyFrame, which gives a LazyFrame.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        by: One or more columns whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight, "frequency" if it counts rows, or "sampling" for survey weights.
        confidence: The intervals' level, between 0 and 1.

    Returns:
        One row per segment: `roc_auc`, `se`, `low` and `high`. The last three are null unless each
        class has two rows, and `roc_auc` unless each has one.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> bm.auc_interval(rows, "y", "s").select(pl.col("roc_auc", "se").round(3)).rows()
    [(0.75, 0.354)]
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind)
    table = Table.of(data, by, y_true=y_true, y_score=y_score, weight=weight)
    moments = partial(_moments, uncertainty=uncertainty)
    auc, se = pl.col("roc_auc"), pl.col("se")
    segments = on_rows_or_tally(table, scored_rows(**table.inputs), moments).with_columns(
        se=_standard_error(1 - auc, pl.col("positive_square"), pl.col("negative_square"))
    )
    margin = uncertainty.z * se
    return table.result(
        segments, auc, se, low=(auc - margin).clip(0, 1), high=(auc + margin).clip(0, 1)
    )


def compare_auc(
    data: Frame,
    y_true: Column,
    score_a: Column,
    score_b: Column,
    *,
    by: Names | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
    confidence: float = 0.95,
) -> Frame:
    """DeLong's paired test of two scores, on the rows that have both.

    Args:
        data: A DataFrame, which gives a DataFrame, or a LazyFrame, which gives a LazyFrame.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        score_a: The first model's scores. Higher means more positive.
        score_b: The second model's.
        by: One or more columns whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight, "frequency" if it counts rows, or "sampling" for survey weights.
        confidence: The intervals' level, between 0 and 1.

    Returns:
        One row per segment: `auc_a`, `auc_b`, `difference` (a - b), `se`, `low`, `high`, `z` and
        `p_value`. From `se` on they are null unless each class has two rows, and the last two also
        if `se` is 0.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "new": [4, 2, 3, 1], "old": [4, 3, 2, 1]})
    >>> bm.compare_auc(rows, "y", "new", "old").select("auc_a", "auc_b", "difference").rows()
    [(1.0, 0.75, 0.25)]
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind)
    table = Table.of(data, by, y_true=y_true, score_a=score_a, score_b=score_b, weight=weight)
    inputs = table.inputs
    first, second = (score(inputs[name], name) for name in ("score_a", "score_b"))
    a, b = paired_rows(inputs["y_true"], first, second, inputs["weight"])
    placed = with_placements(table.frame, table.keys, a, "in_a")
    placed = with_placements(placed, table.keys, b, "in_b")
    gap = pl.col("in_a") - pl.col("in_b")
    sums = table.with_frame(placed).per_segment(
        a.problem,
        right_a=weighted_in_class(a, ~a.label, pl.col("in_a")).sum(),
        right_b=weighted_in_class(a, ~a.label, pl.col("in_b")).sum(),
        positive_gaps=weighted_in_class(a, a.label, gap * gap).sum(),
        negative_gaps=weighted_in_class(a, ~a.label, gap * gap).sum(),
        **_class_sizes(a, uncertainty),
    )
    positives, negatives = (pl.col(name).cast(pl.Float64) for name in ("positives", "negatives"))
    difference, se = pl.col("auc_a") - pl.col("auc_b"), pl.col("se")
    segments = sums.with_columns(
        auc_a=share_of_pairs(pl.col("right_a"), positives, negatives),
        auc_b=share_of_pairs(pl.col("right_b"), positives, negatives),
    ).with_columns(
        se=_standard_error(
            difference,
            ratio(pl.col("positive_gaps"), positives * negatives**2),
            ratio(pl.col("negative_gaps"), negatives * positives**2),
        )
    )
    return table.result(
        segments.with_columns(z=ratio(difference, se)),
        "auc_a",
        "auc_b",
        difference=difference,
        se=se,
        low=(difference - uncertainty.z * se).clip(-1, 1),
        high=(difference + uncertainty.z * se).clip(-1, 1),
        z=pl.col("z"),
        p_value=two_sided_p(pl.col("z")),
    )
