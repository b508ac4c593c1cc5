"""Each cohort's proportions against the reference's, among rows that agree in other columns.

Rows that agree form a group. Mantel and Haenszel weigh a group by m·r / (m + r), where m rows are
the cohort's and r the reference's. So each row counts by the other side's share of its group, which
is its `factor`. The columns of the reference's side start with `reference_`.
"""

from dataclasses import replace
from typing import NamedTuple

import polars as pl

from binmetrics._cohorts.reference import of_reference
from binmetrics._core.arithmetic import ratio
from binmetrics._core.catalog import CATALOG
from binmetrics._core.counts import Counts
from binmetrics._core.table import Frame, Table, as_struct, joined, prefixed, stacked
from binmetrics._inference.clusters import Part
from binmetrics._inference.formulas import Uncertainty, pooled_z, wilson
from binmetrics._inference.means import (
    Evidence,
    cluster_counts,
    clustered_size,
    for_rare_events,
    rarer,
)
from binmetrics._kernels.segment_counts import prefix_for, segment_counts

_SIDES = ("", "reference_")
_SUMS = ("events", "total", "squares")


class _Both(NamedTuple):
    """The same quantity for a cohort and for its reference."""

    own: pl.Expr
    reference: pl.Expr

    def of(self, prefix: str) -> pl.Expr:
        """Pick the side whose columns start with `prefix`."""
        return self.reference if prefix else self.own


def _both(name: str) -> _Both:
    return _Both(pl.col(name), pl.col(f"reference_{name}"))


def _by_rate(counts: pl.LazyFrame, names: list[str], uncertainty: Uncertainty) -> pl.LazyFrame:
    """Repeat the counts for each rate, with its `events`, its `total` and their squared weights."""
    rates = []
    for place, name in enumerate(names):
        metric, prefix = CATALOG[name], prefix_for(name)
        totals = Counts.read(prefix=prefix).as_floats()
        squares = Counts.read(prefix=prefix + "squared_") if uncertainty.is_sampled else totals
        total = metric.size(totals)
        sums = {
            "events": metric.of(totals) * total,
            "total": total,
            "squares": metric.size(squares),
        }
        rates.append(as_struct({"place": pl.lit(place)} | sums))
    return stacked(counts, *rates).filter(pl.col("total") > 0)


def _of_the_reference(
    table: Table[Frame], sums: pl.LazyFrame, plain: pl.LazyFrame, keys: list[str]
) -> pl.LazyFrame:
    """Keep the reference cohort's `sums`, under names that start with `reference_`."""
    theirs = sums.join(plain.filter("is_reference"), table.keys, how="semi", nulls_equal=True)
    return theirs.select(*keys, pl.col(_SUMS).name.prefix("reference_"))


def _pooled(uncertainty: Uncertainty) -> dict[str, pl.Expr]:
    """Give the aggregates that pool a cohort's groups.

    `chance` is the variance of the gap if the true gap is 0. `variance` is that of each side's
    rate.
    """
    events, total, squares, factor = map(_both, [*_SUMS, "factor"])
    whole, rate, is_matched = (
        pl.col("group_total"),
        pl.col("group_rate"),
        total.reference.is_not_null(),
    )

    def unused(squares: pl.Expr, total: pl.Expr) -> pl.Expr:
        """Give the share of a group's rows that is left, as its own rate uses up one of them."""
        return 1 - (squares / total / whole if uncertainty.is_sampled else 1 / whole.clip(2))

    weight = (factor.own * total.own).sum()
    spread = _Both(*(one * one * own for one, own in zip(factor, squares, strict=True)))
    by_chance = ratio(
        rate * (1 - rate) * sum(spread), unused(squares.own + squares.reference, whole)
    )
    sums = {"weight": weight, "chance": ratio(by_chance.sum(), weight**2)}
    rates = _Both(events.own / total.own, events.reference / total.reference)
    gap = rates.own - rates.reference
    departure = gap - (factor.own * total.own * gap).sum() / weight
    for prefix in _SIDES:
        found, others = (
            (factor.of(prefix) * n).sum()
            for n in (events.of(prefix), total.of(prefix) - events.of(prefix))
        )
        # This is the mean squared distance of the side's rows from what the pooled gap predicts.
        distance = rates.of(prefix) * (1 - rates.of(prefix)) + (factor.of(prefix) * departure) ** 2
        variance = ratio(
            spread.of(prefix) * distance, unused(squares.of(prefix), total.of(prefix))
        ).sum()
        sums |= prefixed(
            prefix,
            value=ratio(found, found + others),
            kish=ratio(weight**2, spread.of(prefix).sum()),
            variance=ratio(variance, weight**2),
        )
    for name, where in {"n": is_matched, "n_unmatched": ~is_matched}.items():
        sums[name] = uncertainty.size((total.own * where).sum(), (squares.own * where).sum())
    return sums


