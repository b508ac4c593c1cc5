"""Intervals of the figures at a threshold that the scores themselves decide, called the cut.

They are the recall at a false positive rate, KS and the equal error rate.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from binmetrics._core.arithmetic import ratio, reaches
from binmetrics._core.catalog import CATALOG, rate
from binmetrics._core.counts import Counts
from binmetrics._core.inputs import scored_rows
from binmetrics._core.table import Frame, Table, aggregate, joined
from binmetrics._inference.formulas import Uncertainty, greater, lesser, margin, newcombe, wilson
from binmetrics._inference.means import Evidence, Figure, Sample, cluster_counts, with_evidence
from binmetrics._inference.student import normal_critical_value
from binmetrics._kernels.segment_counts import segment_counts
from binmetrics._kernels.steps import Steps
from binmetrics._kernels.sweep import sweep
from binmetrics._metrics.ranking import equal_error, greatest_gap


def _at_the_cut(
    table: Table[Frame], cuts: pl.LazyFrame, uncertainty: Uncertainty, *, spares_ties: bool = False
) -> pl.LazyFrame:
    """Add the `Evidence` of the `tpr_` and the `fpr_` at each `cut`.

    With `spares_ties`, the positives on the cut itself do not count as caught.
    """
    rows, cut = scored_rows(**table.inputs), pl.col("cut")
    is_flagged = (
        pl.when(rows.label & spares_ties).then(rows.output > cut).otherwise(rows.output >= cut)
    )
    frame = joined(table.frame, cuts, table.keys).with_columns(
        y_pred=pl.when(rows.is_complete).then(is_flagged.fill_null(True))
    )
    inputs = {"y_true": "y_true", "y_pred": "y_pred", "threshold": None}
    flagged = replace(table, frame=frame, inputs=inputs | {"weight": table.inputs["weight"]})
    tpr, fpr, either = (
        Sample.read().mean(CATALOG[name], uncertainty) for name in ("tpr", "fpr", "accuracy")
    )
    figure = Figure(
        {"n": lesser(tpr.n, fpr.n)},
        {"tpr_": tpr, "fpr_": fpr},
        {"n_clusters": either.part.n_clusters, "covariance": tpr.part.times(fpr.part)},
    )
    clusters = cluster_counts(flagged) if uncertainty.is_clustered else None
    return with_evidence(segment_counts(flagged), clusters, table.keys, [figure], uncertainty)


def _reach(side: str, of_wilson: pl.Expr) -> pl.Expr:
    """Join the two margins on one side of the recall.

    Tied scores pass the threshold all together or not at all, so their jump is added in full.
    """
    move = pl.col(f"{side}_move")
    jump = ratio(pl.col(f"{side}_jump") ** 2, move).fill_null(0)
    return jump + margin(of_wilson, move - jump, pl.col("correlation"))


def recall_at(table: Table[Frame], max_fpr: float, uncertainty: Uncertainty) -> pl.LazyFrame:
    """Give each segment's `n`, `value`, `low`, `high`, `n_missing` and `n_clusters`.

    It joins two margins. One is Wilson's margin of the recall at the cut. The other is how far the
    recall moves when the false positive rate moves by its own margin, which is called `play`.
    """
    counts, point_fpr, gain = Counts.read(), pl.col("fpr"), pl.col("gain")
    # Each segment opens with a recall of 0, so no gain crosses from the segment before.
    points = (
        sweep(table, scored_rows(**table.inputs))
        .select(*table.keys, "threshold", rate("fpr", counts), gain=rate("tpr", counts).diff())
        .with_columns(gain.clip(0), is_allowed=reaches(max_fpr, point_fpr))
        .cache()
    )
    is_allowed = pl.col("is_allowed")
    cuts = aggregate(points, table.keys, cut=pl.col("threshold").filter(~is_allowed).max())
    tpr, fpr, play = Evidence.read("tpr_"), Evidence.read("fpr_"), pl.col("play")
    segments = (
        _at_the_cut(table, cuts, uncertainty, spares_ties=True)
        .with_columns(
            play=fpr.critical * ratio(pl.lit(max_fpr * (1 - max_fpr)), fpr.size).sqrt(),
            correlation=tpr.correlation(fpr),
        )
        .cache()
    )
    is_near = (point_fpr - max_fpr).abs() <= play
    moves: dict[str, pl.Expr] = {}
    for side, is_on_side in {"low": is_allowed, "high": ~is_allowed}.items():
        near_gain = gain * (is_near & is_on_side)
        moves |= {f"{side}_move": near_gain.sum(), f"{side}_jump": near_gain.max()}
    near = joined(points, segments.select(*table.keys, "play"), table.keys)
    value = pl.when(fpr.value.is_not_null()).then(tpr.value)
    # Where the margin reaches a rate of 0, the true threshold may lie above all rows.
    low = (value - _reach("low", value - tpr.low)) * (play < max_fpr)
    high = pl.when(play.is_not_null()).then(value + _reach("high", tpr.high - value))
    return joined(segments, aggregate(near, table.keys, **moves), table.keys).with_columns(
        value=value, low=low.clip(0).abs(), high=high.clip(0, 1)
    )


def _at_the_best_point(
    table: Table[Frame],
    formula: Callable[[Steps], pl.Expr],
    merit: pl.Expr,
    uncertainty: Uncertainty,
) -> pl.LazyFrame:
    """Give a `formula` over the ROC curve as `value`, and the evidence where `merit` peaks."""
    counts = Counts.read()
    points = sweep(table, scored_rows(**table.inputs)).with_columns(
        rate("tpr", counts), rate("fpr", counts)
    )
    tpr, fpr = pl.col("tpr"), pl.col("fpr")
    steps = Steps(None, fpr.shift().fill_null(fpr), fpr, tpr.shift().fill_null(tpr), tpr, tpr)
    cuts = aggregate(
        points,
        table.keys,
        cut=pl.col("threshold").filter(reaches(merit, merit.max())).max(),
        value=pl.when(merit.count() > 0).then(formula(steps)),
    ).cache()
    return joined(_at_the_cut(table, cuts, uncertainty), cuts, table.keys)


def ks_interval(table: Table[Frame], uncertainty: Uncertainty) -> pl.LazyFrame:
    """KS is a maximum, and so runs high. Its lower limit is Smirnov's, and its upper Newcombe's."""
    tpr, fpr, value = Evidence.read("tpr_"), Evidence.read("fpr_"), pl.col("value")
    segments = _at_the_best_point(
        table, greatest_gap, (pl.col("tpr") - pl.col("fpr")).abs(), uncertainty
    )
    # With clusters, each class's margin grows as Student's critical value does.
    squares = tpr.critical**2 / tpr.size + fpr.critical**2 / fpr.size
    alpha, normal = 1 - uncertainty.confidence, normal_critical_value(uncertainty.confidence)
    gap = newcombe(tpr.estimate, fpr.estimate, tpr.correlation(fpr))
    return segments.with_columns(
        low=(value - (math.log(2 / alpha) / 2 * squares).sqrt() / normal).clip(0),
        high=greater(pl.when(gap.value >= 0).then(gap.high).otherwise(-gap.low), value),
    )


def eer_interval(table: Table[Frame], uncertainty: Uncertainty) -> pl.LazyFrame:
    """Give Wilson's interval on the class that is less sure, which bounds the error of both."""
    tpr, fpr = Evidence.read("tpr_"), Evidence.read("fpr_")
    merit = 1 + lesser(pl.col("tpr"), 1 - pl.col("fpr"))
    size = lesser(tpr.size / tpr.critical**2, fpr.size / fpr.critical**2)
    return _at_the_best_point(table, equal_error, merit, uncertainty).with_columns(
        **wilson(pl.col("value"), size, pl.lit(1.0)).named()
    )
