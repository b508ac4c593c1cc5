"""Read text with a row on each line. We use DuckDB, as Polars would silently pad a short line."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import duckdb
import polars as pl

from binmetrics.cli.read.engine import query
from binmetrics.cli.read.header import (
    SAMPLED_ROWS,
    SEARCHED_ROWS,
    Columns,
    FileRow,
    Header,
    Wanted,
    as_read,
    find_header,
    is_filled,
    matches,
    select,
)
from binmetrics.cli.read.text import LONGEST_LINE, TOO_LONG, Text
from binmetrics.cli.request import Refusal

_BLANKS = " "
# If several separators fit equally well, the earliest one here is chosen.
_SEPARATORS = "\t;|," + _BLANKS
_CELLS = f"""
    read_csv(
        $file, sep = $sep, columns = $columns, quote = '"', escape = $escape, header = false,
        auto_detect = false, compression = 'none', hive_partitioning = false,
        max_line_size = {LONGEST_LINE}, buffer_size = {3 * LONGEST_LINE}
    )
"""


def _tidied(separator: str, lines: str) -> str:
    """Empty the lines that hold no value. If blanks separate cells, shorten each run to one."""
    text = pl.Series([lines]).str.replace_all(rf"(?m)^[ \t{separator}]+$", "")
    if separator == _BLANKS:
        text = text.str.replace_all(r'((?:"(?:\\"|[^"\n])*"|[^ \t\n])+)[ \t]+', "$1 ")
        text = text.str.replace_all(r"(?m)^[ \t]+| $", "")
    return str(text.item())


def _without_escapes(line: str) -> str:
    """Replace escaped quotes by apostrophes, unless a cell would then be left unclosed."""
    plain = line.replace('\\"', "'")
    return line if plain.count('"') % 2 else plain


def _rows(lines: Iterable[str], separator: str) -> Iterator[FileRow]:
    """Split the lines into cells, and yield the rows that are not blank."""
    lines = map(_without_escapes, lines)
    if separator == _BLANKS:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    csv.field_size_limit(LONGEST_LINE * SEARCHED_ROWS)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if separator == _BLANKS and cells[:1] == ["#"] and cells[1:]:
            cells = [f"# {cells[1]}", *cells[2:]]
        if "".join(cells).strip():
            yield FileRow(reader.line_num, cells)


def _with_row_names(
    header: Header, rows: list[FileRow], lines: list[str], wanted: Wanted
) -> Header:
    """Add an unnamed first column to the header if the rows start with row names.

    R writes such files, whose rows have one cell more than the header. If the last cell is always
    empty, the extra cell is only a trailing separator, and the header stays as it is.
    """
    below = [row for row in rows if row.line > header.line][:-1] or rows[-1:]
    is_longer = all(len(row.cells) == len(header.names) + 1 for row in below)
    is_named = len({row.cells[0] for row in below}) == len(below)
    if not (is_longer and is_named and any(row.cells[-1] for row in below)):
        return header
    names = ["", *header.names]
    numbers = [place for role in wanted.numbers for place in matches(names, wanted.names[role])]
    could_be_decimals = header.reading == "," and any(
        all(re.fullmatch(r"-?\d+,\d+", ",".join(row.cells[place - 1 : place + 1])) for row in below)
        for place in numbers
    )
    if could_be_decimals and not lines[below[0].line - 1].startswith('"'):
        raise Refusal(
            f"line {below[0].line} has one cell more than the header. If it has a decimal comma, "
            "put that number in quotes. If it starts with a name, start the header with a comma."
        )
    note = (
        "each row has one cell more than the header, and its first was taken as the row's name: "
        f"{as_read(names, below[0], wanted)}."
    )
    return header._replace(names=names, notes=(*header.notes, note))


class _Table:
    def __init__(self, text: Text, header: Header, wanted: Wanted, scratch: Path) -> None:
        self.text, self.header, self.wanted, self.scratch = text, header, wanted, scratch

    def _like_a_row(self) -> str:
        """Write a pattern for a line with enough cells, and no prose where the model's are."""
        separator, names = self.header.reading, self.header.names
        asked = (self.wanted.names.get(role) for role in ("label", "score", "pred"))
        bare = {place for name in asked if name for place in matches(names, name)}
        cells = (
            rf"[^\s{separator}]+" if place in bare else rf"[^\n{separator}]*"
            for place in range(min(len(names), 100))
        )
        return r"\n" + f"[{separator}]".join(cells)

    def _read(
        self, text: Text, places: list[int], skip: int = 0, escape: str = '"'
    ) -> pl.DataFrame:
        separator, width = self.header.reading, len(self.header.names)
        columns = {f"c{place}": "VARCHAR" for place in range(width)}
        run = partial(query, file=text.file, sep=separator, columns=columns, escape=escape)
        cells = run(f"SELECT {', '.join(f'c{place}' for place in places)} FROM {_CELLS}")[skip:]
        is_empty = ~is_filled(cells)
        if not is_empty.any() and not text.may_join_lines(cells.height + skip):
            return cells
        # Only the other columns can tell an empty row from a missing value, or show a stray quote.
        n_empty, has_swallowed = run(f"""
            SELECT count_if(NOT regexp_matches(cells, '\\S'))::BIGINT,
                bool_or(regexp_matches(cells, '{self._like_a_row()}'))
            FROM (SELECT concat(*COLUMNS(*)) AS cells FROM {_CELLS})
        """).row(0)
        if has_swallowed:
            raise Refusal(
                "a quoted cell spans lines that look like rows. Remove the stray quote, "
                "or if it is none, read the file with --query."
            )
        return cells.filter(~is_empty | (is_empty.cum_sum() > (n_empty or 0)))

    def fetch(self, places: list[int]) -> pl.DataFrame:
        """Read the columns at these positions.

        A well-formed UTF-8 file is read in place. Any other is first rewritten as a tidy copy.
        """
        separator, line = self.header.reading, self.header.line
        is_plain = line == 0 or (line == 1 and not self.header.notes)
        if self.text.encoding == "utf-8" and separator != _BLANKS and is_plain:
            with suppress(duckdb.InvalidInputException):
                return self._read(self.text, places, skip=line)
        tidy = self.text.rewritten(self.scratch / "tidy", line, partial(_tidied, separator))
        try:
            return self._read(tidy, places)
        except duckdb.InvalidInputException as error:
            with suppress(duckdb.InvalidInputException):  # Spark and R write a quote as \"
                return self._read(tidy, places, escape="\\")
            number = re.search(r"Line: (\d+)", str(error))
            where = f"line {int(number[1]) + line}" if number else "a line"
            if "line size" in str(error):
                raise Refusal(f"{where} {TOO_LONG}") from error
            raise Refusal(
                f"{where} does not have the header's {len(self.header.names)} cells. "
                "The file may be truncated, have a stray quote or separator, or mix separators."
            ) from error

    def locate(self, place: int, value: str) -> str:
        with self.text.open() as lines:
            rows = (row for row in _rows(lines, self.header.reading) if row.line > self.header.line)
            found = (row for row in rows if "".join(row.cells[place:][:1]).strip() == value.strip())
            return next((f"line {row.line}" for row in found), "a line")


def read_delimited(text: Text, wanted: Wanted, scratch: Path) -> Columns:
    lines = text.head(SAMPLED_ROWS)
    readings = {separator: list(_rows(lines, separator)) for separator in _SEPARATORS}
    header = find_header(readings, wanted)
    header = _with_row_names(header, readings[header.reading], lines, wanted)
    table = _Table(text, header, wanted, scratch)
    columns = select(header.names, wanted, table.fetch).with_notes(*text.notes, *header.notes)
    return columns._replace(locate=table.locate, has_semicolons=header.reading == ";")
