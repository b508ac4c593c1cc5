"""Say which gaps between cohorts were found, which were not, and what could not be tested."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from binmetrics._core.arithmetic import ROUNDING, reaches
from binmetrics._core.catalog import CATALOG, FOUR_FIFTHS
from binmetrics._report.findings.adjusted import adjusted
from binmetrics._report.findings.audit import Audit, Breakdown, BreakdownTable
from binmetrics._report.findings.gaps import (
    Disadvantage,
    Gap,
    comparisons,
    disadvantages,
    distinct_gaps,
    is_caused_by,
    measures,
)
from binmetrics._report.findings.periods import Periods
from binmetrics._report.render.adjusted import about_adjusting, remainder
from binmetrics._report.render.grid import Keys
from binmetrics._report.render.section import (
    Finding,
    clear_rows,
    untested,
    what_could_be_missed,
    what_was_tested,
)
from binmetrics._report.render.words import (
    count,
    impact,
    percent,
    period_names,
    points,
    several,
    title,
    word_list,
)

_CLEAR_RATIO = 1 / FOUR_FIFTHS  # From this ratio on, a headline gives a ratio and not a difference.
_MOST_REMARKS = 5  # No more remarks of one kind are listed.
_MOST_REPEATS = 50


class _Wording(NamedTuple):
    event: str  # A headline says that this happens to a cohort more or less often.
    outcome: str  # A sentence says this of the rows that the rate counts.


_WORDS = {
    "fpr": _Wording("wrongly flagged", "were flagged"),
    "fnr": _Wording("wrongly not flagged", "were not flagged"),
    "ppv": _Wording("flags are right", "were positive"),
    "selection_rate": _Wording("selected", "were selected"),
}
_FLAGGED = _Wording("flagged", "were flagged")
_SPARED = _Wording("spared a flag", "were not flagged")
_GAINS = {"fnr": "spared by mistake", "fpr": "favoured by mistake"}


# This maps a gap's identity to the sentences on what remains of it after adjusting.
Remainders = dict[tuple[object, ...], str]


class Card(NamedTuple):
    breakdown: str
    cohort: str
    headline: str
    sentences: list[str]

    @property
    def line(self) -> str:
        return f"{self.cohort} ({self.breakdown}): {self.headline}"


def _words(gap: Gap) -> _Wording:
    audit = gap.part.audit
    if not (audit.has_labels or audit.options.flag_is):
        return _FLAGGED
    return _SPARED if audit.counts_unflagged else _WORDS[gap.metric]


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
        return f"{event} {ratio:,.{0 if ratio >= 100 else 1}f} times as often as {name}"
    if gap.metric == "selection_rate" and 0 < ratio < FOUR_FIFTHS * (1 - ROUNDING):
        return f"{event} {impact(ratio)} times as often as {name}"
    side, than = "more" if own > other else "less", "than for" if gap.metric == "ppv" else "than"
    return f"{event} {side} often {than} {name}, by {points(own - other)}"


def _sentence(gaps: list[Gap]) -> str:
    """Compare one cohort's figure on one metric with that of each cohort that is better off."""
    gap, audit = gaps[0], gaps[0].part.audit
    own, size = percent(gap.worse["value"]), count(gap.worse["n"])
    effective = " (effective sizes)" if audit.options.has_effective_sizes else ""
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


def _four_fifths(part: Breakdown) -> Iterator[tuple[Gap, str]]:
    """Yield each tested cohort whose impact ratio is below four fifths, with words on it.

    The words lack a subject, and say how sure the shortfall is.
    """
    if part.highest is None:
        return
    top = part.estimate(part.highest, "selection_rate")
    small = f", which is small ({count(top['n'])} rows)" if top["is_small"] else ""
    below = part.impact.filter(
        ~reaches(pl.col("value"), FOUR_FIFTHS), pl.col("result") != "untested"
    )
    for row in below.sort("value", maintain_order=True).to_dicts():
        sureness = "so chance could explain the whole gap"
        if row["result"] == "differs":
            sureness = "so chance does not explain that"
        elif row["high"] < 1:
            sureness = "so there is a gap, but it could be within four fifths"
        limits = f"{row['low']:.3f} to {impact(row['high'])}"
        sentence = (
            f"is below four fifths of {part.cohort(part.highest)}{small}, at an impact ratio of "
            f"{impact(row['value'])}. The data allows {limits}, {sureness}."
        )
        yield Gap(part, "selection_rate", part.estimate(row, "selection_rate"), top, 0), sentence


def _remainders(audit: Audit, found: list[Disadvantage], below: list[Gap]) -> Remainders:
    """Adjust each marked gap, against the first cohort that is named as better off."""
    if not audit.options.adjust_for:
        return {}
    marked: dict[tuple[object, ...], Gap] = {}
    for gap in [*(gap for one in found for gap in (*one.gaps, *one.repeats)), *below]:
        marked.setdefault(gap.identity, gap)
    return {gap.identity: remainder(gap, row) for gap, row in adjusted(marked.values())}


def _sentences(gaps: list[Gap], remainders: Remainders) -> list[str]:
    """Describe the unadjusted gaps on one metric, and then what remains of the first."""
    return list(filter(None, [_sentence(gaps), remainders.get(gaps[0].identity)]))


def _repeats(finding: Disadvantage, remainders: Remainders) -> list[str]:
    names = {gap.identity: gap.part.cohort(gap.worse) for gap in finding.repeats}
    if not names:
        return []
    adjusted_too = [
        f"In {name}: {remainders[key]}" for key, name in names.items() if key in remainders
    ]
    listed = word_list([*dict.fromkeys(names.values())], _MOST_REPEATS)
    return [f"The same gap shows in {listed}.", *adjusted_too]


