"""Work out once everything that the terminal and the page show."""

from collections.abc import Iterator
from typing import NamedTuple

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
from binmetrics._report.render.words import period_names


def _sections(audit: Audit, periods: Periods | None) -> Iterator[Section]:
    if audit.options.search:
        yield search_section(audit)
    if audit.options.challenger is not None:
        yield challenger_section(audit)
    if periods:
        yield time_section(periods)
    if audit.has_probabilities:
        yield calibration_section(audit)


def _warnings(audit: Audit) -> Iterator[Finding]:
    """Warn if the scores seem reversed, or seem to be the confidence in the predicted class.

    Either mistake would turn every other finding upside down.
    """
    if not (audit.has_areas and audit.options.has_intervals):
        return
    part, scores = audit.breakdowns[0], audit.rows.frame["score"]
    auc = part.estimate(audit.overall, "roc_auc")
    if auc["high"] is None:
        return
    is_confidence = audit.has_probabilities and (scores >= 0.5).all() and auc["low"] < 0.5
    if auc["high"] < 0.5 or is_confidence:
        text = (
            f"Read this first: the AUC is {auc['value']:.2f}, so higher scores do not mean more "
            "positives, and what follows may be upside down. If a higher score means safer, pass 1 "
            "minus the score, or make the other label the positive one. If the score is the "
            "confidence in whichever class was predicted, pass the probability of the positive "
            "class."
        )
        yield Finding.of(text, part, auc)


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
    if not options.has_intervals:
        yield options.told("To test the gaps between cohorts, give {weight_kind}.")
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
        grids = [grid(part, gap_summary.involved(part)) for part in audit.breakdowns]
        return cls(
            audit, list(_warnings(audit)), gap_summary, grids, list(_sections(audit, periods))
        )

    @property
    def findings(self) -> list[tuple[str, Finding]]:
        """List every finding with the name of its section."""
        return [
            *(("warning", one) for one in self.warnings),
            *(("cohorts", one) for one in self.gap_summary.listed()),
            *((section.name, one) for section in self.sections for one in section.findings),
        ]

    @property
    def untested(self) -> list[str]:
        of_sections = (sentence for section in self.sections for sentence in section.untested)
        return [*_untested(self.audit), *self.gap_summary.untested, *of_sections]
