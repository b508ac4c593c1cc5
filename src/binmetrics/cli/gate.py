"""Run `check_limits` on all rows, each `--by` and their intersection, for `binmetrics check`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import click
import polars as pl

import binmetrics as bm
from binmetrics._core.arithmetic import reaches
from binmetrics._core.catalog import CATALOG
from binmetrics._report.dataset import Dataset
from binmetrics._report.names import ISOLATES, printable, shown
from binmetrics._report.render.words import count, word_list
from binmetrics._verdicts.limits import IS_ALONE, IS_REFERENCE, IS_SMALL, SPANS_LIMIT
from binmetrics._verdicts.requirements import Requirement
from binmetrics._verdicts.risk import CONFIDENCE, count_tests, shared_confidence
from binmetrics.cli.request import GateRequest, Refusal

_EVERYONE = "All rows"


def parsed(texts: Iterable[str], request: GateRequest) -> list[Requirement]:
    """Parse the requirements. A bad one is a usage error, raised before any file is read."""
    try:
        requirements = [Requirement.parse(text) for text in dict.fromkeys(texts)]
        for one in requirements:
            for is_lacking, option in [
                (one.needs_labels and not request.label, "--label"),
                (one.needs_scores and request.score is None, "--score"),
                (one.needs_flags and not request.has_decisions, "--threshold"),
                (one.needs_cohorts and not request.cohort_keys, "--by or --time"),
                (one.needs_previous and request.challenger is None, "--previous"),
                (not request.has_intervals, "--weight-kind frequency or sampling"),
            ]:
                if is_lacking:
                    raise one.lacks(option)
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    return requirements


def _named(keys: Sequence[str]) -> pl.Expr:
    """Join the values of the keys into a cohort's name, which is null if there are no keys."""
    values = [pl.col(key).cast(pl.String).fill_null("(missing)") for key in keys]
    return pl.concat_str(values, separator=" / ") if keys else pl.lit(None, pl.String)


@dataclass
class _Call:
    """This holds the arguments for one call of `check_limits`."""

    rows: Dataset
    request: GateRequest
    by: list[str]
    within: list[str]
    requirements: list[Requirement]

    def count_tests(self) -> int:
        frame, keys = self.rows.frame.lazy(), self.within + self.by
        cohorts = frame.group_by(keys).len().collect() if keys else pl.DataFrame([1])
        strata = cohorts.n_unique(self.within) if self.within else 1
        return count_tests(self.requirements, cohorts.height, strata)

    def _reference(self) -> dict[str, Any] | None:
        """Give the reference cohort, or None to let `check_limits` choose.

        If `--reference` fixes only some of the columns, we take the largest cohort that fits them.
        """
        chosen = {key: value for key, value in self.rows.references.items() if key in self.by}
        if len(chosen) in (0, len(self.by)):
            return chosen or None
        size = pl.col("weight").sum() if self.request.weight else pl.len()
        cohorts = self.rows.frame.group_by(self.by).agg(size=size).sort(self.by, nulls_last=True)
        fit = pl.sum_horizontal(pl.col(key) == pl.lit(value) for key, value in chosen.items())
        is_named = pl.all_horizontal(pl.col(self.by).is_not_null())
        best = cohorts.sort(fit, is_named, "size", descending=True, maintain_order=True)
        return best.select(self.by).row(0, named=True)

    def _verdicts(self, confidence: float) -> pl.DataFrame:
        request, frame = self.request, self.rows.frame
        label, weight, cluster, previous = (
            role if role in frame else None for role in ("label", "weight", "cluster", "challenger")
        )
        return bm.check_limits(
            frame,
            label,
            request.output,
            require=[one.text for one in self.requirements],
            threshold=request.threshold,
            by=self.by,
            within=self.within,
            reference=self._reference(),
            previous=previous,
            previous_threshold=request.challenger_threshold,
            flag_is=request.flag_is or "favourable",
            min_size=request.least_size,
            max_missing=request.max_missing,
            weight=weight,
            confidence=confidence,
            weight_kind=request.weight_kind,
            cluster=cluster,
        )

    def lines(self, confidence: float) -> pl.DataFrame:
        """Give the verdicts in the columns of `--format json`, plus `is_reference`."""
        names, reason = [self.rows.names[key] for key in self.by], pl.col("reason")
        verdicts = self._verdicts(confidence)
        alone = verdicts.filter(reason.eq_missing(IS_ALONE).all().over("requirement"))
        if alone.height:
            raise Refusal(
                f"--require {alone['requirement'][0]!r} compares cohorts, "
                f"and {' and '.join(names)!r} has only one."
            )
        cohort, is_reference = (
            _named(self.by),
            reason.str.starts_with(IS_REFERENCE).fill_null(False),
        )
        has_name = pl.all_horizontal(True, *(pl.col(key).is_not_null() for key in self.by))
        is_highest = (pl.col("metric") == "impact_ratio") & reaches(pl.col("value"), 1) & has_name
        base = cohort.filter(is_reference | is_highest).first() if self.by else cohort
        return verdicts.select(
            "requirement",
            status="verdict",
            slice=pl.lit(", ".join(names) or "all"),
            cohort=cohort.fill_null(_EVERYONE),
            reference=base.over("requirement", *self.within) if self.by else base,
            value="value",
            low="low",
            high="high",
            n="n",
            small=reason.eq_missing(IS_SMALL),
            reason=reason,
            within=_named(self.within),
            n_missing="n_missing",
            is_reference=is_reference,
        )


