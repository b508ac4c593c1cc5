"""Compute the library's tables for all rows, each `by` column and their intersection."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

import binmetrics as bm
from binmetrics._core.arithmetic import ROUNDING, reaches
from binmetrics._core.catalog import CATALOG
from binmetrics._core.inputs import prediction
from binmetrics._report.dataset import Dataset
from binmetrics._report.names import shown
from binmetrics._report.options import Options
from binmetrics._verdicts.risk import CONFIDENCE, shared_confidence

# Grouping by this constant column lets all rows be handled like any other breakdown.
EVERYONE = "all rows"
Row = dict[str, Any]
EXCLUDES_ZERO = (pl.col("low") > ROUNDING) | (pl.col("high") < -ROUNDING)
# A period is unsettled if its labels are still arriving. We take it to be so if, beyond what the
# most complete period lacks, it surely lacks more than this share of its labels.
_STILL_DUE = 0.05


def level(tests: float, of_them: float = 1) -> float:
    """Give the confidence level for `of_them` out of the `tests` that a section makes.

    At this level, all the section's tests together have at most a 5% risk of a false finding.
    """
    return shared_confidence(CONFIDENCE, tests, of_them)


class Audit:
    """An audit holds the rows and options of a report, and a breakdown for each grouping."""

    def __init__(self, rows: Dataset, options: Options, progress: Callable[[str], None]) -> None:
        self.rows, self.options, self.progress = rows, options, progress
        self.names = {role: shown(name) for role, name in rows.names.items()}
        self.has_labels = options.label is not None
        self.has_areas = self.has_labels and options.score is not None
        # Impact ratios compare the good outcome, which is to go unflagged if flags are adverse.
        self.counts_unflagged = not self.has_labels and options.flag_is == "adverse"
        self.is_small = ~reaches(pl.col("n"), options.min_size)
        self.weight = "weight" if options.weight is not None else None
        self.design: dict[str, Any] = {
            "weight": self.weight,
            "weight_kind": options.weight_kind or "frequency",
            "cluster": "cluster" if options.cluster is not None else None,
        }
        # Without labels or decisions, constants stand in, so that the same tables can count the
        # rows.
        self.all_rows = rows.frame.lazy().with_columns(
            pl.lit(True).alias(EVERYONE), label=pl.col("label") if self.has_labels else True
        )
        self.unsettled, self.frame = self._unsettled(), self.all_rows
        if self.unsettled:
            is_settled = ~pl.col("time").is_in(self.unsettled).fill_null(False)
            self.frame = self.all_rows.with_columns(pl.when(is_settled).then("label"))
        self.breakdowns = self._breakdowns()
        self.overall = self.breakdowns[0].cohorts.row(0, named=True)
        if not self.overall["n"]:
            raise ValueError(
                f"All {rows.frame.height:,} rows have a missing value or a weight of 0."
            )

    def _breakdowns(self) -> list["Breakdown"]:
        keys = self.options.keys
        groups = [[EVERYONE], *([key] for key in keys)]
        if len(keys) > 1:
            groups.append(keys)
        return [Breakdown(self, group) for group in groups]

    def _unsettled(self) -> list[date]:
        """List the periods whose labels are still arriving, as early labels are seldom typical."""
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
        """Copy the audit, keeping only the rows where `is_kept` is true."""
        other = copy(self)
        other.frame = self.frame.filter(is_kept)
        other.breakdowns = other._breakdowns()
        return other

    @property
    def lacks_labels(self) -> bool:
        return self.has_labels and self.rows.frame["label"].has_nulls()

    def by_label(self, metrics: Iterable[str]) -> Iterator[tuple[pl.Expr, list[str]]]:
        """Split the metrics into groups, and yield each with the label column to use for it.

        The selection rate needs no label, so a constant keeps it from losing the unlabelled rows.
        """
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
        """List the metrics that the report shows for each cohort."""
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
class Breakdown:
    """A breakdown splits the rows into cohorts by some key columns, and computes their tables."""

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
        """Tell whether cohorts are compared with a reference cohort.

        Without labels they are compared with the most selected cohort, unless the user names one.
        """
        return self.audit.has_labels or any(key in self.audit.rows.references for key in self.keys)

    def call(self, function: Callable[..., Any], *columns: object, **options: Any) -> pl.DataFrame:
        """Compute one of the library's tables with intervals, by this breakdown's cohorts."""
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
        """Compute each cohort's impact ratio, which compares how often it gets the good outcome.

        With labels, `audit.decision` is always the flag, so an adverse flag is negated here.
        """
        audit = self.audit
        is_adverse = audit.has_labels and audit.options.flag_is == "adverse"
        lucky, kind = ~audit.decision if is_adverse else audit.decision, audit.options.weight_kind
        return self.call(bm.impact_ratios, lucky, confidence=confidence, weight_kind=kind)

    @cached_property
    def cohorts(self) -> pl.DataFrame:
        """Give a row per cohort with its sizes, and its rates or else its impact ratio."""
        if self.audit.has_labels:
            return self._plain(bm.rate_table, self.audit.frame, self.audit.decision)
        first = [*self.keys, "n", "n_missing"]
        return self.impact_ratios().select(*first, pl.exclude(first))

    def table(self) -> pl.DataFrame:
        """Give each cohort's rates and areas for export, counting unsettled rows too.

        The tables of rates and of areas list the cohorts in the same order, so they need no join.
        """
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
        """Look up the row of `intervals` for a cohort and a metric, with `is_small` added."""
        return dict(self._estimates[(*self.key(cohort), metric)])

    def _best(self, cohorts: pl.DataFrame, *merits: pl.Expr) -> Row:
        """Pick the cohort that is highest on the first of `merits`. Later ones break ties."""
        for merit in merits:
            cohorts = cohorts.filter(reaches(merit, merit.max()))
        return cohorts.select(self.keys).row(0, named=True)

    @cached_property
    def reference(self) -> Row:
        """Pick the reference: the largest cohort among those that best fit the user's choice.

        A cohort with no missing key goes before one that has any.
        """
        chosen = self.audit.rows.references
        fit = pl.sum_horizontal(
            0, *(pl.col(k) == pl.lit(chosen[k]) for k in self.keys if k in chosen)
        )
        is_named = pl.all_horizontal(pl.col(self.keys).is_not_null())
        return self._best(self.cohorts, fit, is_named.cast(pl.Int8), pl.col("n"))

    @cached_property
    def highest(self) -> Row | None:
        """Pick the cohort whose selection rate the impact ratios are divided by."""
        if self.audit.has_labels or self.is_overall:
            return None
        eligible = self.cohorts.filter(~pl.col("excluded"), pl.col("impact_ratio").is_not_null())
        return (
            self._best(eligible, pl.col("impact_ratio"), pl.col("n")) if eligible.height else None
        )

    def most_selected(self, min_size: int) -> Row | None:
        """Pick the most selected cohort among those with `min_size` rows and no missing key."""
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
        """Name a cohort for display.

        Each value is isolated by `shown`, so that right-to-left text cannot swap their order.
        """
        if self.is_overall:
            return self.raw_cohort(row)
        names = ("(missing)" if value is None else shown(str(value)) for value in self.key(row))
        return " / ".join(names)


class BreakdownTable(NamedTuple):
    part: Breakdown
    table: pl.DataFrame  # It has a row for each cohort of `part` and each metric.
