"""Limits for the gap between a cohort's rate and the highest, which was picked from all cohorts.

The limit nearer to no gap could show a false gap in any pair of cohorts, so it shares its risk
among all pairs. The far limit is wrong only if it is wrong for the truly widest pair, so it needs
no correction.
"""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from binmetrics._core.arithmetic import ratio
from binmetrics._core.catalog import CATALOG
from binmetrics._core.table import Frame, Table, joined, stacked
from binmetrics._inference.binomial import with_exact_limits
from binmetrics._inference.clusters import correlation
from binmetrics._inference.formulas import Estimate, Uncertainty, mover_low, newcombe
from binmetrics._inference.means import Evidence, Figure, Sample, cluster_counts, with_evidence
from binmetrics._kernels.segment_counts import prefix_for

# Comparing all pairs would be slow. An extreme limit comes from a cohort that leads by some mix of
# its rate and its own limit, so only a few leaders of each mix are compared.
_LEADERS, _MIXES = 3, (0.25, 1)


class Comparison(NamedTuple):
    metric: str
    is_rival: pl.Expr  # This tells whether a cohort may count as the highest.
    sides: int = 1  # A criterion that takes the wider of two rates' gaps has two sides.


def _rates(
    table: Table[Frame],
    counts: pl.LazyFrame,
    clusters: pl.LazyFrame | None,
    comparisons: Sequence[Comparison],
    uncertainty: Uncertainty,
) -> pl.LazyFrame:
    """Give each cohort's rates plain limits, and `picked_` limits that allow for all pairs."""
    figures = []
    for place, (metric, is_rival, sides) in enumerate(comparisons):
        mean = Sample.read(prefix_for(metric)).mean(CATALOG[metric], uncertainty)
        columns = {"place": pl.lit(place), "sides": pl.lit(sides)}
        columns["is_rival"] = is_rival & mean.value.is_not_null()
        figures.append(Figure(columns, {"": mean}, {"n_clusters": mean.part.n_clusters}))
    rate = Evidence.read("")
    rivals = pl.col("is_rival").sum().over(*table.within, "place").cast(pl.Int64)
    pairs = (rivals * (rivals - 1) // 2).clip(1) * pl.col("sides")
    # Far out, Wilson's limits are too bold for a cohort with few events.
    picked = Estimate(
        *(
            pl.when(pl.col("pairs") > 1).then(exact).otherwise(plain)
            for exact, plain in zip(Estimate.read("exact_"), rate.estimate, strict=True)
        )
    )
    return (
        with_evidence(counts, clusters, table.keys, figures, uncertainty)
        .with_columns(pairs=pairs, has_limits=rate.low.is_not_null())
        .with_columns(critical=uncertainty.critical_value(rate.freedom, among=pl.col("pairs")))
        .pipe(with_exact_limits, rate.value, rate.size, rate.critical, "exact_")
        .with_columns(**picked.named("picked_"))
        # A rate that has no interval, for want of clusters, could lie anywhere.
        .with_columns(
            pl.col("low", "picked_low").fill_null(0), pl.col("high", "picked_high").fill_null(1)
        )
        .with_row_index("row")
    )


def _leads(family: list[str], limits: Sequence[str], *, at_the_top: bool) -> pl.Expr:
    """Tell whether a cohort is among the highest, or lowest, by a mix of its rate and a limit."""
    value = pl.when("is_rival").then("value")
    mixes = (value + mix * (pl.col(limit) - value) for limit in limits for mix in _MIXES)
    return pl.any_horizontal(
        mix.rank("ordinal", descending=at_the_top).over(family) <= _LEADERS for mix in mixes
    )


def _covariances(
    table: Table[Frame],
    counts: pl.LazyFrame,
    clusters: pl.LazyFrame,
    comparisons: Sequence[Comparison],
    uncertainty: Uncertainty,
    rates: pl.LazyFrame,
) -> pl.LazyFrame:
    """Give the `covariance` of each `row` with each `rival_row` that shares a cluster."""
    parts = (
        pl.struct(
            place=pl.lit(place),
            part=Sample.read(prefix_for(one.metric))
            .mean(CATALOG[one.metric], uncertainty)
            .part.contribution,
        )
        for place, one in enumerate(comparisons)
    )
    same_rate, same_cluster = [*table.keys, "place"], [*table.within, "place", "cluster"]
    own = joined(stacked(joined(clusters, counts, table.keys), *parts), rates, same_rate).cache()
    theirs = own.filter("is_highest").select(*same_cluster, rival_row="row", rival_part="part")
    return (
        own.filter("is_compared")
        .join(theirs, same_cluster, nulls_equal=True)
        .group_by("row", "rival_row")
        .agg(covariance=(pl.col("part") * pl.col("rival_part")).sum())
    )


def against_the_highest(
    table: Table[Frame],
    counts: pl.LazyFrame,
    comparisons: Sequence[Comparison],
    uncertainty: Uncertainty,
    *,
    only_the_lowest: bool = False,
) -> pl.LazyFrame:
    """Give each cohort and comparison (`place`) limits against whichever rival is truly highest.

    They are `ratio_low`, `ratio_high`, `difference_low` and `difference_high`, where the difference
    is the rival's lead. With `only_the_lowest`, they are null for cohorts that cannot be lowest.
    """
    counts, family = counts.cache(), [*table.within, "place"]
    metrics = [one.metric for one in comparisons]
    clusters = cluster_counts(table, metrics).cache() if uncertainty.is_clustered else None
    is_lowest = _leads(family, ["low", "picked_high"], at_the_top=False)
    rates = (
        _rates(table, counts, clusters, comparisons, uncertainty)
        .with_columns(
            is_highest=_leads(family, ["high", "picked_low"], at_the_top=True),
            is_compared=is_lowest if only_the_lowest else pl.col("value").is_not_null(),
        )
        .cache()
    )
    columns = pl.col("row", "variance", *Estimate._fields, *Estimate.read().named("picked_"))
    rivals = rates.filter("is_highest").select(*family, columns.name.prefix("rival_"))
    pairs = rates.filter("is_compared").select(*family, columns)
    pairs = pairs.join(rivals, family, nulls_equal=True).filter(
        pl.col("row") != pl.col("rival_row")
    )
    r: pl.Expr | float = 0.0
    if clusters is not None:
        covariances = _covariances(table, counts, clusters, comparisons, uncertainty, rates)
        pairs = joined(pairs, covariances, ["row", "rival_row"]).with_columns(
            r=correlation(*map(pl.col, ("covariance", "variance", "rival_variance")))
        )
        r = pl.col("r")
    own, picked, rival, picked_rival = map(
        Estimate.read, ("", "picked_", "rival_", "rival_picked_")
    )
    limits = pairs.group_by("row").agg(
        ratio_low=mover_low(own, rival, r).min(),
        ratio_high=ratio(pl.lit(1), mover_low(picked_rival, picked, r).max()),
        difference_low=newcombe(picked_rival, picked, r).low.max(),
        difference_high=newcombe(rival, own, r).high.max(),
    )
    return joined(rates, limits, ["row"])
