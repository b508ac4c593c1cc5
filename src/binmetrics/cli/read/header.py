"""Where a table starts among the first rows of a file, and which of its columns were asked for."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from binmetrics.cli.request import Refusal, listing

SEARCHED_ROWS, MOST_COLUMNS = 50, 50_000
_NO_HEADER = "There seems to be no header: pass --no-header, and give columns by number, from 1."
_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?%?\s*", re.IGNORECASE)


class Wanted(NamedTuple):
    names: dict[str, str]  # by role
    has_header: bool
    encoding: str | None
    partitions: dict[str, str | None]


class Columns(NamedTuple):
    frame: pl.DataFrame  # a column for each role
    names: dict[str, str]  # what the file calls each
    places: dict[str, int]
    locate: Callable[[int, str], str]  # the line or row in which a place first has a value
    notes: tuple[str, ...] = ()
    has_semicolons: bool = False

    def refusal(self, role: str, cells: pl.Series, reason: str) -> Refusal:
        """For the first of some cells of a column."""
        value = cells.head(1).cast(pl.String).item()
        where = self.locate(self.places[role], value)
        return Refusal(
            f"in {where}, column {self.names[role]!r} holds {listing([value])}, which {reason}."
        )


class Row(NamedTuple):
    line: int  # its last, from 1
    cells: list[str]

    @property
    def numbers(self) -> list[bool]:
        return [bool(_NUMBER.fullmatch(cell)) for cell in self.cells]


class Header(NamedTuple):
    reading: str  # the separator, or the sheet
    line: int  # after which the rows start
    names: list[str]
    notes: tuple[str, ...]


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _matches(names: Sequence[str], wanted: str) -> list[int]:
    """NumPy starts a header with a #, and `risk#2` is the second column called risk."""
    key = folded(wanted)
    alike = [i for i, name in enumerate(names) if folded(name) == key]
    if found := [i for i in alike if names[i] == wanted] or alike:
        return found
    if numbered := re.fullmatch(r"(.+)#([1-9]\d*)", wanted):
        return _matches(names, numbered[1])[int(numbered[2]) - 1 :][:1]
    return [0] if names and folded(names[0].removeprefix("#")) == key else []


def count_found(names: Sequence[str], wanted: Wanted) -> int:
    return sum(bool(_matches(names, name)) for name in wanted.names.values())


def _skipped(above: Sequence[Row]) -> tuple[str, ...]:
    if not above:
        return ()
    lines = f"{len(above)} line{'s' * bool(above[1:])}"
    return (
        f"skipped {lines} above the table, from {listing([' '.join(above[0].cells).strip()])}.",
    )


def _numbered(readings: Mapping[str, list[Row]]) -> Header:
    """The first reading in which all rows have the same cells, and more than one."""

    def table(reading: str) -> list[Row]:
        return [row for row in readings[reading] if not row.cells[0].startswith("# ")] or [
            Row(1, [])
        ]

    def merit(reading: str) -> tuple[bool, bool]:
        widths = [len(row.cells) for row in table(reading)]
        return widths[0] > 1, len(set(widths)) == 1

    reading = max(readings, key=merit)
    first = table(reading)[0]
    above = [row for row in readings[reading] if row.line < first.line]
    names = [str(number) for number in range(1, len(first.cells) + 1)]
    return Header(reading, above[-1].line if above else 0, names, _skipped(above))


def _check_is_no_data(rows: Sequence[Row], index: int, is_complete: bool) -> tuple[str, ...]:
    """A header has no numbers where the next row has them, unless it numbers the columns."""
    header, below = rows[index], rows[index + 1 : index + 4]
    if not any(header.numbers) or all(row.numbers != header.numbers for row in below):
        return ()
    numbers = [cell.strip() for cell in header.cells if _NUMBER.fullmatch(cell)]
    counts_up = all(map(str.isdecimal, numbers)) and all(
        int(a) < int(b) for a, b in pairwise(numbers)
    )
    if not (is_complete and counts_up) or any(
        row.numbers == header.numbers for row in rows[:index]
    ):
        raise Refusal(f"line {rows[0].line} and those after it all look like data. {_NO_HEADER}")
    return (f"line {header.line} was taken as the header. If it is data, pass --no-header.",)


def find_header(readings: Mapping[str, list[Row]], wanted: Wanted) -> Header:
    """Among each reading's first filled rows, the first that has the most wanted names."""
    readings = {reading: rows for reading, rows in readings.items() if rows}
    if not readings:
        raise Refusal("the file is empty.")
    if (
        widest := max(len(rows[0].cells) for key, rows in readings.items() if key != " ")
    ) > MOST_COLUMNS:
        raise Refusal(f"it has {widest:,} columns, more than the limit of {MOST_COLUMNS:,}.")
    if not wanted.has_header:
        return _numbered(readings)

    def merit(place: tuple[str, int]) -> tuple[int, bool, int]:
        own, *below = (row.cells for row in readings[place[0]][place[1] : place[1] + 2])
        found, fits = count_found(own, wanted), any(len(row) - len(own) in (0, 1) for row in below)
        return found, fits, 0 if found == len(wanted.names) else sum(map(bool, own))

    places = [(key, i) for key, rows in readings.items() for i in range(len(rows[:SEARCHED_ROWS]))]
    reading, index = max(places, key=merit)
    rows = readings[reading]
    line, names = rows[index]
    is_complete = count_found([*names, *wanted.partitions], wanted) == len(wanted.names)
    notes = _check_is_no_data(rows, index, is_complete) + _skipped(rows[:index])
    return Header(reading, line, names, notes)


def select(
    names: Sequence[str], wanted: Wanted, fetch: Callable[[list[int]], pl.DataFrame]
) -> Columns:
    """`fetch` gives the columns at some places. A file's own column goes before a folder's."""
    every = [*names, *wanted.partitions]
    found = {
        role: _matches(names, name) or _matches(every, name) for role, name in wanted.names.items()
    }
    for role, name in wanted.names.items():
        if not found[role]:
            hint = " For columns by number, pass --no-header." * (
                name.isdecimal() and wanted.has_header
            )
            raise Refusal(
                f"no column {name!r}. Its columns are {listing(filter(None, every), 100)}.{hint}"
            )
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
