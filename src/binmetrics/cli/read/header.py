"""Where a table starts among the first rows of a file, and which of its columns were asked for."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import polars as pl

from binmetrics.cli.request import Refusal, ShapeRefusal, folded, listing

SEARCHED_ROWS, MOST_COLUMNS = 50, 50_000
_NO_HEADER = "There seems to be no header: pass --no-header, and give columns by number, from 1."
_TALLY = {"y_true", "y_score", "weight"}
_IS_TALLY = (
    "it has the columns of a tally, and each of its rows counts once here. "
    "If it is one, add --weight weight --weight-kind frequency."
)
_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?%?\s*", re.IGNORECASE)


class Wanted(NamedTuple):
    names: dict[str, str]  # by role
    numbers: list[str]  # the roles that must hold them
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
    has_typed_numbers: bool = False  # A workbook's points are never those of thousands.

    def with_notes(self, *notes: str) -> "Columns":
        return self._replace(notes=self.notes + notes)

    def refusal(
        self, role: str, cells: pl.Series, reason: str, kind: type[Refusal] = Refusal
    ) -> Refusal:
        """For the first of some cells of a column."""
        value = cells.head(1).cast(pl.String).item()
        where = self.locate(self.places[role], value)
        return kind(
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


def is_filled(cells: pl.DataFrame) -> pl.Series:
    """For each row of text, whether any cell has more than blanks."""
    has_text = pl.any_horizontal(False, pl.all().str.contains(r"\S")).fill_null(False)
    return cells.lazy().select(has_text).collect().to_series()


def matches(names: Sequence[str], wanted: str) -> list[int]:
    """NumPy starts a header with a #, and `risk#2` is the second column called risk."""
    key = folded(wanted)
    alike = [i for i, name in enumerate(names) if folded(name) == key]
    if found := [i for i in alike if names[i] == wanted] or alike:
        return found
    if numbered := re.fullmatch(r"(.+)#([1-9]\d*)", wanted):
        return matches(names, numbered[1])[int(numbered[2]) - 1 :][:1]
    return [0] if names and folded(names[0].removeprefix("#")) == key else []


def count_found(names: Sequence[str], wanted: Wanted) -> int:
    return sum(bool(matches(names, name)) for name in wanted.names.values())


def _skipped(above: Sequence[Row]) -> tuple[str, ...]:
    if not above:
        return ()
    lines = f"{len(above)} line{'s' * bool(above[1:])}"
    return (
        f"skipped {lines} above the table, from {listing([' '.join(above[0].cells).strip()])}.",
    )


def as_read(names: Sequence[str], row: Row, wanted: Wanted) -> str:
    """What the wanted columns hold in a row, so that a wrong guess can be seen."""
    places = {name: matches(names, name) for name in wanted.names.values()}
    cells = (f"{name} is {listing(row.cells[at[0] :][:1])}" for name, at in places.items() if at)
    return f"in line {row.line}, column {', '.join(cells)}"


def _numbered(readings: Mapping[str, list[Row]], wanted: Wanted) -> Header:
    """The reading whose rows have the wanted columns, the same width, and the most numbers."""
    last = max((int(name) for name in wanted.names.values() if name.isdecimal()), default=1)
    tables = {
        reading: [row for row in rows if not row.cells[0].startswith("# ")] or [Row(1, [])]
        for reading, rows in readings.items()
    }

    def merit(reading: str) -> tuple[bool, bool, int]:
        first, *others = tables[reading]
        is_even = all(len(row.cells) == len(first.cells) for row in others)
        return len(first.cells) >= max(last, 2), is_even, sum(first.numbers)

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


def _check_is_no_data(rows: Sequence[Row], index: int, wanted: Wanted) -> tuple[str, ...]:
    """A row with numbers where the next have them is data, unless it is plainly asked for."""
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
    otherwise = f" If it is one after all, its columns are {listing(header.cells)}."
    raise Refusal(
        f"line {rows[0].line} and those after it all look like data. {_NO_HEADER}"
        + (otherwise if counts_up else "")
    )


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
        return _numbered(readings, wanted)

    def merit(place: tuple[str, int]) -> tuple[int, ...]:
        """If a name is mistyped, the row with the most words is the one to show."""
        own, *below = readings[place[0]][place[1] : place[1] + 2]
        found = count_found(own.cells, wanted)
        fits = any(len(row.cells) - len(own.cells) in (0, 1) for row in below)
        if found == len(wanted.names):
            return found, fits
        words = sum(map(bool, own.cells)) - sum(own.numbers)
        return found, fits, len(own.cells) > 1, place[0] != " ", words

    places = [(key, i) for key, rows in readings.items() for i in range(len(rows[:SEARCHED_ROWS]))]
    reading, index = max(places, key=merit)
    rows = readings[reading]
    line, names = rows[index]
    notes = _check_is_no_data(rows, index, wanted) + _skipped(rows[:index])
    return Header(reading, line, names, notes)


def select(
    names: Sequence[str], wanted: Wanted, fetch: Callable[[list[int]], pl.DataFrame]
) -> Columns:
    """`fetch` gives the columns at some places. A file's own column goes before a folder's."""
    every = [*names, *wanted.partitions]
    found = {
        role: matches(names, name) or matches(every, name) for role, name in wanted.names.items()
    }
    for role, name in wanted.names.items():
        if not found[role]:
            hint = " For columns by number, pass --no-header." * (
                name.isdecimal() and wanted.has_header
            )
            raise ShapeRefusal(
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
        (_IS_TALLY,) if {*every} >= _TALLY and "weight" not in places else (),
    )
