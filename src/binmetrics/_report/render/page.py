"""Render the audit as one page for non-programmers. It has no script and loads nothing."""

from functools import partial
from importlib.resources import files

import jinja2

import binmetrics as bm
from binmetrics._report.findings.audit import Breakdown
from binmetrics._report.names import printable, shown
from binmetrics._report.render.bars import Bars, bar_charts
from binmetrics._report.render.contents import Contents
from binmetrics._report.render.grid import MOST_ROWS, Grid
from binmetrics._report.render.pictures import MOST_CURVES, Coarse, Curves, curves
from binmetrics._report.render.words import (
    about_the_data,
    definitions,
    independence,
    legend,
    mark_of_gaps,
    summary,
)

MOST_BYTES, MOST_CHARTED_BREAKDOWNS = 2_000_000, 6


def _bars(report: Contents, part: Breakdown, is_early: bool, most: int) -> list[Bars]:
    gaps = report.gap_summary.gaps(part)
    if part.is_overall or not (is_early or gaps):
        return []
    involved, worse = report.gap_summary.involved(part), report.gap_summary.worse(part)
    return list(bar_charts(part, involved, worse, most))


def _curves(report: Contents) -> dict[int, Curves]:
    """Draw the curves of the first few breakdowns, keyed by each breakdown's position."""
    audit = report.audit
    if not audit.has_areas:
        return {}
    coarse = Coarse.of(audit)
    return {
        place: curves(part, coarse, report.gap_summary.involved(part))
        for place, part in enumerate(audit.breakdowns[:MOST_CHARTED_BREAKDOWNS])
        if len(part.keys) == 1
    }


def _resource(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def as_page(report: Contents, title: str, command: str, query: str | None) -> str:
    """Render the page, halving the findings and cohorts shown until it fits in `MOST_BYTES`."""
    audit, drawn = report.audit, _curves(report)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["top"] = Grid.top
    template = environment.from_string(_resource("page.html"))
    facts = {
        "title": shown(title),
        "style": _resource("page.css"),
        "audit": audit,
        "definitions": definitions(audit),
        "summary": summary(audit),
        "data_notes": [*about_the_data(audit), independence(audit)],
        "gap_summary": report.gap_summary,
        "warnings": report.warnings,
        "answer": report.answer,
        "legend": partial(legend, audit),
        "mark_of_gaps": mark_of_gaps(audit),
        "untested": report.untested,
        "sections": [(one, one.pictures()) for one in report.sections],
        "most_lines": MOST_CURVES,
        "command": printable(command, keep="\n\t"),
        "query": printable(query or "", keep="\r\n\t"),
        "version": bm.__version__,
    }
    most = MOST_ROWS
    while True:
        breakdowns = [
            (grid, _bars(report, part, place < MOST_CHARTED_BREAKDOWNS, most), drawn.get(place))
            for place, (part, grid) in enumerate(zip(audit.breakdowns, report.grids, strict=True))
        ]
        page = template.render(facts, breakdowns=breakdowns, most=most)
        if most == 1 or len(page.encode(errors="backslashreplace")) < MOST_BYTES:
            return page
        most //= 2
