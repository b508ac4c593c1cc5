"""All that the terminal and the page show, worked out once."""

from collections.abc import Iterator
from typing import NamedTuple

from binmetrics.cli.audit.cohorts import Audit
from binmetrics.cli.render.findings import Verdict
from binmetrics.cli.render.grid import Grid, grid
from binmetrics.cli.render.periods import trend
from binmetrics.cli.render.sections import Section, calibration, challenger, search


def _sections(audit: Audit) -> Iterator[Section]:
    if audit.request.search:
        yield search(audit)
    if audit.request.challenger is not None:
        yield challenger(audit)
    if audit.request.time is not None:
        yield trend(audit)
    if audit.has_probabilities:
        yield calibration(audit)


class Report(NamedTuple):
    audit: Audit
    verdict: Verdict
    grids: list[Grid]
    sections: list[Section]

    @classmethod
    def of(cls, audit: Audit) -> "Report":
        verdict = Verdict.of(audit) if audit.request.has_intervals else Verdict([], [], [])
        grids = [grid(part, verdict.involved(part)) for part in audit.slices]
        return cls(audit, verdict, grids, list(_sections(audit)))