def _card(finding: Disadvantage, further: str | None, remainders: Remainders) -> Card:
    first = finding.gaps[0]
    sentences = [text for gaps in finding.by_measure for text in _sentences(gaps, remainders)]
    if further:
        sentences.append(f"It {further}")
    sentences += _repeats(finding, remainders)
    return Card(first.part.name, first.part.cohort(first.worse), _headline(first), sentences)


def _no_gap(part: Breakdown, table: pl.DataFrame) -> Iterator[str]:
    """Say what was tested without a finding, and how large a gap could have been missed."""
    audit = part.audit
    if clear := clear_rows(table, list(measures(audit))):
        base = part.cohort(table.filter("is_reference").row(0, named=True))
        yield (
            f"By {part.name}: Chance could explain every gap from {base} in "
            f"{what_was_tested(clear, audit, 'cohort')}. A gap of up to "
            f"{what_could_be_missed(clear, audit, pl.max('room'))} could have been missed."
        )


def _standing(
    audit: Audit, gaps: list[Gap], periods: Periods | None
) -> tuple[list[Gap], list[str]]:
    """Keep the gaps that are not caused by unsettled periods or by short incidents.

    Setting periods aside must lose no other gap, so those that show on all rows are added first.
    Each gap that goes gets a remark.
    """
    if audit.unsettled:
        known = {gap.identity for gap in gaps}
        on_all_rows = distinct_gaps(comparisons(audit.without([])))
        late = [gap for gap in on_all_rows if gap.identity not in known]
    else:
        late = []
    incidents = periods.incidents if periods and (gaps or late) else []
    standing, remarks = [], []
    for own, days in [(gaps, incidents), (late, sorted({*incidents, *audit.unsettled}))]:
        calm = audit.without([*days, *audit.unsettled])
        for gap in own:
            if days and is_caused_by(gap, calm):
                remarks.append(
                    f"By {gap.part.name}, {gap.part.cohort(gap.worse)} differs in "
                    f"{title(gap.metric, audit)} only because of "
                    f"{period_names(days, audit.options.period)}."
                )
            else:
                standing.append(gap)
    return standing, list(dict.fromkeys(remarks))[:_MOST_REMARKS]


def _untested(audit: Audit, tables: list[BreakdownTable]) -> Iterator[str]:
    """Say what could not be compared, so that silence is not read as parity."""
    for part in audit.breakdowns[1:]:
        if part.cohorts.height == 1:
            yield f"By {part.name} there is only one cohort, so nothing was compared."
    yield from untested(tables, "Gaps")
    if audit.options.by and audit.options.has_decisions and not audit.options.flag_is:
        yield audit.options.told(
            "For the four-fifths rule, say with {flag_is} whether a flag is adverse or favourable."
        )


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
        shortfalls = [one for part in audit.breakdowns for one in _four_fifths(part)]
        remainders = _remainders(audit, found, [gap for gap, _ in shortfalls])
        below = {gap.identity: (gap, text) for gap, text in shortfalls}
        cards = [
            _card(one, below.pop(one.gaps[0].identity, (None, None))[1], remainders)
            for one in found
        ]
        repeated = {gap.identity for one in found for gap in one.repeats}
        # With `adjust_for`, every marked cohort is listed, so that none goes without its remainder.
        most = len(below) if remainders else _MOST_REMARKS
        remarks = [
            f"By {gap.part.name}, {gap.part.cohort(gap.worse)} {text} "
            f"{'' if key in repeated else remainders.get(key, '')}".strip()
            for key, (gap, text) in list(below.items())[:most]
        ]
        if (further := len(below) - most) > 0:
            cohorts = several(further, "more cohort is", "more cohorts are")
            remarks.append(f"{cohorts} below four fifths, and marked.")
        with_gaps = {gap.part.name for gap in (*gaps, *standing)}
        firsts = [one.first for one in compared]
        remarks += [
            text for one in firsts if one.part.name not in with_gaps for text in _no_gap(*one)
        ]
        remarks = [*about_adjusting(audit, bool(remainders)), *passing, *remarks]
        return cls(found, cards, remarks, list(_untested(audit, firsts)), remainders)

    def listed(self) -> Iterator[Finding]:
        """Yield a finding for each metric on which a cohort is worse off, with its own figure."""
        for one in self.findings:
            for gaps in one.by_measure:
                gap = gaps[0]
                alike = Disadvantage(gaps, [r for r in one.repeats if r.metric == gap.metric])
                told = " ".join(
                    [*_sentences(gaps, self.remainders), *_repeats(alike, self.remainders)]
                )
                cohort = f"{gap.part.cohort(gap.worse)} ({gap.part.name})"
                yield Finding.of(f"{cohort}: {_headline(gap)}. {told}", gap.part, gap.worse)

    def gaps(self, part: Breakdown) -> list[Gap]:
        own = (gap for one in self.findings for gap in one.gaps)
        repeats = (gap for one in self.findings for gap in one.repeats)
        return [gap for gap in (*own, *repeats) if gap.part.keys == part.keys]

    def worse(self, part: Breakdown) -> dict[str, Keys]:
        """Map each metric to the keys of the cohorts that are worse off on it."""
        gaps = self.gaps(part)
        return {
            metric: [part.key(gap.worse) for gap in gaps if gap.metric == metric]
            for metric in part.audit.metrics
        }

    def involved(self, part: Breakdown) -> list[tuple[object, ...]]:
        """List the keys of the cohorts that are worse off in a gap, then of those better off."""
        gaps = self.gaps(part)
        sides = [gap.worse for gap in gaps] + [gap.better for gap in gaps]
        return list(dict.fromkeys(map(part.key, sides)))
