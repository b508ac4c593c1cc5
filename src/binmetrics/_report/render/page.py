"""The audit as one page for people who do not program. It has no script and loads nothing."""

from importlib.resources import files

import jinja2

import binmetrics as bm
from binmetrics._report.findings.audit import Slice
from binmetrics._report.names import printable, shown
from binmetrics._report.render.bars import Bars, bar_charts
from binmetrics._report.render.contents import Contents
from binmetrics._report.render.figures import MOST_LINES, Coarse, Curves, curves
from binmetrics._report.render.grid import MOST_ROWS, Grid, Keys
from binmetrics._report.render.words import about_the_data, definitions, independence, summary

MOST_BYTES, MOST_CHARTED_SLICES = 2_000_000, 6


def _bars(report: Contents, part: Slice, is_early: bool, most: int) -> list[Bars]:
    gaps = report.verdict.gaps(part)
    if part.is_overall or not (is_early or gaps):
        return []
    worse: dict[str, Keys] = {
        metric: [part.key(gap.worse) for gap in gaps if gap.metric == metric]
        for metric in part.audit.metrics
    }
    return list(bar_charts(part, report.verdict.involved(part), worse, most))


def _curves(report: Contents) -> dict[int, Curves]:
    """By the place of the slice."""
    audit = report.audit
    if not audit.has_areas:
        return {}
    coarse = Coarse.of(audit)
    return {
        place: curves(part, coarse, report.verdict.involved(part))
        for place, part in enumerate(audit.slices[:MOST_CHARTED_SLICES])
        if len(part.keys) == 1
    }


def _resource(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def as_page(report: Contents, title: str, command: str, query: str | None) -> str:
    """With as many findings, and cohorts of each slice, as there is room for."""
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
        "verdict": report.verdict,
        "warnings": report.warnings,
        "untested": report.untested,
        "sections": [(one, one.figures()) for one in report.sections],
        "most_lines": MOST_LINES,
        "command": printable(command, keep="\n\t"),
        "query": printable(query or "", keep="\r\n\t"),
        "version": bm.__version__,
    }
    most = MOST_ROWS
    while True:
        slices = [
            (grid, _bars(report, part, place < MOST_CHARTED_SLICES, most), drawn.get(place))
            for place, (part, grid) in enumerate(zip(audit.slices, report.grids, strict=True))
        ]
        page = template.render(facts, slices=slices, most=most)
        if most == 1 or len(page.encode(errors="backslashreplace")) < MOST_BYTES:
            return page
        most //= 2
