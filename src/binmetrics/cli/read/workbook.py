"""The one sheet of a workbook that has the wanted columns."""

from functools import partial
from pathlib import Path

import polars as pl

from binmetrics.cli.read.header import (
    SEARCHED_ROWS,
    Columns,
    Row,
    Wanted,
    count_found,
    find_header,
    is_filled,
    select,
)
from binmetrics.cli.request import Refusal, listing


def _first_rows(cells: pl.DataFrame) -> list[Row]:
    numbers = is_filled(cells).arg_true().head(SEARCHED_ROWS + 5)
    return [Row(number + 1, list(cells[number].fill_null("").row(0))) for number in numbers]


def read_workbook(file: Path, wanted: Wanted) -> Columns:
    import fastexcel

    try:
        book = fastexcel.read_excel(file.read_bytes())
        load = partial(book.load_sheet, header_row=None, skip_rows=0)
        sheets = {name: load(name, dtypes="string") for name in book.sheet_names}
    except fastexcel.FastExcelError as error:
        raise Refusal("this is no workbook that can be opened. It may be truncated.") from error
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
    if not wanted.has_header and sheets[header.reading].selected_columns[0].absolute_index:
        raise Refusal("its first column is empty, so numbers are ambiguous. Delete that column.")
    batch, errors = sheets[header.reading].to_arrow_with_errors()
    cells = pl.DataFrame(batch)
    faults = [error.offset_position for error in (errors.errors if errors else [])]
    is_row = is_filled(cells).scatter([row for row, _ in faults], True) & (
        cells.select(pl.row_index()).to_series() >= header.line
    )

    selected = select(header.names, wanted, lambda places: cells[:, places].filter(is_row))
    # As text, the reader rounds a number to nine decimals.
    numbers, frame = load(header.reading, dtypes="float").to_polars().filter(is_row), selected.frame
    notes = list(header.notes)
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

    return selected._replace(frame=frame, notes=tuple(notes), locate=locate)
