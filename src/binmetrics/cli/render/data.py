"""The audit for a spreadsheet or a program."""

import polars as pl

from binmetrics.cli.audit.cohorts import EVERYONE, Audit
from binmetrics.cli.request import Refusal, note, printable


def _names(audit: Audit) -> dict[str, str]:
    return {key: audit.rows.names[key] for key in audit.request.keys}


def _flat(audit: Audit) -> pl.DataFrame:
    """One row per cohort of each slice."""
    keys = audit.request.keys
    tables = [
        part.table().with_columns(slice=pl.lit(", ".join(part.columns))) for part in audit.slices
    ]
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
