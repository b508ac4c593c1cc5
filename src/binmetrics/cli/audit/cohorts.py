"""The library's tables for all rows, each `--by` column and their intersection."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

import binmetrics as bm
from binmetrics._core.arithmetic import reaches
from binmetrics._core.inputs import prediction
from binmetrics.cli.read.rows import Dataset
from binmetrics.cli.request import Refusal, Request

EVERYONE = "all rows"  # a constant key, which makes the overall slice one like any other
RISK = 0.05  # of any false statement in a section, which its tests share
FEWEST_EVENTS = 5  # At a strict level, an interval that rests on fewer is not to be trusted.
Row = dict[str, Any]


class Audit:
    def __init__(self, rows: Dataset, request: Request, progress: Callable[[str], None]) -> None:
        self.rows, self.request, self.progress = rows, request, progress
        self.has_labels = request.label is not None
        self.has_areas = self.has_labels and request.score is not None
        # Impact ratios compare the good outcome.
        self.counts_unflagged = not self.has_labels and request.flag_is == "adverse"
        self.is_small = ~reaches(pl.col("n"), request.min_size)
        self.weight = "weight" if request.weight is not None else None
        self.design: dict[str, Any] = {
            "weight_kind": request.weight_kind or "frequency",
            "cluster": "cluster" if request.cluster is not None else None,
        }
        # Stand-ins for a missing label or decision let the same tables count the rows.
        self.frame = rows.frame.lazy().with_columns(
            pl.lit(True).alias(EVERYONE), label=pl.col("label") if self.has_labels else True
        )
        groups = [[EVERYONE], *([key] for key in request.keys)]
        if len(request.keys) > 1:
            groups.append(request.keys)
        self.slices = [Slice(self, keys) for keys in groups]
        self.overall = self.slices[0].cohorts.row(0, named=True)
        if not self.overall["n"]:
            raise Refusal(f"All {rows.frame.height:,} rows have a missing value or a weight of 0.")

    @property
    def metrics(self) -> list[str]:
        """What a reader is shown for each cohort."""
        if not self.has_labels:
            return ["selection_rate", "impact_ratio"]
        metrics = ["prevalence"]
        if self.request.has_decisions:
            metrics += ["selection_rate", "fpr", "fnr", "ppv"]
        if self.has_areas:
            metrics.append("roc_auc")
        return metrics

    @cached_property
    def has_probabilities(self) -> bool:
        if not (self.has_areas and self.request.has_intervals):
            return False
        scores = self.rows.frame["score"]
        return scores.is_between(0, 1).all() and scores.is_between(0, 1, "none").any()

    def selected(self, role: str, threshold: float | None) -> pl.Expr:
        flagged = pl.col(role) if threshold is None else prediction(role, threshold).value
        return ~flagged if self.counts_unflagged else flagged

    @property
    def decision(self) -> pl.Expr:
        if self.request.pred is not None:
            return self.selected("pred", None)
        return self.selected("score", self.request.threshold or 0)


@dataclass
class Slice:
    audit: Audit
    keys: list[str]

    @property
    def is_overall(self) -> bool:
        return self.keys == [EVERYONE]

    @property
    def columns(self) -> list[str]:
        return ["all"] if self.is_overall else [self.audit.rows.names[key] for key in self.keys]

    @property
    def name(self) -> str:
        return " and ".join(self.columns)

    @property
    def has_reference(self) -> bool:
        """Without labels the highest takes its place, unless one is named."""
        return self.audit.has_labels or any(key in self.audit.rows.references for key in self.keys)

    def _call(self, function: Callable[..., Any], *columns: object, **options: Any) -> pl.DataFrame:
        self.audit.progress(f"Computing {function.__name__} for {self.name}…")
        plan = function(
            self.audit.frame, *columns, by=self.keys, weight=self.audit.weight, **options
        )
        result: pl.DataFrame = plan.collect()
        return result

    def with_intervals(
        self, function: Callable[..., Any], *outputs: object, **options: Any
    ) -> pl.DataFrame:
        return self._call(function, "label", *outputs, **self.audit.design, **options)

    def impact_ratios(self, confidence: float = 0.95) -> pl.DataFrame:
        design = self.audit.design | {"weight_kind": self.audit.request.weight_kind}
        return self._call(bm.impact_ratios, self.audit.decision, confidence=confidence, **design)

    @cached_property
    def cohorts(self) -> pl.DataFrame:
        """A row per cohort with its sizes, and its rates or, without labels, its impact ratio."""
        if self.audit.has_labels:
            return self._call(bm.rate_table, "label", self.audit.decision)
        return self.impact_ratios().select(
            *self.keys, "n", "n_missing", pl.exclude(*self.keys, "n", "n_missing")
        )

    def table(self) -> pl.DataFrame:
        """All that was asked for. The two tables share their order, `n` and `n_missing`."""
        if not self.audit.has_areas:
            return self.cohorts
        areas = self._call(bm.auc_table, "label", "score")
        return self.cohorts.with_columns(areas) if self.audit.request.has_decisions else areas

    def rate_intervals(self, **options: Any) -> pl.DataFrame:
        return self.with_intervals(bm.rate_intervals, self.audit.decision, **options)

    def auc_intervals(self, rates: pl.DataFrame, confidence: float = 0.95) -> pl.DataFrame:
        """As rows of `rates`, with the smaller class as `n`."""
        n = pl.min_horizontal(rates.filter(metric="tpr")["n"], rates.filter(metric="tnr")["n"])
        areas = self.with_intervals(bm.auc_interval, "score", method="logit", confidence=confidence)
        return areas.select(
            *self.keys, "low", "high", metric=pl.lit("roc_auc"), n=n, value="roc_auc"
        )

    @cached_property
    def intervals(self) -> pl.DataFrame:
        rates = self.rate_intervals()
        return (
            pl.concat([rates, self.auc_intervals(rates)], how="diagonal")
            if self.audit.has_areas
            else rates
        )

    @cached_property
    def _estimates(self) -> dict[Any, Any]:
        marked = self.intervals.with_columns(is_small=self.audit.is_small)
        return marked.rows_by_key([*self.keys, "metric"], named=True, include_key=True, unique=True)

    def estimate(self, cohort: Row, metric: str) -> Row:
        """A row of `intervals`, with `is_small`."""
        return dict(self._estimates[(*self.key(cohort), metric)])

    def _best(self, cohorts: pl.DataFrame, *merits: pl.Expr) -> Row:
        for merit in merits:
            cohorts = cohorts.filter(reaches(merit, merit.max()))
        return cohorts.select(self.keys).row(0, named=True)

    @cached_property
    def reference(self) -> Row:
        """The largest named cohort among those that best fit `--reference`."""
        chosen = self.audit.rows.references
        fit = pl.sum_horizontal(0, *(pl.col(k) == chosen[k] for k in self.keys if k in chosen))
        is_named = pl.all_horizontal(pl.col(self.keys).is_not_null())
        return self._best(self.cohorts, fit, is_named.cast(pl.Int8), pl.col("n"))

    @cached_property
    def highest(self) -> Row | None:
        """The cohort that impact ratios are divided by."""
        if self.audit.has_labels or self.is_overall:
            return None
        eligible = self.cohorts.filter(~pl.col("excluded"), pl.col("impact_ratio").is_not_null())
        return (
            self._best(eligible, pl.col("impact_ratio"), pl.col("n")) if eligible.height else None
        )

    def most_selected(self, min_size: int) -> Row | None:
        """Among the named cohorts of that size."""
        rates = self.intervals.filter(reaches(pl.col("n"), min_size), metric="selection_rate")
        rates = rates.drop_nulls([*self.keys, "value"])
        return self._best(rates, pl.col("value"), pl.col("n")) if rates.height else None

    def key(self, cohort: Row | None) -> tuple[object, ...]:
        return () if cohort is None else tuple(cohort[key] for key in self.keys)

    def cohort(self, row: Row) -> str:
        if self.is_overall:
            return "All rows"
        return " / ".join("(missing)" if value is None else str(value) for value in self.key(row))
