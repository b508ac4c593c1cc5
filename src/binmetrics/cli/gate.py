"""Run `check_limits` on each `--by` column and their intersection, for `binmetrics check`."""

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
from binmetrics._report.render.words import count
from binmetrics._verdicts.requirements import Requirement
from binmetrics._verdicts.risk import CONFIDENCE, count_tests, shared_confidence
from binmetrics.cli.request import GateRequest, Refusal

_EVERYONE = "All rows"


def parsed(texts: Iterable[str], request: GateRequest) -> list[Requirement]:
    """Parse the requirements. A bad one is a usage error, raised before any file is read."""
    try:
        requirements = [
            Requirement.parse(text).under(request.prevalence, bool(request.pair))
            for text in dict.fromkeys(texts)
        ]
        for one in requirements:
            for is_lacking, option in [
                (one.needs("labels") and not request.label, "--label"),
                (one.needs("scores", "probabilities") and request.score is None, "--score"),
                (one.needs("flags") and not request.has_decisions, "--threshold"),
                (one.needs_cohorts and not request.cohort_keys, "--by or --time"),
                (one.needs_previous and request.challenger is None, "--previous"),
                (one.needs("max_fpr") and request.max_fpr is None, "--max-fpr"),
                (one.kind == "impact" and not request.flag_is, "--flag-is adverse or favourable"),
                (not request.has_intervals, "--weight-kind frequency, sampling or amount"),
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


def _are(values: dict[str, Any]) -> pl.Expr:
    return pl.all_horizontal(True, *(pl.col(key) == pl.lit(one) for key, one in values.items()))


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
        cohorts = frame.select(keys).unique().collect()
        strata = cohorts.n_unique(self.within) if self.within else 1
        return count_tests(self.requirements, cohorts.height, strata)

    @property
    def _reference(self) -> dict[str, Any]:
        return {key: value for key, value in self.rows.references.items() if key in self.by}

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
            reference=self._reference,
            previous=previous,
            previous_threshold=request.challenger_threshold,
            flag_is=request.flag_is,
            min_size=request.min_size,
            max_missing=request.max_missing,
            weight=weight,
            confidence=confidence,
            weight_kind=request.weight_kind,
            cluster=cluster,
            strict=request.strict,
            max_fpr=request.max_fpr,
            prevalence=request.prevalence,
            pair=request.pair and list(request.identities),
        )

    def lines(self, confidence: float) -> pl.DataFrame:
        """Give the verdicts in the columns of `--format json`."""
        names, cohort = [self.rows.names[key] for key in self.by], _named(self.by)
        compared = [one.text for one in self.requirements if one.needs_reference]
        is_reference = pl.col("requirement").is_in(compared) & _are(self._reference)
        has_name = pl.all_horizontal(True, *(pl.col(key).is_not_null() for key in self.by))
        is_highest = (pl.col("metric") == "impact_ratio") & reaches(pl.col("value"), 1) & has_name
        base = cohort.filter(is_reference | is_highest).first() if self.by else cohort
        when_keyed = pl.when(~pl.col("is_overall"))
        return self._verdicts(confidence).select(
            "requirement",
            status="verdict",
            slice=when_keyed.then(pl.lit(", ".join(names) or "all")).otherwise(pl.lit("all")),
            cohort=when_keyed.then(cohort).fill_null(_EVERYONE),
            reference=base.over("requirement", *self.within) if self.by else base,
            value="value",
            low="low",
            high="high",
            n="n",
            small=pl.col("cause").eq_missing("few_rows"),
            reason="reason",
            within=when_keyed.then(_named(self.within)),
            n_missing="n_missing",
            cause="cause",
            passes="passes",
            is_overall="is_overall",
        )


def _check_references(rows: Dataset, keys: list[str], asking: Requirement) -> None:
    for key in keys:
        if key not in rows.references:
            cohorts = rows.frame[key].unique().drop_nulls().sort()
            error = asking.lacks_reference(cohorts, f"--reference {rows.names[key]}=VALUE")
            raise click.UsageError(str(error))
    if not rows.frame.select(_are(rows.references).any()).item():
        listed = " and ".join(f"{rows.names[key]}={rows.references[key]}" for key in keys)
        raise Refusal(f"No row has {listed}, so the intersections have no reference.")


def judge(
    rows: Dataset, request: GateRequest, requirements: list[Requirement]
) -> tuple[pl.DataFrame, float]:
    """Give every verdict, and the confidence level that each interval needed.

    The level is raised so that all the tests together keep the usual risk of a false breach.
    """
    keys, within = request.cohort_keys, request.stratum_keys
    if asking := [one for one in requirements if one.needs_reference]:
        _check_references(rows, keys, asking[0])
    if any(one.needs_old_flags for one in requirements):
        rows.check_shared_threshold(request)
    plain = [one for one in requirements if not one.needs_cohorts]
    calls = [_Call(rows, request, [], within, plain)] if plain and (within or not keys) else []
    calls += [_Call(rows, request, [key], within, requirements) for key in keys]
    if len(keys) > 1:
        calls.append(_Call(rows, request, keys, within, requirements))
    # Every call judges all rows, and only the first one's verdicts on them are kept and counted.
    tests = [call.count_tests() for call in calls]
    total = sum(tests) - (len(calls) - 1) * count_tests(plain, cohorts=0, strata=0)
    first, *others = (
        call.lines(shared_confidence(CONFIDENCE, total, own))
        for call, own in zip(calls, tests, strict=True)
    )
    verdicts = pl.concat([first, *(lines.filter(~pl.col("is_overall")) for lines in others)])
    order = pl.Enum(list(dict.fromkeys(one.text for one in requirements)))
    in_order = verdicts.sort(pl.col("requirement").cast(order), maintain_order=True)
    return in_order.drop("is_overall"), shared_confidence(CONFIDENCE, total)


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
    noun = CATALOG[metric].noun
    is_plain = row["reason"] is None or (row["cause"] == "chance" and row["passes"])
    reason = "" if is_plain else f". {row['reason']}"
    return (
        f"{row['status']:<9}{row['requirement']}  {who}: {figure}, "
        f"on {count(row['n'])} {noun}{reason}"
    )


def verdicts_as_text(verdicts: pl.DataFrame, confidence: float, with_holding: bool) -> str:
    """Say whether all pass. List those that do not, then the others, and count them all."""
    statuses = ["breached", "unsure", "holds"]
    listed = _to_show(verdicts, with_holding).sort(
        pl.col("status").cast(pl.Enum(statuses)), maintain_order=True
    )
    failing, passing = (list(map(_line, listed.filter(passes=p).to_dicts())) for p in (False, True))
    lines = ["FAIL", *failing] if failing else ["PASS"]
    if passing:
        lines += ["These pass:", *passing]
    counted = verdicts.filter(pl.col("cause").ne_missing("reference"))["status"]
    breached, unsure, holding = ((counted == one).sum() for one in statuses)
    # We show enough digits that the level never rounds to 100%.
    digits = max(6, 1 - math.floor(math.log10(1 - confidence)))
    total = (
        f"{breached} breached, {unsure} unsure, {holding} holding, "
        f"by intervals of {100 * confidence:.{digits}g}%."
    )
    return "".join(f"{printable(line, keep=ISOLATES)}\n" for line in [*lines, total])


def verdicts_as_json(verdicts: pl.DataFrame, with_holding: bool) -> str:
    return printable(_to_show(verdicts, with_holding).write_json()) + "\n"
