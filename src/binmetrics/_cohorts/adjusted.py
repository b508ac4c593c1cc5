"""Each cohort's proportions against the reference's, among rows that agree in other columns.

Rows that agree form a group. Mantel and Haenszel weigh a group by m·r / (m + r), where m rows are
the cohort's and r the reference's. So each row counts by the other side's share of its group, which
is its `factor`. The columns of the reference's side start with `reference_`.
"""

from dataclasses import replace

import polars as pl

from binmetrics._cohorts.reference import of_reference
from binmetrics._core.arithmetic import ratio
from binmetrics._core.catalog import CATALOG
from binmetrics._core.counts import Counts
from binmetrics._core.inputs import predicted_rows
from binmetrics._core.table import Frame, Table, joined, prefixed, stacked
from binmetrics._inference.clusters import Part, per_cluster
from binmetrics._inference.formulas import Uncertainty, wilson
from binmetrics._inference.means import Evidence, clustered_size
from binmetrics._kernels.segment_counts import segment_counts

_SIDES = ("", "reference_")
_SUMS = ("events", "total", "squares")


def _both(name: str) -> tuple[pl.Expr, pl.Expr]:
    return pl.col(name), pl.col(f"reference_{name}")


def _by_rate(counts: pl.LazyFrame, names: list[str], uncertainty: Uncertainty) -> pl.LazyFrame:
    """Repeat the counts for each rate, with its `events`, its `total` and their squared weights."""
    totals = Counts.read().as_floats()
    squares = Counts.read(prefix="squared_") if uncertainty.is_sampled else totals
    rates = (
        pl.struct(
            place=pl.lit(place),
            events=CATALOG[name].of(totals) * CATALOG[name].size(totals),
            total=CATALOG[name].size(totals),
            squares=CATALOG[name].size(squares),
        )
        for place, name in enumerate(names)
    )
    return stacked(counts, *rates).filter(pl.col("total") > 0)


def _of_the_reference(
    table: Table[Frame], sums: pl.LazyFrame, plain: pl.LazyFrame, keys: list[str]
) -> pl.LazyFrame:
    theirs = sums.join(plain.filter("is_reference"), table.keys, how="semi", nulls_equal=True)
    return theirs.select(*keys, pl.col(_SUMS).name.prefix("reference_"))


def _pooled(uncertainty: Uncertainty) -> dict[str, pl.Expr]:
    """The aggregates over a cohort's groups. `chance` is the variance in the test of no gap."""
    total, squares, factor = _both("total"), _both("squares"), _both("factor")
    whole, rate, is_matched = total[0] + total[1], pl.col("group_rate"), total[1].is_not_null()
    # A group's own rate uses up one of its rows.
    used = (squares[0] + squares[1]) / whole**2 if uncertainty.is_sampled else 1 / whole.clip(2)
    weight = (factor[0] * total[0]).sum()
    spread = [one * one * own for one, own in zip(factor, squares, strict=True)]
    sums = {
        "weight": weight,
        "chance": ratio(ratio(rate * (1 - rate) * sum(spread), 1 - used).sum(), weight**2),
    }
    for side, prefix in enumerate(_SIDES):
        events = (factor[side] * pl.col(prefix + "events")).sum()
        others = (factor[side] * (total[side] - pl.col(prefix + "events"))).sum()
        sums |= prefixed(
            prefix, value=ratio(events, events + others), kish=ratio(weight**2, spread[side].sum())
        )
    for name, where in {"n": is_matched, "n_unmatched": ~is_matched}.items():
        sums[name] = uncertainty.size((total[0] * where).sum(), (squares[0] * where).sum())
    return sums