def _gain(rate: pl.Expr, one_row: pl.Expr, variance: pl.Expr) -> pl.Expr:
    """Tell how many times smaller the `variance` is than that of a rate without groups."""
    without_groups = rate * (1 - rate) * one_row
    # Where the groups all but decide the outcome, a row may still go against its group.
    with_groups = pl.max_horizontal(variance, pl.min_horizontal(without_groups, one_row**2))
    return pl.when(without_groups > 0).then(without_groups / with_groups).otherwise(1)


def _with_sizes(pooled: pl.LazyFrame) -> pl.LazyFrame:
    """Add the rows that each rate is worth: its `size` for the limits, and its `tested_size`."""
    value, kish, variance, discount = map(_both, ["value", "kish", "variance", "discount"])
    rate = (value.own * kish.own + value.reference * kish.reference) / (kish.own + kish.reference)
    in_the_test = _gain(rate, 1 / kish.own + 1 / kish.reference, pl.col("chance"))
    sizes: dict[str, pl.Expr] = {}
    for prefix in _SIDES:
        rows, gain = (
            kish.of(prefix) * discount.of(prefix),
            _gain(value.of(prefix), 1 / kish.of(prefix), variance.of(prefix)),
        )
        sizes |= prefixed(prefix, plain_size=rows, size=rows * gain, tested_size=rows * in_the_test)
    return pooled.with_columns(**sizes)


