"""An interval for every rate. Most are built from the intervals of one or two proportions."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl

from binmetrics._core.arguments import (
    Column,
    Keys,
    Names,
    Pair,
    Threshold,
    WeightKind,
    as_prevalence,
)
from binmetrics._core.arithmetic import ratio
from binmetrics._core.catalog import CATALOG
from binmetrics._core.counts import Counts
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.identities import pair_columns
from binmetrics._core.metric import Denominator, Method, Metric
from binmetrics._core.table import Frame, Table
from binmetrics._inference import agreement
from binmetrics._inference.clusters import n_clusters
from binmetrics._inference.formulas import (
    Estimate,
    Limits,
    Uncertainty,
    finite_factor,
    greater,
    lesser,
    margin,
    mover_low,
    mover_ratio,
    newcombe,
    wilson,
)
from binmetrics._inference.means import (
    Evidence,
    Figure,
    Mean,
    Sample,
    cluster_counts,
    with_evidence,
)
from binmetrics._inference.tuned import HANDFUL
from binmetrics._kernels.segment_counts import segment_counts

_UNION = Denominator(lambda c: c.tp + c.fp + c.fn, "rows that are positive or flagged")


def _wilson(a: Evidence, b: Evidence) -> Limits:
    return a.estimate.limits


def _f1(jaccard: Evidence, b: Evidence) -> Limits:
    return Limits(2 * jaccard.low / (1 + jaccard.low), 2 * jaccard.high / (1 + jaccard.high))


def _difference(a: Evidence, b: Evidence) -> Limits:
    return newcombe(a.estimate, b.estimate, a.correlation(b)).limits


def _balanced_accuracy(tpr: Evidence, fpr: Evidence) -> Limits:
    low, high = _difference(tpr, fpr)
    return Limits((1 + low) / 2, (1 + high) / 2)


def _ratio(a: Evidence, b: Evidence) -> Limits:
    return mover_ratio(a.estimate, b.estimate, a.correlation(b)).limits


def _odds_ratio(tpr: Evidence, fpr: Evidence) -> Limits:
    """Find the odds ratio's limits on the log scale, with half a row added to each count."""

    def odds_and_margin(one: Evidence) -> tuple[pl.Expr, pl.Expr]:
        events, others = one.value * one.size + 0.5, (1 - one.value) * one.size + 0.5
        return events / others, one.critical * (1 / events + 1 / others).sqrt()

    (odds_a, margin_a), (odds_b, margin_b) = odds_and_margin(tpr), odds_and_margin(fpr)
    factor = finite_factor(margin(margin_a, margin_b, tpr.correlation(fpr)))
    # If all rows are flagged, or none, the ratio is 0 / 0 and the rows say nothing about it.
    centre = pl.when((tpr.value + fpr.value).is_between(0, 2, "none")).then(odds_a / odds_b)
    return Limits(centre / factor, centre * factor)


def _for_a_handful(share: Evidence) -> Estimate:
    """Allow for half an event fewer among a handful, where Wilson's limit is too far from 0."""

    def low(value: pl.Expr, plain: pl.Expr) -> pl.Expr:
        fewer = wilson((value - 0.5 / share.size).clip(0), share.size, share.critical).low
        return pl.when(value * share.size < HANDFUL).then(lesser(fewer, plain)).otherwise(plain)

    value = share.value
    return Estimate(value, low(value, share.low), 1 - low(1 - value, 1 - share.high))


def _predictive_value(a: Evidence, b: Evidence) -> Limits:
    """Pass the limits of the likelihood ratio a / b through Bayes' rule, with the `prior` odds."""
    prior, correlation = pl.col("prior"), a.correlation(b)
    own, other = Estimate.read("wide_a_"), Estimate.read("wide_b_")
    least_odds = prior * mover_low(own, other, correlation)
    least_against = mover_low(other, own, correlation) / prior
    when_known = pl.when(a.low.is_not_null(), b.low.is_not_null()).then
    return Limits(when_known(1 - 1 / (1 + least_odds)), when_known(1 / (1 + least_against)))


def _at_prevalence(metric: Metric, prevalence: float, a: Mean, b: Mean) -> dict[str, pl.Expr]:
    """Give a predictive value from the rates `a` and `b` within the two classes."""
    classes = Counts(*map(pl.lit, (prevalence, 1 - prevalence, 0.0, 0.0)))
    own, other = (CATALOG[part].size(classes) for part in metric.parts)
    return {"value": ratio(own * a.value, own * a.value + other * b.value), "prior": own / other}


# Each method is a function of the evidence on a rate's one or two `parts`.
_METHODS: dict[Method, Callable[[Evidence, Evidence], Limits]] = {
    "union": _wilson,
    "f1": _f1,
    "difference": _difference,
    "half_difference": _balanced_accuracy,
    "ratio": _ratio,
    "odds_ratio": _odds_ratio,
}


def _method(
    metric: Metric, prevalence: float | None
) -> Callable[[Evidence, Evidence], Limits] | None:
    """Give a rate's method, or None for a plain proportion."""
    if metric.is_predictive_value and prevalence:
        return _predictive_value
    if metric.method == "agreement":
        return partial(agreement.limits, metric.name)
    return None if metric.denominator else _METHODS[metric.method]


def _mean(name: str, uncertainty: Uncertainty) -> Mean:
    if name in agreement.NAMES:
        return agreement.as_mean(name, uncertainty)
    metric = CATALOG[name]
    share = replace(metric, method="wilson", denominator=metric.denominator or _UNION)
    return Sample.read().mean(share, uncertainty)


