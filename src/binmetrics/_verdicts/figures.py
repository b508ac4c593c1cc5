"""The figure behind each kind of requirement, from the table that has its interval.

Each function gives every cohort's `id` with `metric`, `n`, `value`, `low` and `high`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from binmetrics._cohorts.auc_disparities import auc_disparities
from binmetrics._cohorts.disparities import beside_reference_rates
from binmetrics._cohorts.drift import score_drift
from binmetrics._cohorts.fairness import impact_ratios
from binmetrics._core.arithmetic import ratio, reaches
from binmetrics._core.table import Table, joined
from binmetrics._inference.calibration_fit import calibration_fit
from binmetrics._inference.formulas import Estimate, Uncertainty, mover_low, newcombe
from binmetrics._inference.intervals import intervals_of
from binmetrics._inference.means import Evidence
from binmetrics._inference.paired import compare_rates
from binmetrics._inference.score_changes import score_changes
from binmetrics._inference.scores import score_intervals
from binmetrics._verdicts.census import EVERYONE, Census
from binmetrics._verdicts.requirements import COMPLEMENTS, Kind, Requirement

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
    """The input of a figure, for requirements of one kind that share their rows."""

    census: Census
    requirements: Sequence[Requirement]
    is_adverse: bool
    uncertainty: Uncertainty

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(one.metric for one in self.requirements))

    @property
    def _cohort(self) -> pl.Expr:
        """Number the cohorts by their id, except that each stratum's reference is cohort 0."""
        return pl.when("is_reference").then(0).otherwise("id").alias("cohort")

    def _of_cohorts(self, numbered: pl.LazyFrame) -> pl.LazyFrame:
        if self.requirements[0].needs_cohorts:
            return numbered.with_columns(self._cohort)
        return self.census.with_everyone(numbered, self.requirements[0])

    @property
    def cells(self) -> pl.LazyFrame:
        cells = self._of_cohorts(self.census.cells.lazy())
        return cells if self.requirements[0].needs_labels else cells.with_columns(label=True)

    @property
    def rows(self) -> pl.LazyFrame:
        return self._of_cohorts(self.census.numbered(self.census.table.frame))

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
    return intervals_of(table, source.metrics, uncertainty)


def _gaps(source: Source) -> pl.LazyFrame:
    """Compare each cohort's rates with the reference's.

    Where the reference's rate is 0, a ratio has no value, but it still has a lower limit.
    """
    table, uncertainty = source.counted("cohort", "stratum")
    own, base = (Evidence.read(prefix).estimate for prefix in ("", "reference_"))
    r, when_known = pl.col("correlation"), pl.when((own.low + base.low).is_not_null())
    limits = newcombe(own, base, r).named("difference_") | {
        "own": own.value,
        "base": base.value,
        "ratio_value": ratio(own.value, base.value),
        "ratio_low": when_known.then(mover_low(own, base, r)),
        "ratio_high": when_known.then(ratio(pl.lit(1), mover_low(base, own, r))),
    }
    rates = beside_reference_rates(table, source.metrics, 0, uncertainty)
    return source.by_id(table.result(rates, "metric", "n", "n_clusters", **limits))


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
    names = list(dict.fromkeys(COMPLEMENTS.get(name, name) for name in source.metrics))
    changes = compare_rates(
        source.cells, "label", "flag", "old_flag", by="id", metrics=names, **source.options("w")
    ).with_columns(value="difference", own="value_a", base="value_b")
    complements = changes.filter(pl.col("metric").is_in(list(COMPLEMENTS.values()))).with_columns(
        pl.col("metric").replace({name: other for other, name in COMPLEMENTS.items()}),
        (1 - pl.col("own", "base")).name.keep(),
        value=0 - pl.col("value"),
        low=0 - pl.col("high"),
        high=0 - pl.col("low"),
    )
    return pl.concat([changes, complements])


def _scores(source: Source) -> pl.LazyFrame:
    return score_intervals(
        source.rows, "y_true", "y_pred", by="id", metrics=source.metrics, **source.of_rows
    )


def _area_gaps(source: Source) -> pl.LazyFrame:
    options = _AGAINST_COHORT_0 | source.of_rows
    gaps = source.by_id(auc_disparities(source.rows, "y_true", "y_pred", **options))
    table, uncertainty = source.counted("id")
    classes = intervals_of(table, ["tpr", "fpr"], uncertainty)
    return joined(
        gaps.drop("n"), classes.group_by("id").agg(pl.col("n").min()), ["id"]
    ).with_columns(
        metric=pl.lit("roc_auc"), value="difference", own="roc_auc", base="reference_auc"
    )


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

    `unused` is the share of scores of 0 or 1, which the slope omits.
    """
    fits = calibration_fit(source.rows, "y_true", "y_pred", by="id", **source.of_rows)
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


_FIGURES: dict[Kind, Callable[[Source], pl.LazyFrame]] = {
    "rate": _rates,
    "gap": _gaps,
    "impact": _impact,
    "rate_change": _rate_changes,
    "score": _scores,
    "area_gap": _area_gaps,
    "score_change": _score_changes,
    "fit": _fits,
    "drift": _drift,
    "missing": _missing,
}


def with_figures(census: Census, is_adverse: bool, uncertainty: Uncertainty) -> pl.LazyFrame:
    """Give a row for each cohort and requirement, whose position in the list is its `place`.

    Requirements that one table can answer are grouped, so that the table is computed once.
    """
    lines = pl.collect_all(census.of(one) for one in census.requirements)
    groups: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for place, one in enumerate(census.requirements):
        groups[one.kind, one.needs_labels].append(place)

    def of_group(places: list[int]) -> Iterator[pl.DataFrame]:
        requirements = [census.requirements[place] for place in places]
        source = Source(census, requirements, is_adverse, uncertainty)
        table = _FIGURES[requirements[0].kind](source).collect()
        for place, one in zip(places, requirements, strict=True):
            own = table.filter(metric=one.metric)
            if one.kind == "gap":
                own = own.with_columns(**Estimate.read(f"{one.suffix}_").named())
            read = {name: pl.col(name) if name in own else pl.lit(None) for name in _READ}
            figure = own.select("id", **read).cast(pl.Schema(_READ))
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
                    needs_cohorts=one.needs_cohorts,
                    is_overall=pl.col("id") == EVERYONE,
                )
            )

    return pl.concat(line for places in groups.values() for line in of_group(places)).lazy()
