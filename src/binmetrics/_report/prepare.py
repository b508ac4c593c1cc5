"""Turn the arguments of `report` into checked rows and options."""

from collections.abc import Iterable, Mapping
from typing import Any, cast, get_args

import polars as pl

from binmetrics._core import inputs
from binmetrics._core.arguments import (
    WeightKind,
    as_bins,
    as_column,
    as_lazy,
    as_names,
    as_number,
    as_size,
    one_of,
)
from binmetrics._core.checks import passes
from binmetrics._core.frames import Foreign
from binmetrics._core.table import check_present
from binmetrics._report.dataset import Dataset
from binmetrics._report.options import PERIODS, SINGLE_COLUMN_ROLES, Options
from binmetrics._report.values import read_values
from binmetrics._report.values.cells import as_text
from binmetrics._report.values.missing import without_given

_CHOICES: dict[str, Iterable[str]] = {
    "weight_kind": get_args(WeightKind),
    "flag_is": ["adverse", "favourable"],
    "every": PERIODS,
}
_LISTS = ["by", "search", "adjust_for"]


def _text(value: object) -> str:
    """Spell one of the user's values as a cell that holds it is spelt."""
    return str(as_text(pl.Series([value])).item())


def _options(given: Mapping[str, Any]) -> Options:
    """Check the arguments and build `Options`. An expression goes by the name of its output."""
    options: dict[str, Any] = {}
    for name, value in given.items():
        if value is None:
            continue
        if name in SINGLE_COLUMN_ROLES:
            column = as_column(value, name)
            options[name] = value if isinstance(value, str) else column.meta.output_name()
        elif name in _LISTS:
            options[name] = tuple(as_names(value, name))
        elif name == "positive":
            options[name] = _text(value)
        elif name in ("negative", "flagged", "missing"):
            is_several = isinstance(value, Iterable) and not isinstance(value, str)
            options[name] = tuple(map(_text, value if is_several else [value]))
        elif name in _CHOICES:
            options[name] = one_of(value, name, list(_CHOICES[name]))
        elif name.endswith("threshold"):
            options[name] = as_number(value, name)
        elif name == "baseline":
            options[name] = (
                "..".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
            )
        elif name == "min_size":
            as_size(value, name)
            options[name] = value
    return Options(**options)


def _by_key(names: Mapping[str, str], argument: str, chosen: object) -> dict[str, Any]:
    """Check a dict that the user keyed by column name, and key it by role instead."""
    keys = {name: key for key, name in names.items()}
    if chosen is not None and not (isinstance(chosen, Mapping) and set(chosen) <= set(keys)):
        raise ValueError(f"{argument} must be a dict whose keys are among {list(keys)}.")
    return {keys[name]: value for name, value in cast(Mapping[str, Any], chosen or {}).items()}


def _check_numbers(rows: Dataset, options: Options, cut: Iterable[str]) -> None:
    problems = [inputs.score(role, role).problem for role in options.scores]
    problems += [inputs.score(key, f"cut {rows.names[key]!r}").problem for key in cut]
    if options.weight is not None:
        problems.append(inputs.amount("weight", "weight").problem)
    rows.frame.select(passes(*problems))


def prepared(data: Any, **given: Any) -> tuple[Dataset, Options]:
    foreign = Foreign(data)
    given |= {name: foreign.named(given[name]) for name in [*SINGLE_COLUMN_ROLES, *_LISTS]}
    options = _options(given)
    cut = _by_key(options.grouping, "cut", foreign.named(given["cut"]))
    columns = {role: given.get(role, name) for role, name in options.columns.items()}
    keys = [columns[role] for role in [*options.grouping, *options.features] if role not in cut]
    frame = as_lazy(foreign.as_polars(columns.values(), keys))
    for role, column in columns.items():
        check_present(frame, [column] if isinstance(column, str) else [], role.split()[0])
    selected = frame.select(as_column(column, role).alias(role) for role, column in columns.items())
    rows = Dataset(without_given(selected.collect(), options.missing), options.columns, [])
    if rows.frame.is_empty():
        raise ValueError("data has no rows.")
    _check_numbers(rows, options, cut)
    edges = {
        key: cast(list[float], as_bins(list(own), least=2, most="1000")) for key, own in cut.items()
    }
    references = _by_key(options.named_keys, "reference", foreign.named(given["reference"]))
    spelt = {key: foreign.spelt(rows.names[key], value) for key, value in references.items()}
    read_values(rows, options, edges, spelt)
    return rows, options
