"""Whether each of many comparisons is beyond chance, by the gate's intervals and its rules.

A comparison is a row with `metric`, `n`, `value`, `low`, `high`, and the `neutral` value that it
has where nothing differs. A gap or a change also has its two sides, `own` and `base`.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from binmetrics._cohorts.auc_disparities import compared_areas
from binmetrics._cohorts.reference import of_reference
from binmetrics._core.arguments import Column
from binmetrics._core.arithmetic import reaches
from binmetrics._core.table import Table
from binmetrics._core.unstable import collect_all
from binmetrics._inference.auc import guarded_interval
from binmetrics._inference.delong import SMALLER_CLASS, one_area
from binmetrics._inference.formulas import Estimate, Uncertainty, mover_difference
from binmetrics._verdicts.census import Census
from binmetrics._verdicts.figures import with_figures
from binmetrics._verdicts.requirements import LEAST_SIZE, Requirement
from binmetrics._verdicts.risk import CONFIDENCE, count_tests, shared_confidence
from binmetrics._verdicts.rulings import DIFFERS, IS_TESTED, first_of

# A comparison that lacks one of these columns gets this value.
_DEFAULTS = {
    **dict.fromkeys(["own", "base", "n_base"], pl.lit(None, pl.Float64)),
    "is_shown": pl.lit(None, pl.Boolean),  # This is the outcome of a test in place of limits.
    "is_reference": pl.lit(False),
    "least_size": pl.lit(0),
}


class Family(NamedTuple):
    """Comparisons that share one part of the risk equally."""

    tests: int
    figures: Callable[[float], pl.DataFrame]  # This takes the confidence level of one test.


def together(families: Iterable[Family]) -> Family:
    parts = list(families)
    return Family(
        sum(one.tests for one in parts),
        lambda level: pl.concat([one.figures(level) for one in parts], how="diagonal_relaxed"),
    )


def of_the_gate(
    rows: pl.LazyFrame,
    y_true: Column,
    y_pred: Column,
    require: Iterable[str],
    *,
    by: list[str],
    within: Sequence[str] = (),
    reference: object = None,
    previous: Column | None = None,
    **design: Any,
) -> Family:
    """Give the gate's figures for each cohort. The limit of each requirement is its neutral value.

    `design` holds `weight`, `weight_kind` and `cluster`. Flags must be given as decisions.
    """
    weight, cluster = design["weight"], design["cluster"]
    uncertainty = Uncertainty.of(CONFIDENCE, weight, design["weight_kind"], cluster)
    inputs = {"y_true": y_true, "y_pred": y_pred, "threshold": None, "previous_threshold": None}
    inputs["previous"] = pl.lit(True) if previous is None else previous
    table = Table.of(rows, by, within, weight=weight, cluster=cluster, **inputs)
    requirements = list(map(Requirement.parse, require))
    census = Census(table, requirements, reference, uncertainty, judges_everyone=False)
    cohorts, strata = census.cohorts.height, census.cohorts["stratum"].n_unique()
    names = {one.text: one.metric for one in requirements}

    def figures(level: float) -> pl.DataFrame:
        lines = with_figures(census, replace(uncertainty, confidence=level))
        return table.result(
            _with_base_size(lines.sort("id", "place"), ["place", "stratum"]),
            pl.col("n").fill_null(0),
            *Estimate._fields,
            *_DEFAULTS,
            metric=pl.col("requirement").replace(names),
            neutral=pl.col("limit"),
        ).collect()

    tests = count_tests(requirements, cohorts, strata) - count_tests(requirements, 0, 0)
    return Family(tests, figures)


class RankedCohorts:
    """Each cohort's AUC and its error, from one sort, for its interval and for any reference."""

    def __init__(self, rows: pl.LazyFrame, by: list[str], **design: Any) -> None:
        weight, cluster = design["weight"], design["cluster"]
        self._uncertainty = Uncertainty.of(CONFIDENCE, weight, design["weight_kind"], cluster)
        self._table = Table.of(
            rows, by, y_true="label", y_score="score", weight=weight, cluster=cluster
        )
        areas, clusters = one_area(self._table, self._uncertainty)
        held = collect_all([areas] if clusters is None else [areas, clusters])
        self._count = held[0].height
        self._areas = held[0].lazy(), None if clusters is None else held[1].lazy()

    def intervals(self) -> pl.DataFrame:
        areas = self._areas[0].with_columns(
            critical=self._uncertainty.critical_value(pl.col("freedom"))
        )
        limits = guarded_interval(pl.col("critical"), CONFIDENCE).named()
        shown = {"metric": pl.lit("roc_auc"), "n": SMALLER_CLASS, **limits}
        return self._table.result(areas, **shown).collect()

    def gaps(self, reference: object) -> Family:
        def figures(level: float) -> pl.DataFrame:
            uncertainty = replace(self._uncertainty, confidence=level)
            compared = compared_areas(self._table, self._areas, reference, uncertainty)
            sized = compared.with_columns(metric=pl.lit("roc_auc"), n=SMALLER_CLASS)
            return self._table.result(
                _with_base_size(sized, []),
                *("metric", "n", "n_base", "is_reference"),
                **Estimate.read("gap_").named(),
                own=pl.col("value"),
                base=pl.col("reference_value"),
                neutral=pl.lit(0.0),
            ).collect()

        return Family(self._count - 1, figures)


def _with_base_size(lines: pl.LazyFrame, stratum: list[str]) -> pl.LazyFrame:
    return lines.with_columns(n_base=of_reference(["n"], stratum))


def differences(estimates: pl.LazyFrame, within: list[str]) -> pl.DataFrame:
    """Subtract from each estimate that of the row which `is_reference`, as if independent."""
    own = Estimate.read()
    base = Estimate(*(of_reference([end], within) for end in Estimate._fields))
    gaps = _with_base_size(estimates, within).with_columns(
        **mover_difference(own, base, 0).named(),
        own=own.value,
        base=base.value,
        neutral=0.0,
        least_size=LEAST_SIZE,
    )
    return gaps.collect()


def judged(
    families: Sequence[Family],
    min_size: float | None = None,
    biased: Collection[str] = (),
    confidence: float = CONFIDENCE,
) -> list[pl.DataFrame]:
    """Give each family's comparisons with their `result`, its `cause`, and the tests' `level`.

    The result is "differs", "clear" or "untested", and the causes are the gate's. The risk that any
    differs by chance is 1 - `confidence`. A metric that is `biased` by missing labels can differ,
    but is never clear.
    """
    least_size = pl.col("least_size") if min_size is None else min_size
    cause = first_of(
        (pl.col("is_reference"), "reference"),
        (pl.col("value").is_null(), "undefined"),
        (~reaches(pl.min_horizontal("n", "n_base"), least_size) | ~IS_TESTED, "few_rows"),
        (pl.coalesce("is_shown", DIFFERS), None),
        (pl.col("metric").is_in(list(biased)), "missing"),
        (pl.lit(True), "chance"),
    )
    result = first_of(
        (pl.col("cause").is_null(), "differs"),
        (pl.col("cause") == "chance", "clear"),
        (pl.lit(True), "untested"),
    )

    def of(family: Family) -> pl.DataFrame:
        level = shared_confidence(confidence, len(families) * max(family.tests, 1))
        figures = family.figures(level)
        filled = (
            pl.col(name).fill_null(default) if name in figures else default.alias(name)
            for name, default in _DEFAULTS.items()
        )
        return (
            figures.with_columns(filled)
            .with_columns(cause=cause)
            .with_columns(result=result, level=level)
        )

    return list(map(of, families))
