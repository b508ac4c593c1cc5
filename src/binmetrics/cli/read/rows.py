"""Combine all files into one clean frame, with a column for each role."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from binmetrics._report.dataset import Dataset
from binmetrics.cli.read.cells import as_text
from binmetrics.cli.read.cohorts import as_cohorts, as_feature, cohort_key, refuse_many_cohorts
from binmetrics.cli.read.cures import suggestion
from binmetrics.cli.read.engine import scratch_folder
from binmetrics.cli.read.formats import read_columns
from binmetrics.cli.read.header import Columns, Wanted
from binmetrics.cli.read.labels import Labels, flagged_values, positive_values
from binmetrics.cli.read.missing import is_missing, without_given
from binmetrics.cli.read.numbers import with_numbers
from binmetrics.cli.read.paths import partitions
from binmetrics.cli.read.query import read_query
from binmetrics.cli.read.times import as_dates
from binmetrics.cli.request import Refusal, Request, ShapeRefusal, listing, note


def _refuse_further_headers(columns: Columns, role: str, chosen: Sequence[str]) -> None:
    """Refuse a row that repeats the header, as when files were joined with `cat`."""
    is_name = [pl.col(one).cast(pl.String) == name for one, name in columns.names.items()]
    headers = columns.frame.filter(is_name)
    if headers.height and columns.names[role] not in chosen and not columns.names[role].isdecimal():
        raise columns.refusal(role, headers[role], "repeats the header. Remove that row")


def _single_values(columns: Columns, request: Request) -> Columns:
    """Refuse lists and objects, and make null what `--missing` names."""
    for role, dtype in columns.frame.schema.items():
        if dtype.is_nested() or dtype == pl.Binary:
            raise ShapeRefusal(f"column {columns.names[role]!r} holds {dtype}, not single values.")
    if not request.missing:
        return columns
    return columns._replace(
        frame=pl.DataFrame([without_given(one, request.missing) for one in columns.frame])
    )


def _check_labels(columns: Columns, request: Request) -> None:
    """Check one file's labels and decisions, while an error can still name the line."""
    positive = [request.positive] if request.positive is not None else []
    for role, chosen in [("label", positive), ("pred", request.flagged or positive)]:
        if role in columns.frame:
            labels = Labels(columns.frame[role], columns.names[role])
            if labels.spellings.n_unique() > 2 and not labels.look_like_scores:
                _refuse_further_headers(columns, role, chosen)
            if misfit := labels.misfit(chosen):
                raise columns.refusal(role, *misfit)


def _read(file: Path | None, request: Request, every_file: list[Path]) -> Columns:
    """Read one file, or else the query."""
    in_path = {} if file is None else partitions(file)
    wanted = Wanted(
        request.columns, request.numbers, not request.no_header, request.encoding, in_path
    )
    source = file or "--query"
    try:
        with scratch_folder() as scratch:
            if file is None:
                columns = read_query(request.query or "", every_file, wanted, scratch)
            else:
                columns = read_columns(file, wanted, scratch)
            columns = _single_values(columns, request)
            _check_labels(columns, request)
            columns = with_numbers(columns, wanted.numbers)
    except Refusal as refusal:
        may_have_cure = file and wanted.has_header and isinstance(refusal, ShapeRefusal)
        cure = suggestion(every_file, wanted) if may_have_cure else None
        raise Refusal(f"{source}: {refusal.message} {cure or ''}".rstrip()) from refusal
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


def _name_cohorts(rows: Dataset, request: Request) -> None:
    keys = list(request.named_keys)
    for key, edges in request.edges.items():
        rows.cut_into_bands(key, edges)
    rows.check_adjusting(request)
    for key in request.grouping:
        name = rows.names[key]
        if key in rows.banded:
            continue
        cohorts, merged = as_cohorts(rows.frame[key], name)
        rows.put(cohorts)
        if merged.len():
            rows.notes.append(
                f"In {name!r}, spellings of one cohort were merged: {listing(merged)}."
            )
        if key in keys and (numbers := rows.many_numbers(key)):
            rows.notes.append(
                f"{name!r} makes a cohort of each of {numbers:,} numbers. "
                f"To band them, add --cut '{name}=A,B'."
            )
    if len(keys) > 1:
        count = rows.frame.lazy().group_by(keys).len().collect().height
        refuse_many_cohorts(count, [rows.names[key] for key in keys])


def _find_references(rows: Dataset, request: Request) -> None:
    for key, value in request.references.items():
        cohorts = rows.frame[key].unique().drop_nulls().sort()
        found = cohorts.filter(cohort_key(cohorts) == cohort_key(pl.Series([value]))[0])
        if found.is_empty():
            raise Refusal(
                f"--reference {rows.names[key]}={value} never occurs. "
                f"The cohorts are {listing(cohorts)}."
            )
        rows.references[key] = found[0]


def _name_positives(rows: Dataset, request: Request) -> None:
    roles = (role for role in ("label", "pred", "challenger") if role in rows.frame)
    columns = {
        role: Labels(rows.frame[role], rows.names[role])
        for role in roles
        if role not in request.numbers
    }
    for role, column in columns.items():
        if role == "label":
            chosen = positive_values(column, request.positive)
        elif role == "challenger" and column.look_like_scores:
            raise Refusal(
                f"{column}, which look like scores. Give {request.spelled('challenger_threshold')}."
            )
        else:
            chosen = flagged_values(column, columns.get("label"), request.positive, request.flagged)
        rows.put(column.as_booleans(chosen))
        rows.positives[role] = column.described(chosen)
        if column.spellings.n_unique() > 2 and chosen:
            others = listing(column.shown(~column.matching(chosen)), 10)
            meaning = "negative" if role == "label" else "not flagged"
            rows.notes.append(
                f"In {column.name!r}, these count as {meaning}: {others}. "
                "Pass any that is unknown to --missing."
            )


def _number_clusters(rows: Dataset) -> None:
    """Refuse missing clusters, and hash any text, as numbers are faster to group by."""
    clusters = rows.frame["cluster"]
    if clusters.dtype in (pl.String, pl.Categorical, pl.Enum):
        text = clusters.cast(pl.String).str.strip_chars()
        is_absent = is_missing(text, holds_names=True) | text.is_in(["None", "NaT", "nan", "NaN"])
        clusters = text.hash().set(is_absent.fill_null(True), None)
    elif clusters.dtype.is_float():
        clusters = clusters.fill_nan(None)
    if clusters.has_nulls():
        raise Refusal(
            f"--cluster {rows.names['cluster']!r} is missing in {clusters.null_count():,} rows. "
            "Remove them, or give each a value of its own."
        )
    rows.put(clusters)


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
    _name_cohorts(rows, request)
    _name_positives(rows, request)
    for role in request.features:
        rows.put(as_feature(rows.frame[role], rows.names[role]))
    if request.time is not None:
        dates, notes = as_dates(rows.frame["time"], rows.names["time"], request.date_format)
        rows.put_periods(dates, request)
        rows.notes += notes
    _find_references(rows, request)
    if request.cluster is not None:
        _number_clusters(rows)
    for message in rows.notes:
        note(message)
    return rows
