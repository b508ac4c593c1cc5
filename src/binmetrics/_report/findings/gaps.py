"""Find the gaps between cohorts that chance does not explain, and who is worse off in each."""

import math
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import polars as pl

from binmetrics._report.findings.audit import Audit, Breakdown, BreakdownTable, Row
from binmetrics._verdicts.comparisons import Family, together
from binmetrics._verdicts.risk import CONFIDENCE, shared_confidence

_ORDER_DECIMALS = 9  # Figures are rounded before sorting, so that float noise decides no order.


def measures(audit: Audit) -> dict[str, int]:
    """List the metrics on which cohorts are compared, the most important first.

    Each maps to 1 if a higher value is worse for a cohort, and to -1 if it is better. A missed flag
    helps a person if flags harm, and a wrong flag helps if flags help.
    """
    if not audit.has_labels:
        return {"selection_rate": -1}
    errors = {
        None: {"fpr": 1, "fnr": 1},
        "adverse": {"fpr": 1, "fnr": -1},
        "favourable": {"fnr": 1, "fpr": -1},
    }[audit.options.flag_is]
    rates = errors | {"ppv": -1} if audit.options.has_decisions else {}
    return rates | {"roc_auc": -1} if audit.has_areas else rates


@dataclass(frozen=True)
class Gap:
    part: Breakdown
    metric: str
    worse: Row  # Both `worse` and `better` are rows of the breakdown's `intervals`.
    better: Row
    at_least: float  # This is the smallest size of the gap that its interval allows.

    @property
    def identity(self) -> tuple[object, ...]:
        """Identify the gap by its metric and its worse cohort, whichever cohort is the better."""
        return (*self.part.keys, self.metric, self.part.key(self.worse))

    @property
    def sign(self) -> int:
        """Give 1 if a higher value of the metric is worse for a cohort, and otherwise -1."""
        return measures(self.part.audit)[self.metric]


def _with_best(part: Breakdown) -> Family | None:
    """Compare with the best cohort on each metric: the one whose interval has the best worst case.

    Any cohort could have been the best, so every pair counts as a test. Beside a reference, this
    only adds the gaps that a middling or small one hides, so we skip it where no intervals part.
    """
    audit, families = part.audit, []
    for metric, sign in measures(audit).items():
        # The sign turns each interval so that higher is always worse.
        limits = sign * pl.col("low"), sign * pl.col("high")
        harms = part.intervals.filter(metric=metric).select(
            *part.keys, least=pl.min_horizontal(limits), most=pl.max_horizontal(limits)
        )
        is_excluded = part.intervals.filter(metric=metric)["n"] < (audit.options.min_size or 0)
        best = harms.sort(is_excluded, "most", nulls_last=True, maintain_order=True).row(
            0, named=True
        )
        could_differ = best["most"] is not None and (harms["least"] > best["most"]).any()
        is_new = could_differ and part.key(best) != part.key(part.reference)
        if is_new or not part.has_reference:
            families.append(part.gaps([metric], part.values(best)))
    tests = math.comb(part.cohorts.height, 2) * len(measures(audit))
    return together(families)._replace(tests=tests) if families else None


class Compared(NamedTuple):
    """These are a breakdown's comparisons with its reference, and then with its best cohorts."""

    part: Breakdown
    tables: list[pl.DataFrame]

    @property
    def first(self) -> BreakdownTable:
        return BreakdownTable(self.part, self.tables[0])


def comparisons(audit: Audit) -> list[Compared]:
    """Compare the cohorts of each breakdown. The breakdowns share the risk equally."""
    parts = [part for part in audit.breakdowns[1:] if part.cohorts.height > 1]
    planned = []
    for part in parts:
        families = []
        if part.has_reference:
            families.append(part.gaps(measures(audit), part.reference))
        has_others = part.cohorts.height > 2 or not part.has_reference
        if has_others and (best := _with_best(part)):
            families.append(best)
        # A comparison that was skipped keeps its share, as it was skipped by looking at the rows.
        shares = len(parts) * (part.has_reference + has_others)
        tables = audit.judged(families, shared_confidence(CONFIDENCE, shares, len(families)))
        planned.append(Compared(part, tables))
    return planned


def _gaps(part: Breakdown, table: pl.DataFrame) -> Iterator[tuple[Gap, bool]]:
    """Yield each gap that is beyond chance, and whether it is the reference that is worse off."""
    bases = table.filter("is_reference").rows_by_key("metric", named=True, unique=True)
    for row in table.filter(result="differs").to_dicts():
        metric = row["metric"]
        own, base = (part.estimate(cohort, metric) for cohort in (row, bases[metric]))
        base_is_worse = row["value"] * measures(part.audit)[metric] < 0
        worse, better = (base, own) if base_is_worse else (own, base)
        yield Gap(part, metric, worse, better, max(row["low"], -row["high"])), base_is_worse


