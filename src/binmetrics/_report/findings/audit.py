"""The library's tables for all rows, each `--by` column and their intersection."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import polars as pl

import binmetrics as bm
from binmetrics._core.arithmetic import reaches
from binmetrics._core.catalog import CATALOG
from binmetrics._core.inputs import prediction
from binmetrics._report.dataset import Dataset
from binmetrics._report.names import shown
from binmetrics._report.options import Options
from binmetrics._verdicts.risk import CONFIDENCE, shared_confidence

EVERYONE = "all rows"  # a constant key, which makes the overall slice one like any other
Row = dict[str, Any]
# A period is unsettled if it surely lacks this share more of its labels than the most complete one.
_STILL_DUE = 0.05


def level(tests: float, of_them: float = 1) -> float:
    """The confidence at which all `tests` of a section together run its risk of a false finding."""
    return shared_confidence(CONFIDENCE, tests, of_them)


class Audit:
    def __init__(self, rows: Dataset, options: Options, progress: Callable[[str], None]) -> None:
        self.rows, self.options, self.progress = rows, options, progress
        self.names = {role: shown(name) for role, name in rows.names.items()}
        self.has_labels = options.label is not None
        self.has_areas = self.has_labels and options.score is not None
        # Impact ratios compare the good outcome.
        self.counts_unflagged = not self.has_labels and options.flag_is == "adverse"
        self.is_small = ~reaches(pl.col("n"), options.min_size)
        self.weight = "weight" if options.weight is not None else None
        self.design: dict[str, Any] = {
            "weight": self.weight,
            "weight_kind": options.weight_kind or "frequency",
            "cluster": "cluster" if options.cluster is not None else None,
        }
        # Stand-ins for a missing label or decision let the same tables count the rows.
        self.all_rows = rows.frame.lazy().with_columns(
            pl.lit(True).alias(EVERYONE), label=pl.col("label") if self.has_labels else True
        )
        self.unsettled, self.frame = self._unsettled(), self.all_rows
        if self.unsettled:
            is_settled = ~pl.col("time").is_in(self.unsettled).fill_null(False)
            self.frame = self.all_rows.with_columns(pl.when(is_settled).then("label"))
        self.slices = self._slices()
        self.overall = self.slices[0].cohorts.row(0, named=True)
        if not self.overall["n"]:
            raise ValueError(
                f"All {rows.frame.height:,} rows have a missing value or a weight of 0."
            )

    def _slices(self) -> list["Slice"]:
        keys = self.options.keys
        groups = [[EVERYONE], *([key] for key in keys), *([keys] if len(keys) > 1 else [])]
        return [Slice(self, group) for group in groups]

    def _unsettled(self) -> list[date]:
        """The periods whose labels are still arriving. The first to arrive are seldom typical."""
        if self.options.time is None or not self.lacks_labels:
            return []
        dated = self.all_rows.drop_nulls("time")
        periods = self.rows.frame["time"].n_unique()
        shares = bm.rate_intervals(
            dated,
            pl.lit(True),
            pl.col("label").is_null(),
            by="time",
            metrics="tpr",
            confidence=level(periods),
        )
        usual = pl.col("high").min()
        return (
            shares.filter(pl.col("low") > usual + _STILL_DUE * (1 - usual))
            .collect()["time"]
            .to_list()
        )

    def of_rows(self, is_kept: pl.Expr) -> "Audit":
        """The same audit of some of the rows."""
        other = copy(self)
        other.frame = self.frame.filter(is_kept)
        other.slices = other._slices()
        return other

    @property
    def lacks_labels(self) -> bool:
        return self.has_labels and self.rows.frame["label"].has_nulls()

    def by_label(self, metrics: Iterable[str]) -> Iterator[tuple[pl.Expr, list[str]]]:
        """The labels for each group of metrics. The share that is flagged needs none."""
        names = sorted(metrics)
        if not self.lacks_labels:
            yield pl.col("label"), names
            return
        if others := [name for name in names if name != "selection_rate"]:
            yield pl.col("label"), others
        if "selection_rate" in names:
            yield pl.lit(True), ["selection_rate"]

    @property
    def metrics(self) -> list[str]:
        """What a reader is shown for each cohort."""
        if not self.has_labels:
            return ["selection_rate", "impact_ratio"]
        metrics = ["prevalence"]
        if self.options.has_decisions:
            metrics += ["selection_rate", "fpr", "fnr", "ppv"]
        if self.has_areas:
            metrics.append("roc_auc")
        return metrics

    @cached_property
    def has_probabilities(self) -> bool:
        if not (self.has_areas and self.options.has_intervals):
            return False
        scores = self.rows.frame["score"]
        return scores.is_between(0, 1).all() and scores.is_between(0, 1, "none").any()

    def selected(self, role: str, threshold: float | None) -> pl.Expr:
        flagged = pl.col(role) if threshold is None else prediction(role, threshold).value
        return ~flagged if self.counts_unflagged else flagged

    @property
    def decision(self) -> pl.Expr:
        if self.options.pred is not None:
            return self.selected("pred", None)
        return self.selected("score", self.options.threshold or 0)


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
        return " and ".join(map(shown, self.columns))

    @property
    def has_reference(self) -> bool:
        """Without labels the highest takes its place, unless one is named."""
        return self.audit.has_labels or any(key in self.audit.rows.references for key in self.keys)

    def call(self, function: Callable[..., Any], *columns: object, **options: Any) -> pl.DataFrame:
        """A table that has intervals, for each cohort."""
        self.audit.progress(f"Computing {function.__name__} for {self.name}…")
        plan = function(self.audit.frame, *columns, by=self.keys, **self.audit.design | options)
        result: pl.DataFrame = plan.collect()
        return result

    def _plain(
        self, function: Callable[..., Any], rows: pl.LazyFrame, output: object
    ) -> pl.DataFrame:
        self.audit.progress(f"Computing {function.__name__} for {self.name}…")
        plan = function(rows, "label", output, by=self.keys, weight=self.audit.weight)
        result: pl.DataFrame = plan.collect()
        return result

    def impact_ratios(self, confidence: float = CONFIDENCE) -> pl.DataFrame:
        """With labels, the decision is still the flag, so this turns an adverse one round."""
        audit = self.audit
        is_adverse = audit.has_labels and audit.options.flag_is == "adverse"
        lucky, kind = ~audit.decision if is_adverse else audit.decision, audit.options.weight_kind
        return self.call(bm.impact_ratios, lucky, confidence=confidence, weight_kind=kind)

    @cached_property
    def cohorts(self) -> pl.DataFrame:
        """A row per cohort with its sizes, and its rates or, without labels, its impact ratio."""
        if self.audit.has_labels:
            return self._plain(bm.rate_table, self.audit.frame, self.audit.decision)
        first = [*self.keys, "n", "n_missing"]
        return self.impact_ratios().select(*first, pl.exclude(first))

    def table(self) -> pl.DataFrame:
        """All that was asked for, with unsettled rows too. The two tables share their order."""
        audit = self.audit
        rates = (
            self._plain(bm.rate_table, audit.all_rows, audit.decision)
            if audit.unsettled
            else self.cohorts
        )
        if not audit.has_areas:
            return rates
        areas = self._plain(bm.auc_table, audit.all_rows, "score")
        return rates.with_columns(areas) if audit.options.has_decisions else areas

    @cached_property
    def intervals(self) -> pl.DataFrame:
        audit, proportions = self.audit, (metric.name for metric in CATALOG.proportions)
        tables = [
            self.call(bm.rate_intervals, label, audit.decision, metrics=metrics)
            for label, metrics in audit.by_label(proportions)
        ]
        if audit.has_areas:
            tables.append(self.call(bm.score_intervals, "label", "score", metrics="roc_auc"))
        return pl.concat(tables)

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
        fit = pl.sum_horizontal(
            0, *(pl.col(k) == pl.lit(chosen[k]) for k in self.keys if k in chosen)
        )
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

    def raw_cohort(self, row: Row) -> str:
        if self.is_overall:
            return "All rows"
        return " / ".join("(missing)" if value is None else str(value) for value in self.key(row))

    def cohort(self, row: Row) -> str:
        """Each name is set apart, so that their order stays that of the columns."""
        if self.is_overall:
            return self.raw_cohort(row)
        names = ("(missing)" if value is None else shown(str(value)) for value in self.key(row))
        return " / ".join(names)
