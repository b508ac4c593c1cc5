"""All files as one clean frame, with a column for each role."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from binmetrics.cli.read.cohorts import as_cohorts, as_text, cohort_key, refuse_many_cohorts
from binmetrics.cli.read.formats import read_columns
from binmetrics.cli.read.header import Columns, Wanted, folded
from binmetrics.cli.read.labels import Labels, flagged_values, positive_values
from binmetrics.cli.read.numbers import with_numbers
from binmetrics.cli.read.paths import partitions
from binmetrics.cli.request import Refusal, Request, listing, note


@dataclass(frozen=True)
class Dataset:
    frame: pl.DataFrame
    names: dict[str, str]  # what the file calls each role
    positives: dict[str, str]  # which values of the label and of pred count as positive
    references: dict[str, str]  # the cohort chosen for some keys
    notes: list[str]  # what was assumed, merged or skipped


def _read(file: Path, request: Request) -> Columns:
    wanted = Wanted(request.columns, not request.no_header, request.encoding, partitions(file))
    try:
        with tempfile.TemporaryDirectory() as scratch:
            columns = read_columns(file, wanted, Path(scratch))
            for role, dtype in columns.frame.schema.items():
                if dtype.is_nested() or dtype == pl.Binary:
                    raise Refusal(
                        f"column {columns.names[role]!r} holds {dtype}, not single values."
                    )
            # Here, where a line can still be named.
            for role, is_chosen in [
                ("label", request.positive),
                ("pred", request.positive or request.flagged),
            ]:
                if role in columns.frame:
                    labels = Labels(columns.frame[role], columns.names[role])
                    if misfit := labels.misfit(bool(is_chosen)):
                        raise columns.refusal(role, *misfit)
            columns = with_numbers(columns)
    except Refusal as refusal:
        raise Refusal(f"{file}: {refusal.message}") from refusal
    return columns._replace(notes=tuple(f"{file}: {message}" for message in columns.notes))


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
    positives = {}
    if labels:
        chosen = positive_values(labels, request.positive)
        frame, positives["label"] = (
            frame.with_columns(labels.as_booleans(chosen)),
            labels.described(chosen),
        )
    if pred:
        chosen = flagged_values(pred, labels, request.positive, request.flagged)
        frame, positives["pred"] = (
            frame.with_columns(pred.as_booleans(chosen)),
            pred.described(chosen),
        )
    if (
        (first := labels or pred)
        and request.positive is not None
        and first.spellings.n_unique() > 2
    ):
        notes.append(f"{first}. All but {request.positive!r} count as negative.")

    rows = Dataset(frame, names, positives, _references(frame, request), notes)
    for message in notes:
        note(message)
    return rows
