"""The audit for a terminal, a spreadsheet or a program."""

import io
import re

import polars as pl

from binmetrics.cli.audit import EVERYONE, Audit
from binmetrics.cli.render.findings import caveats, findings
from binmetrics.cli.render.grid import grid
from binmetrics.cli.render.words import definitions
from binmetrics.cli.request import Refusal, note, printable

WIDTH, MOST_FINDINGS = 100, 8


def as_table(audit: Audit) -> str:
    from rich import box
    from rich.console import Console
    from rich.padding import Padding
    from rich.table import Table

    text = io.StringIO()
    console = Console(
        file=text, width=WIDTH, markup=False, emoji=False, highlight=False, color_system=None
    )
    grids = [grid(part) for part in audit.slices]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column(overflow="fold")
    for heading in grids[0].headings:
        table.add_column(heading.replace(" rate", "\nrate"), justify="right", no_wrap=True)
    for part, (_, lines, not_shown) in zip(audit.slices, grids, strict=True):
        if not part.is_overall:
            table.add_row()
            table.add_row(printable(f"By {part.name}"))
        for line in lines:
            name = printable(f"{line.cohort} (ref)" if line.is_reference else line.cohort)
            cells = (cell.value + ("*" if cell.is_small else " ") for cell in line.cells)
            table.add_row(Padding.indent(name, 0 if part.is_overall else 2), *cells)
        if not_shown:
            table.add_row(f"  and {not_shown:,} smaller ones: see --format csv")

    console.print(printable(" ".join(definitions(audit))), "", table, sep="\n")
    if any(line.is_small for one in grids for line in one.lines):
        console.print(f"\n* rests on fewer than {audit.request.min_size} rows")
    if not audit.request.has_intervals:
        console.print("\nTo test the gaps between cohorts, give --weight-kind.")
    elif audit.request.by:
        found = findings(audit)
        for finding in found[:MOST_FINDINGS]:
            console.print(
                "", printable(f"{finding.cohort} ({finding.slice}): {finding.headline}"), sep="\n"
            )
            console.print(Padding.indent("\n".join(finding.sentences), 2))
        if len(found) > MOST_FINDINGS:
            console.print(f"\nAnd {len(found) - MOST_FINDINGS:,} more findings: see --html.")
        if not found:
            console.print("\nThe data supports no gap between cohorts. That does not prove parity.")
        for caveat in caveats(audit):
            console.print(printable(caveat))
    return re.sub(r" +\n", "\n", text.getvalue())


def _names(audit: Audit) -> dict[str, str]:
    return {key: audit.rows.names[key] for key in audit.request.keys}


def _flat(audit: Audit) -> pl.DataFrame:
    """One row per cohort of each slice."""
    keys = audit.request.keys
    tables = [part.table().with_columns(slice=pl.lit(part.name)) for part in audit.slices]
    own = tables[0].drop(EVERYONE, "slice").columns
    if clashes := set(_names(audit).values()) & {"slice", *own}:
        raise Refusal(f"--by {clashes.pop()!r} is also the name of an output column: rename it.")
    if audit.counts_unflagged:
        note("Being flagged is adverse, so selected counts the rows that were not flagged.")
    flat = pl.concat(tables, how="diagonal")
    if audit.weight:  # The last digits of a sum depend on the order in which threads finish.
        flat = flat.with_columns(pl.col(pl.Float64).round_sig_figs(12))
    return flat.select("slice", *(pl.col(key).cast(pl.String) for key in keys), *own)


def _inert(text: pl.Series) -> pl.Series:
    """An apostrophe keeps a spreadsheet from running a cell as a formula. Numbers need none."""
    is_formula = text.str.contains(r"^\s*[-=+@]") & ~text.str.contains(r"^-\d+(\.\d+)?$")
    return ("'" + text).zip_with(is_formula, text).alias(text.name)


def as_csv(audit: Audit) -> str:
    flat = _flat(audit)
    flat = flat.with_columns(map(_inert, flat.select(pl.col(pl.String))))
    header = _inert(pl.Series(flat.columns).replace(_names(audit))).to_frame().transpose()
    text = "".join(
        f.write_csv(include_header=False, quote_style="non_numeric") for f in (header, flat)
    )
    return printable(text, keep="\n\t")


def as_json(audit: Audit) -> str:
    return printable(_flat(audit).rename(_names(audit)).write_json()) + "\n"
