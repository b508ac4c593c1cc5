"""Find the gaps between cohorts that chance does not explain, and who is worse off in each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import polars as pl

import binmetrics as bm
from binmetrics._core.arithmetic import ROUNDING, reaches
from binmetrics._report.findings.audit import Audit, Breakdown, Row, level

# At a high confidence level, an interval that rests on fewer events than this is unreliable.
_FEWEST_EVENTS = 5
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


def has_events(is_higher: pl.Expr) -> pl.Expr:
    """Tell whether a proportion has enough events to call it high, or non-events to call it low."""
    share = pl.when(is_higher).then("value").otherwise(1 - pl.col("value"))
    return reaches(pl.col("n") * share, _FEWEST_EVENTS)


@dataclass(frozen=True)
class Gap:
    part: Breakdown
    metric: str
    worse: Row  # Both `worse` and `better` are rows of the breakdown's `intervals`.
    better: Row
    at_least: float  # This is the smallest size of the gap that its interval allows.
    p_value: float

    @property
    def identity(self) -> tuple[object, ...]:
        """Identify the gap by its metric and its worse cohort, whichever cohort is the better."""
        return (*self.part.keys, self.metric, self.part.key(self.worse))

    @property
    def sign(self) -> int:
        """Give 1 if a higher value of the metric is worse for a cohort, and otherwise -1."""
        return measures(self.part.audit)[self.metric]


@dataclass
class ComparisonWithBase:
    """Each cohort of a breakdown is tested against one of them, the `base`."""

    part: Breakdown
    base: Row
    confidence: float
    metrics: list[str]
    # If the base is the best cohort, the test only adds gaps that the reference cannot show.
    is_with_best: bool = False

    @cached_property
    def sound(self) -> list[str]:
        """List the metrics on which the base has enough rows and an interval."""
        bases = (self.part.estimate(self.base, metric) for metric in self.metrics)
        return [
            base["metric"] for base in bases if not base["is_small"] and base["low"] is not None
        ]

    def _tables(self) -> Iterator[pl.DataFrame]:
        part, audit = self.part, self.part.audit
        options = {
            "reference": self.base,
            "confidence": self.confidence,
            "min_size": audit.options.min_size,
        }
        if set(self.metrics) - {"roc_auc"}:
            rates = part.call(bm.disparities, "label", audit.decision, **options)
            yield rates.with_columns(
                low="difference_low",
                high="difference_high",
                has_events=has_events(pl.col("difference") > 0),
            )
        if "roc_auc" in self.metrics:
            areas = part.call(bm.auc_disparities, "label", "score", **options)
            yield areas.with_columns(metric=pl.lit("roc_auc"), has_events=True)

    @cached_property
    def table(self) -> pl.DataFrame:
        """Give the rows that could be tested, with `low` and `high` around their difference."""
        return pl.concat(self._tables(), how="diagonal").filter(
            pl.col("metric").is_in(self.sound), ~pl.col("small"), pl.col("low").is_not_null()
        )

    @property
    def standing_out(self) -> pl.DataFrame:
        at_least = pl.max_horizontal(pl.col("low"), -pl.col("high"))
        return self.table.with_columns(at_least=at_least).filter(at_least > ROUNDING, "has_events")

    @property
    def gaps(self) -> Iterator[Gap]:
        for row in self.standing_out.to_dicts():
            metric = row["metric"]
            own, base = (self.part.estimate(cohort, metric) for cohort in (row, self.base))
            base_is_worse = row["difference"] * measures(self.part.audit)[metric] < 0
            if self.is_with_best and base_is_worse:
                continue
            worse, better = (base, own) if base_is_worse else (own, base)
            p_value = 1 if row["p_value"] is None else row["p_value"]
            yield Gap(self.part, metric, worse, better, row["at_least"], p_value)


def _with_best(part: Breakdown, confidence: float) -> Iterator[ComparisonWithBase]:
    """Yield a comparison with the best cohort on each metric, unless it is the reference.

    A middling or small reference can hide a gap between the cohorts on either side of it. A test
    takes a pass over the rows, so we skip it where all the 95% intervals overlap.
    """
    for metric, sign in measures(part.audit).items():
        sound = part.intervals.filter(~part.audit.is_small, metric=metric).drop_nulls("low")
        # The sign turns each interval so that higher is always worse.
        limits = sign * pl.col("low"), sign * pl.col("high")
        harms = sound.with_columns(least=pl.min_horizontal(limits), most=pl.max_horizontal(limits))
        if harms.is_empty():
            continue
        best = harms.sort("most", maintain_order=True).row(0, named=True)
        could_differ = (harms["least"] > best["most"]).any()
        if could_differ and part.key(best) != part.key(part.reference):
            base = {key: best[key] for key in part.keys}
            yield ComparisonWithBase(part, base, confidence, [metric], is_with_best=True)


def comparisons(audit: Audit) -> list[ComparisonWithBase]:
    """Plan the comparisons of every breakdown, at levels that allow for all of them.

    With labels, cohorts are compared with the reference and with the best cohort, and each of the
    two gets half the risk. Without labels, they are compared with the most selected cohort, and
    with any reference that the user chose. Any cohort could have turned out the best or the most
    selected, so those comparisons count every pair of cohorts as a test.
    """
    parts, metrics, found = audit.breakdowns[1:], list(measures(audit)), []
    for part in parts:
        count, families = part.cohorts.height, len(parts) * len(metrics)
        others, pairs = max(count - 1, 1), max(math.comb(count, 2), 1)
        if not audit.has_labels:
            # A small cohort that happens to be the highest must not hide a gap between large ones.
            highest = part.most_selected(audit.options.min_size)
            bases = [highest, part.reference if part.has_reference or not highest else None]
            distinct = {part.key(base): base for base in bases if base}.values()
            found += [
                ComparisonWithBase(part, base, level(families * pairs), metrics)
                for base in distinct
            ]
        elif count <= 2:
            found.append(ComparisonWithBase(part, part.reference, level(families), metrics))
        else:
            found.append(
                ComparisonWithBase(part, part.reference, level(2 * families * others), metrics)
            )
            found += _with_best(part, level(2 * families * pairs))
    return found


def _is_no_worse_than_reference(gap: Gap) -> bool:
    """Tell whether the gap's worse cohort does at least as well as a large enough reference."""
    reference = gap.part.estimate(gap.part.reference, gap.metric)
    if reference["is_small"] or reference["value"] is None:
        return False
    return bool(gap.sign * (gap.worse["value"] - reference["value"]) <= 0)


def distinct_gaps(compared: list[ComparisonWithBase]) -> list[Gap]:
    """Collect the gaps of all comparisons, once for each metric and pair of cohorts.

    A gap from the best cohort is dropped if the worse cohort already has a gap on that metric, or
    does at least as well as the reference.
    """
    by_identity: dict[tuple[object, ...], dict[object, Gap]] = {}
    for comparison in compared:
        for gap in comparison.gaps:
            is_known = gap.identity in by_identity
            if comparison.is_with_best and (is_known or _is_no_worse_than_reference(gap)):
                continue
            by_identity.setdefault(gap.identity, {})[gap.part.key(gap.better)] = gap
    return [gap for by_better in by_identity.values() for gap in by_better.values()]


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
    p_value: float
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
            p_value=gap.p_value,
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
