"""Find where a table starts among the first rows of a file, and select the wanted columns.

A reading is one way to split a file into rows of cells: by one separator for text, or by one sheet
for a workbook. A place is the position of a column, counted from 0.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import polars as pl

from binmetrics._report.names import listing
from binmetrics.cli.request import Refusal, folded

SEARCHED_ROWS, MOST_COLUMNS = 50, 50_000
SAMPLED_ROWS = SEARCHED_ROWS + 5  # A possible header is judged by the few rows below it.
_NO_HEADER = "There seems to be no header: pass --no-header, and give columns by number, from 1."
_TALLY = {"y_true", "y_score", "weight"}
_IS_TALLY = (
    "it has the columns of a tally, so add --weight weight --weight-kind frequency. "
    "If each row should count once, leave that column out with --query."
)
_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?%?\s*", re.IGNORECASE)


class Wanted(NamedTuple):
    names: dict[str, str]  # This maps each role to the name of the column that the user asked for.
    numbers: list[str]  # The columns of these roles must hold numbers.
    has_header: bool
    encoding: str | None
    partitions: dict[str, str | None]
    if_absent: str = ""  # This ends the message about a column that is not found.


class Columns(NamedTuple):
    frame: pl.DataFrame  # The frame has a column for each role.
    names: dict[str, str]  # This maps each role to the file's own name for its column.
    places: dict[str, int]
    # Given a place and a value, this names the first line or row that holds the value there.
    locate: Callable[[int, str], str]
    notes: tuple[str, ...] = ()
    has_semicolons: bool = False
    # A workbook stores real numbers, so a point in one never separates thousands.
    has_typed_numbers: bool = False

    def with_notes(self, *notes: str) -> "Columns":
        return self._replace(notes=self.notes + notes)

    def refusal(self, role: str, cells: pl.Series, reason: str) -> Refusal:
        """Build a refusal that quotes the first of these bad cells, and says where it is."""
        value = cells.head(1).cast(pl.String).item()
        where = self.locate(self.places[role], value)
        return Refusal(
            f"in {where}, column {self.names[role]!r} holds {listing([value])}, which {reason}."
        )


class FileRow(NamedTuple):
    line: int  # This is the row's last line, counted from 1.
    cells: list[str]

    @property
    def numbers(self) -> list[bool]:
        return [bool(_NUMBER.fullmatch(cell)) for cell in self.cells]


class Header(NamedTuple):
    reading: str  # This is the separator, or the name of the sheet.
    line: int  # The data starts after this line.
    names: list[str]
    notes: tuple[str, ...]


def is_filled(cells: pl.DataFrame) -> pl.Series:
    """Tell for each row of text whether any of its cells holds more than blanks."""
    has_text = pl.any_horizontal(False, pl.all().str.contains(r"\S")).fill_null(False)
    return cells.lazy().select(has_text).collect().to_series()


def matches(names: Sequence[str], wanted: str) -> list[int]:
    """List the places of the columns that `wanted` names, preferring an exact match.

    `risk#2` means the second column called risk. A leading # on the first name is ignored, as NumPy
    starts a header with one.
    """
    key = folded(wanted)
    alike = [i for i, name in enumerate(names) if folded(name) == key]
    if found := [i for i in alike if names[i] == wanted] or alike:
        return found
    if numbered := re.fullmatch(r"(.+)#([1-9]\d*)", wanted):
        return matches(names, numbered[1])[int(numbered[2]) - 1 :][:1]
    return [0] if names and folded(names[0].removeprefix("#")) == key else []


def count_found(names: Sequence[str], wanted: Wanted) -> int:
    return sum(bool(matches(names, name)) for name in wanted.names.values())


def _skipped(above: Sequence[FileRow]) -> tuple[str, ...]:
    if not above:
        return ()
    lines = "1 line" if len(above) == 1 else f"{len(above)} lines"
    return (
        f"skipped {lines} above the table, from {listing([' '.join(above[0].cells).strip()])}.",
    )


def as_read(names: Sequence[str], row: FileRow, wanted: Wanted) -> str:
    """Say what the wanted columns hold in a row, so that the user can spot a wrong guess."""
    places = {name: matches(names, name) for name in wanted.names.values()}
    cells = (f"{name} is {listing(row.cells[at[0] :][:1])}" for name, at in places.items() if at)
    return f"in line {row.line}, column {', '.join(cells)}"


class _TableMerit(NamedTuple):
    """This ranks the readings of a file without a header. Later fields only break ties."""

    is_wide_enough: bool
    has_even_rows: bool
    n_numbers: int


def _numbered(readings: Mapping[str, list[FileRow]], wanted: Wanted) -> Header:
    """Choose the best reading of a file without a header, and number its columns from 1."""
    last = max((int(name) for name in wanted.names.values() if name.isdecimal()), default=1)
    tables = {
        reading: [row for row in rows if not row.cells[0].startswith("# ")] or [FileRow(1, [])]
        for reading, rows in readings.items()
    }

    def merit(reading: str) -> _TableMerit:
        first, *others = tables[reading]
        return _TableMerit(
            is_wide_enough=len(first.cells) >= max(last, 2),
            has_even_rows=all(len(row.cells) == len(first.cells) for row in others),
            n_numbers=sum(first.numbers),
        )

    reading = max(readings, key=merit)
    first = tables[reading][0]
    is_tie = reading == "," and merit(" ") == merit(",") and len(first.cells) > 1
    if is_tie and [cell.strip(",") for cell in tables[" "][0].cells] != first.cells:
        raise Refusal("commas or blanks could separate its cells. Add a header line.")
    above = [row for row in readings[reading] if row.line < first.line]
    names = [str(number) for number in range(1, len(first.cells) + 1)]
    notes = _skipped(above)
    if count_found(names, wanted):
        notes += (f"with no header, {as_read(names, first, wanted)}.",)
    return Header(reading, above[-1].line if above else 0, names, notes)


def _check_is_no_data(rows: Sequence[FileRow], index: int, wanted: Wanted) -> tuple[str, ...]:
    """Refuse a supposed header that looks like data, or return notes on any doubt.

    It looks like data if it has numbers in the same cells as a row below it. We still accept it if
    it has every wanted name, and those names cannot all be column numbers. If they can, we accept
    it with a note, provided that its numbers count up from 0 or 1.
    """
    header, below = rows[index], rows[index + 1 : index + 4]
    if not any(header.numbers) or all(row.numbers != header.numbers for row in below):
        return ()
    is_complete = count_found([*header.cells, *wanted.partitions], wanted) == len(wanted.names)
    places = [str(number) for number in range(len(header.cells) + 1)]
    if is_complete and not set(wanted.names.values()) <= set(places):
        return ()
    numbers = [cell.strip() for cell in compress(header.cells, header.numbers)]
    is_first = all(row.numbers != header.numbers for row in rows[:index])
    counts_up = is_first and numbers in (places[: len(numbers)], places[1 : len(numbers) + 1])
    if is_complete and counts_up:
        return (f"line {header.line} was taken as the header. If it is data, pass --no-header.",)
    otherwise = f" If that line is a header after all, its columns are {listing(header.cells)}."
    raise Refusal(
        f"line {rows[0].line} and those after it all look like data. {_NO_HEADER}"
        + (otherwise if counts_up else "")
    )


class _HeaderMerit(NamedTuple):
    """This ranks the rows that could be the header. Later fields only break ties.

    The last three are set only for a row that lacks a wanted name. The user has then probably
    mistyped one, and the error should list the row that looks most like a header.
    """

    n_wanted_names: int
    fits_next_row: bool
    has_several_cells: bool = False
    is_not_split_at_blanks: bool = False
    n_words: int = 0


def _header_merit(
    reading: str, rows: Sequence[FileRow], index: int, wanted: Wanted
) -> _HeaderMerit:
    row, below = rows[index], rows[index + 1 : index + 2]
    merit = _HeaderMerit(
        n_wanted_names=count_found(row.cells, wanted),
        # The next row may have one cell more, as R writes no header for its row names.
        fits_next_row=any(len(other.cells) - len(row.cells) in (0, 1) for other in below),
    )
    if merit.n_wanted_names == len(wanted.names):
        return merit
    return merit._replace(
        has_several_cells=len(row.cells) > 1,
        is_not_split_at_blanks=reading != " ",
        n_words=sum(map(bool, row.cells)) - sum(row.numbers),
    )


def find_header(readings: Mapping[str, list[FileRow]], wanted: Wanted) -> Header:
    """Choose the header among the first rows of every reading. Of equals, the earliest wins."""
    readings = {reading: rows for reading, rows in readings.items() if rows}
    if not readings:
        raise Refusal("the file is empty.")
    widest = max(len(rows[0].cells) for reading, rows in readings.items() if reading != " ")
    if widest > MOST_COLUMNS:
        raise Refusal(f"it has {widest:,} columns, more than the limit of {MOST_COLUMNS:,}.")
    if not wanted.has_header:
        return _numbered(readings, wanted)

    merits = {
        (reading, index): _header_merit(reading, rows, index, wanted)
        for reading, rows in readings.items()
        for index in range(min(len(rows), SEARCHED_ROWS))
    }
    reading, index = max(merits, key=merits.__getitem__)
    rows = readings[reading]
    line, names = rows[index]
    notes = _check_is_no_data(rows, index, wanted) + _skipped(rows[:index])
    return Header(reading, line, names, notes)


def select(
    names: Sequence[str], wanted: Wanted, fetch: Callable[[list[int]], pl.DataFrame]
) -> Columns:
    """Find the wanted columns among `names`, and read them by passing their places to `fetch`.

    A column in the file is preferred to one of the same name from a folder such as `region=south`.
    """
    every = [*names, *wanted.partitions]
    found = {
        role: matches(names, name) or matches(every, name) for role, name in wanted.names.items()
    }
    for role, name in wanted.names.items():
        if not found[role]:
            listed = listing(filter(None, every), 100)
            raise Refusal(
                f"no column {name!r}. Its columns are {listed}. {wanted.if_absent}".strip()
            )
    if {*every} >= _TALLY and "weight" not in found:
        raise Refusal(_IS_TALLY)
    own = sorted(
        {place for places in found.values() for place in places if place < len(names)}
    ) or [0]
    columns = dict(zip(own, fetch(own), strict=True))
    for place, value in enumerate(wanted.partitions.values(), len(names)):
        if any(place in places for places in found.values()):
            columns[place] = pl.repeat(value, len(columns[own[0]]), dtype=pl.String, eager=True)
    for role, (first, *others) in found.items():
        if not all(columns[first].equals(columns[other]) for other in others):
            name = wanted.names[role]
            raise Refusal(
                f"more than one column is called {name!r}, and they differ. "
                f"Ask for '{name}#1' or '{name}#2'."
            )
    places = {role: places[0] for role, places in found.items()}

    def locate(place: int, value: str) -> str:
        return f"row {(columns[place].cast(pl.String) == value).arg_true()[0] + 1}"

    return Columns(
        pl.DataFrame({role: columns[place] for role, place in places.items()}),
        {role: every[place].strip() for role, place in places.items()},
        places,
        locate,
    )
