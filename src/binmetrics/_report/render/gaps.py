"""Say which gaps between cohorts were found, which were not, and what could not be tested."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from binmetrics._core.arithmetic import ROUNDING
from binmetrics._core.catalog import CATALOG, FOUR_FIFTHS
from binmetrics._report.findings.adjusted import adjusted
from binmetrics._report.findings.audit import Audit, Breakdown, Row, level
from binmetrics._report.findings.gaps import (
    ComparisonWithBase,
    Disadvantage,
    Gap,
    comparisons,
    disadvantages,
    distinct_gaps,
    measures,
)
from binmetrics._report.findings.periods import Periods
from binmetrics._report.render.adjusted import about_adjusting, remainder
from binmetrics._report.render.section import Finding
from binmetrics._report.render.words import (
    count,
    impact,
    percent,
    period_names,
    points,
    size_of_gap,
    title,
    word_list,
)

_CLEAR_RATIO = 1 / FOUR_FIFTHS  # From this ratio on, a headline gives a ratio and not a difference.
_MOST_REMARKS = 5  # No more remarks of one kind are listed.


class _Wording(NamedTuple):
    event: str  # A headline says that this happens to a cohort more or less often.
    outcome: str  # A sentence says this of the rows that the rate counts.


_WORDS = {
    "fpr": _Wording("wrongly flagged", "were flagged"),
    "fnr": _Wording("wrongly not flagged", "were not flagged"),
    "ppv": _Wording("flags are right", "were positive"),
    "selection_rate": _Wording("selected", "were selected"),
}
_SPARED = _Wording("spared a flag", "were not flagged")
_GAINS = {"fnr": "spared by mistake", "fpr": "favoured by mistake"}


# This maps a gap's identity to the sentences on what remains of it after adjusting.
Remainders = dict[tuple[object, ...], str]


class Card(NamedTuple):
    breakdown: str
    cohort: str
    headline: str
    sentences: list[str]


def _words(gap: Gap) -> _Wording:
    return _SPARED if gap.part.audit.counts_unflagged else _WORDS[gap.metric]


def _is_a_gain(gap: Gap) -> bool:
    """Tell whether the gap is in an error that benefits the people whom it happens to."""
    return gap.metric in _GAINS and gap.sign < 0


def _headline(gap: Gap) -> str:
    own, other, name = gap.worse["value"], gap.better["value"], gap.part.cohort(gap.better)
    if gap.metric == "roc_auc":
        return f"ranked worse than {name}, with an AUC of {own:.3f} against {other:.3f}"
    event = _GAINS[gap.metric] if _is_a_gain(gap) else _words(gap).event
    ratio = own / other if other else 0
    if ratio >= _CLEAR_RATIO - ROUNDING:
        return f"{event} {ratio:.1f} times as often as {name}"
    if gap.metric == "selection_rate" and 0 < ratio < FOUR_FIFTHS * (1 - ROUNDING):
        return f"{event} {impact(ratio)} times as often as {name}"
    side, than = "more" if own > other else "less", "than for" if gap.metric == "ppv" else "than"
    return f"{event} {side} often {than} {name}, by {points(own - other)}"


def _sentence(gaps: list[Gap]) -> str:
    """Compare one cohort's figure on one metric with that of each cohort that is better off."""
    gap, audit = gaps[0], gaps[0].part.audit
    own, size = percent(gap.worse["value"]), count(gap.worse["n"])
    effective = " (effective sizes)" if audit.options.weight_kind == "sampling" else ""
    others = [
        (percent(one.better["value"]), count(one.better["n"]), gap.part.cohort(one.better))
        for one in gaps
    ]
    if gap.metric == "roc_auc":
        against = word_list([f"{value} in {name} (at least {n})" for value, n, name in others], 4)
        return (
            f"A positive outscores a negative {own} of the time in this cohort (at least {size} "
            f"of each), against {against}{effective}."
        )
    against = word_list([f"{value} of {n} in {name}" for value, n, name in others], 4)
    effect = ""
    if _is_a_gain(gap):
        effect = f" So this cohort is {_GAINS[gap.metric]} less often."
    elif audit.options.flag_is is not None and gap.metric != "ppv":
        effect = " This works against the cohort."
    return (
        f"{own} of {size} {CATALOG[gap.metric].noun} in this cohort {_words(gap).outcome}, "
        f"against {against}{effective}.{effect}"
    )


