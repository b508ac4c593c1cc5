"""The interval of the recall at a false positive rate, whose threshold is an estimate too.

It joins two margins. One is Wilson's margin of the recall at that threshold. The other is how far
the recall moves when the false positive rate moves by its own margin, which is called `play`.
"""

from dataclasses import replace

import polars as pl

from binmetrics._core.arithmetic import ratio, reaches
from binmetrics._core.catalog import CATALOG, rate
from binmetrics._core.counts import Counts
from binmetrics._core.inputs import scored_rows
from binmetrics._core.table import Frame, Table, aggregate, joined
from binmetrics._inference.formulas import Uncertainty, lesser, margin
from binmetrics._inference.means import Evidence, Figure, Sample, cluster_counts, with_evidence
from binmetrics._kernels.segment_counts import segment_counts
from binmetrics._kernels.sweep import sweep


def _at_the_cut(table: Table[Frame], cuts: pl.LazyFrame, uncertainty: Uncertainty) -> pl.LazyFrame:
    """Add the `Evidence` of the `tpr_` above each `cut`, and of the `fpr_` at or above it."""
    rows, cut = scored_rows(**table.inputs), pl.col("cut")
    is_flagged = pl.when(rows.label).then(rows.output > cut).otherwise(rows.output >= cut)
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
    """Give each segment's `n`, `value`, `low`, `high`, `n_missing` and `n_clusters`."""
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
        _at_the_cut(table, cuts, uncertainty)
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
