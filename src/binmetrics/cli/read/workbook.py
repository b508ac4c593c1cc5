"""Read the one sheet of a workbook that has the wanted columns."""

import logging
import re
import zipfile
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

from binmetrics._core.unstable import row_index
from binmetrics._report.names import listing
from binmetrics.cli.read.header import (
    SAMPLED_ROWS,
    Columns,
    FileRow,
    Wanted,
    count_found,
    find_header,
    is_filled,
    select,
)
from binmetrics.cli.request import Refusal


def _first_rows(cells: pl.DataFrame) -> list[FileRow]:
    numbers = is_filled(cells).arg_true().head(SAMPLED_ROWS)
    return [FileRow(number + 1, list(cells[number].fill_null("").row(0))) for number in numbers]


def _sheet_xml(book: zipfile.ZipFile, name: str) -> bytes:
    """Read a sheet's XML. The workbook gives the sheet a link, and the link names its file."""
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    own = next(sheet.attrib for sheet in sheets if sheet.get("name") == name)
    link = next(value for key, value in own.items() if key.endswith("}id"))
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    path = next(one.attrib["Target"] for one in links if one.get("Id") == link)
    return book.read(path[1:] if path.startswith("/") else f"xl/{path}")


def _merged_rows(file: Path, sheet: str) -> pl.DataFrame:
    """List the cells that are merged with one above them, as fastexcel does not report it.

    Each has its `column`, its `row`, and the `first` row of its merged range.
    """
    with zipfile.ZipFile(file) as book:
        xml = _sheet_xml(book, sheet) if "xl/workbook.xml" in book.namelist() else b""
    after_cells = xml.rpartition(b"sheetData>")[2].decode()
    ranges = re.findall(r"mergeCell\s+ref=.([A-Z]+)(\d+):[A-Z]+(\d+)", after_cells)
    merges = pl.DataFrame(ranges, dict.fromkeys(["letters", "top", "end"], pl.String), orient="row")
    # Column letters are digits in base 26, with A as 1. Parsed in base 36, A is 10.
    digits = (
        pl.col("letters")
        .str.split("")
        .list.eval(
            (pl.element().str.to_integer(base=36) - 9) * 26 ** pl.int_range(pl.len()).reverse()
        )
    )
    top, end = pl.col("top").cast(pl.Int64), pl.col("end").cast(pl.Int64)
    rows = merges.select(column=digits.list.sum() - 1, first=top - 1, row=pl.int_ranges(top, end))
    return rows.explode("row", empty_as_null=False)


def _unmerged(cells: pl.DataFrame, merged: pl.DataFrame) -> pl.DataFrame:
    """Copy the value of each merged range down from its first cell, which alone holds it."""
    inside = merged.filter(pl.col("row") < cells.height, pl.col("column") < cells.width)
    columns = ((cells[:, at], rows) for (at,), rows in inside.group_by("column"))
    return cells.with_columns(
        own.clone().scatter(rows["row"], own.gather(rows["first"])) for own, rows in columns
    )


def read_workbook(file: Path, wanted: Wanted) -> Columns:
    import fastexcel

    logging.getLogger("calamine").setLevel(logging.ERROR)  # It warns of a sheet that is a chart.
    try:
        book = fastexcel.read_excel(file.read_bytes())
        load = partial(book.load_sheet, header_row=None, skip_rows=0)
        sheets = {name: load(name, dtypes="string") for name in book.sheet_names}
    except fastexcel.FastExcelError as error:
        raise Refusal(
            "this cannot be opened as a workbook. It may be truncated. "
            "If it is a zip archive, unpack it first."
        ) from error
    readings = {name: _first_rows(sheet.to_polars()) for name, sheet in sheets.items()}
    fitting = [
        name
        for name, rows in readings.items()
        if any(
            not wanted.has_header or count_found(row.cells, wanted) == len(wanted.names)
            for row in rows
        )
    ]
    if len(fitting) > 1:
        raise Refusal(f"the sheets {listing(fitting)} all have these columns. Keep one.")
    header = find_header(readings, wanted)
    first_column = sheets[header.reading].selected_columns[0].absolute_index
    if not wanted.has_header and first_column:
        raise Refusal("its first column is empty, so numbers are ambiguous. Delete that column.")
    batch, errors = sheets[header.reading].to_arrow_with_errors()
    cells = pl.DataFrame(batch)
    faults = [error.offset_position for error in (errors.errors if errors else [])]
    is_row = is_filled(cells).scatter([row for row, _ in faults], True) & (
        cells.select(row_index()).to_series() >= header.line
    )
    merged = _merged_rows(file, header.reading).with_columns(pl.col("column") - first_column)
    merged = merged.filter(pl.col("first") >= header.line, pl.col("column") >= 0)
    cells = _unmerged(cells, merged)

    selected = select(header.names, wanted, lambda places: cells[:, places].filter(is_row))
    # fastexcel rounds a number to nine decimals in text, so we load the sheet again as floats.
    numbers = _unmerged(load(header.reading, dtypes="float").to_polars(), merged).filter(is_row)
    frame, notes = selected.frame, list(header.notes)
    for role, place in selected.places.items():
        if role in wanted.numbers and place < cells.width:
            is_number = frame[role].cast(pl.Float64, strict=False).is_not_null()
            exact = (
                pl.when(is_number).then(numbers[:, place].cast(pl.String)).fill_null(pl.col(role))
            )
            frame = frame.with_columns(exact.alias(role))
        if rows := [row + 1 for row, column in faults if column == place and row >= header.line]:
            notes.append(
                f"error cells, such as #DIV/0!, in {selected.names[role]!r}: {len(rows):,}, "
                f"from row {min(rows)}. They count as missing."
            )

    def locate(place: int, value: str) -> str:
        return next(
            (f"row {n + 1}" for n in (is_row & (cells[:, place] == value)).arg_true()), "a row"
        )

    return selected.with_notes(*notes)._replace(frame=frame, locate=locate, has_typed_numbers=True)
