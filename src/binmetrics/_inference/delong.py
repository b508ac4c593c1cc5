"""The standard error of an AUC, or of the difference of two on the same rows.

A row's placement is the share of the other class that outscores it. The negatives' placements
average to the AUC, and the positives' to one minus it. Their variances give DeLong's standard
error, and their sums by cluster give Obuchowski's.

Sampling weights may depend on the score. The variance of a weighted mean then follows the spread of
the placements under squared weights. A few rows can understate that spread, so it is used only
where it exceeds the plain one.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import polars as pl

from binmetrics._core.arithmetic import ratio, reaches
from binmetrics._core.inputs import Rows, scored_rows
from binmetrics._core.table import Frame, Table, aggregate, as_struct, joined, over, prefixed
from binmetrics._inference.clusters import Part, per_cluster, without_rounding
from binmetrics._inference.formulas import Uncertainty
from binmetrics._inference.means import ALL_ALIKE
from binmetrics._inference.sampling import for_few_heavy_rows
from binmetrics._kernels.placements import share_of_pairs, weighted_in_class, with_placements
from binmetrics._kernels.steps import Steps, sorted_classes
from binmetrics._kernels.ties import on_rows_or_tally
from binmetrics._metrics.ranking import area_under_roc

OverSteps = Callable[[Steps], dict[str, pl.Expr]]
Areas = tuple[pl.LazyFrame, pl.LazyFrame | None]

SMALLER_CLASS = pl.min_horizontal("positive_size", "negative_size")
_POSITIVES, _NEGATIVES = pl.col("positives").cast(pl.Float64), pl.col("negatives").cast(pl.Float64)


def _class_totals(rows: Rows) -> dict[str, pl.Expr]:
    totals = {"n_missing": rows.n_missing}
    for name, in_class in {"positive": rows.label, "negative": ~rows.label}.items():
        where = in_class & rows.is_complete
        totals |= {f"{name}s": rows.total(where), f"{name}_squares": rows.squared.total(where)}
    return totals


def _sizes(uncertainty: Uncertainty) -> dict[str, pl.Expr]:
    """Give the number of rows that a segment's weights are worth, in all and in each class."""
    positives, negatives = pl.col("positives"), pl.col("negatives")
    positive_squares, negative_squares = pl.col("positive_squares"), pl.col("negative_squares")
    return {
        "positive_size": uncertainty.size(positives, positive_squares),
        "negative_size": uncertainty.size(negatives, negative_squares),
        "size": uncertainty.size(positives + negatives, positive_squares + negative_squares),
    }


def class_sizes(table: Table[Frame], rows: Rows, uncertainty: Uncertainty) -> pl.LazyFrame:
    """Give each segment's `positive_size` and `negative_size`: the rows that a class is worth."""
    totals = table.per_segment(rows.problem, **_class_totals(rows))
    return totals.with_columns(**_sizes(uncertainty))


class _Spread(NamedTuple):
    """The mean squared distance of a class's placements from their mean."""

    plain: pl.Expr
    # This is the same under squared weights, for sampling weights alone.
    by_squares: pl.Expr | None


def _standard_error(positive: _Spread, negative: _Spread) -> pl.Expr:
    """Give DeLong's error from the spread of each class's placements. It needs two rows of each."""

    def variance_of_mean(spreads: _Spread, size: pl.Expr) -> pl.Expr:
        spread = pl.when(spreads.plain < ALL_ALIKE).then(0.0).otherwise(spreads.plain)
        if spreads.by_squares is not None:
            excess = ratio(spreads.by_squares, spread).fill_null(1).clip(1)
            spread *= excess * for_few_heavy_rows(excess, size)
        return pl.when(~reaches(1, size)).then(spread / (size - 1))

    return (
        variance_of_mean(positive, pl.col("positive_size"))
        + variance_of_mean(negative, pl.col("negative_size"))
    ).sqrt()


def _spreads(s: Steps, counted: Steps) -> dict[str, pl.Expr]:
    """Give the mean squared distance of each class's placements from their mean.

    The rows are weighted as in `counted`. The negatives have no steps of their own, so their
    placements and the squares of those are summed over the steps below them.
    """
    mean, below, not_above = 1 - area_under_roc(s), 1 - s.tpr, 1 - s.tpr_before
    tied = counted.fpr - counted.fpr_before
    of_negatives = counted.fpr_before * (below + not_above - 2 * mean)
    of_tied = tied * ((3 * below + not_above) / 4 - mean)
    return {
        "positive_spread": counted.mean(((s.fpr_before + s.fpr) / 2 - mean) ** 2),
        "negative_spread": s.mean(of_negatives + of_tied) + mean * mean,
    }