def _with_sizes(pooled: pl.LazyFrame) -> pl.LazyFrame:
    """Add the rows that each rate is worth, scaled so that they give the variance of the test."""
    value, kish = _both("value"), _both("kish")
    rate = (value[0] * kish[0] + value[1] * kish[1]) / (kish[0] + kish[1])
    one_row = 1 / kish[0] + 1 / kish[1]
    without_groups = rate * (1 - rate) * one_row
    # Where the groups all but decide the outcome, a row may still go against its group.
    with_groups = pl.max_horizontal("chance", pl.min_horizontal(without_groups, one_row**2))
    return pooled.with_columns(gain=ratio(without_groups, with_groups).fill_null(1)).with_columns(
        (pl.col(prefix + "kish") * pl.col(prefix + "discount") * pl.col("gain")).alias(
            prefix + "size"
        )
        for prefix in _SIDES
    )


def _cluster_parts(pairs: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    """Sum each cluster's distances from what its groups' rates and the pooled gap predict."""
    events, total, factor = _both("events"), _both("total"), _both("factor")
    rate, gap, weight = pl.col("group_rate"), pl.col("gap"), pl.col("weight")
    own = events[0] - total[0] * (rate + gap * factor[0])
    theirs = events[1] - total[1] * (rate - gap * factor[1])
    # A cluster pulls its group's rate towards its own, which this makes up for.
    size = total[0] + total[1]
    pull = ratio(pl.lit(1), (1 - size / pl.col("group_total")).clip(0).sqrt()).fill_null(1) - 1
    hidden = pull * (own + theirs) / size * (factor[0] * total[0] - factor[1] * total[1])
    return pairs.group_by(*keys, "cluster").agg(
        contribution=((factor[0] * own - factor[1] * theirs + hidden) / weight).sum(),
        joint_share=((factor[0] ** 2 * total[0] + factor[1] ** 2 * total[1]) / weight).sum(),
        share=(factor[0] * total[0] / weight).sum(),
        reference_share=(factor[1] * total[1] / weight).sum(),
    )


def _with_clusters(pooled: pl.LazyFrame, parts: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    """Shrink both sizes alike, until they give the variance that the clusters show for the gap."""
    sums = {"variance": Part(pl.col("contribution"), pl.col("joint_share")).variance}
    for prefix in _SIDES:
        part = Part(pl.col("contribution"), pl.col(prefix + "share"))
        sums |= prefixed(prefix, n_clusters=part.n_clusters, worth=part.worth)
    rates = joined(pooled, parts.with_columns(copies=1).group_by(keys).agg(**sums), keys)
    spreads = [value * (1 - value) for value in _both("value")]
    plain = [spread / kish for spread, kish in zip(spreads, _both("kish"), strict=True)]
    columns: dict[str, pl.Expr] = {}
    for side, prefix in enumerate(_SIDES):
        size, worth, count = (pl.col(prefix + name) for name in ("size", "worth", "n_clusters"))
        variance = pl.col("variance") * ratio(plain[side], plain[0] + plain[1])
        columns |= prefixed(
            prefix,
            size=clustered_size(size, spreads[side], variance, worth),
            freedom=pl.when(count >= 2).then(worth - 1),
        )
    return rates.with_columns(**columns)


def _beside_the_reference(
    own: pl.LazyFrame, theirs: pl.LazyFrame, groups: pl.LazyFrame, same: list[str], by: list[str]
) -> pl.LazyFrame:
    """Give each cluster's sums on both sides of each group. The `same` keys match the sides."""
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
    """Give the rows of `plain`, which takes rows as independent, their adjusted `Evidence`.

    `least_size` is what the smaller side is worth before it gains from the groups.
    """
    keys = [*table.keys, "place"]
    same: list[str] = [*table.within, *group_keys, "place"]
    by_group, plain = replace(table, by=table.by + group_keys), plain.cache()
    own = _by_rate(segment_counts(by_group), names, uncertainty).cache()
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
        rows, rates = predicted_rows(**table.inputs), rates.cache()
        counts = per_cluster(by_group, rows.is_usable, **Counts.of(rows).named())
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
    before_gain = (pl.col(side + "kish") * pl.col(side + "discount") for side in _SIDES)
    return rates.with_columns(
        pl.col("n", "n_unmatched").fill_null(0).cast(plain.collect_schema()["n"]),
        least_size=pl.min_horizontal(*before_gain, *_both("size")),
        correlation=0.0,
    )
