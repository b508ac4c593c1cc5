"""Rows that are not independent, such as those of one patient.

One idea serves every table: sum each row's contribution to an estimate's error within its cluster,
then square those sums and add them up.
"""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from binmetrics._core.arithmetic import ratio
from binmetrics._core.checks import passes, problem_if
from binmetrics._core.identities import for_clusters
from binmetrics._core.table import Frame, Table, aggregate, joined, prefixed

_NO_VARIANCE = 1e-24  # A smaller variance is only the rounding of contributions that are 0.


def check_clusters() -> pl.Expr:
    """Give an expression that is true, or raises if the column `cluster` has a null."""
    message = "cluster contains null. Leave those rows out, or give each a cluster of its own."
    return passes(problem_if(pl.col("cluster").is_null().any(), message))


def per_cluster(table: Table[Frame], is_usable: pl.Expr, **sums: pl.Expr) -> pl.LazyFrame:
    """Compute the `sums` of the usable rows by segment and `cluster`, in no order."""
    usable = for_clusters(table.frame).filter(is_usable)
    return usable.group_by(*table.keys, "cluster").agg(**sums).filter(check_clusters())


def distinct(clusters: pl.LazyFrame) -> pl.LazyFrame:
    """Merge clusters with equal sums into one row, which counts their `copies`.

    Where the sums are counts, few rows remain.
    """
    return clusters.group_by(pl.exclude("cluster")).agg(copies=pl.len().cast(pl.Int64))


def beside_totals(
    segments: pl.LazyFrame, clusters: pl.LazyFrame, keys: Sequence[str], **aggregates: pl.Expr
) -> pl.LazyFrame:
    """Add the `aggregates` over each segment's clusters, which can read the segment's columns."""
    segments = segments.cache()
    return joined(segments, aggregate(joined(clusters, segments, keys), keys, **aggregates), keys)


class Part(NamedTuple):
    """A cluster's part in a mean. The properties aggregate over clusters, which need `copies`."""

    contribution: pl.Expr  # This is what the cluster adds to the mean's error.
    share: pl.Expr  # This is the cluster's share of the rows behind the mean.

    @classmethod
    def of(cls, total: pl.Expr, size: pl.Expr, mean: pl.Expr, whole: pl.Expr) -> "Part":
        """Describe a cluster that weighs `size` of the `whole`, and whose values sum to `total`."""
        return cls(ratio(total - mean * size, whole), ratio(size, whole))

    @classmethod
    def read(cls, prefix: str) -> "Part":
        return cls(*(pl.col(prefix + name) for name in cls._fields))

    def named(self, prefix: str) -> dict[str, pl.Expr]:
        return prefixed(prefix, **self._asdict())

    @property
    def n_clusters(self) -> pl.Expr:
        return _total(self.share > 0)

    @property
    def worth(self) -> pl.Expr:
        """Count how many clusters of equal size would be as informative as these."""
        return ratio(pl.lit(1), _total(self.share**2))

    @property
    def overlap(self) -> pl.Expr:
        """Count the clusters that a row is in on average: 1, or up to 2 in pairs of identities."""
        return _total(self.share).round(12)

    @property
    def variance(self) -> pl.Expr:
        """Give the variance of the mean.

        A cluster pulls the mean towards itself by its share, so dividing by 1 - share makes up for
        that.
        """
        return _total(ratio(self.contribution**2, 1 - self.share))

    def times(self, other: "Part") -> pl.Expr:
        """Give the covariance of this mean with the `other`."""
        return _total(self.contribution * other.contribution)


def _total(value: pl.Expr) -> pl.Expr:
    return (pl.col("copies") * value).sum()


def n_clusters(is_clustered: bool) -> pl.Expr:
    """Give the output column, which is null without clusters and 0 where no row is usable."""
    count = pl.col("n_clusters").fill_null(0) if is_clustered else pl.lit(None)
    return count.cast(pl.Int64).alias("n_clusters")


def without_rounding(variance: pl.Expr) -> pl.Expr:
    return pl.when(variance < _NO_VARIANCE).then(0.0).otherwise(variance)


def correlation(covariance: pl.Expr, variance_a: pl.Expr, variance_b: pl.Expr) -> pl.Expr:
    """Turn a covariance into a correlation, which is 0 where either variance is."""
    both = without_rounding(variance_a) * without_rounding(variance_b)
    return ratio(covariance, both.sqrt()).fill_null(0).clip(-1, 1)
