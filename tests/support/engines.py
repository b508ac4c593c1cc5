"""One way to call a function by name on each engine, and strict ways to compare results."""

import math

import duckdb
import polars as pl
import polars.testing

import binmetrics as bm

ERRORS = (ValueError, TypeError, duckdb.Error)
_OPTIONAL_COLUMNS = ("weight", "threshold", "threshold_a", "threshold_b", "cluster", "previous")
_OPTIONAL_COLUMNS += ("fp_cost", "fn_cost")


def frame(data):
    return data if isinstance(data, pl.DataFrame) else pl.DataFrame(data, strict=False)


class Engine:
    def value(self, name, data, *columns, **options):
        """An aggregate over all rows."""
        return self.aggregate(name, data, *columns, **options)[name].to_list()[0]

    def row(self, name, data, *columns, **options):
        """The only row of a table."""
        (row,) = self.table(name, data, *columns, **options).to_dicts()
        return row

    def ranking(self, name, data, *columns, **options):
        """A ranking metric, checked to be the same in `auc_table` and as an aggregate."""
        value = self.row("auc_table", data, *columns, **options)[name]
        assert_same(self.value(name, data, *columns, **options), value)
        return value


class Polars(Engine):
    def __init__(self, *, lazy):
        self.lazy = lazy

    def _run(self, query, data):
        if self.lazy:
            return query(frame(data).lazy()).collect()
        result = query(frame(data))
        assert isinstance(result, pl.DataFrame)
        return result

    def aggregate(self, name, data, *columns, by=None, **options):
        metric = getattr(bm, name)(*columns, **options)
        if by is None:
            return self._run(lambda rows: rows.select(metric), data)
        return self._run(lambda rows: rows.group_by(by).agg(metric).sort(by, nulls_last=True), data)

    def table(self, name, data, *columns, **options):
        return self._run(lambda rows: getattr(bm, name)(rows, *columns, **options), data)


class Sql(str):
    """An expression in place of a column's name or a constant."""


def identifier(name):
    if name is None:
        return "NULL"
    return name if isinstance(name, Sql) else '"' + name.replace('"', '""') + '"'


def literal(value):
    match value:
        case None:
            return "NULL"
        case Sql():
            return value
        case str():
            return "'" + value.replace("'", "''") + "'"
        case float() if not math.isfinite(value):
            return f"'{value}'::DOUBLE"
        case list():
            return f"[{', '.join(map(literal, value))}]"
        case dict():
            return f"{{{', '.join(f'{identifier(k)}: {literal(v)}' for k, v in value.items())}}}"
    return repr(value)


class DuckDB(Engine):
    def __init__(self, con):
        self.con = con

    def _run(self, query, data):
        self.con.register("test_rows", frame(data).to_arrow())
        result = self.con.execute(query)  # plans once, where a relation plans twice
        fetch = getattr(result, "to_arrow_table", None) or result.fetch_arrow_table
        return pl.DataFrame(fetch())

    def _arguments(self, columns, options):
        def written(name, value):
            if name == "pair" and isinstance(value, tuple):
                return f"pair := [{', '.join(map(identifier, value))}]"
            is_column = name in _OPTIONAL_COLUMNS and isinstance(value, str)
            return f"{name} := {identifier(value) if is_column else literal(value)}"

        given = [written(name, value) for name, value in options.items() if value is not None]
        return ", ".join([*map(identifier, columns), *given])

    def aggregate(self, name, data, *columns, by=None, **options):
        call = f"{identifier(name)}({self._arguments(columns, options)}) AS {identifier(name)}"
        if by is None:
            return self._run(f"SELECT {call} FROM test_rows", data)
        return self._run(
            f"SELECT {identifier(by)}, {call} FROM test_rows GROUP BY 1 ORDER BY 1 ASC NULLS LAST",
            data,
        )

    def table(self, name, data, *columns, **options):
        return self._run(f"FROM {name}(test_rows, {self._arguments(columns, options)})", data)


class AllEngines(Engine):
    """The first engine's result, if the others agree. A slow oracle is then asked only once."""

    def __init__(self, *engines):
        self.engines = engines

    def _agreed(self, results):
        first, *others = results
        for other in others:
            assert_same_table(other, first)
        return first

    def aggregate(self, name, *arguments, by=None, **options):
        return self._agreed(
            one.aggregate(name, *arguments, by=by, **options) for one in self.engines
        )

    def table(self, *arguments, **options):
        """An eager table is the lazy one collected, which a law checks, so it is spared here."""
        return self._agreed(one.table(*arguments, **options) for one in self.engines[1:])


def assert_same(actual, expected, tolerance=1e-9):
    """Equal within rounding. Null equals only null, and NaN equals nothing."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_same(actual[key], value, tolerance)
    elif isinstance(actual, pl.Series | list | tuple):
        assert len(actual) == len(expected), (list(actual), list(expected))
        for one, other in zip(actual, expected, strict=True):
            assert_same(one, other, tolerance)
    elif isinstance(expected, float) and actual is not None:
        assert math.isclose(actual, expected, rel_tol=tolerance, abs_tol=tolerance), (
            actual,
            expected,
        )
    else:
        assert actual == expected, (actual, expected)


def assert_same_table(actual, expected, *, check_dtypes=True):
    assert not any(
        actual[name].is_nan().any() for name in actual.select(pl.selectors.float()).columns
    )
    if not check_dtypes:
        actual, expected = (t.cast({pl.Int64: pl.Float64}) for t in (actual, expected))
    polars.testing.assert_frame_equal(
        actual, expected, check_dtypes=check_dtypes, rel_tol=1e-9, abs_tol=1e-9
    )
