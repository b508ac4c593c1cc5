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


class Audit:
    def __init__(self, rows: Dataset, request: Request, progress: Callable[[str], None]) -> None:
        self.rows, self.request, self.progress = rows, request, progress
        self.has_labels = request.label is not None
        self.has_areas = self.has_labels and request.score is not None
        # Impact ratios compare the good outcome.
        self.counts_unflagged = not self.has_labels and request.flag_is == "adverse"
        self.is_small = ~reaches(pl.col("n"), request.min_size)
        self.weight = "weight" if request.weight is not None else None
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

    @property
    def decision(self) -> dict[str, Any]:
        if self.request.pred is not None:
            return {"y_pred": ~pl.col("pred") if self.counts_unflagged else "pred"}
        threshold = self.request.threshold or 0
        if self.counts_unflagged:
            return {"y_pred": ~prediction("score", threshold).value}
        return {"y_pred": "score", "threshold": threshold}


@dataclass
class Slice:
    audit: Audit
    keys: list[str]

    @property
    def is_overall(self) -> bool:
        return self.keys == [EVERYONE]

    @property
    def name(self) -> str:
        return (
            "all" if self.is_overall else ", ".join(self.audit.rows.names[key] for key in self.keys)
        )

    def _call(self, function: Callable[..., Any], *columns: str, **options: Any) -> pl.DataFrame:
        self.audit.progress(f"Computing {function.__name__} for {self.name}…")
        plan = function(
            self.audit.frame, *columns, by=self.keys, weight=self.audit.weight, **options
        )
        result: pl.DataFrame = plan.collect()
        return result

    def _with_intervals(self, function: Callable[..., Any], **options: Any) -> pl.DataFrame:
        kind = self.audit.request.weight_kind or "frequency"
        return self._call(function, "label", weight_kind=kind, **options)

    def _impact_ratios(self) -> pl.DataFrame:
        """A further key, null in small cohorts, keeps them from being taken as the highest."""
        sizes = self.intervals.lazy().filter(metric="selection_rate")
        is_large = pl.when(~self.audit.is_small).then(True)
        marks = sizes.select(*self.keys, is_large=is_large)
        rows = self.audit.frame.join(marks, self.keys, nulls_equal=True)
        by, weight = [*self.keys, "is_large"], self.audit.weight
        ratios = bm.impact_ratios(rows, by=by, weight=weight, **self.audit.decision)
        return ratios.drop("is_large").collect()

    @cached_property
    def cohorts(self) -> pl.DataFrame:
        """A row per cohort with its sizes, and its rates or, without labels, its impact ratio."""
        rates = self._call(bm.rate_table, "label", **self.audit.decision)
        if self.audit.has_labels:
            return rates
        return rates.select(*self.keys, "n", "n_missing").with_columns(self._impact_ratios())

    def table(self) -> pl.DataFrame:
        """All that was asked for. The two tables share their order, `n` and `n_missing`."""
        if not self.audit.has_areas:
            return self.cohorts
        areas = self._call(bm.auc_table, "label", "score")
        return self.cohorts.with_columns(areas) if self.audit.request.has_decisions else areas

    @cached_property
    def intervals(self) -> pl.DataFrame:
        """`rate_intervals`, with rows for `roc_auc` whose `n` is that of the smaller class."""
        rates = self._with_intervals(bm.rate_intervals, **self.audit.decision)
        if not self.audit.has_areas:
            return rates
        n = pl.min_horizontal(rates.filter(metric="tpr")["n"], rates.filter(metric="tnr")["n"])
        areas = self._with_intervals(bm.auc_interval, y_score="score").select(
            *self.keys,
            metric=pl.lit("roc_auc"),
            n=n,
            value="roc_auc",
            low="low",
            high="high",
        )
        return pl.concat([rates, areas], how="diagonal")

    @cached_property
    def reference(self) -> dict[str, Any]:
        """The largest named cohort among those that best fit `--reference`."""
        chosen = self.audit.rows.references
        fit = pl.sum_horizontal(0, *(pl.col(k) == chosen[k] for k in self.keys if k in chosen))
        is_named = pl.all_horizontal(pl.col(self.keys).is_not_null())
        best = self.cohorts
        for merit in (fit, is_named.cast(pl.Int8), pl.col("n")):
            best = best.filter(reaches(merit, merit.max()))
        return best.select(self.keys).row(0, named=True)

    @property
    def is_reference(self) -> pl.Expr:
        return pl.all_horizontal(
            pl.col(key).eq_missing(value) for key, value in self.reference.items()
        )

    def disparities(self, confidence: float) -> pl.DataFrame:
        options = {"reference": self.reference, "confidence": confidence, **self.audit.decision}
        return self._with_intervals(bm.disparities, **options)

    def auc_disparities(self, confidence: float) -> pl.DataFrame:
        options = {"reference": self.reference, "min_size": self.audit.request.min_size}
        return self._with_intervals(
            bm.auc_disparities, y_score="score", confidence=confidence, **options
        )

    def cohort(self, row: dict[str, Any]) -> str:
        if self.is_overall:
            return "All rows"
        return ", ".join("(missing)" if row[key] is None else row[key] for key in self.keys)
