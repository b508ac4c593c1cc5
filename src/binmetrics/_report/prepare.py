"""Turn the arguments of `report` into checked rows and options."""

from collections.abc import Iterable, Mapping
from typing import Any, cast

import polars as pl

from binmetrics._core import inputs
from binmetrics._core.arguments import (
    as_bins,
    as_column,
    as_lazy,
    as_names,
    as_number,
    as_size,
    one_of,
)
from binmetrics._core.checks import Checked, passes
from binmetrics._core.frames import as_polars
from binmetrics._core.table import check_present
from binmetrics._report.dataset import MOST_COHORTS, Dataset
from binmetrics._report.options import PERIODS, SINGLE_COLUMN_ROLES, Options

_CHOICES: dict[str, Iterable[str]] = {
    "weight_kind": ["frequency", "sampling"],
    "flag_is": ["adverse", "favourable"],
    "every": PERIODS,
}


def _options(given: Mapping[str, Any]) -> Options:
    """Check the arguments and build `Options`. An expression goes by the name of its output."""
    options: dict[str, Any] = {}
    for name, value in given.items():
        if value is None:
            continue
        if name in SINGLE_COLUMN_ROLES:
            column = as_column(value, name)
            options[name] = value if isinstance(value, str) else column.meta.output_name()
        elif name in ("by", "search", "adjust_for"):
            options[name] = tuple(as_names(value, name))
        elif name in _CHOICES:
            options[name] = one_of(value, name, list(_CHOICES[name]))
        elif name.endswith("threshold"):
            options[name] = as_number(value, name)
        elif name == "baseline":
            options[name] = (
                "..".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
            )
    as_size(given["min_size"], "min_size")
    return Options(**options, min_size=given["min_size"])


def _put_checked(rows: Dataset, role: str, checked: Checked) -> None:
    """Raise if a column breaks its input rule, and otherwise store its checked values.

    Numeric scores are left as they came.
    """
    rows.frame.select(passes(checked.problem))
    if role not in ("score", "challenger") or rows.frame.select(checked.value).dtypes == [
        pl.Boolean
    ]:
        rows.put(rows.frame.select(checked.value.alias(role)).to_series())


def _name_outcomes(rows: Dataset, role: str, values: list[object] | None) -> None:
    """Make a column of labels or decisions Boolean, with `values` as those that mean yes.

    Without `values`, the column must already be Boolean, or hold only 0 and 1.
    """
    if values is None:
        hint = " If it holds scores, pass it with a threshold." if role != "label" else ""
        is_boolean = rows.frame[role].dtype == pl.Boolean
        _put_checked(rows, role, inputs.label(role, role, hint=hint))
        rows.positives[role] = "true" if is_boolean else "1"
        return
    is_chosen = pl.any_horizontal(pl.col(role) == pl.lit(value) for value in values)
    if not (matches := rows.frame.select(is_chosen).to_series()).any():
        raise ValueError(f"{role} {rows.names[role]!r} holds none of {values}.")
    rows.put(matches)
    rows.positives[role] = " or ".join(map(str, values))


def _dates(column: pl.Series, name: str) -> pl.Series:
    if column.dtype in (pl.Date, pl.Datetime):
        return column.dt.date()
    text = column.cast(pl.String)
    dates = (text + "-01").str.head(10).str.to_date("%Y-%m-%d", strict=False)
    if dates.count() < text.count():
        odd = text.filter(dates.is_null()).drop_nulls()[0]
        raise ValueError(f"time {name!r} must hold dates, or text such as 2026-01-31, not {odd!r}.")
    return dates


def _by_key(names: Mapping[str, str], argument: str, chosen: object) -> dict[str, Any]:
    """Check a dict that the user keyed by column name, and key it by role instead."""
    keys = {name: key for key, name in names.items()}
    if chosen is not None and not (isinstance(chosen, Mapping) and set(chosen) <= set(keys)):
        raise ValueError(f"{argument} must be a dict whose keys are among {list(keys)}.")
    return {keys[name]: value for name, value in cast(Mapping[str, Any], chosen or {}).items()}


def _name_cohorts(rows: Dataset, options: Options, cut: object, reference: object) -> None:
    for key, edges in _by_key(options.grouping, "cut", cut).items():
        rows.frame.select(passes(inputs.score(key, f"cut {rows.names[key]!r}").problem))
        rows.cut_into_bands(key, cast(list[float], as_bins(list(edges), least=2, most="1000")))
    rows.check_adjusting(options)
    if options.keys and (count := rows.frame.n_unique(options.keys)) > MOST_COHORTS:
        raise ValueError(
            f"by gives {count:,} cohorts, more than {MOST_COHORTS:,}. Band numbers with cut."
        )
    for key, value in _by_key(options.named_keys, "reference", reference).items():
        cohorts = rows.frame[key].unique().drop_nulls().to_list()
        found = [cohort for cohort in cohorts if value == cohort or str(value) == str(cohort)]
        if not found:
            raise ValueError(f"reference {value!r} occurs nowhere in {rows.names[key]!r}.")
        rows.references[key] = found[0]


def prepared(data: Any, **given: Any) -> tuple[Dataset, Options]:
    options = _options(given)
    columns = {role: given.get(role, name) for role, name in options.columns.items()}
    frame = as_lazy(as_polars(data, columns.values()))
    for role, column in columns.items():
        check_present(frame, [column] if isinstance(column, str) else [], role.split()[0])
    selected = frame.select(as_column(column, role).alias(role) for role, column in columns.items())
    rows = Dataset(selected.collect(), options.columns, [])
    if rows.frame.is_empty():
        raise ValueError("data has no rows.")

    positive = None if given["positive"] is None else [given["positive"]]
    flagged = [given["flagged"]] if isinstance(given["flagged"], str) else given["flagged"]
    has_scores = options.score is not None or options.challenger_threshold is not None
    for role in rows.frame.columns:
        if role == "score" or (role == "challenger" and has_scores):
            _put_checked(rows, role, inputs.score(role, role))
        elif role == "label":
            _name_outcomes(rows, role, positive)
        elif role in ("pred", "challenger"):
            is_boolean = rows.frame[role].dtype == pl.Boolean
            _name_outcomes(
                rows, role, list(flagged) if flagged else None if is_boolean else positive
            )
        elif role == "weight":
            _put_checked(rows, role, inputs.amount(role, role))
    _name_cohorts(rows, options, given["cut"], given["reference"])
    if options.time is not None:
        rows.put_periods(_dates(rows.frame["time"], options.time), options)
    return rows, options
