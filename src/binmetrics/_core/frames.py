"""Frames of other libraries, as arguments of the table functions."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from numbers import Integral
from typing import Any, cast

import polars as pl

from binmetrics._core.arguments import as_list
from binmetrics._core.calls import Function, check_call
from binmetrics._core.from_pandas import Key, as_nullable, as_values, is_pandas

_KEYS = ["by", "within", "features", "adjust_for"]
# These options name columns. A threshold can too, but there a number is no name.
_NAMING = [*_KEYS, "weight", "cluster", "pair", "previous", "scores"]


def _mentioned(argument: object, columns: list[str]) -> Iterator[str]:
    """Yield the names in an argument that may refer to one of the `columns`."""
    if isinstance(argument, pl.Expr):
        yield from columns if argument.meta.has_multiple_outputs() else argument.meta.root_names()
    elif isinstance(argument, str):
        yield argument
    elif isinstance(argument, Iterable):
        for item in argument:
            yield from _mentioned(item, columns)


def _key_names(keys: Iterable[object]) -> dict[str, bool]:
    """Name the keys in these arguments, and tell whether each is a column as it stands."""
    names = {}
    for key in (key for argument in keys for key in as_list(argument)):
        if isinstance(key, str):
            names[key] = True
        elif isinstance(key, pl.Expr) and (
            name := key.meta.output_name(raise_if_undetermined=False)
        ):
            names[name] = names.get(name) or key.meta.is_column()
    return names


class Foreign:
    """A pandas or Arrow frame on its way to Polars. Anything else passes through as it is."""

    def __init__(self, data: Any) -> None:
        self.data, self.keys = data, dict[str, Key]()
        self.labels = {str(label): label for label in data.columns} if is_pandas(data) else {}

    def named(self, argument: Any) -> Any:
        """Write as text the integers that name columns of pandas, also in a list or a dict."""
        if isinstance(argument, Mapping):
            return {self.named(name): value for name, value in argument.items()}
        if isinstance(argument, list | tuple | range):
            return list(map(self.named, argument))
        is_label = isinstance(argument, Integral) and self.labels.get(str(argument)) == argument
        return str(argument) if is_label else argument

    def spelt(self, name: str, value: object) -> object:
        """Give a value of the column `name` as the converted frame holds it."""
        return self.keys[name].spelt(value) if name in self.keys else value

    def _column(self, name: str, column: Any, is_key: bool) -> pl.Series:
        try:
            if is_key:
                self.keys[name] = Key(column)
            return (self.keys[name].values if is_key else as_values(column)).alias(name)
        except (TypeError, ValueError) as error:
            raise TypeError(f"The column {name!r} cannot be read: {error}.") from None

    def as_polars(self, arguments: Iterable[object], keys: Iterable[object]) -> Any:
        """Convert the columns that the `arguments` name. Those in `keys` put rows into groups."""
        data = self.data
        is_foreign = is_pandas(data) or hasattr(data, "__arrow_c_stream__")
        if not is_foreign or isinstance(data, pl.DataFrame | pl.Series):
            return data
        names = getattr(data, "column_names", None) or getattr(data, "columns", None)
        if names is None:
            return pl.DataFrame(data)
        columns = [str(name) for name in names]
        mentioned = set(_mentioned(arguments, columns))
        places = [place for place, name in enumerate(columns) if name in mentioned]
        if is_pandas(data):
            grouping = _key_names(keys)
            frame = pl.DataFrame(
                [
                    self._column(columns[at], data.iloc[:, at], grouping.get(columns[at], False))
                    for at in places
                ]
            )
        elif hasattr(data, "column_names"):
            frame = pl.DataFrame(data.select(places))
        elif hasattr(data, "project") and places:
            frame = pl.DataFrame(data.project(", ".join(f"#{place + 1}" for place in places)))
        else:
            frame = pl.DataFrame(data)
        # The other columns stand in as nulls, so that the error for a misspelt name can list them.
        unused = {name: None for name in columns if name not in frame.columns}
        return frame.with_columns(pl.lit(None).alias(name) for name in unused)

    def as_pandas(self, result: pl.DataFrame, keys: Iterable[object]) -> Any:
        """Convert a result whose columns `keys` came from this frame."""
        table, grouping = result.to_pandas(), _key_names(keys)
        names = [name for name in result.columns if grouping.get(name)]
        for name in grouping.keys() & result.columns:
            restored = self.keys[name].restored if name in names else as_nullable
            table[name] = restored(result[name])
        for cohorts in result.select(pl.selectors.struct()).drop(*grouping, strict=False):
            records = self.as_pandas(cohorts.struct.unnest(), keys).to_dict("records")
            table[cohorts.name] = records
            table.loc[cohorts.is_null().to_numpy(), cohorts.name] = None
        return table.rename(columns={name: self.labels[name] for name in names})


def _converting(function: Function, binned: Callable[[Mapping[str, Any]], object]) -> Function:
    @wraps(function)
    def converted(data: Any, *columns: Any, **options: Any) -> Any:
        check_call(function, [data, *columns], options)
        if isinstance(data, pl.DataFrame | pl.LazyFrame):
            return function(data, *columns, **options)
        foreign, signature = Foreign(data), inspect.signature(function)
        given = dict(signature.bind(data, *columns, **options).arguments)
        del given["data"]
        for name, value in given.items():
            # Looking for names must not use up an argument that can be read only once.
            given[name] = list(value) if isinstance(value, Iterator) else value
            if name in _NAMING or signature.parameters[name].kind != inspect.Parameter.KEYWORD_ONLY:
                given[name] = foreign.named(given[name])
        reference = given.pop("reference", None)
        frame = foreign.as_polars(given.values(), [*map(given.get, _KEYS), binned(given)])
        if isinstance(reference, Mapping):
            reference = {k: foreign.spelt(k, v) for k, v in foreign.named(reference).items()}
        else:
            reference = foreign.spelt(next(iter(_key_names([given.get("by")])), ""), reference)
        if "reference" in options:
            given["reference"] = reference
        result = function(frame, **given)
        keys = [given.get("by"), given.get("within")]
        return foreign.as_pandas(result, keys) if is_pandas(data) else result

    return cast(Function, converted)


def takes_other_frames(function: Function) -> Function:
    """Let a table function take a pandas frame and give one, or take any Arrow stream."""
    return _converting(function, lambda given: None)


def bins_other_frames(
    binned: Callable[[Mapping[str, Any]], object],
) -> Callable[[Function], Function]:
    """Do as `takes_other_frames`, where `binned` picks from the arguments a column that is binned.

    A category of pandas then keeps a bin for each value, even if its values are numbers.
    """
    return lambda function: _converting(function, binned)