def judge(
    rows: Dataset, request: GateRequest, requirements: list[Requirement]
) -> tuple[pl.DataFrame, float]:
    """Give every verdict, and the confidence level that each interval needed.

    The level is raised so that all the tests together keep the usual risk of a false breach.
    """
    keys, within = request.cohort_keys, request.stratum_keys
    of_everyone = [one for one in requirements if not one.needs_cohorts]
    calls = [_Call(rows, request, [], [], of_everyone)] if of_everyone else []
    if of_everyone and within:
        calls.append(_Call(rows, request, [], within, of_everyone))
    calls += [_Call(rows, request, [key], within, requirements) for key in keys]
    if len(keys) > 1:
        calls.append(_Call(rows, request, keys, within, requirements))
    tests = [call.count_tests() for call in calls]
    verdicts = pl.concat(
        call.lines(shared_confidence(CONFIDENCE, sum(tests), own))
        for call, own in zip(calls, tests, strict=True)
    )
    if not verdicts["n"].sum() and verdicts["n_missing"].max() == rows.frame.height:
        raise Refusal(f"All {rows.frame.height:,} rows have a missing value.")
    order = pl.Enum(list(dict.fromkeys(one.text for one in requirements)))
    in_order = verdicts.sort(pl.col("requirement").cast(order), maintain_order=True)
    return in_order, shared_confidence(CONFIDENCE, sum(tests))


def assumptions(
    verdicts: pl.DataFrame, request: GateRequest, requirements: list[Requirement]
) -> Iterable[str]:
    references = verdicts.filter("is_reference")["cohort"].unique(maintain_order=True)
    if references.len() and not request.reference:
        largest = word_list(references.to_list())
        yield f"Gaps are from the largest cohort: {largest}. Name another with --reference."
    if request.flag_is is None and any(one.kind == "impact" for one in requirements):
        yield "impact_ratio takes a flag to be the good outcome. If not, add --flag-is adverse."


def _to_show(verdicts: pl.DataFrame, with_holding: bool) -> pl.DataFrame:
    return verdicts if with_holding else verdicts.filter(pl.col("status") != "holds")


def _line(row: dict[str, Any]) -> str:
    who = shown(row["cohort"]) + ("" if row["slice"] == "all" else f" ({shown(row['slice'])})")
    if row["within"] is not None:
        who += f" in {shown(row['within'])}"
    if row["reference"] not in (None, row["cohort"]):
        who += f" against {shown(row['reference'])}"
    figure = "undefined" if row["value"] is None else f"{row['value']:.4g}"
    if row["low"] is not None and row["low"] != row["high"]:
        high = "any" if row["high"] is None else f"{row['high']:.4g}"
        figure += f" ({row['low']:.4g} to {high})"
    metric = Requirement.parse(row["requirement"]).metric
    is_of_ranks = metric in ("roc_auc", "gini", "average_precision")
    noun = "of the rarer class" if is_of_ranks else CATALOG[metric].noun
    reason = "" if row["reason"] in (None, SPANS_LIMIT) else f". {row['reason']}"
    return (
        f"{row['status']:<9}{row['requirement']}  {who}: {figure}, "
        f"on {count(row['n'])} {noun}{reason}"
    )


def verdicts_as_text(verdicts: pl.DataFrame, confidence: float, with_holding: bool) -> str:
    """Write a line for each listed verdict, breaches first, and then count all the verdicts."""
    statuses = ["breached", "unsure", "holds"]
    in_order = _to_show(verdicts, with_holding).sort(
        pl.col("status").cast(pl.Enum(statuses)), maintain_order=True
    )
    counted = verdicts.filter(~pl.col("is_reference") | (pl.col("status") != "holds"))["status"]
    breached, unsure, holding = ((counted == one).sum() for one in statuses)
    # We show enough digits that the level never rounds to 100%.
    digits = max(6, 1 - math.floor(math.log10(1 - confidence)))
    total = (
        f"{breached} breached, {unsure} unsure, {holding} holding, "
        f"by intervals of {100 * confidence:.{digits}g}%."
    )
    return "".join(
        f"{printable(line, keep=ISOLATES)}\n" for line in [*map(_line, in_order.to_dicts()), total]
    )


def verdicts_as_json(verdicts: pl.DataFrame, with_holding: bool) -> str:
    return printable(_to_show(verdicts, with_holding).drop("is_reference").write_json()) + "\n"
