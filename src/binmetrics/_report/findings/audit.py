"""Compute the library's tables for all rows, each `by` column and their intersection."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from typing import Any, NamedTuple

import polars as pl

import binmetrics as bm
from binmetrics._core.arguments import Column
from binmetrics._core.arithmetic import ratio, reaches
from binmetrics._core.catalog import CATALOG, FOUR_FIFTHS
from binmetrics._core.inputs import prediction
from binmetrics._report.dataset import Dataset
from binmetrics._report.findings.labels import ALIKE, uneven_labels, unsettled_periods
from binmetrics._report.names import shown
from binmetrics._report.options import Options
from binmetrics._verdicts.comparisons import Family, RankedCohorts, judged, of_the_gate, together
from binmetrics._verdicts.requirements import LEAST_SIZE
from binmetrics._verdicts.risk import CONFIDENCE

# Grouping by this constant column lets all rows be handled like any other breakdown.
EVERYONE = "all rows"
Row = dict[str, Any]


class Audit:
    """An audit holds the rows and options of a report, and a breakdown for each grouping."""

    def __init__(self, rows: Dataset, options: Options, progress: Callable[[str], None]) -> None:
        self.rows, self.options, self.progress = rows, options, progress
        self.names = {role: shown(name) for role, name in rows.names.items()}
        self.has_labels = options.label is not None
        self.has_areas = self.has_labels and options.score is not None
        # Impact ratios compare the good outcome, which is to go unflagged if flags are adverse.
        self.counts_unflagged = not self.has_labels and options.flag_is == "adverse"
        self.min_size = LEAST_SIZE if options.min_size is None else options.min_size
        self.is_small = ~reaches(pl.col("n"), self.min_size)
        self.weight = "weight" if options.weight is not None else None
        self.design: dict[str, Any] = {
            "weight": self.weight,
            "weight_kind": options.weight_kind or "frequency",
            "cluster": "cluster" if options.cluster is not None else None,
        }
        # Clusters and sampling weights would be lost in counts of rows.
        self.can_count = options.cluster is None and not options.has_effective_sizes
        # Without labels or decisions, constants stand in, so that the same tables can count the
        # rows.
        self.all_rows = rows.frame.lazy().with_columns(
            pl.lit(True).alias(EVERYONE), label=pl.col("label") if self.has_labels else True
        )
        may_be_late = self.lacks_labels and options.time is not None
        self.unsettled = unsettled_periods(self) if may_be_late else []
        self.frame = self._without(self.unsettled, "label")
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

    @cached_property
    def counted(self) -> tuple[pl.LazyFrame, dict[str, Any]]:
        """Count the rows once by all keys, label and `flag`, for every breakdown to add up.

        Give them with the options for their weights.
        """
        rows = self.frame.with_columns(flag=self.decision)
        if not self.can_count:
            return rows, self.design
        keys = [EVERYONE, *self.options.keys, *["time"] * (self.options.time is not None)]
        total = pl.len() if self.weight is None else pl.col("weight").cast(pl.Float64).sum()
        counts = rows.group_by(*keys, "label", "flag").agg(weight=total).collect()
        return counts.lazy(), self.design | {"weight": "weight"}

    def _without(self, periods: list[date], *roles: str) -> pl.LazyFrame:
        """Make these columns null in these periods. Every cohort keeps its rows."""
        if not periods:
            return self.all_rows
        is_kept = ~pl.col("time").is_in(periods).fill_null(False)
        return self.all_rows.with_columns(pl.when(is_kept).then(role) for role in roles)

    @property
    def settled_rows(self) -> pl.LazyFrame:
        return self._without(self.unsettled, self.options.output)

    def without(self, periods: list[date]) -> "Audit":
        """Copy the audit, so that it leaves out just these periods, and keeps its references."""
        other = copy(self)
        other.frame = self._without(periods, "label", self.options.output)
        vars(other).pop("counted", None)
        other.breakdowns = [Breakdown(other, part.keys, part) for part in self.breakdowns]
        return other

    @cached_property
    def uneven_labels(self) -> list[tuple["Breakdown", Row]]:
        """List where the flagged and the unflagged rows are labelled at clearly different rates."""
        if not (self.lacks_labels and self.options.has_intervals):
            return []
        parts = [part for part in self.breakdowns if len(part.keys) == 1]
        tables = uneven_labels(self, [part.keys[0] for part in parts])
        return [
            (part, row) for part, own in zip(parts, tables, strict=False) for row in own.to_dicts()
        ]

    @cached_property
    def biased(self) -> list[str]:
        """List the metrics that the missing labels bias, so that none gets an all-clear."""
        labelled = [name for name, one in CATALOG.items() if "labels" in one.needs]
        # Precision rests on the flagged rows alone, so it is sound if nearly all have a label.
        if all(row["own"] >= ALIKE for _, row in self.uneven_labels):
            labelled.remove("ppv")
        return [*labelled, "positive_rate"] if self.uneven_labels else []

    def gate(
        self, output: Column, require: list[str], rows: pl.LazyFrame | None = None, **options: Any
    ) -> Family:
        rows = self.frame if rows is None else rows
        return of_the_gate(rows, "label", output, require, **options, **self.design)

    def gaps(self, metrics: Iterable[str], **options: Any) -> Family:
        """Compare cohorts with a `reference` on these metrics."""
        require: dict[bool, list[str]] = {}
        for name in metrics:
            is_of_scores = CATALOG[name].kind != "rate" and self.options.score is not None
            text = "psi<=0" if CATALOG[name].kind == "drift" else f"{name}_difference<=0"
            require.setdefault(is_of_scores, []).append(text)
        return together(
            self.gate("score" if is_of_scores else self.decision, texts, **options)
            for is_of_scores, texts in require.items()
        )

    def calibration_curve(self, rows: pl.LazyFrame, **options: Any) -> pl.DataFrame:
        """Give the library's curve. With sampling weights, `n` is the gate's effective size."""
        of = partial(bm.calibration_curve, rows, "label", "score")
        curve = of(**self.design | options).collect()
        if not self.options.has_effective_sizes:
            return curve
        squared: Row = {
            "weight": pl.col("weight") ** 2,
            "weight_kind": "frequency",
            "cluster": None,
        }
        squares = of(**options | squared).collect()["n"]
        return curve.with_columns(n=ratio(pl.col("n") ** 2, pl.lit(squares)).fill_null(0))

    def judged(
        self, families: Sequence[Family], confidence: float = CONFIDENCE
    ) -> list[pl.DataFrame]:
        """Judge the comparisons of one section, and mark those that are small."""
        tables = judged(families, self.options.min_size, self.biased, confidence)
        return [table.with_columns(is_small=self.is_small) for table in tables]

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
            return ["selection_rate", *(["impact_ratio"] if self.options.flag_is else [])]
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
    original: "Breakdown | None" = None  # A breakdown of other rows takes its reference from this.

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

    @cached_property
    def impact(self) -> pl.DataFrame:
        """Judge each cohort's impact ratio against four fifths. It compares the good outcome.

        With labels, `audit.decision` is always the flag, so an adverse flag is negated here.
        """
        audit = self.audit
        is_adverse = audit.has_labels and audit.options.flag_is == "adverse"
        lucky = ~audit.decision if is_adverse else audit.decision
        ratios = audit.gate(lucky, [f"impact_ratio>={FOUR_FIFTHS}"], by=self.keys)
        return audit.judged([ratios])[0]

    @cached_property
    def cohorts(self) -> pl.DataFrame:
        """Give a row per cohort with its sizes, and its rates or else its impact ratio."""
        if self.audit.has_labels:
            return self._plain(bm.rate_table, self.audit.frame, self.audit.decision)
        first = [*self.keys, "n", "n_missing"]
        ratios = self.call(bm.impact_ratios, self.audit.decision).select(*first, pl.exclude(first))
        return ratios.with_columns(
            pl.when(self.audit.options.has_intervals).then(pl.col("low", "high"))
        )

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
        rows, design = audit.counted
        tables = [
            bm.rate_intervals(rows, label, "flag", by=self.keys, metrics=metrics, **design)
            .drop("n_missing", "n_clusters")
            .collect()
            for label, metrics in audit.by_label(proportions)
        ]
        if audit.has_areas:
            tables.append(self._ranked.intervals().with_columns(pl.lit(True).alias(EVERYONE)))
        return pl.concat(tables, how="diagonal_relaxed").select(tables[0].columns)

    @cached_property
    def _ranked(self) -> RankedCohorts:
        self.audit.progress(f"Ranking the scores for {self.name}…")
        keys = [] if self.is_overall else self.keys  # Even a constant key slows a sort down.
        return RankedCohorts(self.audit.frame, keys, **self.audit.design)

    def gaps(self, metrics: Iterable[str], reference: Row) -> Family:
        """Compare each cohort with the `reference` on these rates, and perhaps on the AUC."""
        (rows, design), names, families = self.audit.counted, list(metrics), []
        if rates := [f"{name}_difference<=0" for name in names if name != "roc_auc"]:
            options = {"by": self.keys, "reference": reference, **design}
            families.append(of_the_gate(rows, "label", "flag", rates, **options))
        if "roc_auc" in names:
            families.append(self._ranked.gaps(reference))
        return together(families)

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
        if self.original:
            return self.original.reference
        chosen = self.audit.rows.references
        fit = pl.sum_horizontal(
            0, *(pl.col(k) == pl.lit(chosen[k]) for k in self.keys if k in chosen)
        )
        is_named = pl.all_horizontal(pl.col(self.keys).is_not_null())
        # Unsettled rows count too, so that adding `time` does not change the reference.
        sizes = self.cohorts
        if self.audit.unsettled:
            sizes = self._plain(bm.rate_table, self.audit.all_rows, self.audit.decision)
        return self._best(sizes, fit, is_named.cast(pl.Int8), pl.col("n"))

    @cached_property
    def highest(self) -> Row | None:
        """Pick the cohort whose selection rate the impact ratios are divided by."""
        if "impact_ratio" not in self.audit.metrics or self.is_overall:
            return None
        eligible = self.cohorts.filter(~pl.col("excluded"), pl.col("impact_ratio").is_not_null())
        return (
            self._best(eligible, pl.col("impact_ratio"), pl.col("n")) if eligible.height else None
        )

    def values(self, cohort: Row) -> Row:
        return {key: cohort[key] for key in self.keys}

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
