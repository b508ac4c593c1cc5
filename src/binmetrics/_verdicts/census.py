"""The rows of each cohort, counted once: what the rates need, and what is missing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl
import polars.selectors as cs

from binmetrics._cohorts.reference import is_named_by
from binmetrics._core import inputs
from binmetrics._core.arithmetic import ratio
from binmetrics._core.catalog import CATALOG
from binmetrics._core.checks import NO_PROBLEM, Checked, first_problem, passes
from binmetrics._core.counts import Counts
from binmetrics._core.identities import IDENTITY, as_cluster, for_totals, has_identities
from binmetrics._core.table import Table, joined, ordered, over
from binmetrics._inference.formulas import Uncertainty
from binmetrics._verdicts.requirements import Requirement

EVERYONE = 0  # This is the id of all rows together. The cohorts are numbered from 1.
_LABEL, _FLAG, _OLD_FLAG, _W = map(pl.col, ("label", "flag", "old_flag", "w"))


def _flag(column: str, threshold: Any, argument: str, needed_by: Sequence[Requirement]) -> Checked:
    """Check a model's decisions.

    If there is no threshold and no requirement needs them, note only which rows have a value.
    """
    if threshold is not None:
        return inputs.prediction(column, threshold, column, argument)
    if not needed_by:
        return Checked(pl.when(pl.col(column).is_not_null()).then(True), NO_PROBLEM)
    hint = f" If it holds scores, the requirement {needed_by[0].text!r} needs a {argument}."
    return inputs.label(column, column, hint=hint)


def _has_inputs(requirement: Requirement) -> pl.Expr:
    """Tell whether a cell has all that a figure needs. To drift, a null score is a value too."""
    has_inputs = _FLAG.is_not_null() | (requirement.kind == "drift")
    if requirement.needs("labels") or requirement.kind == "missing":
        has_inputs &= _LABEL.is_not_null()
    return has_inputs & _OLD_FLAG.is_not_null() if requirement.needs_previous else has_inputs


def _groups(requirement: Requirement) -> list[pl.Expr]:
    """List the groups of cells that a figure draws on, beginning with all of them.

    Each is looked at alone, as a few missing positives or flagged rows would hide among the rest.
    """
    groups = [pl.col("copies").is_not_null()]
    if not requirement.needs("labels"):
        return groups
    size = CATALOG[requirement.metric].size(Counts.read()).meta.root_names()
    for group, cells in [
        (_LABEL, {"tp", "fn"}),
        (~_LABEL, {"fp", "tn"}),
        (_FLAG, {"tp", "fp"}),
        (~_FLAG, {"fn", "tn"}),
    ]:
        if cells.intersection(size) or requirement.prevalence:
            groups.append(group)
    return [*groups, _OLD_FLAG, ~_OLD_FLAG] if requirement.needs_old_flags else groups


def _with_errors(requirement: Requirement) -> pl.Expr:
    """Aggregate a rate, or its change, with each labelled row that lacks a flag as an error."""
    metric = CATALOG[requirement.metric]
    if not (metric.formula and requirement.needs("labels")):
        return pl.lit(None, pl.Float64)
    is_paired = _OLD_FLAG.is_not_null() if requirement.needs_previous else pl.lit(True)

    def rate(flag: pl.Expr) -> pl.Expr:
        cells = Counts.cells(_LABEL, flag)
        counts = Counts(*((_W * (cell & is_paired)).sum() for cell in cells))
        return metric.of(counts, requirement.prevalence)

    own = rate(_FLAG.fill_null(~_LABEL))
    return own - rate(_OLD_FLAG) if requirement.needs_previous else own


@dataclass
class Census:
    """The counts of a table's rows by cohort, label and decision, shared by all requirements."""

    table: Table[Any]
    requirements: Sequence[Requirement]
    reference: object
    uncertainty: Uncertainty
    judges_everyone: bool = True  # If false, only cohorts are judged, and not all rows together.

    def _old_flag(self) -> Checked:
        """Check the previous model's decisions, which by default come from the same threshold."""
        given = self.table.inputs
        changes = [one for one in self.requirements if one.needs_old_flags]
        threshold, own = given["threshold"], given["previous_threshold"]
        if not changes:
            return _flag("previous", None, "previous_threshold", changes)
        is_boolean = self.table.frame.collect_schema()["previous"] == pl.Boolean
        if own is not None or threshold is None or is_boolean:
            return _flag("previous", own, "previous_threshold", changes)
        old = _flag("previous", threshold, "previous_threshold", changes)
        unlike = inputs.unlike_scales("y_pred", "previous", "previous_threshold")
        return Checked(old.value, first_problem(old.problem, unlike))

    @cached_property
    def _counted(self) -> pl.DataFrame:
        table, flagging = self.table, [one for one in self.requirements if one.needs("flags")]
        # A threshold also tells the flagged rows from the others, where labels are missing.
        uses_threshold = flagging or table.frame.collect_schema()["y_pred"].is_numeric()
        threshold = table.inputs["threshold"] if uses_threshold else None
        flag = _flag("y_pred", threshold, "threshold", flagging)
        columns = [flag.value.alias("flag")]
        if any(one.needs_previous for one in self.requirements):
            old = self._old_flag()
            columns.append(old.value.alias("old_flag"))
            flag = Checked(flag.value, first_problem(flag.problem, old.problem))
        rows = inputs.Rows.of("y_true", flag, table.inputs["weight"])
        columns.append(rows.label.alias("label"))
        if not has_identities(table.frame):
            clusters = [pl.col("cluster")] * self.uncertainty.is_clustered
            return self._merged(rows, columns + clusters).collect()
        # Polars groups by a bare value three times as fast as by a struct.
        cells = self._merged(rows, [*columns, IDENTITY])
        return cells.with_columns(cluster=as_cluster(pl.col("cluster"))).collect()

    def _merged(self, rows: inputs.Rows, columns: list[pl.Expr]) -> pl.LazyFrame:
        table, copies = self.table, pl.len().cast(pl.Int64)
        if rows.weight is None:
            cells = table.per_cell(columns, rows.problem, pl.lit(True), copies=copies)
            return cells.with_columns(w="copies")
        if self.uncertainty.is_sampled:
            table.frame.select(passes(rows.problem)).collect()
            return table.frame.select(*table.keys, *columns, w=rows.weight, copies=1)
        columns = [*columns, rows.weight.is_not_null().alias("has_weight")]
        cells = table.per_cell(
            columns, rows.problem, pl.lit(True), copies=copies, w=rows.weight.sum()
        )
        return cells.with_columns(w=pl.when("has_weight").then("w"))

    def _is_reference(self, cohorts: pl.DataFrame) -> pl.Expr:
        compared = [one for one in self.requirements if one.needs_reference]
        if not compared:
            return pl.lit(False)
        table = self.table
        if self.reference is None:
            names = cohorts.select(pl.col(table.by[0]).unique().drop_nulls().sort()).to_series()
            if len(table.by) > 1:
                raise compared[0].lacks_reference(names, "a reference, with a value for each of by")
            raise compared[0].lacks_reference(names, "a reference")
        return is_named_by(replace(table, frame=cohorts.lazy()), self.reference)

    @cached_property
    def cohorts(self) -> pl.DataFrame:
        """List each cohort's keys, `id`, `stratum` and `is_reference`. A call may have none."""
        keys = self.table.keys
        found = ordered(self._counted.lazy().select(keys).unique(), keys).collect()
        numbered = found.with_columns(id=pl.int_range(1, pl.len() + 1))
        return numbered.with_columns(
            stratum=over(pl.col("id").min(), self.table.within),
            is_reference=self._is_reference(found),
        )

    def numbered(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        if not self.table.keys:
            return frame.with_columns(id=pl.lit(EVERYONE, pl.Int64), stratum=EVERYONE)
        return joined(frame, self.cohorts.lazy(), self.table.keys)

    def adds_everyone(self, requirement: Requirement) -> bool:
        return bool(self.table.keys) and self.judges_everyone and not requirement.needs_cohorts

    def with_everyone(self, numbered: pl.LazyFrame, requirement: Requirement) -> pl.LazyFrame:
        """Repeat the cohorts' rows under the id of all rows, if the requirement judges those."""
        if not self.adds_everyone(requirement):
            return numbered
        both = pl.concat_list(pl.lit(EVERYONE, pl.Int64), "id")
        return numbered.with_columns(id=both).explode("id", empty_as_null=False)

    @cached_property
    def cells(self) -> pl.DataFrame:
        """Count a cohort's rows by `label`, `flag` and `old_flag`, as `copies` that weigh `w`.

        Sampling weights cannot be added up, so with those each row stays a cell of its own.
        """
        return self.numbered(self._counted.lazy()).collect()

    @cached_property
    def _pooled(self) -> pl.DataFrame:
        """Sum the cells over their clusters."""
        kinds = cs.by_name("id", "label", "flag", "old_flag", require_all=False)
        pooled = for_totals(self.cells.lazy()).group_by(kinds, has_weight=_W.is_not_null())
        return pooled.agg(pl.col("copies").sum().cast(pl.Int64), _W.sum()).collect()

    def _judged(self, requirement: Requirement) -> pl.DataFrame:
        """List those whom a requirement judges. A gap on empty data gets one line, to fail on."""
        blank = self.cohorts.clear(1).with_columns(is_reference=False)
        if self.judges_everyone and not requirement.needs_cohorts:
            everyone = blank.with_columns(pl.col("id", "stratum").fill_null(EVERYONE))
            return pl.concat([everyone, self.cohorts.with_columns(is_reference=False)])
        if self.cohorts.is_empty():
            return blank.with_columns(pl.col("id", "stratum").fill_null(1))
        return self.cohorts.with_columns(pl.col("is_reference") & requirement.needs_reference)

    def of(self, requirement: Requirement) -> pl.LazyFrame:
        """Give a line for each cohort that a requirement judges, with what it lacks.

        `losses` lists, for each group that the figure draws on, the `share` that is left out and
        the group's `size`. The first is that of all its rows.
        """
        copies, has_weight = pl.col("copies"), pl.col("has_weight")
        has_inputs = _has_inputs(requirement)

        def loss(group: pl.Expr) -> pl.Expr:
            """A row whose weight is null is taken to weigh as much as the others."""
            rows, whole = (copies * group).sum(), (_W * group).sum()
            weighed = ratio((copies * group * has_weight).sum(), rows)
            kept = weighed * ratio((_W * group * has_inputs).sum(), whole).fill_null(1)
            size = rows if self.uncertainty.is_sampled else ratio(whole, weighed).fill_null(rows)
            return pl.struct(share=(1 - kept).round(12), size=size.cast(pl.Float64))

        is_weighed = _W > 0
        totals = (
            self.with_everyone(self._pooled.lazy(), requirement)
            .group_by("id")
            .agg(
                n_missing=(copies * ~(has_inputs & has_weight)).sum(),
                losses=pl.concat_list(map(loss, _groups(requirement))),
                whole=_W.sum(),
                has_scores=(_FLAG.is_not_null() & is_weighed).any(),
                has_unpredicted=(_LABEL.is_not_null() & _FLAG.is_null() & is_weighed).any(),
                with_errors=_with_errors(requirement),
            )
        )
        return joined(self._judged(requirement).lazy(), totals, ["id"]).with_columns(
            pl.col("n_missing", "whole").fill_null(0)
        )
