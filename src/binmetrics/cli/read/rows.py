"""All files as one clean frame, with a column for each role."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from binmetrics.cli.read.cells import (
    Labels,
    as_cohorts,
    as_text,
    cohort_key,
    flagged_value,
    refuse_many_cohorts,
    with_numbers,
)
from binmetrics.cli.read.files import Columns, folded, read_columns
from binmetrics.cli.request import Refusal, Request, listing, note


@dataclass(frozen=True)
class Dataset:
    frame: pl.DataFrame
    names: dict[str, str]  # what the file calls each role
    positives: dict[str, str]  # which values of the label and of pred count as positive
    references: dict[str, str]  # the cohort chosen for some keys


def _read(file: Path, request: Request) -> Columns:
    try:
        columns = read_columns(file, request.columns)
        for role, dtype in columns.frame.schema.items():
            if dtype.is_nested() or dtype == pl.Binary:
                raise Refusal(f"column {columns.names[role]!r} holds {dtype}, not single values.")
        notes = tuple(f"{file}: {message}" for message in columns.notes)
        return columns._replace(frame=with_numbers(columns), notes=notes)
    except Refusal as refusal:
        raise Refusal(f"{file}: {refusal.message}") from refusal


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Where files differ in a column's type, its text is what they have in common."""
    mixed = [role for role in frames[0].columns if len({f.schema[role] for f in frames}) > 1]
    frame = pl.concat(f.with_columns(as_text(f[role]) for role in mixed) for f in frames)
    return frame.cast({role: pl.Float64 for role in mixed if role in ("score", "weight")})


def _references(frame: pl.DataFrame, request: Request) -> dict[str, str]:
    references = {}
    for choice in request.reference:
        splits = [(choice[:i], choice[i + 1 :]) for i, sign in enumerate(choice) if sign == "="]
        by = {folded(name): key for key, name in zip(request.keys, request.by, strict=True)}
        key, value = next(((by[folded(n)], v) for n, v in splits if folded(n) in by), (None, ""))
        if key is None or key in references:
            raise Refusal(f"--reference {choice} must be COL=VALUE, once for a column of --by.")
        cohorts = frame[key].unique().drop_nulls().sort()
        found = cohorts.filter(cohort_key(cohorts) == cohort_key(pl.Series([value]))[0])
        if found.is_empty():
            raise Refusal(f"--reference {choice} never occurs. The cohorts are {listing(cohorts)}.")
        references[key] = found[0]
    return references


def read_rows(files: list[Path], request: Request) -> Dataset:
    read = [_read(file, request) for file in files]
    frame, names = _stacked([columns.frame for columns in read]), read[0].names
    if frame.is_empty():
        raise Refusal(f"{files[0]}: the file has a header and no rows.")
    by = [names[key] for key in request.keys]
    if len(set(by)) < len(by):
        raise Refusal(f"--by names a column twice: {listing(by)}.")

    notes = [message for columns in read for message in columns.notes]
    for key in request.keys:
        cohorts, merged = as_cohorts(frame[key], names[key])
        frame = frame.with_columns(cohorts)
        if merged.len():
            notes.append(
                f"In {names[key]!r}, spellings of one cohort were merged: {listing(merged)}."
            )
    if len(by) > 1:
        refuse_many_cohorts(frame.lazy().group_by(request.keys).len().collect().height, by)

    labels, pred = (Labels(frame[r], names[r]) if r in frame else None for r in ("label", "pred"))
    if (first := labels or pred) and request.positive is not None:
        if not first.matching(request.positive).any():
            raise Refusal(f"--positive {request.positive!r} never occurs. {first}.")
        if first.spellings.n_unique() > 2:
            notes.append(f"{first}. All but {request.positive!r} count as negative.")
    positives = {}
    for role, column in [("label", labels), ("pred", pred)]:
        if column is not None:
            positive = flagged_value(column, labels, request.positive)
            frame = frame.with_columns(column.as_booleans(positive))
            positives[role] = column.described(positive)

    rows = Dataset(frame, names, positives, _references(frame, request))
    for message in notes:
        note(message)
    return rows
