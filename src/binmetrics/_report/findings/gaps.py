"""The gaps between cohorts that chance does not explain, each from the side that is worse off."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import polars as pl

import binmetrics as bm
from binmetrics._core.arithmetic import ROUNDING, reaches
from binmetrics._report.findings.audit import Audit, Row, Slice, level

_FEWEST_EVENTS = 5  # At a strict level, an interval that rests on fewer is not to be trusted.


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
    }[audit.options.flag_is]
    rates = errors | {"ppv": -1} if audit.options.has_decisions else {}
    return rates | {"roc_auc": -1} if audit.has_areas else rates


def has_events(is_higher: pl.Expr) -> pl.Expr:
    """Enough to show that a proportion is high, or enough others to show that it is low."""
    share = pl.when(is_higher).then("value").otherwise(1 - pl.col("value"))
    return reaches(pl.col("n") * share, _FEWEST_EVENTS)


@dataclass(frozen=True)
class Gap:
    part: Slice
    metric: str
    worse: Row  # of the slice's `intervals`
    better: Row
    at_least: float  # the size that the data leaves no doubt about
    p_value: float

    @property
    def identity(self) -> tuple[object, ...]:
        return (*self.part.keys, self.metric, self.part.key(self.worse))


@dataclass
class Comparison:
    """Each cohort of a slice against one of them, at a level that allows for all comparisons."""

    part: Slice
    base: Row
    confidence: float
    metrics: list[str]
    is_with_best: bool = False  # and so there only for what the reference cannot show

    @cached_property
    def sound(self) -> list[str]:
        """The metrics on which the base has rows enough, and an interval."""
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
        """The rows that were tested, with the `low` and `high` of their difference."""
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
            is_of_base = row["difference"] * measures(self.part.audit)[metric] < 0
            sides = (base, own) if is_of_base else (own, base)
            p_value = 1 if row["p_value"] is None else row["p_value"]
            if not (self.is_with_best and is_of_base):
                yield Gap(self.part, metric, *sides, row["at_least"], p_value)


def _with_best(part: Slice, confidence: float) -> Iterator[Comparison]:
    """A middling or small reference can hide a gap between the cohorts on either side of it.

    A test takes a pass over the rows, so it is spared where the 95% intervals all meet.
    """
    for metric, sign in measures(part.audit).items():
        limits = sign * pl.col("low"), sign * pl.col("high")
        sound = part.intervals.filter(~part.audit.is_small, limits[0].is_not_null(), metric=metric)
        harms = sound.with_columns(least=pl.min_horizontal(limits), most=pl.max_horizontal(limits))
        if harms.is_empty():
            continue
        best = harms.sort("most", maintain_order=True).row(0, named=True)
        could_differ = (harms["least"] > best["most"]).any()
        if could_differ and part.key(best) != part.key(part.reference):
            base = {key: best[key] for key in part.keys}
            yield Comparison(part, base, confidence, [metric], is_with_best=True)


def comparisons(audit: Audit) -> list[Comparison]:
    """With labels, against the reference and the best. Without, the highest and any chosen one.

    As any cohort could have been the best or the highest, every pair counts as a test there.
    """
    parts, metrics, found = audit.slices[1:], list(measures(audit)), []
    for part in parts:
        count, families = part.cohorts.height, len(parts) * len(metrics)
        others, pairs = max(count - 1, 1), max(math.comb(count, 2), 1)
        if not audit.has_labels:
            # A small cohort that happens to be the highest must not hide a gap between large ones.
            highest = part.most_selected(audit.options.min_size)
            bases = [highest, part.reference if part.has_reference or not highest else None]
            distinct = {part.key(base): base for base in bases if base}.values()
            found += [Comparison(part, base, level(families * pairs), metrics) for base in distinct]
        elif count <= 2:
            found.append(Comparison(part, part.reference, level(families), metrics))
        else:
            found.append(Comparison(part, part.reference, level(2 * families * others), metrics))
            found += _with_best(part, level(2 * families * pairs))
    return found


def distinct_gaps(compared: list[Comparison]) -> list[Gap]:
    """A gap from the best counts for a cohort that has no other, unless it beats the reference."""
    gaps: dict[tuple[object, ...], dict[object, Gap]] = {}
    for one in compared:
        for gap in one.gaps:
            part, sign = gap.part, measures(gap.part.audit)[gap.metric]
            cohort = (*part.keys, gap.metric, part.key(gap.worse))
            if one.is_with_best:
                reference = part.estimate(part.reference, gap.metric)
                is_sound = not reference["is_small"] and reference["value"] is not None
                is_better = is_sound and sign * (gap.worse["value"] - reference["value"]) <= 0
                if cohort in gaps or is_better:
                    continue
            gaps.setdefault(cohort, {})[part.key(gap.better)] = gap
    return [gap for of_cohort in gaps.values() for gap in of_cohort.values()]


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
class Disadvantage:
    """All that was found against one cohort."""

    gaps: list[Gap]  # the weightiest first
    repeats: list[Gap]  # in its intersections

    @property
    def by_measure(self) -> list[list[Gap]]:
        return [list(gaps) for _, gaps in groupby(self.gaps, lambda gap: gap.metric)]


def disadvantages(gaps: list[Gap]) -> list[Disadvantage]:
    """By measure, single columns first, and in each the cohort that is worst off first."""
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

    found: dict[tuple[object, ...], Disadvantage] = {}
    for gap in sorted(gaps, key=order):
        parents = (found.get((key, gap.worse[key])) for key in gap.part.keys if gap.part.keys[1:])
        parent = next(
            (one for one in parents if one and any(_repeats(gap, own) for own in one.gaps)), None
        )
        if parent:
            parent.repeats.append(gap)
        else:
            cohort = (*gap.part.keys, *gap.part.key(gap.worse))
            found.setdefault(cohort, Disadvantage([], [])).gaps.append(gap)
    return list(found.values())
