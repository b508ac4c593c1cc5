"""The figure behind each requirement, from the table that has its interval.

Each function gives every cohort's `id` with `metric`, `n`, `value`, `low` and `high`.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from binmetrics._cohorts.auc_disparities import auc_disparities
from binmetrics._cohorts.disparities import beside_reference_rates
from binmetrics._cohorts.drift import score_drift
from binmetrics._cohorts.fairness import impact_ratios
from binmetrics._cohorts.reference import of_reference
from binmetrics._core.arithmetic import ratio, reaches
from binmetrics._core.catalog import CATALOG
from binmetrics._core.metric import Metric
from binmetrics._core.table import Table, joined
from binmetrics._core.unstable import collect_all
from binmetrics._inference.calibration_fit import calibration_fit
from binmetrics._inference.formulas import Estimate, Uncertainty, mover_difference, mover_low
from binmetrics._inference.intervals import intervals_of
from binmetrics._inference.paired import compare_rates
from binmetrics._inference.score_changes import score_changes
from binmetrics._inference.scores import score_intervals
from binmetrics._verdicts.census import EVERYONE, Census
from binmetrics._verdicts.requirements import Requirement, Route

_AGAINST_COHORT_0: dict[str, Any] = {"by": "cohort", "within": "stratum", "reference": 0}
# The verdicts read these columns from a figure. A column that a figure lacks is null.
_READ = {
    **dict.fromkeys(["n", *Estimate._fields], pl.Float64),
    **dict.fromkeys(["own", "base"], pl.Float64),  # These are the two sides of a gap or a change.
    "n_clusters": pl.Int64,
    "n_highest": pl.Float64,  # This is the size of the cohort that an impact ratio is divided by.
    "unused": pl.Float64,  # This is the share of complete rows that the figure could not use.
    "is_shown": pl.Boolean,  # This tells whether a drift is beyond chance.
}


@dataclass
class Source:
    """The input of a figure, for requirements that share their route and their rows."""

    census: Census
    requirements: Sequence[Requirement]
    is_adverse: bool
    max_fpr: float | None
    uncertainty: Uncertainty
    # For one side of a change, this picks a model, and keeps only the rows that have both.
    is_previous: bool | None = None

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(one.metric for one in self.requirements))

    @property
    def _cohort(self) -> pl.Expr:
        """Number the cohorts by their id, except that each stratum's reference is cohort 0."""
        return pl.when("is_reference").then(0).otherwise("id").alias("cohort")

    def _of_model(self, frame: pl.LazyFrame, new: str, old: str) -> pl.LazyFrame:
        if self.is_previous is None:
            return frame
        own, other = (old, new) if self.is_previous else (new, old)
        return frame.with_columns(pl.when(pl.col(other).is_not_null()).then(own).alias(new))

    def _prepared(self, numbered: pl.LazyFrame) -> pl.LazyFrame:
        if self.requirements[0].needs_cohorts:
            return numbered.with_columns(self._cohort)
        return self.census.with_everyone(numbered, self.requirements[0])

    @property
    def cells(self) -> pl.LazyFrame:
        cells = self._prepared(self._of_model(self.census.cells.lazy(), "flag", "old_flag"))
        return cells if self.requirements[0].needs("labels") else cells.with_columns(label=True)

    @property
    def rows(self) -> pl.LazyFrame:
        return self._prepared(self.census.numbered(self.census.table.frame))

    def options(self, weight: str | None) -> dict[str, Any]:
        return {
            "weight": weight,
            "weight_kind": self.uncertainty.weight_kind or "frequency",
            "cluster": "cluster" if self.uncertainty.is_clustered else None,
            "confidence": self.uncertainty.confidence,
        }

    @property
    def of_rows(self) -> dict[str, Any]:
        return self.options(self.census.table.inputs["weight"])

    def of_all_and_each(self, table: Callable[..., pl.LazyFrame], **options: Any) -> pl.LazyFrame:
        """Call a table of scores on each cohort, and on all rows, which is faster without keys."""
        rows = self._of_model(self.census.table.frame, "y_pred", "previous")
        call = partial(table, y_true="y_true", y_score="y_pred", **options, **self.of_rows)
        tables = [call(self.census.numbered(rows), by="id").collect()]
        if self.census.adds_everyone(self.requirements[0]) and self.census.cohorts.height:
            tables.append(call(rows).collect().with_columns(id=pl.lit(EVERYONE, pl.Int64)))
        return pl.concat(tables, how="diagonal").lazy()

    def counted(
        self, by: str, within: str | None = None
    ) -> tuple[Table[pl.LazyFrame], Uncertainty]:
        """Give the census's cells as a `Table`, with an `Uncertainty` that asks for exact limits.

        The limits must be exact because a breach may rest on few events.
        """
        options = self.options("w")
        inputs = {"y_true": "label", "y_pred": "flag", "threshold": None, "weight": "w"}
        table = Table.of(self.cells, by, within, cluster=options["cluster"], **inputs)
        return table, replace(self.uncertainty, weight_kind=options["weight_kind"], is_exact=True)

    def by_id(self, compared: pl.LazyFrame) -> pl.LazyFrame:
        """Give the rows of each `stratum` and `cohort` their id again."""
        ids = self.census.cohorts.lazy().select("id", "stratum", self._cohort)
        return joined(compared, ids, ["stratum", "cohort"])


