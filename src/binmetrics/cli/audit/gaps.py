"""The gaps between cohorts that chance does not explain, each from the side that is worse off."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

import binmetrics as bm
from binmetrics._core.arithmetic import ROUNDING, reaches
from binmetrics.cli.audit.cohorts import FEWEST_EVENTS, RISK, Audit, Row, Slice


def measures(audit: Audit) -> dict[str, int]:
    """What is compared, the weightiest first: 1 if more of it is worse for a cohort, else -1.

    A missed flag helps a person if flags harm, and a wrong one if they help.
    """
    if not audit.has_labels:
        return {"selection_rate": -1}
    errors = {
        None: {"fpr": 1, "fnr": 1},
        "adverse": {"fpr": 1, "fnr": -1},
        "favourable": {"fnr": 1, "fpr": -1},
    }[audit.request.flag_is]
    rates = errors | {"ppv": -1} if audit.request.has_decisions else {}
    return rates | {"roc_auc": -1} if audit.has_areas else rates


def has_events(is_higher: pl.Expr) -> pl.Expr:
    """Enough to show that a proportion is high, or enough others to show that it is low."""
    share = pl.when(is_higher).then("value").otherwise(1 - pl.col("value"))
    return reaches(pl.col("n") * share, FEWEST_EVENTS)


@dataclass(frozen=True)
class Gap:
    part: Slice
    metric: str
    worse: Row  # of the slice's `intervals`
    better: Row
    at_least: float  # the size that the data leaves no doubt about
    p_value: float


@dataclass
class Comparison:
    """Each cohort of a slice against one of them, at a level that allows for all comparisons."""

    part: Slice
    base: Row
    confidence: float

    def is_sound(self, metric: str) -> bool:
        base = self.part.estimate(self.base, metric)
        return not base["is_small"] and base["low"] is not None

    def _tables(self) -> Iterator[pl.DataFrame]:
        part, audit = self.part, self.part.audit
        options = {
            "reference": self.base,
            "confidence": self.confidence,
            "min_size": audit.request.min_size,
        }
        if audit.request.has_decisions:
            rates = part.with_intervals(bm.disparities, audit.decision, **options)
            yield rates.with_columns(
                low="difference_low",
                high="difference_high",
                has_events=has_events(pl.col("difference") > 0),
            )
        if audit.has_areas:
            areas = part.with_intervals(bm.auc_disparities, "score", **options)
            yield areas.with_columns(metric=pl.lit("roc_auc"), has_events=True)

    @cached_property
    def table(self) -> pl.DataFrame:
        """The rows that were tested, with the `low` and `high` of their difference."""
        sound = [metric for metric in measures(self.part.audit) if self.is_sound(metric)]
        return pl.concat(self._tables(), how="diagonal").filter(
            pl.col("metric").is_in(sound), ~pl.col("small"), pl.col("low").is_not_null()
        )

    @property
    def gaps(self) -> Iterator[Gap]:
        at_least = pl.max_horizontal(pl.col("low"), -pl.col("high"))
        shown = self.table.with_columns(at_least=at_least).filter(at_least > ROUNDING, "has_events")
        for row in shown.to_dicts():
            metric = row["metric"]
            own, base = (self.part.estimate(cohort, metric) for cohort in (row, self.base))
            is_of_base = row["difference"] * measures(self.part.audit)[metric] < 0
            sides = (base, own) if is_of_base else (own, base)
            p_value = 1 if row["p_value"] is None else row["p_value"]
            yield Gap(self.part, metric, *sides, row["at_least"], p_value)


def comparisons(audit: Audit) -> list[Comparison]:
    """With labels, against the reference. Without, against the highest and a chosen reference."""
    parts, found = audit.slices[1:], []
    for part in parts:
        count = part.cohorts.height
        # As any cohort could have been the highest, every pair counts as a test.
        tests = (count - 1) * (len(measures(audit)) if audit.has_labels else count / 2)
        is_chosen = audit.has_labels or any(key in audit.rows.references for key in part.keys)
        bases = [part.highest, part.reference if is_chosen or not part.highest else None]
        distinct = {part.key(base): base for base in bases if base}
        found += [
            Comparison(part, base, 1 - RISK / len(parts) / max(tests, 1))
            for base in distinct.values()
        ]
    return found


def _repeats(gap: Gap, parent: Gap) -> bool:
    """Whether an intersection's gap is that of one of its cohorts, and is not clearly wider."""
    (key,) = parent.part.keys
    sign, limits = measures(gap.part.audit)[gap.metric], (gap.worse["low"], gap.worse["high"])
    return (
        gap.metric == parent.metric
        and gap.worse[key] == parent.worse[key] != gap.better[key]
        and any(limit is None or sign * (limit - parent.worse["value"]) <= 0 for limit in limits)
    )


@dataclass
class Finding:
    """All that was found against one cohort."""

    gaps: list[Gap]  # the weightiest first
    repeats: list[Gap]  # in its intersections


def findings(compared: list[Comparison]) -> list[Finding]:
    """By measure, single columns first, and in each the cohort that is worst off first."""
    every = (gap for one in compared for gap in one.gaps)
    gaps = list(
        {
            (*g.part.keys, g.metric, g.part.key(g.worse), g.part.key(g.better)): g for g in every
        }.values()
    )
    widest: dict[tuple[str, str], float] = {}
    for gap in gaps:
        widest[gap.part.name, gap.metric] = max(
            widest.get((gap.part.name, gap.metric), 0), gap.at_least
        )

    def order(gap: Gap) -> tuple[float, ...]:
        signs = measures(gap.part.audit)
        harm = round(signs[gap.metric] * gap.worse["value"], 9)
        place = list(signs).index(gap.metric), -round(widest[gap.part.name, gap.metric], 9)
        return len(gap.part.keys), *place, -harm, gap.p_value, -gap.at_least

    found: dict[tuple[object, ...], Finding] = {}
    for gap in sorted(gaps, key=order):
        parents = (found.get((key, gap.worse[key])) for key in gap.part.keys if gap.part.keys[1:])
        parent = next(
            (one for one in parents if one and any(_repeats(gap, own) for own in one.gaps)), None
        )
        if parent:
            parent.repeats.append(gap)
        else:
            cohort = (*gap.part.keys, *gap.part.key(gap.worse))
            found.setdefault(cohort, Finding([], [])).gaps.append(gap)
    return list(found.values())