def _adds_nothing(gap: Gap, known: Container[object]) -> bool:
    """Tell whether a large enough reference already shows how a gap's worse cohort stands.

    It does if that cohort has a gap on this metric, or does at least as well as the reference.
    """
    reference = gap.part.estimate(gap.part.reference, gap.metric)
    if reference["is_small"] or reference["value"] is None:
        return False
    return gap.identity in known or gap.sign * (gap.worse["value"] - reference["value"]) <= 0


def distinct_gaps(compared: list[Compared]) -> list[Gap]:
    """Collect the gaps of all comparisons, once for each metric and pair of cohorts."""
    by_identity: dict[tuple[object, ...], dict[object, Gap]] = {}
    for part, (first, *with_best) in compared:
        gaps = [gap for gap, _ in _gaps(part, first)]
        known = {gap.identity for gap in gaps}
        for gap, base_is_worse in (one for table in with_best for one in _gaps(part, table)):
            if not (part.audit.has_labels and (base_is_worse or _adds_nothing(gap, known))):
                gaps.append(gap)
        for gap in gaps:
            by_identity.setdefault(gap.identity, {})[part.key(gap.better)] = gap
    return [gap for by_better in by_identity.values() for gap in by_better.values()]


def is_caused_by(gap: Gap, calm: Audit) -> bool:
    """Tell whether a gap comes from the periods that `calm` leaves out.

    Without them it must be surely smaller, and under half as wide. Fewer rows alone do not
    make it so.
    """
    part = gap.part
    family = calm.gaps([gap.metric], by=part.keys, reference=part.values(gap.better))
    (table,) = calm.judged([family._replace(tests=1)])
    left = next(row for row in table.to_dicts() if part.key(row) == part.key(gap.worse))
    whole = gap.worse["value"] - gap.better["value"]
    if left["low"] is None or left["low"] <= whole <= left["high"]:
        return False
    return bool(left["value"] / whole < 1 / 2)


def _repeats(gap: Gap, parent: Gap) -> bool:
    """Tell whether a gap in an intersection only repeats the `parent` gap of a single column.

    It does if its worse cohort lies inside the parent's worse cohort, its better cohort lies
    outside, and its interval does not show it to be even worse off than the parent.
    """
    (key,) = parent.part.keys
    if gap.metric != parent.metric:
        return False
    if gap.worse[key] != parent.worse[key] or gap.better[key] == parent.worse[key]:
        return False
    is_surely_worse = all(
        limit is not None and gap.sign * (limit - parent.worse["value"]) > 0
        for limit in (gap.worse["low"], gap.worse["high"])
    )
    return not is_surely_worse


@dataclass
class Disadvantage:
    """A disadvantage gathers all the gaps in which one cohort is worse off."""

    gaps: list[Gap]  # The most important gap comes first.
    repeats: list[Gap]  # These gaps show the same thing again in the cohort's intersections.

    @property
    def by_measure(self) -> list[list[Gap]]:
        return [list(gaps) for _, gaps in groupby(self.gaps, lambda gap: gap.metric)]


class _Priority(NamedTuple):
    """Gaps are told in the rising order of these fields, so each breaks ties in those above it."""

    n_columns: int
    metric_rank: int
    minus_widest_gap: float  # This is the widest gap of the same breakdown and metric.
    minus_harm: float
    minus_own_gap: float


def _most_important_first(gaps: list[Gap]) -> list[Gap]:
    widest: dict[tuple[str, str], float] = {}
    for gap in gaps:
        family = gap.part.name, gap.metric
        widest[family] = max(widest.get(family, 0), gap.at_least)

    def priority(gap: Gap) -> _Priority:
        return _Priority(
            n_columns=len(gap.part.keys),
            metric_rank=list(measures(gap.part.audit)).index(gap.metric),
            minus_widest_gap=-round(widest[gap.part.name, gap.metric], _ORDER_DECIMALS),
            minus_harm=-round(gap.sign * gap.worse["value"], _ORDER_DECIMALS),
            minus_own_gap=-gap.at_least,
        )

    return sorted(gaps, key=priority)


def _repeated_by(gap: Gap, found: dict[tuple[object, ...], Disadvantage]) -> Disadvantage | None:
    """Find the disadvantage of a single column that a gap in an intersection repeats, if any."""
    if len(gap.part.keys) == 1:
        return None
    for key in gap.part.keys:
        parent = found.get((key, gap.worse[key]))
        if parent and any(_repeats(gap, own) for own in parent.gaps):
            return parent
    return None


def disadvantages(gaps: list[Gap]) -> list[Disadvantage]:
    """Group the gaps by the cohort that is worse off, with the most important group first."""
    found: dict[tuple[object, ...], Disadvantage] = {}
    for gap in _most_important_first(gaps):
        if parent := _repeated_by(gap, found):
            parent.repeats.append(gap)
        else:
            cohort = (*gap.part.keys, *gap.part.key(gap.worse))
            found.setdefault(cohort, Disadvantage(gaps=[], repeats=[])).gaps.append(gap)
    return list(found.values())
