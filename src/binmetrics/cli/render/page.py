"""The audit as one page for people who do not program. It has no script and loads nothing."""

from importlib.resources import files
from pathlib import Path

import jinja2

import binmetrics as bm
from binmetrics.cli.audit import Audit
from binmetrics.cli.render.figures import MOST_BARS, MOST_LINES, coarse_rows, figures
from binmetrics.cli.render.findings import caveats, findings
from binmetrics.cli.render.grid import grid
from binmetrics.cli.render.words import definitions, summary

MOST_CHARTED_SLICES = 6  # keeps the page under 2 MB


def as_page(audit: Audit, inputs: list[Path], command: str) -> str:
    coarse = coarse_rows(audit) if audit.has_areas else None
    sections = [
        (part, grid(part), figures(part, coarse) if i < MOST_CHARTED_SLICES else [])
        for i, part in enumerate(audit.slices)
    ]
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    template = environment.from_string(
        (files(__package__) / "page.html").read_text(encoding="utf-8")
    )
    return template.render(
        title=f"{inputs[0].name} and {len(inputs) - 1} more" if inputs[1:] else inputs[0].name,
        audit=audit,
        definitions=definitions(audit),
        summary=summary(audit),
        findings=findings(audit),
        caveats=caveats(audit),
        sections=sections,
        most_lines=MOST_LINES,
        most_bars=MOST_BARS,
        command=command,
        version=bm.__version__,
    )
