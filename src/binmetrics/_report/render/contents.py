"""Work out once everything that the terminal and the page show."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import polars as pl

from binmetrics._report.findings.audit import Audit, Breakdown
from binmetrics._report.findings.periods import Periods
from binmetrics._report.render.calibration import calibration_section
from binmetrics._report.render.challenger import challenger_section
from binmetrics._report.render.gaps import GapSummary
from binmetrics._report.render.grid import Grid, grid
from binmetrics._report.render.periods import time_section
from binmetrics._report.render.search import search_section
from binmetrics._report.render.section import Finding, Section
from binmetrics._report.render.warnings import warnings
from binmetrics._report.render.words import period_names

Item = TypeVar("Item")
_MOST_ANSWERS = 3  # No section has more lines than this at the top of the report.


def _sections(audit: Audit, periods: Periods | None) -> Iterator[Section]:
    if audit.options.challenger is not None:
        yield challenger_section(audit)
    if periods:
        yield time_section(periods)
    if audit.options.search:
        yield search_section(audit)
    if audit.has_probabilities:
        yield calibration_section(audit)


def _why_no_probabilities(audit: Audit) -> str:
    score = pl.col("score")
    least, most = audit.rows.frame.select(least=score.min(), most=score.max()).row(0)
    if least >= 0 and most <= 1:
        return "every score is 0 or 1."
    reason = f"scores run from {least:g} to {most:g}, and so are not probabilities between 0 and 1."
    are_grades = least >= 1 and most <= 10
    if least >= 0 and most <= 100 and not are_grades:
        return f"{reason} If they are percentages, divide them by 100."
    return reason


def _untested(audit: Audit) -> Iterator[str]:
    options = audit.options
    if audit.unsettled:
        yield (
            f"Labels are still arriving for {period_names(audit.unsettled, options.period)}. Those "
            "rows are set aside as unsettled in every figure that needs labels."
        )
    if audit.has_areas and options.has_intervals and not audit.has_probabilities:
        yield f"Calibration was not tested, as {_why_no_probabilities(audit)}"


class Contents(NamedTuple):
    audit: Audit
    warnings: list[Finding]
    gap_summary: GapSummary
    grids: list[Grid]
    sections: list[Section]

    @classmethod
    def of(cls, audit: Audit) -> "Contents":
        periods = None if audit.options.time is None else Periods(Breakdown(audit, ["time"]))
        gap_summary = (
            GapSummary.of(audit, periods)
            if audit.options.has_intervals
            else GapSummary(findings=[], cards=[], remarks=[], untested=[], remainders={})
        )
        grids = [
            grid(part, gap_summary.involved(part), gap_summary.worse(part))
            for part in audit.breakdowns
        ]
        return cls(
            audit, list(warnings(audit)), gap_summary, grids, list(_sections(audit, periods))
        )

    def _in_order(self, of_gaps: list[Item], of: Callable[[Section], list[Item]]) -> list[Item]:
        """List what the sections and the gaps between cohorts give, in the order of harm."""
        urgent, others = (
            [item for section in self.sections if section.is_urgent == side for item in of(section)]
            for side in (True, False)
        )
        return [*urgent, *of_gaps, *others]

    @property
    def answer(self) -> list[str]:
        """Say in a few lines what is wrong, for whom and since when."""

        def first_few(lines: list[str]) -> list[str]:
            further = len(lines) - _MOST_ANSWERS
            more = f"And {further:,} more like these, below."
            return [*lines[:_MOST_ANSWERS], more] if further > 1 else lines

        gaps = first_few([f"{card.line}." for card in self.gap_summary.cards])
        lines = self._in_order(gaps, lambda section: first_few(section.answer))
        if self.findings:
            return lines
        if not self.audit.options.has_intervals:
            return [self.audit.options.told("Nothing was tested, as {weight_kind} is not given.")]
        doubt = " Some things could not be tested." if self.untested else ""
        return [*lines, f"Nothing was found that chance does not explain.{doubt}"]

    @property
    def findings(self) -> list[tuple[str, Finding]]:
        """List every finding with the name of its section, in the order of harm."""
        gaps = [("cohorts", one) for one in self.gap_summary.listed()]
        return [
            *(("warning", one) for one in self.warnings),
            *self._in_order(
                gaps, lambda section: [(section.name, one) for one in section.findings]
            ),
        ]

    @property
    def untested(self) -> list[str]:
        of_sections = (sentence for section in self.sections for sentence in section.untested)
        return [*_untested(self.audit), *self.gap_summary.untested, *of_sections]
