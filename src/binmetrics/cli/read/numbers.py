"""Read scores and weights, with decimal commas or as percentages too."""

import polars as pl

from binmetrics._core.inputs import LARGEST_WEIGHT
from binmetrics._report.values.cells import could_be_thousands
from binmetrics._report.values.missing import is_missing
from binmetrics.cli.read import patterns
from binmetrics.cli.read.header import Columns
from binmetrics.cli.request import Refusal, Request

_IF_MISSING = "is not a number. If it is missing, pass it to --missing"
_IF_HEADING = "is not a number. If rows of types or units follow the header, remove them"
_HEADING_ROWS = 3


def _refuse_any(columns: Columns, role: str, is_bad: pl.Series, reason: str) -> None:
    if is_bad.any():
        raise columns.refusal(role, columns.frame[role].filter(is_bad), reason)


def _has_clear_commas(columns: Columns, roles: list[str]) -> bool:
    """Tell whether the commas are surely decimal marks."""
    every = pl.concat(columns.frame[role] for role in roles).str.strip_chars()
    commas, points = (could_be_thousands(every, mark) for mark in ",.")
    if points.is_empty():
        return columns.has_semicolons or not commas.all()
    return not commas.any() and (columns.has_typed_numbers or not points.any())


def _parsed(columns: Columns, role: str, text_roles: list[str]) -> tuple[pl.Series, bool]:
    """Parse a column of text as numbers, and tell whether they were percentages."""
    cells = columns.frame[role]
    numbers = cells.to_frame().lazy().cast(pl.Float64, strict=False).collect().to_series()
    if numbers.null_count() == cells.null_count():
        return numbers, False
    text = cells.str.strip_chars()
    text = text.set(is_missing(text), None)
    if (is_list := text.str.starts_with("[")).any():
        reason = f"is a list, not a single value. Cast it to DOUBLE[] and pick one, {patterns.ITEM}"
        raise columns.refusal(role, cells.filter(is_list), reason)
    # Parsing 35% as 35e-2 gives exactly the float 0.35, which dividing by 100 may not.
    plain = text.str.replace(",", ".", literal=True).str.replace(r"\s*%$", "e-2")
    numbers = plain.cast(pl.Float64, strict=False)
    has_comma, is_percent = text.str.contains(",", literal=True), text.str.ends_with("%")
    unclear = "could have a decimal comma or thousands. Use one decimal mark and no grouping"
    is_word = numbers.is_null() & text.is_not_null() & ~has_comma
    is_heading = is_word[0] and not is_word[_HEADING_ROWS:].any() and numbers.count() > 0
    _refuse_any(columns, role, is_word, _IF_HEADING if is_heading else _IF_MISSING)
    if has_comma.any():
        is_clear = _has_clear_commas(columns, text_roles)
        _refuse_any(columns, role, has_comma & (numbers.is_null() | (not is_clear)), unclear)
    if is_percent.any():
        mixed = "has no % where other cells do. Write them all alike"
        _refuse_any(columns, role, ~is_percent & (numbers != 0), mixed)
    return numbers, is_percent.any()


def with_numbers(columns: Columns, request: Request) -> Columns:
    """Convert one file's columns of numbers, refusing any bad cell."""
    roles = request.numbers
    text_roles = [role for role in roles if not columns.frame[role].dtype.is_numeric()]
    given = columns._replace(frame=columns.frame.cast(dict.fromkeys(text_roles, pl.String)))
    frame, notes = given.frame, given.notes
    for role in roles:
        numbers, is_percent = (
            _parsed(given, role, text_roles) if role in text_roles else (frame[role], False)
        )
        floats = numbers.cast(pl.Float64)
        _refuse_any(given, role, floats.is_nan(), _IF_MISSING)
        if role == "weight":
            _refuse_any(given, role, ~floats.is_between(0, LARGEST_WEIGHT), "cannot be a weight")
        if is_percent:
            told = f"{given.names[role]!r} holds percentages, so 90% is 0.9, in a threshold too."
            own = request.challenger_threshold if role == "challenger" else None
            if role in request.scores and ((request.threshold if own is None else own) or 0) > 1:
                raise Refusal(told)
            notes += (told,)
        frame = frame.with_columns(numbers)
    return given._replace(frame=frame, notes=notes)
