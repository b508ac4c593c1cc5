"""Combine all files into one clean frame, with a column for each role."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from binmetrics._report.dataset import Dataset
from binmetrics._report.names import listing
from binmetrics._report.values import read_values
from binmetrics._report.values.cells import as_text
from binmetrics._report.values.labels import Labels
from binmetrics._report.values.missing import without_given
from binmetrics.cli.read import patterns
from binmetrics.cli.read.engine import scratch_folder
from binmetrics.cli.read.formats import read_columns
from binmetrics.cli.read.header import Columns, Wanted
from binmetrics.cli.read.numbers import with_numbers
from binmetrics.cli.read.paths import partitions
from binmetrics.cli.read.query import read_query
from binmetrics.cli.request import Refusal, Request, note

_TO_JOIN = f"Files are stacked. A query joins them on a key that neither repeats, {patterns.JOIN}"


def _refuse_further_headers(columns: Columns, role: str, chosen: Sequence[str]) -> None:
    """Refuse a row that repeats the header, as when files were joined with `cat`."""
    is_name = [pl.col(one).cast(pl.String) == name for one, name in columns.names.items()]
    headers = columns.frame.filter(is_name)
    if headers.height and columns.names[role] not in chosen and not columns.names[role].isdecimal():
        raise columns.refusal(role, headers[role], "repeats the header. Remove that row")


def _refuse_nested(columns: Columns) -> None:
    for role, dtype in columns.frame.schema.items():
        if dtype.is_nested() or dtype == pl.Binary:
            pattern = patterns.ITEM if dtype in (pl.List, pl.Array) else patterns.FIELD
            raise Refusal(
                f"column {columns.names[role]!r} holds {dtype}, not single values. "
                f"Pick one out, {pattern}"
            )


def _check_labels(columns: Columns, request: Request) -> None:
    """Check one file's labels and decisions, while an error can still name the line."""
    for role in ("label", "pred"):
        if role in columns.frame:
            labels = Labels(columns.frame[role], columns.names[role], request)
            if labels.spellings.n_unique() > 2 and not labels.look_like_scores:
                _refuse_further_headers(columns, role, labels.chosen)
            if misfit := labels.misfit():
                raise columns.refusal(role, *misfit)


def _read(file: Path | None, request: Request, every_file: list[Path]) -> Columns:
    """Read one file, or else the query."""
    in_path = {} if file is None else partitions(file)
    wanted = Wanted(
        request.columns, request.numbers, not request.no_header, request.encoding, in_path
    )
    if file and wanted.has_header and any(map(str.isdecimal, wanted.names.values())):
        wanted = wanted._replace(if_absent="For columns by number, pass --no-header.")
    elif every_file[1:]:
        wanted = wanted._replace(if_absent=_TO_JOIN)
    source = file or "--query"
    try:
        with scratch_folder() as scratch:
            if file is None:
                columns = read_query(request.query or "", every_file, wanted, scratch)
            else:
                columns = read_columns(file, wanted, scratch)
            _refuse_nested(columns)
            columns = columns._replace(frame=without_given(columns.frame, request.missing))
            _check_labels(columns, request)
            columns = with_numbers(columns, request)
    except Refusal as refusal:
        raise Refusal(f"{source}: {refusal.message}") from refusal
    return columns._replace(notes=tuple(f"{source}: {message}" for message in columns.notes))


def _stacked(files: list[Path], request: Request) -> Dataset:
    """Read and stack all files. A column whose type differs between them goes through text."""
    read = [_read(file, request, files) for file in (files if request.query is None else [None])]
    frames = [columns.frame for columns in read]
    mixed = [role for role in frames[0].columns if len({f.schema[role] for f in frames}) > 1]
    frame = pl.concat(f.with_columns(as_text(f[role]) for role in mixed) for f in frames)
    if frame.is_empty():
        raise Refusal(
            "--query gives no rows."
            if request.query is not None
            else f"{files[0]}: the file has a header and no rows."
        )
    return Dataset(
        frame.cast({role: pl.Float64 for role in mixed if role in request.numbers}),
        read[0].names,
        [message for columns in read for message in columns.notes],
    )


def read_rows(files: list[Path], request: Request) -> Dataset:
    rows = _stacked(files, request)
    repeatable = {
        "--by": [*request.named_keys],
        "--adjust-for": [*request.adjusting],
        "--search": request.features,
    }
    for option, roles in repeatable.items():
        if len({rows.names[role] for role in roles}) < len(roles):
            raise Refusal(f"{option} names a column twice: {listing(map(rows.names.get, roles))}.")
    read_values(rows, request, request.edges, request.references)
    for message in rows.notes:
        note(message)
    return rows
