"""Export the audit for a spreadsheet or a program."""

import polars as pl

from binmetrics._report.findings.audit import EVERYONE, Audit
from binmetrics._report.names import printable


def flat_table(audit: Audit) -> pl.DataFrame:
    """Stack the tables of all breakdowns, with one row for each cohort."""
    names = {key: audit.rows.names[key] for key in audit.options.keys}
    tables = [
        part.table().with_columns(slice=pl.lit(", ".join(part.columns)))
        for part in audit.breakdowns
    ]
    own = tables[0].drop(EVERYONE, "slice").columns
    if clashes := set(names.values()) & {"slice", *own}:
        by = audit.options.spelled("by")
        raise ValueError(f"{by} {clashes.pop()!r} is also the name of an output column: rename it.")
    flat = pl.concat(tables, how="diagonal")
    if audit.weight:  # The last digits of a sum depend on the order in which threads finish.
        flat = flat.with_columns(pl.col(pl.Float64).round_sig_figs(12))
    return flat.select("slice", *(pl.col(key).cast(pl.String) for key in names), *own).rename(names)


def _inert(text: pl.Series) -> pl.Series:
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""
    is_formula = text.str.contains(r"^\s*[-=+@]") & ~text.str.contains(r"^-\d+(\.\d+)?$")
    return ("'" + text).zip_with(is_formula, text).alias(text.name)


def as_csv(table: pl.DataFrame) -> str:
    # Polars would take a name such as ^a.*$ for a pattern, so columns are renamed by position.
    columns = (column.alias(str(place)) for place, column in enumerate(table.get_columns()))
    cells = pl.DataFrame([_inert(one) if one.dtype == pl.String else one for one in columns])
    header = _inert(pl.Series(table.columns)).to_frame().transpose()
    text = "".join(
        part.write_csv(include_header=False, quote_style="non_numeric") for part in (header, cells)
    )
    return printable(text, keep="\n\t")


def as_json(table: pl.DataFrame) -> str:
    return printable(table.write_json()) + "\n"