def _by_steps(
    table: Table[Frame], rows: Rows, uncertainty: Uncertainty, more: OverSteps | None
) -> pl.LazyFrame:
    is_sampled = uncertainty.is_sampled
    step_list, steps = Steps.of(rows, with_squares=is_sampled).computed(pl.col("classes"))
    classes = sorted_classes(rows, with_squares=is_sampled)
    totals = table.per_segment(rows.problem, classes=classes, **_class_totals(rows))
    moments = {"roc_auc": area_under_roc(steps), **_spreads(steps, steps)}
    if more:
        moments |= more(steps)
    if is_sampled:
        moments |= prefixed("squared_", **_spreads(steps, steps.by_squares))
    segments = totals.with_columns(
        moments=step_list.list.agg(as_struct(moments)), **_sizes(uncertainty)
    ).drop("classes")
    spreads = (
        _Spread(pl.col(name), pl.col(f"squared_{name}") if is_sampled else None)
        for name in ("positive_spread", "negative_spread")
    )
    return segments.unnest("moments").with_columns(se=_standard_error(*spreads))


def _cluster_parts(placed: Table[Frame], rows: Rows, placement: pl.Expr) -> pl.LazyFrame:
    """Give each cluster's `Part` in the AUC, among the positives and among the negatives."""
    classes = {"positive": rows.label, "negative": ~rows.label}
    sums = {f"{name}s": rows.total(members).cast(pl.Float64) for name, members in classes.items()}
    sums |= {f"{k}_pairs": weighted_in_class(rows, v, placement).sum() for k, v in classes.items()}
    clusters = per_cluster(placed, rows.is_usable, **sums).with_columns(
        over(pl.col(sums).sum(), placed.keys).name.prefix("all_")
    )

    def part(own: str, other: str, sign: int) -> dict[str, pl.Expr]:
        whole, others = pl.col(f"all_{own}s"), sign * pl.col(f"all_{other}s")
        total, mean = (
            ratio(pl.col(f"{own}_pairs"), others),
            ratio(pl.col(f"all_{own}_pairs"), others * whole),
        )
        return Part.of(total, pl.col(f"{own}s"), mean, whole).named(f"{own}_")

    # A positive's placement counts the pairs in the wrong order.
    parts = part("positive", "negative", -1) | part("negative", "positive", 1)
    return clusters.select(*placed.keys, "cluster", copies=1, **parts)


def _with_obuchowskis_error(
    segments: pl.LazyFrame, parts: pl.LazyFrame, keys: list[str]
) -> pl.LazyFrame:
    """Add `se`, `freedom`, `n_clusters`, and the rarer class's clusters as `fewest_units`."""
    a, c = Part.read("positive_"), Part.read("negative_")

    def unbiased(total: pl.Expr, count: pl.Expr) -> pl.Expr:
        return total * pl.when(count >= 2).then(count / (count - 1))

    variance = (
        unbiased(a.times(a), a.n_clusters)
        + unbiased(c.times(c), c.n_clusters)
        + 2 * unbiased(a.times(c), pl.len())
    )
    errors = aggregate(
        parts,
        keys,
        variance=variance,
        n_clusters=pl.len().cast(pl.Int64),
        fewest_units=pl.min_horizontal(a.n_clusters, c.n_clusters),
        worth=pl.min_horizontal(a.worth, c.worth),
    )
    # A cluster that holds most of a class hides its own error, and so leaves little freedom.
    freedom = pl.min_horizontal(pl.col("n_clusters") - 1, pl.col("worth") * (pl.col("worth") - 1))
    return joined(segments, errors, keys).with_columns(
        se=without_rounding(pl.col("variance")).sqrt(), freedom=freedom
    )


def _as_independent(segments: pl.LazyFrame) -> pl.LazyFrame:
    """Add `fewest_units` and a null `freedom`, so that the columns match those with clusters."""
    return segments.with_columns(
        fewest_units=SMALLER_CLASS,
        freedom=pl.lit(None, pl.Float64),
    )


