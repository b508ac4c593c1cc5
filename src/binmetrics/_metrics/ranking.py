"""How well scores rank positives above negatives: the areas, KS and the equal error rate."""

from collections.abc import Callable
from functools import partial

import polars as pl

from binmetrics._core.arguments import Column, Keys, as_max_fpr, as_prevalence
from binmetrics._core.arithmetic import ratio
from binmetrics._core.calls import explains_aggregate
from binmetrics._core.counts import Counts
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.inputs import Rows, scored_rows
from binmetrics._core.table import Frame, Table
from binmetrics._kernels.steps import SortedClass, Steps, sorted_classes
from binmetrics._kernels.ties import of_rows_or_tally, on_rows_or_tally


def area_under_roc(s: Steps) -> pl.Expr:
    return 1 - s.mean(s.fpr_before + s.fpr) / 2


def _partial_auc(s: Steps, max_fpr: float) -> pl.Expr:
    """Give the area up to `max_fpr`, rescaled so that chance is 0.5 and a perfect ranking is 1."""
    limit = as_max_fpr(max_fpr)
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


def greatest_gap(s: Steps) -> pl.Expr:
    return pl.max_horizontal(s.tpr - s.fpr, s.fpr_before - s.tpr_before).max()


def equal_error(s: Steps) -> pl.Expr:
    """Find the least max(far, frr) along the steps, which is where the two rates are equal."""
    run, rise = s.fpr - s.fpr_before, s.tpr - s.tpr_before
    crossing = ratio(s.fpr_before * rise + (1 - s.tpr_before) * run, run + rise)
    worse_error = pl.max_horizontal(crossing, s.fpr_before, 1 - s.tpr)
    return pl.when(s.fpr.is_not_null()).then(worse_error).min().clip(0, 1)


def _over_steps(formula: Callable[[Steps], pl.Expr], reuses_steps: bool, rows: Rows) -> pl.Expr:
    source, steps = sorted_classes(rows), Steps.of(rows)
    if reuses_steps:
        source, steps = steps.computed(source)
    return source.list.agg(formula(steps))


def _aggregate(
    formula: Callable[[Steps], pl.Expr],
    y_true: Column,
    y_score: Column,
    weight: Column | None,
    *,
    reuses_steps: bool = False,
) -> pl.Expr:
    rows = scored_rows(y_true, y_score, weight)
    return of_rows_or_tally(rows, partial(_over_steps, formula, reuses_steps))


@explains_aggregate
def roc_auc(
    y_true: Column, y_score: Column, *, weight: Column | None = None, max_fpr: float | None = None
) -> pl.Expr:
    """The area under the ROC curve: the chance that a positive outscores a negative.

    A tie counts half.

    Args:
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        weight: Each row's weight. Weight 3 is three rows.
        max_fpr: Take the area up to this false positive rate alone, rescaled so that chance is 0.5.

    Returns:
        An aggregate from 0 to 1. Null unless both classes occur.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> rows.select(bm.roc_auc("y", "s")).item()
    0.75
    """
    if max_fpr is None:
        return _aggregate(area_under_roc, y_true, y_score, weight).alias("roc_auc")
    formula = partial(_partial_auc, max_fpr=as_max_fpr(max_fpr))
    return _aggregate(formula, y_true, y_score, weight, reuses_steps=True).alias("roc_auc")


@explains_aggregate
def average_precision(y_true: Column, y_score: Column, *, weight: Column | None = None) -> pl.Expr:
    """The area under the precision-recall curve, without interpolation.

    Args:
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        weight: Each row's weight. Weight 3 is three rows.

    Returns:
        An aggregate from 0 to 1. Null without positives.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> round(rows.select(bm.average_precision("y", "s")).item(), 3)
    0.833
    """
    return _aggregate(_average_precision, y_true, y_score, weight).alias("average_precision")


@explains_aggregate
def gini(y_true: Column, y_score: Column, *, weight: Column | None = None) -> pl.Expr:
    """The Gini coefficient, or accuracy ratio: 2 * roc_auc - 1.

    Args:
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        weight: Each row's weight. Weight 3 is three rows.

    Returns:
        An aggregate from -1 to 1. Null unless both classes occur.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> rows.select(bm.gini("y", "s")).item()
    0.5
    """
    return _aggregate(_gini, y_true, y_score, weight).alias("gini")


@explains_aggregate
def ks(y_true: Column, y_score: Column, *, weight: Column | None = None) -> pl.Expr:
    """The Kolmogorov-Smirnov statistic: the largest abs(tpr - fpr) at any threshold.

    Args:
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        weight: Each row's weight. Weight 3 is three rows.

    Returns:
        An aggregate from 0 to 1. Null unless both classes occur.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> rows.select(bm.ks("y", "s")).item()
    0.5
    """
    return _aggregate(greatest_gap, y_true, y_score, weight).alias("ks")


@explains_aggregate
def eer(y_true: Column, y_score: Column, *, weight: Column | None = None) -> pl.Expr:
    """The equal error rate: where far = frr on the interpolated ROC curve.

    Args:
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        weight: Each row's weight. Weight 3 is three rows.

    Returns:
        An aggregate from 0 to 1. Null unless both classes occur.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> rows.select(bm.eer("y", "s")).item()
    0.5
    """
    return _aggregate(equal_error, y_true, y_score, weight, reuses_steps=True).alias("eer")


def _areas(
    max_fpr: float | None, prevalence: float | None, table: Table[Frame], rows: Rows
) -> pl.LazyFrame:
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
    over_steps, none = pl.col("steps").list.agg, pl.lit(0, pl.Int64)
    all_flagged = Counts(pl.col("positives"), pl.col("negatives"), none, none)
    if prevalence is not None:
        caught = prevalence * steps.tpr
        steps = steps._replace(precision=caught / (caught + (1 - prevalence) * steps.fpr))
    return segments.select(
        *table.keys,
        all_flagged.n.alias("n"),
        "n_missing",
        positives=all_flagged.at(prevalence).tp,
        negatives=all_flagged.at(prevalence).fp,
        roc_auc=over_steps(area_under_roc(steps)),
        average_precision=over_steps(_average_precision(steps)),
        gini=over_steps(_gini(steps)),
        ks=over_steps(greatest_gap(steps)),
        eer=over_steps(equal_error(steps)),
        partial_auc=(
            pl.lit(None, pl.Float64)
            if max_fpr is None
            else over_steps(_partial_auc(steps, max_fpr))
        ),
    )


@takes_other_frames
def auc_table(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Keys | None = None,
    weight: Column | None = None,
    max_fpr: float | None = None,
    prevalence: float | None = None,
) -> Frame:
    """Each segment's sizes and every ranking metric, from one sort.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        by: Columns or expressions whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        max_fpr: The false positive rate at which `partial_auc` ends. Without it, that is null.
        prevalence: Rescale each segment's classes so that this share is positive, as in production.

    Returns:
        One row per segment: `n`, `n_missing`, `positives`, `negatives`, `roc_auc`,
        `average_precision`, `gini`, `ks`, `eer` and `partial_auc`. They are null unless both
        classes occur, but `average_precision` needs only positives.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> bm.auc_table(rows, "y", "s").select("n", "roc_auc", "ks").rows()
    [(4, 0.75, 0.5)]
    """
    table = Table.of(data, by, y_true=y_true, y_score=y_score, weight=weight)
    compute = partial(_areas, max_fpr, as_prevalence(prevalence))
    areas = on_rows_or_tally(table, scored_rows(**table.inputs), compute)
    return table.result(areas, pl.exclude(table.keys))