def _rates(source: Source) -> pl.LazyFrame:
    table, uncertainty = source.counted("id")
    prevalence = next((one.prevalence for one in source.requirements if one.prevalence), None)
    return intervals_of(table, source.metrics, uncertainty, prevalence)


def _ratio(a: Estimate, b: Estimate, correlation: pl.Expr | float) -> Estimate:
    """Give the interval of a / b. Where b is 0 it has no value, but it still has a lower limit.

    A Gini's interval can reach below 0. The part of b's that does is dropped, and if a's does, the
    limits are the widest that the two intervals allow.
    """
    b = Estimate(*(end.clip(0) for end in b))
    when_known = pl.when((a.value + a.low + b.low).is_not_null(), (b.high > 0).fill_null(True))
    lowest = ratio(a.low, b.low).fill_null(-math.inf)
    highest = ratio(a.high, pl.when(a.high > 0).then(b.low).otherwise(b.high))
    low = pl.when(a.low < 0).then(lowest).otherwise(mover_low(a, b, correlation))
    high = (
        pl.when(a.low < 0).then(highest).otherwise(ratio(pl.lit(1), mover_low(b, a, correlation)))
    )
    return Estimate(ratio(a.value, b.value), when_known.then(low), when_known.then(high))


def _formed(suffix: str, correlation: pl.Expr | float = 0) -> dict[str, pl.Expr]:
    """Form a gap or a change from a row's own `Estimate` and that of its `reference_`."""
    own, base = Estimate.read(), Estimate.read("reference_")
    formed = (_ratio if suffix == "ratio" else mover_difference)(own, base, correlation)
    if suffix != "ratio":
        # Two equal figures that were summed in another order must meet a limit of 0.
        is_same = reaches(own.value, base.value) & reaches(base.value, own.value)
        formed = formed._replace(value=pl.when(is_same).then(0.0).otherwise(formed.value))
    return formed.named() | {"own": own.value, "base": base.value}


def _proportion_gaps(source: Source) -> pl.LazyFrame:
    table, uncertainty = source.counted("cohort", "stratum")
    rates = beside_reference_rates(table, source.metrics, 0, uncertainty)
    formed = _formed(source.requirements[0].suffix, pl.col("correlation"))
    return source.by_id(table.result(rates, "metric", "n", "n_clusters", **formed))


def _impact(source: Source) -> pl.LazyFrame:
    """Give each cohort's impact ratio.

    `impact_ratios` never takes a cohort with a null key as the highest. The ids hide such nulls, so
    the further key `is_named` restores them.
    """
    is_named = pl.when(pl.all_horizontal(pl.col(source.census.table.by).is_not_null())).then(True)
    lucky = pl.col("flag") != source.is_adverse
    cells, options = source.cells.with_columns(is_named=is_named), source.options("w")
    ratios = impact_ratios(cells, lucky, by=["id", "is_named"], within="stratum", **options)
    is_highest = reaches(pl.col("impact_ratio"), 1) & ~pl.col("excluded")
    return ratios.with_columns(
        metric=pl.lit("impact_ratio"),
        value="impact_ratio",
        n_highest=pl.when(is_highest).then("n").max().over("stratum"),
    )


def _rate_changes(source: Source) -> pl.LazyFrame:
    options = {"by": "id", "metrics": source.metrics, **source.options("w")}
    changes = compare_rates(source.cells, "label", "flag", "old_flag", **options)
    return changes.with_columns(value="difference", own="value_a", base="value_b")


def _scores(source: Source) -> pl.LazyFrame:
    max_fpr = source.max_fpr if any(one.needs("max_fpr") for one in source.requirements) else None
    return source.of_all_and_each(score_intervals, metrics=source.metrics, max_fpr=max_fpr)


def _auc_gaps(source: Source) -> pl.LazyFrame:
    options = _AGAINST_COHORT_0 | source.of_rows
    gaps = source.by_id(auc_disparities(source.rows, "y_true", "y_pred", **options))
    table, uncertainty = source.counted("id")
    classes = intervals_of(table, ["tpr", "fpr"], uncertainty)
    sized = joined(gaps.drop("n"), classes.group_by("id").agg(pl.col("n").min()), ["id"])
    areas = sized.rename({"difference": "value", "roc_auc": "own", "reference_auc": "base"})

    held = areas.collect().lazy()

    def scaled(metric: Metric) -> pl.LazyFrame:
        return held.with_columns(
            pl.col(Estimate._fields) * metric.width,
            pl.col("own", "base") * metric.width + metric.range[0],
            metric=pl.lit(metric.name),
        )

    return pl.concat(scaled(CATALOG[name]) for name in source.metrics)