def _area(right_pairs: str) -> pl.Expr:
    return share_of_pairs(pl.col(right_pairs), _POSITIVES, _NEGATIVES)


def one_area(table: Table[Frame], uncertainty: Uncertainty, more: OverSteps | None = None) -> Areas:
    """Give each segment's `roc_auc`, `se` and sizes, and each cluster's `contribution` or None.

    `fewest_units` counts the independent rows, or the clusters, of the class that has fewer.
    Without clusters, the aggregates `more` are computed from the same sort.
    """
    rows = scored_rows(**table.inputs)
    if not uncertainty.is_clustered:
        segments = on_rows_or_tally(
            table, rows, partial(_by_steps, uncertainty=uncertainty, more=more)
        )
        return _as_independent(segments), None
    placed = table.with_frame(with_placements(table.frame, table.keys, rows, "placement").cache())
    placement = pl.col("placement")
    segments = placed.per_segment(
        rows.problem,
        right=weighted_in_class(rows, ~rows.label, placement).sum(),
        **_class_totals(rows),
    ).with_columns(roc_auc=_area("right"), **_sizes(uncertainty))
    parts = _cluster_parts(placed, rows, placement).cache()
    contribution = Part.read("positive_").contribution + Part.read("negative_").contribution
    return (
        _with_obuchowskis_error(segments, parts, table.keys),
        parts.select(*table.keys, "cluster", contribution=contribution),
    )


def _gap_sums(rows: Rows, gap: pl.Expr) -> dict[str, pl.Expr]:
    """Give the sums that `_gap_spread` reads. Polars skips those that go unused."""
    sums = {}
    for name, in_class in {"positive": rows.label, "negative": ~rows.label}.items():
        sums[f"{name}_gaps"] = weighted_in_class(rows, in_class, gap * gap).sum()
        # As a share of the other class, the gap keeps a product of four weights from overflowing.
        share = gap / rows.total(~in_class & rows.is_complete)
        for power in (1, 2):
            terms = weighted_in_class(rows.squared, in_class, share**power)
            sums[f"{name}_moment_{power}"] = terms.sum()
    return sums


def _gap_spread(own: str, others: pl.Expr, mean: pl.Expr, uncertainty: Uncertainty) -> _Spread:
    """Give the variance, in the class `own`, of the gap between a row's two placements.

    The gap is taken as a share of `others`, the weight of the other class.
    """
    spread = ratio(pl.col(f"{own}_gaps"), pl.col(f"{own}s") * others**2) - mean * mean
    if not uncertainty.is_sampled:
        return _Spread(spread, None)
    first, second = (ratio(pl.col(f"{own}_moment_{k}"), pl.col(f"{own}_squares")) for k in (1, 2))
    return _Spread(spread, second - 2 * mean * first + mean * mean)


def two_areas(table: Table[Frame], a: Rows, b: Rows, uncertainty: Uncertainty) -> pl.LazyFrame:
    """Give each segment's `auc_a`, `auc_b`, and their `difference` with its `se`."""
    frame = with_placements(table.frame, table.keys, a, "in_a")
    frame = with_placements(frame, table.keys, b, "in_b")
    placed = table.with_frame(frame.cache() if uncertainty.is_clustered else frame)
    gap = pl.col("in_a") - pl.col("in_b")
    segments = placed.per_segment(
        a.problem,
        right_a=weighted_in_class(a, ~a.label, pl.col("in_a")).sum(),
        right_b=weighted_in_class(a, ~a.label, pl.col("in_b")).sum(),
        **_gap_sums(a, gap),
        **_class_totals(a),
    ).with_columns(**_sizes(uncertainty))
    segments = segments.with_columns(auc_a=_area("right_a"), auc_b=_area("right_b")).with_columns(
        difference=pl.col("auc_a") - pl.col("auc_b")
    )
    if uncertainty.is_clustered:
        return _with_obuchowskis_error(segments, _cluster_parts(placed, a, gap), table.keys)
    difference = pl.col("difference")
    se = _standard_error(
        _gap_spread("positive", _NEGATIVES, -difference, uncertainty),
        _gap_spread("negative", _POSITIVES, difference, uncertainty),
    )
    return _as_independent(segments.with_columns(se=se))
