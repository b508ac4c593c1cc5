"""Each bin's rate of positives, with a band and a test against its mean score."""

from dataclasses import replace

import polars as pl

from binmetrics._core.arguments import Bins, Column, Keys, WeightKind
from binmetrics._core.arithmetic import ratio
from binmetrics._core.catalog import CATALOG
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.inputs import scored_rows
from binmetrics._core.table import Frame, Table, joined, ordered, over
from binmetrics._inference.binomial import with_binomial_test, with_exact_limits
from binmetrics._inference.clusters import n_clusters
from binmetrics._inference.formulas import Uncertainty, holm
from binmetrics._inference.means import Evidence, Figure, Sample, cluster_counts, with_evidence
from binmetrics._kernels.segment_counts import segment_counts
from binmetrics._metrics.calibration import Binning, Strategy, mean_share


def _size_without(cell: str, segment: list[str]) -> pl.Expr:
    """Cap the size of a bin that lacks a class, as it may have missed that class's heavy rows.

    The cap is the bin's weight over the class's typical weight in the whole segment.
    """
    total, squares = (over(pl.col(name).sum(), segment) for name in (cell, f"squared_{cell}"))
    return pl.when(pl.col(cell) == 0).then(pl.col("n") * ratio(total, squares))


def _size_if_calibrated() -> pl.Expr:
    """Give the rows that a bin is worth if its rate of positives equals its mean score.

    The test takes its variance at that rate, where the weights of the rarer class matter most.
    """
    positive, negative = (ratio(pl.col(f"squared_{cell}"), pl.col(cell)) for cell in ("tp", "fn"))
    claimed = pl.col("mean_score")
    return pl.col("n") / ((1 - claimed) * positive + claimed * negative)


def _at_most(bins: pl.LazyFrame, *sizes: pl.Expr) -> pl.LazyFrame:
    is_known = pl.col("size").is_not_null()
    return bins.with_columns(size=pl.when(is_known).then(pl.min_horizontal("size", *sizes)))


def _with_evidence(
    table: Table[Frame], binning: Binning, bins: pl.LazyFrame, uncertainty: Uncertainty
) -> pl.LazyFrame:
    """Add the `Evidence` of each bin's rate of positives.

    The rate is computed as a tpr, with the bin's positives as tp and its negatives as fn.
    """
    keys, clusters = [*table.keys, "bin"], None
    if uncertainty.is_sampled or uncertainty.is_clustered:
        rows = scored_rows(**table.inputs)
        frame = binning.with_bin(table).filter(rows.is_usable).with_columns(everyone=True)
        inputs = {"y_true": "everyone", "y_pred": "y_true", "threshold": None}
        inputs["weight"] = table.inputs["weight"]
        binned = replace(table, frame=frame.cache(), by=keys, inputs=inputs)
        bins = joined(bins, segment_counts(binned), keys)
        clusters = cluster_counts(binned) if uncertainty.is_clustered else None
    else:
        bins = bins.with_columns(tp="positive", fn="negative", fp=0, tn=0)
    mean = Sample.read().mean(CATALOG["tpr"], uncertainty)
    figure = Figure({}, {"": mean}, {"n_clusters": mean.part.n_clusters})
    bins = with_evidence(bins, clusters, keys, [figure], uncertainty)
    if not uncertainty.is_sampled:
        return bins
    return _at_most(bins, _size_without("tp", table.keys), _size_without("fn", table.keys))


@takes_other_frames
def calibration_curve(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Keys | None = None,
    weight: Column | None = None,
    bins: Bins = 10,
    strategy: Strategy = "uniform",
    confidence: float = 0.95,
    weight_kind: WeightKind | None = None,
    cluster: Column | None = None,
) -> Frame:
    """How often positives occur at each level of the scores, and whether chance explains the gap.

    With the edges of rating grades as `bins`, it is a backtest of those grades.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The probabilities of a positive, from 0 to 1.
        by: Columns or expressions whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        bins: The number of bins, or the rising edges between them. A score on an edge goes to the
            lower bin.
        strategy: "uniform" for bins of equal width, or "quantile" for equal weight in the segment.
        confidence: The intervals' level, between 0 and 1.
        weight_kind: With a weight: "frequency" (counts), "sampling" (surveys) or "amount" (money).
        cluster: The person, card or case behind each row, where one has several.

    Returns:
        One row per bin that has rows: `bin`, `n`, `positives`, `mean_score`, `positive_rate`,
        `lower_edge`, `upper_edge`, the rate's `low` and `high`, its `p_value` against the mean
        score, Holm's `p_adjusted` and `n_clusters`. Limits and tests are null with fewer than two
        clusters.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> bm.calibration_curve(rows, "y", "s", bins=2).row(1)[:7]
    (2, 2, 1, 0.75, 0.5, 0.5, 1.0)
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind, cluster)
    table: Table[Frame] = Table.of(
        data, by, y_true=y_true, y_score=y_score, weight=weight, cluster=cluster
    )
    binning, n = Binning.of(bins, strategy), pl.col("n")
    filled = ordered(binning.totals(table).filter(n > 0), [*table.keys, "bin"]).with_columns(
        mean_score=mean_share(pl.col("scores"), n), **binning.edges(table.keys)
    )
    rate = Evidence.read("")
    evidence = _with_evidence(table, binning, filled, uncertainty)
    banded = with_exact_limits(evidence, rate.value, rate.size, rate.critical, "")
    if uncertainty.is_sampled:
        banded = _at_most(banded, _size_if_calibrated())
    return table.result(
        holm(with_binomial_test(banded, pl.col("mean_score"), uncertainty), table.keys),
        "bin",
        n,
        "positives",
        "mean_score",
        rate.value.alias("positive_rate"),
        "lower_edge",
        "upper_edge",
        "low",
        "high",
        "p_value",
        "p_adjusted",
        n_clusters(uncertainty.is_clustered),
    )
