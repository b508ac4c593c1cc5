"""Render the report for a terminal."""

import io
import re

from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table

from binmetrics._report.names import ISOLATES, printable
from binmetrics._report.render.contents import Contents
from binmetrics._report.render.grid import Cell, Grid
from binmetrics._report.render.words import definitions, independence, legend, mark_of_gaps

WIDTH, MOST_FINDINGS = 100, 8


def _cell(cell: Cell) -> str:
    size = cell.rests_on or cell.out_of
    return cell.value + (cell.mark or " ") + (f"\nof {size} " if size else "")


def _table(grids: list[Grid]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column(overflow="fold")
    for heading in grids[0].headings:
        table.add_column(heading.replace(" rate", "\nrate"), justify="right", no_wrap=True)
    for title, _, lines, not_shown in grids:
        if title and table.row_count:
            table.add_row()
        if title:
            table.add_row(title)
        for line in lines:
            tags = "".join(f" ({tag.replace('reference', 'ref')})" for tag in line.tags)
            name = Padding.indent(line.cohort + tags, 2 if title else 0)
            table.add_row(name, *map(_cell, line.cells))
        if not_shown:
            table.add_row(f"  and {not_shown:,} smaller ones: see --format csv")
    return table


def _paragraphs(*blocks: RenderableType) -> str:
    text = io.StringIO()
    console = Console(
        force_jupyter=False,
        force_terminal=False,
        file=text,
        width=WIDTH,
        markup=False,
        emoji=False,
        highlight=False,
        color_system=None,
    )
    for block in filter(None, blocks):
        console.print(block)
        console.print()
    return re.sub(r" +\n", "\n", text.getvalue()).rstrip("\n") + "\n"


def _lines(*texts: str) -> str:
    return "\n".join(printable(text, keep=ISOLATES) for text in texts if text)


def _marks(report: Contents) -> str:
    grids = report.grids + [grid for section in report.sections for grid in section.grids]
    marks = legend(report.audit, "".join(grid.marks for grid in grids))
    if any("!" in grid.marks for grid in report.grids):
        marks.append(mark_of_gaps(report.audit))
    return _lines(*marks)


def as_table(report: Contents) -> str:
    audit, cards = report.audit, report.gap_summary.cards
    blocks: list[RenderableType] = [
        _lines(*(warning.text for warning in report.warnings)),
        _lines(*report.answer),
        _lines(" ".join(definitions(audit))),
        _lines(*report.untested),
        _table(report.grids),
        _marks(report),
    ]
    for card in cards[:MOST_FINDINGS]:
        blocks.append(Group(_lines(card.line), Padding.indent(_lines(*card.sentences), 2)))
    if len(cards) > MOST_FINDINGS:
        blocks.append(f"And {len(cards) - MOST_FINDINGS:,} more findings: see the page.")
    if audit.options.has_intervals:
        blocks.append(_lines(*report.gap_summary.remarks, independence(audit)))
    for section in report.sections:
        sentences = Padding.indent(
            _lines(*section.sentences or ["No fault was shown, and none can be ruled out."]), 2
        )
        blocks.append(Group(_lines(section.title), sentences))
        blocks += [_table(section.grids) if section.grids else "", _lines(section.explanation)]
    return _paragraphs(*blocks)
