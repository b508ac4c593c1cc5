"""Figures of the four counts that are means over rows, and how many rows each is worth.

A proportion is such a mean. With clusters it is worth fewer rows than it has, and gets the interval
of so many independent rows.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from binmetrics._core.arithmetic import ROUNDING, ratio
from binmetrics._core.catalog import CATALOG
from binmetrics._core.counts import Counts
from binmetrics._core.inputs import predicted_rows
from binmetrics._core.metric import Metric
from binmetrics._core.table import Frame, Table, as_struct, prefixed, stacked
from binmetrics._inference.binomial import with_exact_limits
from binmetrics._inference.clusters import Part, beside_totals, correlation, distinct, per_cluster
from binmetrics._inference.formulas import Estimate, Uncertainty, lesser, wilson
from binmetrics._inference.sampling import Cells, with_rows_worth
from binmetrics._inference.tuned import FEW_CLUSTERS, FEW_EVENTS
from binmetrics._kernels.segment_counts import by_prefix

ALL_ALIKE = 1e-14  # A smaller variance is only the rounding of values that are all equal.
_ONE_ROW_IN_EACH_CELL = [
    Counts(*(pl.lit(float(cell == filled)) for cell in Counts._fields)) for filled in Counts._fields
]


class Mean(NamedTuple):
    value: pl.Expr
    n: pl.Expr  # This is its number of rows, or Kish's size for sampling weights.
    row_variance: pl.Expr  # This is the variance of one row's value.
    part: Part
    # Only sampling weights need this, as they can make it worth more or less than `n`.
    cells: Cells | None

    def named(self, prefix: str) -> dict[str, pl.Expr]:
        columns = prefixed(prefix, value=self.value, size=self.n, row_variance=self.row_variance)
        return columns | (self.cells.named(prefix) if self.cells else {})


class Sample(NamedTuple):
    """The counts behind a mean: a segment's, the same for squared weights, and one cluster's."""

    totals: Counts
    squares: Counts
    cluster: Counts
    n_rows: pl.Expr

    @classmethod
    def read(cls, prefix: str = "") -> "Sample":
        totals, squares, cluster = (
            Counts.read(prefix=prefix + kind) for kind in ("", "squared_", "cluster_")
        )
        return cls(totals, squares, cluster, pl.col(prefix + "n_rows"))

    def cells(self, slopes: Counts, whole: pl.Expr, uncertainty: Uncertainty) -> Cells | None:
        if not uncertainty.is_sampled:
            return None
        return Cells(self.totals, self.squares, slopes, self.n_rows, whole)

    def mean(self, metric: Metric, uncertainty: Uncertainty) -> Mean:
        """Describe `metric` as a mean over the rows in its denominator."""
        value, whole = metric.of(self.totals), metric.size(self.totals)
        n = uncertainty.size(whole, metric.size(self.squares))
        slopes = Counts(*((metric.of(row) - value).fill_null(0) for row in _ONE_ROW_IN_EACH_CELL))
        in_cluster = metric.size(self.cluster)
        part = Part.of(metric.of(self.cluster) * in_cluster, in_cluster, value, whole)
        return Mean(value, n, value * (1 - value), part, self.cells(slopes, whole, uncertainty))


def with_share_size(frame: pl.LazyFrame, uncertainty: Uncertainty) -> pl.LazyFrame:
    """Add `share_size`, the independent rows that the share of positives is worth.

    It reads `positives`, `negatives`, `positive_squares`, `negative_squares` and `n_rows`.
    """
    none = pl.lit(0.0)
    totals, squares = (
        Counts(pl.col(f"positive{suffix}"), none, pl.col(f"negative{suffix}"), none)
        for suffix in ("s", "_squares")
    )
    mean = Sample(totals, squares, totals, pl.col("n_rows")).mean(CATALOG["tpr"], uncertainty)
    frame = frame.with_columns(**mean.named("share_"))
    return with_rows_worth(frame, "share_") if mean.cells else frame


def cluster_counts(
    table: Table[Frame], compared: Iterable[str] = (), name: str = "cluster_"
) -> pl.LazyFrame:
    """Give each cluster's four counts under `name`, with the prefixes of `segment_counts`."""
    sums: dict[str, pl.Expr] = {}
    for prefix, rows in by_prefix(predicted_rows(**table.inputs), compared).items():
        sums |= Counts.of(rows).named(prefix + name)
    return per_cluster(table, rows.is_usable, **sums)  # The last rows include all others.


class Figure(NamedTuple):
    """What one row of a result needs. All figures of a table must use the same keys."""

    columns: Mapping[str, pl.Expr]
    means: Mapping[str, Mean]  # The key is the prefix of each mean's columns.
    over_clusters: Mapping[str, pl.Expr]  # These further aggregates are null without clusters.


class Evidence(NamedTuple):
    """The columns that `with_evidence` adds for a mean: its interval, and what that rests on."""

    value: pl.Expr
    low: pl.Expr
    high: pl.Expr
    size: pl.Expr  # This is the number of independent rows that the mean is worth.
    critical: pl.Expr
    freedom: pl.Expr  # The degrees of freedom are null unless there are two clusters or more.
    variance: pl.Expr  # This is null without clusters.

    @classmethod
    def read(cls, prefix: str) -> "Evidence":
        return cls(*(pl.col(prefix + name) for name in cls._fields))

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, self.low, self.high)

    def correlation(self, other: "Evidence") -> pl.Expr:
        return correlation(pl.col("covariance"), self.variance, other.variance)