def _four_fifths(part: Breakdown) -> Iterator[tuple[Row, str]]:
    """Yield each tested cohort whose impact ratio is below four fifths, with words on it.

    The words lack a subject, and say how sure the shortfall is.
    """
    if part.highest is None:
        return
    audit, top = part.audit, part.estimate(part.highest, "selection_rate")
    ratios = part.impact_ratios(level(len(audit.breakdowns) - 1))
    small = f", which is small ({count(top['n'])} rows)" if top["is_small"] else ""
    below = ratios.filter("below_four_fifths", ~audit.is_small).drop_nulls("high")
    for row in below.sort("impact_ratio", maintain_order=True).to_dicts():
        sureness = "so chance could explain the whole gap"
        if row["high"] < FOUR_FIFTHS:
            sureness = "so chance does not explain that"
        elif row["high"] < 1:
            sureness = "so there is a gap, but it could be within four fifths"
        limits = f"{row['low']:.3f} to {impact(row['high'])}"
        sentence = (
            f"is below four fifths of {part.cohort(part.highest)}{small}, at an impact ratio of "
            f"{impact(row['impact_ratio'])}. The data allows {limits}, {sureness}."
        )
        yield row, sentence


def _remainders(audit: Audit, found: list[Disadvantage]) -> Remainders:
    """Adjust each finding against the first cohort that it names as better off."""
    if not audit.options.adjust_for:
        return {}
    leading = [gaps[0] for one in found for gaps in one.by_measure]
    rows = adjusted(leading)
    return {
        gap.identity: remainder(gap, rows[gap.identity]) for gap in leading if gap.identity in rows
    }


def _sentences(gaps: list[Gap], remainders: Remainders) -> list[str]:
    """Describe the unadjusted gaps on one metric, and then what remains of the first."""
    return list(filter(None, [_sentence(gaps), remainders.get(gaps[0].identity)]))


def _card(finding: Disadvantage, further: str | None, remainders: Remainders) -> Card:
    first = finding.gaps[0]
    sentences = [text for gaps in finding.by_measure for text in _sentences(gaps, remainders)]
    if further:
        sentences.append(f"It {further}")
    if finding.repeats:
        names = dict.fromkeys(gap.part.cohort(gap.worse) for gap in finding.repeats)
        sentences.append(f"The same gap shows in {word_list([*names])}.")
    return Card(first.part.name, first.part.cohort(first.worse), _headline(first), sentences)


def _no_gap(one: ComparisonWithBase) -> str:
    """Say that no gap was found, and how large a gap could have been missed."""
    limits = one.table.with_columns(widest=pl.max_horizontal(-pl.col("low"), "high"))
    compared, missed = [], []
    for metric in measures(one.part.audit):
        for row in (
            limits.filter(metric=metric).sort("widest", maintain_order=True).tail(1).to_dicts()
        ):
            size = size_of_gap(metric, row["widest"])
            compared.append(title(metric))
            missed.append(f"{size} in {title(metric)} ({one.part.cohort(row)})")
    return (
        f"By {one.part.name}, cohorts were compared with {one.part.cohort(one.base)} on "
        f"{word_list(compared)}, over {count(one.part.audit.overall['n'])} rows. "
        "Chance could explain every gap from it, but a gap of up to "
        f"{word_list(missed)} could have been missed."
    )


def _not_compared(one: ComparisonWithBase) -> Iterator[str]:
    """Say what could not be compared, so that silence is not read as parity."""
    part, audit, least = one.part, one.part.audit, one.part.audit.options.min_size
    if part.cohorts.height == 1:
        yield f"By {part.name} there is only one cohort, so nothing was compared."
        return
    for metric in measures(audit):
        if metric not in one.sound:
            noun = "positives or negatives" if metric == "roc_auc" else CATALOG[metric].noun
            base, cluster = part.estimate(one.base, metric), audit.names.get("cluster")
            reason = f"has too few {noun} ({count(base['n'])})"
            if cluster and not base["is_small"]:
                reason = f"has too few values of {cluster} among its {noun}"
            others = part.intervals.filter(~audit.is_small, metric=metric).drop_nulls("low")
            advice = (
                " Choose another with {reference}."
                if others.height > 1
                else " A lower {min_size} would test it."
                if base["is_small"] and base["n"]
                else ""
            )
            yield (
                f"By {part.name}, {title(metric)} was not compared with the reference, "
                f"{part.cohort(one.base)}, which {reason}.{audit.options.told(advice)}"
            )
    small = part.intervals.filter(pl.col("metric").is_in(one.sound), audit.is_small).unique(
        part.keys, maintain_order=True
    )
    if small.height:
        names = [part.cohort(row) for row in small.to_dicts()]
        yield (
            f"By {part.name}, rates that rest on fewer than {least} rows were not compared, "
            f"in {word_list(names, 6)}. "
            + audit.options.told("A lower {min_size} would test them.")
        )


