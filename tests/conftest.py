import shlex
import sys
from collections import defaultdict
from types import SimpleNamespace

import duckdb
import pytest
from engines import AllEngines, DuckDB, Polars
from hypothesis import HealthCheck, settings

import binmetrics as bm
from binmetrics.cli import main

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="Also run the slow tests, as CI does.")


def _mark_further_cases(items):
    """Mark all but a test's first and last case in each engine. The others vary only its input."""
    cases = defaultdict(list)
    for item in items:
        is_exempt = item.get_closest_marker("every_case") or item.get_closest_marker("thorough")
        if hasattr(item, "callspec") and not is_exempt:
            given = item.callspec.params
            cases[item.function, given.get("engine"), given.get("tables")].append(item)
    for _, *others in cases.values():
        for item in others[:-1]:
            item.add_marker("further")


@pytest.hookimpl(tryfirst=True)  # `-m` must see the marks.
def pytest_collection_modifyitems(config, items):
    if not config.getoption("--thorough"):
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]
    _mark_further_cases(items)
    if not (config.getoption("--thorough") or config.getoption("file_or_dir")):
        items[:] = [item for item in items if not item.get_closest_marker("further")]


@pytest.fixture(scope="session")
def con():
    with duckdb.connect() as connection:
        bm.install(connection)
        yield connection


@pytest.fixture(scope="session", params=["eager", "lazy", "duckdb"])
def engine(request, con):
    return DuckDB(con) if request.param == "duckdb" else Polars(lazy=request.param == "lazy")


@pytest.fixture(scope="session", params=["lazy", "duckdb"])
def tables(request, con):
    """For tests of tables alone. An eager table is the lazy one collected, which a law checks."""
    return DuckDB(con) if request.param == "duckdb" else Polars(lazy=True)


@pytest.fixture(scope="session")
def all_engines(con):
    return AllEngines(Polars(lazy=False), Polars(lazy=True), DuckDB(con))


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, and gives its `status`, `out` and `err`."""
    monkeypatch.chdir(tmp_path)

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["binmetrics", *shlex.split(arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    return run


@pytest.fixture
def report(cli):
    """Runs the command's report, or another subcommand, on a frame."""

    def run(data, options, subcommand="report"):
        data.write_parquet("rows.parquet")
        return cli(f"{subcommand} rows.parquet {options}")

    return run