def _stacked(segments: pl.LazyFrame, rows: Sequence[pl.Expr], like: Figure) -> pl.LazyFrame:
    """Give each figure a row, and correct each mean's `size` for any sampling weights."""
    frame = stacked(segments, *rows)
    for prefix, mean in like.means.items():
        if mean.cells:
            frame = with_rows_worth(frame, prefix)
    return frame


def _of_independent_rows(segments: pl.LazyFrame, figures: Sequence[Figure]) -> pl.LazyFrame:
    def row(figure: Figure) -> pl.Expr:
        columns = dict(figure.columns)
        for prefix, mean in figure.means.items():
            columns |= mean.named(prefix)
        return as_struct(columns)

    unknown = [prefix + name for prefix in figures[0].means for name in ("freedom", "variance")]
    return _stacked(segments, list(map(row, figures)), figures[0]).with_columns(
        pl.lit(None, pl.Float64).alias(name) for name in [*unknown, *figures[0].over_clusters]
    )


def clustered_size(n: pl.Expr, row_variance: pl.Expr, variance: pl.Expr, worth: pl.Expr) -> pl.Expr:
    """Count how many of its `n` rows a mean is worth, if its clusters give it this `variance`."""
    # Rows that are all alike show no variance, so a cluster is taken to be no more than a row.
    size = pl.when(row_variance < ALL_ALIKE).then(worth).otherwise(row_variance / variance)
    return lesser(n, size)


def for_rare_events(size: pl.Expr, rate: pl.Expr, variance: pl.Expr, worth: pl.Expr) -> pl.Expr:
    """Move a `clustered_size` towards the `worth` of its clusters, if few of them hold the events.

    A sample that missed the worst clusters shows both too low a `rate` and too little variance.
    The size goes halfway, on the log scale, where `FEW_CLUSTERS` equal ones would hold the events.
    The high power spares events that are spread more widely.
    """
    holders = (1 / (1 / worth + ratio(variance, rate * rate))).fill_null(0)
    return size * (worth / size).clip(0, 1) ** (1 / (1 + (holders / FEW_CLUSTERS) ** 6))


def rarer(share: pl.Expr) -> pl.Expr:
    """Give the lesser of a share and the rest, or 1 for a mean that is no share."""
    return pl.min_horizontal(share, 1 - share, 1)


def _of_clusters(
    segments: pl.LazyFrame, clusters: pl.LazyFrame, keys: Sequence[str], figures: Sequence[Figure]
) -> pl.LazyFrame:
    aggregates: dict[str, pl.Expr] = {}
    rows = []
    for number, figure in enumerate(figures):
        columns, sums = dict(figure.columns), dict(figure.over_clusters)
        for prefix, mean in figure.means.items():
            columns, part = columns | mean.named(prefix), mean.part
            # An identity that is in every row leaves no two rows independent.
            varies = (part.n_clusters >= 2) & (
                (part.overlap == 1) | (part.share.max() < 1 - ROUNDING)
            )
            worth = part.worth * part.overlap
            sums |= prefixed(prefix, variance=part.variance, worth=worth, varies=varies)
        aggregates |= prefixed(f"{number} ", **sums)
        rows.append(as_struct(columns | {name: pl.col(f"{number} {name}") for name in sums}))
    result = _stacked(
        beside_totals(segments, distinct(clusters), keys, **aggregates), rows, figures[0]
    )
    for prefix in figures[0].means:
        n, row_variance, variance, worth, varies = (
            pl.col(prefix + name)
            for name in ("size", "row_variance", "variance", "worth", "varies")
        )
        size = clustered_size(n, row_variance, variance, worth)
        cautious = for_rare_events(n, rarer(pl.col(prefix + "value")), variance, worth)
        freedom = pl.when(varies).then(worth - 1)
        result = result.with_columns(**prefixed(prefix, size=size, freedom=freedom))
        result = result.with_columns(**prefixed(prefix, size=cautious))
    return result


def with_evidence(
    segments: pl.LazyFrame,
    clusters: pl.LazyFrame | None,
    keys: Sequence[str],
    figures: Sequence[Figure],
    uncertainty: Uncertainty,
) -> pl.LazyFrame:
    """Repeat each segment once for each figure, and add the `Evidence` of the figure's means."""
    if clusters is None:
        result = _of_independent_rows(segments, figures)
    else:
        result = _of_clusters(segments, clusters, keys, figures)
    for prefix in figures[0].means:
        own = Evidence.read(prefix)
        result = result.with_columns(
            uncertainty.critical_value(own.freedom).alias(prefix + "critical")
        ).with_columns(**wilson(own.value, own.size, own.critical).named(prefix))
        if uncertainty.is_exact:
            has_few = own.size * pl.min_horizontal(own.value, 1 - own.value) < FEW_EVENTS
            ends = zip(Estimate.read("exact_"), own.estimate, strict=True)
            limits = Estimate(*(pl.when(has_few).then(exact).otherwise(end) for exact, end in ends))
            result = with_exact_limits(result, own.value, own.size, own.critical, "exact_")
            result = result.with_columns(**limits.named(prefix))
    return result