def _cluster_parts(pairs: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    """Sum each cluster's distances from what its groups' rates and the pooled gap predict."""
    events, total, factor = _both("events"), _both("total"), _both("factor")
    rate, gap, weight = pl.col("group_rate"), pl.col("gap"), pl.col("weight")
    own = events.own - total.own * (rate + gap * factor.own)
    theirs = events.reference - total.reference * (rate - gap * factor.reference)
    # A cluster pulls its group's rate towards its own, which this makes up for.
    size = total.own + total.reference
    pull = ratio(pl.lit(1), (1 - size / pl.col("group_total")).clip(0).sqrt()).fill_null(1) - 1
    hidden = (
        pull * (own + theirs) / size * (factor.own * total.own - factor.reference * total.reference)
    )
    return pairs.group_by(*keys, "cluster").agg(
        contribution=((factor.own * own - factor.reference * theirs + hidden) / weight).sum(),
        joint_share=(
            (factor.own**2 * total.own + factor.reference**2 * total.reference) / weight
        ).sum(),
        share=(factor.own * total.own / weight).sum(),
        reference_share=(factor.reference * total.reference / weight).sum(),
    )


def _with_clusters(pooled: pl.LazyFrame, parts: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    """Shrink the sizes of both sides, until they give the variance that the clusters show."""
    sums = {"gap_variance": Part(pl.col("contribution"), pl.col("joint_share")).variance}
    for prefix in _SIDES:
        part = Part(pl.col("contribution"), pl.col(prefix + "share"))
        sums |= prefixed(prefix, n_clusters=part.n_clusters, worth=part.worth)
    rates = joined(pooled, parts.with_columns(copies=1).group_by(keys).agg(**sums), keys)
    spreads = _Both(*(value * (1 - value) for value in _both("value")))
    independent = _Both(
        *(spread / size for spread, size in zip(spreads, _both("size"), strict=True))
    )
    columns: dict[str, pl.Expr] = {}
    for prefix in _SIDES:
        worth, count = pl.col(prefix + "worth"), pl.col(prefix + "n_clusters")
        variance = pl.col("gap_variance") * ratio(
            independent.of(prefix), independent.own + independent.reference
        )
        columns[prefix + "freedom"] = pl.when(count >= 2).then(worth - 1)
        for name in (prefix + "size", prefix + "tested_size"):
            size = clustered_size(pl.col(name), spreads.of(prefix), variance, worth)
            columns[name] = for_rare_events(size, rarer(pl.col(prefix + "value")), variance, worth)
    return rates.with_columns(**columns)


def _beside_the_reference(
    own: pl.LazyFrame, theirs: pl.LazyFrame, groups: pl.LazyFrame, same: list[str], by: list[str]
) -> pl.LazyFrame:
    """Give each cluster's sums in each group, for the cohort and for the reference.

    The keys `same` match a cohort's group with the reference's.
    """
    facts = groups.select(*same, *by, *_both("factor"), "group_rate", "group_total").cache()
    sides = [
        own.join(facts, same + by, nulls_equal=True),
        theirs.join(facts, same, nulls_equal=True),
    ]
    return (
        pl.concat(sides, how="diagonal")
        .group_by(*facts.collect_schema(), "cluster")
        .agg(pl.col("events", "total", "reference_events", "reference_total").sum())
    )


def adjusted_rates(
    table: Table[Frame],
    group_keys: list[str],
    plain: pl.LazyFrame,
    names: list[str],
    uncertainty: Uncertainty,
) -> pl.LazyFrame:
    """Give each row of `plain` its adjusted `Evidence` and `z`.

    `plain` holds the unadjusted rates, computed as if there were no clusters.
    """
    keys = [*table.keys, "place"]
    same: list[str] = [*table.within, *group_keys, "place"]
    by_group, plain = replace(table, by=table.by + group_keys), plain.cache()
    own = _by_rate(segment_counts(by_group, names), names, uncertainty).cache()
    whole, (total, theirs) = pl.col("group_total"), _both("total")
    groups = (
        joined(own, _of_the_reference(table, own, plain, same), same)
        .with_columns(group_total=total + theirs)
        .with_columns(
            factor=theirs / whole,
            reference_factor=total / whole,
            group_rate=(sum(_both("events")) / whole).clip(0, 1),
        )
        .cache()
    )
    # Weights that depend on the outcome cost the same share of the rows as without groups.
    rates = plain.select(
        *keys,
        "metric",
        "is_reference",
        "n_missing",
        discount=ratio(pl.col("size"), pl.col("n")).clip(0, 1),
    ).with_columns(of_reference(["discount"], [*table.within, "place"]))
    rates = _with_sizes(joined(rates, groups.group_by(keys).agg(**_pooled(uncertainty)), keys))
    if uncertainty.is_clustered:
        counts, rates = cluster_counts(by_group, names, name=""), rates.cache()
        clusters = _by_rate(counts, names, replace(uncertainty, weight_kind=None)).cache()
        pairs = _beside_the_reference(
            clusters,
            _of_the_reference(table, clusters, plain, [*same, "cluster"]),
            groups.filter(whole.is_not_null()),
            same,
            table.by,
        )
        gaps = rates.select(*keys, "weight", gap=pl.col("value") - pl.col("reference_value"))
        rates = _with_clusters(rates, _cluster_parts(joined(pairs, gaps, keys), keys), keys)
    else:
        rates = rates.with_columns(pl.lit(None, pl.Float64).alias(f"{s}freedom") for s in _SIDES)
    for prefix in _SIDES:
        side = Evidence.read(prefix)
        critical = uncertainty.critical_value(side.freedom).alias(prefix + "critical")
        limits = wilson(side.value, side.size, side.critical).named(prefix)
        rates = rates.with_columns(critical).with_columns(**limits)
    value, size = _both("value"), _both("tested_size")
    fewest = pl.min_horizontal(*_both("plain_size"), *size)
    return rates.with_columns(
        pl.col("n", "n_unmatched").fill_null(0).cast(plain.collect_schema()["n"]),
        z=pooled_z(value.own, size.own, value.reference, size.reference, 0, fewest),
        correlation=0.0,
    )