def _figure(
    name: str, uncertainty: Uncertainty, prevalence: float | None, has_two_parts: bool
) -> Figure:
    metric = CATALOG[name]
    own = Sample.read().mean(metric, uncertainty)
    parts = metric.parts if _method(metric, prevalence) else ()
    means = [_mean(part, uncertainty) for part in parts] or [own]
    a, b = means[0], means[-1]
    columns = {"metric": pl.lit(name), "n": own.n, "value": own.value, "prior": pl.lit(1.0)}
    if metric.is_predictive_value and prevalence:
        columns |= _at_prevalence(metric, prevalence, a, b)
    over_clusters = {"n_clusters": own.part.n_clusters}
    if not has_two_parts:
        return Figure(columns, {"a_": a}, over_clusters)
    return Figure(columns, {"a_": a, "b_": b}, over_clusters | {"covariance": a.part.times(b.part)})


def _limits(names: list[str], prevalence: float | None) -> Limits:
    """Give each row the limits of its own metric's method.

    They are widened to hold the value, which a method that adds to the counts could leave outside.
    A ratio that has no value because it is infinite keeps its lower limit.
    """
    a, b, value = Evidence.read("a_"), Evidence.read("b_"), pl.col("value")
    low, high = _wilson(a, b)
    methods = {name: _method(CATALOG[name], prevalence) for name in names}
    for method in dict.fromkeys(filter(None, methods.values())):
        own = [name for name in names if methods[name] is method]
        when_own, (own_low, own_high) = pl.when(pl.col("metric").is_in(own)), method(a, b)
        ceiling = value.fill_null(math.inf) if CATALOG[own[0]].range[1] == math.inf else value
        low = when_own.then(lesser(own_low, ceiling)).otherwise(low)
        high = when_own.then(greater(own_high, value)).otherwise(high)
    return Limits(low, high)


def intervals_of(
    table: Table[Frame], names: list[str], uncertainty: Uncertainty, prevalence: float | None = None
) -> Frame:
    """Compute the result of `rate_intervals` from its checked arguments."""
    metrics = [CATALOG[name] for name in names]
    has_two_parts = any(one.parts[1:] for one in metrics if _method(one, prevalence))
    agreements = [name for name in agreement.NAMES if name in names]
    rows = with_evidence(
        agreement.with_slopes(segment_counts(table), agreements, Counts.read()),
        cluster_counts(table) if uncertainty.is_clustered else None,
        table.keys,
        [_figure(name, uncertainty, prevalence, has_two_parts) for name in names],
        uncertainty,
    )
    if prevalence and has_two_parts:
        for side in ("a_", "b_"):
            rows = rows.with_columns(**_for_a_handful(Evidence.read(side)).named("wide_" + side))
    low, high = _limits(names, prevalence)
    return table.result(
        agreement.with_slopes(rows, agreements, agreement.smoothed(pl.col("a_size"))),
        "metric",
        "n",
        "value",
        low.alias("low"),
        high.alias("high"),
        "n_missing",
        n_clusters(uncertainty.is_clustered),
    )


@takes_other_frames
def rate_intervals(
    data: Frame,
    y_true: Column,
    y_pred: Column,
    *,
    by: Keys | None = None,
    threshold: Threshold | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
    confidence: float = 0.95,
    cluster: Column | None = None,
    metrics: Names | None = None,
    prevalence: float | None = None,
    pair: Pair | None = None,
) -> Frame:
    """An interval for each rate: Wilson's for a proportion, and one built on it for most others.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_pred: The predictions, Boolean or 0 and 1, or scores if there is a `threshold`.
        by: Columns or expressions whose values name the segments. They come first in the result.
        threshold: The lowest score that counts as a positive prediction: a number, or a column.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight: "frequency" (counts), "sampling" (surveys) or "amount" (money).
        confidence: The intervals' level, between 0 and 1.
        cluster: The person, card or case behind each row, where one has several.
        metrics: Any rates, by any of their names. The default is the proportions.
        prevalence: The share of positives in production. The predictive values are given at it, and
            other figures that depend on it are refused.
        pair: In place of `cluster`, the two identities that each row compares, such as
            ("probe", "gallery"). Only proportions take it.

    Returns:
        One row per segment and rate: `metric`, `n` (a proportion's denominator, or else the
        segment's size), `value`, `low`, `high`, `n_missing` and `n_clusters`. The interval is null
        where the value is, and with fewer than two clusters, but a ratio whose denominator alone is
        0 has a `low`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> intervals = bm.rate_intervals(rows, "y", "p", metrics=["recall", "f1"])
    >>> intervals.select("metric", pl.col("value", "low", "high").round(2)).rows()
    [('recall', 0.75, 0.3, 0.95), ('f1', 0.67, 0.32, 0.9)]
    """
    uncertainty = Uncertainty.of(confidence, weight, weight_kind, cluster if pair is None else pair)
    prevalence, identities = as_prevalence(prevalence), pair_columns(pair, cluster)
    usual = [one for one in CATALOG.proportions if not one.lacks_interval(prevalence, False)]
    names = CATALOG.choose_several(metrics, usual if metrics is None else CATALOG.rates)
    for name in names:
        if option := CATALOG[name].lacks_interval(prevalence, pair is not None):
            raise ValueError(f"{name} has no interval with {option}.")
    columns = {"y_true": y_true, "y_pred": y_pred, "threshold": threshold, "weight": weight}
    table = Table.of(data, by, None, cluster=cluster, **columns, **identities)
    return intervals_of(table, names, uncertainty, prevalence)