def _standing(
    audit: Audit, gaps: list[Gap], periods: Periods | None
) -> tuple[list[Gap], list[str]]:
    """Keep the gaps that remain without the periods of short incidents.

    Each other gap gets only a remark, because the section on time already reports its incident.
    """
    if not (gaps and periods and periods.incidents):
        return gaps, []
    calm = audit.of_rows(~pl.col("time").is_in(periods.incidents).fill_null(False))
    lasting = {gap.identity for gap in distinct_gaps(comparisons(calm))}
    when = period_names(periods.incidents, audit.options.period)
    remarks = dict.fromkeys(
        f"By {gap.part.name}, {gap.part.cohort(gap.worse)} differs in {title(gap.metric)} "
        f"only because of {when}."
        for gap in gaps
        if gap.identity not in lasting
    )
    return [gap for gap in gaps if gap.identity in lasting], list(remarks)[:_MOST_REMARKS]


class GapSummary(NamedTuple):
    """This is all that a report says about the gaps between cohorts."""

    findings: list[Disadvantage]
    cards: list[Card]
    remarks: list[str]
    untested: list[str]
    remainders: Remainders

    @classmethod
    def of(cls, audit: Audit, periods: Periods | None) -> "GapSummary":
        compared = comparisons(audit)
        gaps = distinct_gaps(compared)
        standing, passing = _standing(audit, gaps, periods)
        found = disadvantages(standing)
        remainders = _remainders(audit, found)
        compared = [one for one in compared if not one.is_with_best]
        below = {
            (part.name, part.cohort(row)): text
            for part in audit.breakdowns
            for row, text in _four_fifths(part)
        }
        cohorts = [
            (one.gaps[0].part.name, one.gaps[0].part.cohort(one.gaps[0].worse)) for one in found
        ]
        cards = [
            _card(finding, below.pop(cohort, None), remainders)
            for finding, cohort in zip(found, cohorts, strict=True)
        ]
        remarks = [
            f"By {part}, {name} {text}"
            for (part, name), text in list(below.items())[:_MOST_REMARKS]
        ]
        if (further := len(below) - _MOST_REMARKS) > 0:
            remarks.append(f"{further:,} more cohorts are below four fifths, and are marked.")
        with_gaps = {gap.part.name for gap in gaps}
        remarks += [
            _no_gap(one) for one in compared if one.part.name not in with_gaps and one.table.height
        ]
        untested = dict.fromkeys(text for one in compared for text in _not_compared(one))
        remarks = [*about_adjusting(audit, bool(remainders)), *passing, *remarks]
        return cls(found, cards, remarks, list(untested), remainders)

    def listed(self) -> Iterator[Finding]:
        """Yield a finding for each metric on which a cohort is worse off, with its own figure."""
        for one in self.findings:
            for gaps in one.by_measure:
                gap, told = gaps[0], " ".join(_sentences(gaps, self.remainders))
                cohort = f"{gap.part.cohort(gap.worse)} ({gap.part.name})"
                text = f"{cohort}: {_headline(gap)}. {told}"
                yield Finding.of(text, gap.part, gap.worse)

    def gaps(self, part: Breakdown) -> list[Gap]:
        own = (gap for one in self.findings for gap in one.gaps)
        repeats = (gap for one in self.findings for gap in one.repeats)
        return [gap for gap in (*own, *repeats) if gap.part is part]

    def involved(self, part: Breakdown) -> list[tuple[object, ...]]:
        """List the keys of the cohorts that are worse off in a gap, then of those better off."""
        gaps = self.gaps(part)
        sides = [gap.worse for gap in gaps] + [gap.better for gap in gaps]
        return list(dict.fromkeys(map(part.key, sides)))