def _score_changes(source: Source) -> pl.LazyFrame:
    options = source.of_rows
    inputs = {"y_true": "y_true", "y_pred": "y_pred", "previous": "previous"}
    table = Table.of(
        source.rows, "id", weight=options["weight"], cluster=options["cluster"], **inputs
    )
    changes = (
        score_changes(table, ("y_pred", "previous"), name, source.uncertainty)
        for name in source.metrics
    )
    return table.result(pl.concat(changes, how="diagonal"), pl.exclude(table.keys))


def _fits(source: Source) -> pl.LazyFrame:
    """Give the calibration fits.

    `unused` is the share of scores of 0 or 1, which the slope and the intercept omit.
    """
    fits = source.of_all_and_each(calibration_fit)
    return fits.with_columns(unused=1 - ratio(pl.col("n"), pl.col("n").first().over("id")))


def _drift(source: Source) -> pl.LazyFrame:
    options = _AGAINST_COHORT_0 | source.of_rows
    risk = 1 - options.pop("confidence")
    drifts = score_drift(source.rows, "y_pred", count_missing=True, **options)
    return source.by_id(drifts).with_columns(
        metric=pl.lit("psi"), value="psi", own="psi", is_shown=pl.col("p_value") <= risk
    )


def _missing(source: Source) -> pl.LazyFrame:
    share = pl.col("losses").list.first().struct.field("share")
    return source.census.of(source.requirements[0]).select(
        "id", metric=pl.lit("missing_share"), n="whole", value=share, low=share, high=share
    )


_FIGURES: dict[Route, Callable[[Source], pl.LazyFrame]] = {
    "rate": _rates,
    "score": _scores,
    "fit": _fits,
    "impact": _impact,
    "drift": _drift,
    "missing": _missing,
    "proportion_gap": _proportion_gaps,
    "auc_gap": _auc_gaps,
    "paired_rate": _rate_changes,
    "paired_score": _score_changes,
}


def _figure(source: Source) -> pl.LazyFrame:
    """Give the figures of a source. A gap or a change with no route of its own joins two plain."""
    first = source.requirements[0]
    of = _FIGURES[first.route]
    if not first.suffix or first.route != first.kind:
        return of(source)
    shared = [*Estimate._fields, "n", *["unused"] * (first.kind == "fit")]
    if first.needs_previous:
        new, old = (of(replace(source, is_previous=side)) for side in (False, True))
        theirs = old.select("id", "metric", pl.col(shared).name.prefix("reference_"))
        sides = joined(new.collect().lazy(), theirs, ["id", "metric"]).with_columns(
            n=pl.min_horizontal("n", "reference_n")
        )
    else:
        plain = joined(of(source), source.census.cohorts.lazy(), ["id"])
        sides = plain.with_columns(of_reference(shared, ["metric", "stratum"]))
    if "unused" in shared:
        sides = sides.with_columns(unused=pl.max_horizontal("unused", "reference_unused"))
    return sides.with_columns(**_formed(first.suffix))


def with_figures(
    census: Census, uncertainty: Uncertainty, is_adverse: bool = False, max_fpr: float | None = None
) -> pl.LazyFrame:
    """Give a row for each cohort and requirement, whose position in the list is its `place`.

    Requirements that one table can answer are grouped, so that the table is computed once.
    """
    lines = collect_all(census.of(one) for one in census.requirements)
    groups: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for place, one in enumerate(census.requirements):
        groups[one.route, one.suffix, one.needs("labels")].append(place)

    def of_group(places: list[int]) -> Iterator[pl.DataFrame]:
        requirements = [census.requirements[place] for place in places]
        table = _figure(Source(census, requirements, is_adverse, max_fpr, uncertainty)).collect()
        for place, one in zip(places, requirements, strict=True):
            own = table.filter(metric=one.metric)
            read = {name: pl.col(name) if name in own else pl.lit(None) for name in _READ}
            figure = own.select("id", **read).cast(pl.Schema(_READ))
            if one.suffix in ("difference", "change"):
                figure = figure.with_columns(pl.col("low", "high").clip(*one.range))
            yield (
                lines[place]
                .join(figure, "id", how="left")
                .with_columns(
                    place=place,
                    requirement=pl.lit(one.text),
                    metric=pl.lit(one.name),
                    kind=pl.lit(one.kind),
                    suffix=pl.lit(one.suffix),
                    sign=pl.lit(one.sign),
                    limit=one.limit,
                    neutral=pl.lit(one.neutral, pl.Float64),
                    least_size=one.least_size,
                    is_rescaled=one.prevalence is not None and not one.suffix,
                    needs_cohorts=one.needs_cohorts,
                    is_overall=pl.col("id") == EVERYONE,
                )
            )

    return pl.concat(line for places in groups.values() for line in of_group(places)).lazy()
