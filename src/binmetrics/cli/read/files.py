"""From files as people save them to the columns that were asked for."""

import csv
import glob
import gzip
import io
import re
import tempfile
import unicodedata
import zlib
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from binmetrics.cli.request import Refusal, listing

HEADER_SEARCH_LINES = 50
READ_CSV = """
    CREATE TABLE cells AS FROM read_csv(
        ?, sep = ?, columns = ?, quote = '"', escape = '"', header = false, auto_detect = false
    )
"""
Wanted = dict[str, str]  # the name asked for, by role


class Columns(NamedTuple):
    frame: pl.DataFrame  # a column for each role
    names: dict[str, str]  # what the file calls each
    has_semicolons: bool = False
    notes: tuple[str, ...] = ()


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def find_files(patterns: Iterable[str]) -> list[Path]:
    files: dict[Path, Path] = {}
    for pattern in patterns:
        found = [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
        if not found:
            raise Refusal(f"No file matches {pattern}.")
        files |= {Path(file).resolve(): Path(file) for file in found}
    return list(files.values())


def _matches(header: Sequence[str], name: str) -> list[int]:
    alike = [i for i, cell in enumerate(header) if folded(cell) == folded(name)]
    return [i for i in alike if header[i] == name] or alike


def _likeness(line: Sequence[str], wanted: Wanted) -> tuple[int, int]:
    """The header is the first line with the most wanted names, or failing that the most cells."""
    found = sum(bool(_matches(line, name)) for name in wanted.values())
    return found, 0 if found == len(wanted) else sum(bool(cell.strip()) for cell in line)


def _places(header: Sequence[str], wanted: Wanted) -> dict[str, int]:
    for name in wanted.values():
        if not any(map(str.strip, header)):
            raise Refusal("the file is empty.")
        if not _matches(header, name):
            raise Refusal(
                f"no column {name!r}. Its columns are {listing(filter(None, header), 100)}."
            )
        if len(_matches(header, name)) > 1:
            raise Refusal(f"more than one column is called {name!r}.")
    return {role: _matches(header, name)[0] for role, name in wanted.items()}


def _select(frame: pl.LazyFrame, header: Sequence[str], wanted: Wanted) -> Columns:
    places = _places(header, wanted)
    columns = frame.select(pl.nth(place).alias(role) for role, place in places.items()).collect()
    return Columns(columns, {role: header[place].strip() for role, place in places.items()})


def _typed(frame: pl.LazyFrame, wanted: Wanted) -> Columns:
    return _select(frame, frame.collect_schema().names(), wanted)


def _reason(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]


def _is_filled() -> pl.Expr:
    return pl.any_horizontal(pl.all().str.contains(r"\S"))


def _text_of(file: Path) -> tuple[str, tuple[str, ...]]:
    """The text with plain line ends, and a note if its encoding could only be assumed."""
    from bs4 import UnicodeDammit

    data = gzip.decompress(file.read_bytes()) if file.suffix.lower() == ".gz" else file.read_bytes()
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if not data or not text.strip():
        raise Refusal("the file is empty.")
    if "\0" in text:
        raise Refusal("this is not CSV text. Name other files .parquet, .jsonl, .xlsx or .gz.")
    notes = (f"it is not valid UTF-8, and was read as {decoded.original_encoding}.",)
    is_unicode = str(decoded.original_encoding).startswith("utf")
    return io.StringIO(text, newline=None).read(), () if is_unicode else notes


def _json_lines(file: Path, wanted: Wanted) -> Columns:
    text, notes = _text_of(file)
    try:
        frame = pl.read_ndjson(text.encode(), infer_schema_length=None)
    except pl.exceptions.PolarsError as error:
        raise Refusal(
            "this is not JSON Lines, with an object on each line, one shape for each field and "
            f"no NaN, or it is truncated ({_reason(error)})."
        ) from error
    return _typed(frame.lazy(), wanted)._replace(notes=notes)


def _find_header(text: str, wanted: Wanted) -> tuple[list[str], int, str]:
    """Its cells, its line number and its separator."""
    candidates = []
    for separator in ",;\t|":
        lines = csv.reader(io.StringIO(text[:100_000]), delimiter=separator, skipinitialspace=True)
        head = islice(lines, HEADER_SEARCH_LINES)
        candidates += [(line, lines.line_num, separator) for line in head]
    return max(candidates, key=lambda found: _likeness(found[0], wanted))


def _delimited(file: Path, wanted: Wanted) -> Columns:
    """DuckDB reads the cells, as it reports a line that was cut short where Polars pads it."""
    import duckdb

    text, notes = _text_of(file)
    header, line_number, separator = _find_header(text, wanted)
    _places(header, wanted)
    body = "".join(text.split("\n", line_number)[line_number:])
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as con:
        copy = Path(folder) / "body.csv"
        copy.write_bytes(re.sub(rf"(?m)^[ \t{separator}]+$", "", body).encode())
        columns = {f"c{i}": "VARCHAR" for i in range(len(header))}
        try:
            con.execute(READ_CSV, [str(copy), separator, columns])
        except duckdb.Error as error:
            line = re.search(r"Line: (\d+)", str(error))
            where = f"line {int(line[1]) + line_number}" if line else "a line"
            raise Refusal(
                f"{where} does not have the header's {len(header)} cells. The file may be "
                "truncated, or have a stray quote or separator, or a line of over 2 MB."
            ) from error
        cells = pl.DataFrame(con.table("cells"))
    like_a_row = rf"\n([^\n{separator}]*[{separator}]){{{len(header) - 1}}}"
    if cells.select(pl.any_horizontal(pl.all().str.contains(like_a_row)).any()).item():
        notes += ("a quoted cell spans lines that look like rows. Check for a stray quote.",)
    selected = _select(cells.lazy().filter(_is_filled()), header, wanted)
    return selected._replace(has_semicolons=separator == ";", notes=notes)


def _workbook(file: Path, wanted: Wanted) -> Columns:
    import fastexcel

    try:
        book = fastexcel.read_excel(file)
        sheets = {
            name: book.load_sheet(name, header_row=None, dtypes="string").to_polars()
            for name in book.sheet_names
        }
    except fastexcel.FastExcelError as error:
        raise Refusal("this workbook cannot be opened. It may be truncated.") from error
    candidates = [
        (line, number, name)
        for name, sheet in sheets.items()
        for number, line in enumerate(sheet.head(HEADER_SEARCH_LINES).fill_null("").rows(), 1)
    ]
    fitting = {name for line, _, name in candidates if _likeness(line, wanted)[0] == len(wanted)}
    if len(fitting) > 1:
        raise Refusal(f"the sheets {listing(sorted(fitting))} all have these columns. Keep one.")
    header, number, name = max(
        candidates, key=lambda c: _likeness(c[0], wanted), default=((), 0, "")
    )
    places, cells = _places(header, wanted), sheets[name]
    # As text, the reader rounds a number to nine decimals.
    numbers = book.load_sheet(name, header_row=None, dtypes="float").to_polars()
    for place in (places[role] for role in ("score", "weight") if role in places):
        is_number = pl.nth(place).cast(pl.Float64, strict=False).is_not_null()
        exact = pl.when(is_number).then(numbers[:, place].cast(pl.String)).fill_null(pl.nth(place))
        cells = cells.with_columns(exact.alias(cells.columns[place]))
    return _select(cells.lazy().slice(number).filter(_is_filled()), header, wanted)


def read_columns(file: Path, wanted: Wanted) -> Columns:
    try:
        match Path(file.name.lower().removesuffix(".gz")).suffix:
            case ".parquet" | ".pq":
                return _typed(pl.scan_parquet(file, glob=False), wanted)
            case ".jsonl" | ".ndjson" | ".json":
                return _json_lines(file, wanted)
            case ".xlsx":
                return _workbook(file, wanted)
            case _:
                return _delimited(file, wanted)
    except (pl.exceptions.PolarsError, EOFError, gzip.BadGzipFile, zlib.error, csv.Error) as error:
        raise Refusal(f"it is empty, truncated or damaged ({_reason(error)}).") from error
