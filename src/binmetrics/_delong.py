"""DeLong's interval for an AUC, and his paired test of two.

A row's placement is the share of the other class that it is ranked rightly against. Each class's
placements average to the AUC, and their variances give its standard error.
"""

import polars as pl

from binmetrics._arguments import Column, Names
from binmetrics._counts import ratio
from binmetrics._inputs import Rows, paired_rows, score, scored_rows
from binmetrics._ranking import area_under_roc
from binmetrics._rivals import share_of_pairs, weighted_in_class, with_rivals
from binmetrics._rounding import reaches
from binmetrics._statistics import Uncertainty, WeightKind, two_sided_p
from binmetrics._steps import Steps, sorted_classes
from binmetrics._table import Frame, Table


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
        # Placements are at most 1, so this is what rounding leaves of 0.
        without_rounding = pl.when(variance < 1e-14).then(0.0).otherwise(variance)
        return pl.when(~reaches(1, size)).then(without_rounding / (size - 1))

    return (
        variance_of_mean(positive_square, pl.col("positive_size"))
        + variance_of_mean(negative_square, pl.col("negative_size"))
    ).sqrt()


def _mean_squares(s: Steps) -> pl.Expr:
    """Of one minus the placements. A negative's square is what the steps below it add up to."""
    below, not_above = 1 - s.tpr, 1 - s.tpr_before
    tied = s.fpr - s.fpr_before
    return pl.struct(
        roc_auc=area_under_roc(s),
        positive_square=s.mean(((s.fpr_before + s.fpr) / 2) ** 2),
        negative_square=s.mean(
            s.fpr_before * (below + not_above) + tied * (3 * below + not_above) / 4
        ),
    )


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
    """One row per segment: `roc_auc`, DeLong's `se`, and `low` and `high` clipped to [0, 1]."""
    uncertainty = Uncertainty.of(confidence, weight, weight_kind)
    table = Table(data, by, y_true=y_true, y_score=y_score, weight=weight)
    rows = scored_rows(**table.inputs)
    step_list, steps = Steps.of(rows).computed(pl.col("classes"))
    auc, se = pl.col("roc_auc"), pl.col("se")
    segments = (
        table.per_segment(
            rows.problem, classes=sorted_classes(rows), **_class_sizes(rows, uncertainty)
        )
        .with_columns(moments=step_list.list.agg(_mean_squares(steps)))
        .unnest("moments")
        .with_columns(
            se=_standard_error(1 - auc, pl.col("positive_square"), pl.col("negative_square"))
        )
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

    The columns are `auc_a`, `auc_b`, `difference` (a - b), `se`, `low`, `high`, `z` and `p_value`.
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind)
    table = Table(data, by, y_true=y_true, score_a=score_a, score_b=score_b, weight=weight)
    inputs = table.inputs
    scores = (score(inputs[name], name) for name in ("score_a", "score_b"))
    a, b = paired_rows(inputs["y_true"], next(scores), next(scores), inputs["weight"])
    table.frame = with_rivals(table.frame, table.keys, a, "rivals_a")
    table.frame = with_rivals(table.frame, table.keys, b, "rivals_b")
    gap = pl.col("rivals_a") - pl.col("rivals_b")
    sums = table.per_segment(
        a.problem,
        right_a=weighted_in_class(a, ~a.label, pl.col("rivals_a")).sum(),
        right_b=weighted_in_class(a, ~a.label, pl.col("rivals_b")).sum(),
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
