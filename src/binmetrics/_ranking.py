"""How well scores rank positives above negatives: the areas, KS and the equal error rate."""

from collections.abc import Callable
from functools import partial

import polars as pl

from binmetrics._arguments import Column, Names, in_range
from binmetrics._counts import ratio
from binmetrics._inputs import scored_rows
from binmetrics._steps import SortedClass, Steps, sorted_classes
from binmetrics._table import Frame, Table


def area_under_roc(s: Steps) -> pl.Expr:
    return 1 - s.mean(s.fpr_before + s.fpr) / 2


def _partial_auc(s: Steps, max_fpr: float) -> pl.Expr:
    """The area between each step and `max_fpr`, rescaled so that chance is 0.5 and perfect 1."""
    limit = in_range(max_fpr, "max_fpr", "(0, 1]")
    width = (
        pl.when(s.fpr_before >= limit)
        .then(0.0)
        .when(s.fpr <= limit)
        .then(limit - (s.fpr_before + s.fpr) / 2)
        .otherwise((limit - s.fpr_before) ** 2 / (2 * (s.fpr - s.fpr_before)))
    )
    chance = limit**2 / 2
    return ((1 + (s.mean(width) - chance) / (limit - chance)) / 2).clip(0, 1)


def _average_precision(s: Steps) -> pl.Expr:
    return s.mean(s.precision)


def _gini(s: Steps) -> pl.Expr:
    return 2 * area_under_roc(s) - 1


def _ks(s: Steps) -> pl.Expr:
    return pl.max_horizontal(s.tpr - s.fpr, s.fpr_before - s.tpr_before).max()


def _eer(s: Steps) -> pl.Expr:
    """The least that max(far, frr) gets on any step, which is where the two are equal."""
    run, rise = s.fpr - s.fpr_before, s.tpr - s.tpr_before
    crossing = ratio(s.fpr_before * rise + (1 - s.tpr_before) * run, run + rise)
    worse_error = pl.max_horizontal(crossing, s.fpr_before, 1 - s.tpr)
    return pl.when(s.fpr.is_not_null()).then(worse_error).min().clip(0, 1)


def _aggregate(
    formula: Callable[[Steps], pl.Expr],
    y_true: Column,
    y_score: Column,
    weight: Column | None,
    *,
    reuses_steps: bool = False,
) -> pl.Expr:
    rows = scored_rows(y_true, y_score, weight)
    source, steps = sorted_classes(rows), Steps.of(rows)
    if reuses_steps:
        source, steps = steps.computed(source)
    return rows.guard(source.list.agg(formula(steps)))


def roc_auc(
    y_true: Column, y_score: Column, *, weight: Column | None = None, max_fpr: float | None = None
) -> pl.Expr:
    """The chance that a positive outscores a negative, a tie counting half.

    With `max_fpr`, the area up to that false positive rate, McClish-standardised.
    Null unless both classes occur.
    """
    if max_fpr is None:
        return _aggregate(area_under_roc, y_true, y_score, weight).alias("roc_auc")
    formula = partial(_partial_auc, max_fpr=max_fpr)
    return _aggregate(formula, y_true, y_score, weight, reuses_steps=True).alias("roc_auc")


def average_precision(y_true: Column, y_score: Column, *, weight: Column | None = None) -> pl.Expr:
    """The area under the precision-recall curve, without interpolation. Null without positives."""
    return _aggregate(_average_precision, y_true, y_score, weight).alias("average_precision")


def gini(y_true: Column, y_score: Column, *, weight: Column | None = None) -> pl.Expr:
    """2 * roc_auc - 1, from -1 to 1. Null unless both classes occur."""
    return _aggregate(_gini, y_true, y_score, weight).alias("gini")


def ks(y_true: Column, y_score: Column, *, weight: Column | None = None) -> pl.Expr:
    """Kolmogorov-Smirnov statistic: the largest abs(tpr - fpr). Null unless both classes occur."""
    return _aggregate(_ks, y_true, y_score, weight).alias("ks")


def eer(y_true: Column, y_score: Column, *, weight: Column | None = None) -> pl.Expr:
    """Equal error rate: where far = frr on the interpolated ROC curve. Needs both classes."""
    return _aggregate(_eer, y_true, y_score, weight, reuses_steps=True).alias("eer")


def auc_table(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Names | None = None,
    weight: Column | None = None,
    max_fpr: float | None = None,
) -> Frame:
    """One row per segment: its sizes and every ranking metric, from one sort.

    The columns are `n`, `n_missing`, `positives`, `negatives`, `roc_auc`, `average_precision`,
    `gini`, `ks`, `eer` and `partial_auc`, which is null without `max_fpr`.
    """
    table = Table(data, by, y_true=y_true, y_score=y_score, weight=weight)
    rows = scored_rows(**table.inputs)
    positives, negatives = SortedClass.both(rows)
    classes = pl.col("classes")
    step_list, steps = Steps.of(rows).computed(classes)
    segments = table.per_segment(
        rows.problem, classes=sorted_classes(rows), n_missing=rows.n_missing
    ).with_columns(
        steps=step_list,
        positives=classes.list.agg(positives.total),
        negatives=classes.list.agg(negatives.total),
    )
    over_steps = pl.col("steps").list.agg
    return table.result(
        segments,
        (pl.col("positives") + pl.col("negatives")).alias("n"),
        "n_missing",
        "positives",
        "negatives",
        roc_auc=over_steps(area_under_roc(steps)),
        average_precision=over_steps(_average_precision(steps)),
        gini=over_steps(_gini(steps)),
        ks=over_steps(_ks(steps)),
        eer=over_steps(_eer(steps)),
        partial_auc=(
            pl.lit(None, pl.Float64)
            if max_fpr is None
            else over_steps(_partial_auc(steps, max_fpr))
        ),
    )
