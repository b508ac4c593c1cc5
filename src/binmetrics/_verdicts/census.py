"""The rows of each cohort, counted once: what the rates need, and what is missing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from binmetrics._cohorts.reference import with_reference
from binmetrics._core import inputs
from binmetrics._core.arithmetic import ratio
from binmetrics._core.catalog import CATALOG
from binmetrics._core.checks import NO_PROBLEM, Checked, passes
from binmetrics._core.counts import Counts
from binmetrics._core.table import Table, aggregate, joined, ordered, over
from binmetrics._inference.formulas import Uncertainty
from binmetrics._verdicts.requirements import Requirement


def _flag(table: Table[Any], name: str, cut: str, needed_by: Sequence[Requirement]) -> Checked:
    """Check a model's decisions.

    If no requirement needs them, note only which rows have a value.
    """
    column, threshold = table.inputs[name], table.inputs[cut]
    if not needed_by:
        return Checked(pl.when(pl.col(column).is_not_null()).then(True), NO_PROBLEM)
    if threshold is None:
        hint = f" If it holds scores, the requirement {needed_by[0].text!r} needs a {cut}."
        return inputs.label(column, name, hint=hint)
    return inputs.prediction(column, threshold, name, cut)


@dataclass
class Census:
    """The counts of a table's rows by cohort, label and decision, shared by all requirements."""

    table: Table[Any]
    requirements: Sequence[Requirement]
    reference: object
    uncertainty: Uncertainty

    @cached_property
    def _counted(self) -> pl.DataFrame:
        table, flagging = self.table, [one for one in self.requirements if one.needs_flags]
        flag = _flag(table, "y_pred", "threshold", flagging)
        changes = [one for one in flagging if one.needs_previous]
        old = _flag(table, "previous", "previous_threshold", changes)
        both = Checked(flag.value, pl.coalesce(flag.problem, old.problem))
        rows = inputs.Rows.of("y_true", both, table.inputs["weight"])
        columns = [rows.label.alias("label"), flag.value.alias("flag")]
        if any(one.needs_previous for one in self.requirements):
            columns.append(old.value.alias("old_flag"))
        if self.uncertainty.is_clustered:
            columns.append(pl.col("cluster"))
        copies = pl.len().cast(pl.Int64)
        if rows.weight is None:
            cells = table.per_cell(columns, rows.problem, pl.lit(True), copies=copies)
            return cells.with_columns(w="copies").collect()
        if self.uncertainty.is_sampled:
            table.frame.select(passes(rows.problem)).collect()
            return table.frame.select(*table.keys, *columns, w=rows.weight, copies=1).collect()
        columns.append(rows.weight.is_not_null().alias("has_weight"))
        cells = table.per_cell(
            columns, rows.problem, pl.lit(True), copies=copies, w=rows.weight.sum()
        )
        return cells.with_columns(w=pl.when("has_weight").then("w")).collect()

    @cached_property
    def cohorts(self) -> pl.DataFrame:
        """List each cohort's keys, `id` and `stratum`.

        Empty data has one cohort, with null keys.
        """
        keys = self.table.keys
        found = self._counted.select(keys).unique() if keys else pl.DataFrame({"all": [True]})
        listed = ordered((found if found.height else found.clear(1)).lazy(), keys)
        numbered = listed.with_columns(id=pl.int_range(1, pl.len() + 1))
        return numbered.with_columns(stratum=over(pl.col("id").min(), self.table.within)).collect()

    def numbered(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        return joined(frame, self.cohorts.lazy(), self.table.keys)

    @cached_property
    def cells(self) -> pl.DataFrame:
        """Count a cohort's rows by `label`, `flag` and `old_flag`, as `copies` that weigh `w`.

        Sampling weights cannot be added up, so with those each row stays a cell of its own.
        """
        return self.numbered(self._counted.lazy()).collect()

    @cached_property
    def _pooled(self) -> pl.DataFrame:
        """Sum the cells over their clusters."""
        kinds = pl.selectors.by_name("id", "label", "flag", "old_flag", require_all=False)
        pooled = self.cells.group_by(kinds, has_weight=pl.col("w").is_not_null())
        return pooled.agg(pl.col("copies").sum().cast(pl.Int64), pl.col("w").sum())

    def of(self, requirement: Requirement) -> pl.LazyFrame:
        """Give each cohort's `n_missing`, `left_out` share, `whole` weight and `is_reference`."""
        label, flag, w, copies = map(pl.col, ("label", "flag", "w", "copies"))
        has_inputs = pl.lit(True) if requirement.kind == "drift" else flag.is_not_null()
        if requirement.needs_labels or requirement.kind == "missing":
            has_inputs &= label.is_not_null()
        if requirement.needs_previous:
            has_inputs &= pl.col("old_flag").is_not_null()

        def kept(among: pl.Expr) -> pl.Expr:
            """Give the share of these rows that has all inputs.

            A null weight counts as an average one.
            """
            weighed = ratio((copies * among * pl.col("has_weight")).sum(), (copies * among).sum())
            return weighed * ratio((w * among * has_inputs).sum(), (w * among).sum()).fill_null(1)

        # Missing positives hide among many negatives, so each class that counts is looked at too.
        classes = {"tpr": [label], "fnr": [label], "fpr": [~label], "tnr": [~label]}
        parts = classes.get(requirement.metric, [label, ~label]) if requirement.needs_labels else []
        everyone = copies.is_not_null()
        counts = Counts(*((w * cell * has_inputs).sum() for cell in Counts.cells(label, flag)))
        if requirement.kind == "area_gap":
            has_figure = (counts.positives > 0) & (counts.negatives > 0)
        elif requirement.needs_labels:
            has_figure = CATALOG[requirement.metric].size(counts) > 0
        else:
            has_figure = (w * has_inputs).sum() > 0
        totals = aggregate(
            self._pooled.lazy(),
            ["id"],
            n_missing=(copies * ~(has_inputs & pl.col("has_weight"))).sum(),
            left_out=(1 - pl.min_horizontal(map(kept, [everyone, *parts]))).round(12),
            whole=w.sum(),
            size=(w * has_inputs).sum(),
            has_figure=has_figure,
        )
        cohorts = joined(self.cohorts.lazy(), totals, ["id"]).with_columns(
            pl.col("n_missing", "whole", "size").fill_null(0), pl.col("has_figure").fill_null(False)
        )
        if not requirement.needs_reference or self._counted.is_empty():
            return cohorts.with_columns(is_reference=False)
        return self._with_reference(cohorts)

    def _with_reference(self, cohorts: pl.LazyFrame) -> pl.LazyFrame:
        """Mark the reference, which by default is the largest cohort.

        A cohort that has the figure is preferred, and then one whose keys are not null.
        """
        table = replace(self.table, frame=cohorts)
        is_named = pl.all_horizontal(pl.col(table.by).is_not_null())
        has_figure = pl.col("has_figure").any().over(table.by)
        preference = pl.when(has_figure).then(2).otherwise(0) + is_named
        size = pl.when(preference == preference.max()).then("size").otherwise(0)
        ranked = cohorts.with_columns(size=size)
        return with_reference(table, ranked, self.reference, pl.col("size"))
