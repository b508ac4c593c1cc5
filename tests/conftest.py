import duckdb
import pytest
from engines import DuckDB, Polars
from hypothesis import HealthCheck, settings

import binmetrics as bm

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def con():
    with duckdb.connect() as connection:
        bm.install(connection)
        yield connection


@pytest.fixture(scope="session", params=["eager", "lazy", "duckdb"])
def engine(request, con):
    return DuckDB(con) if request.param == "duckdb" else Polars(lazy=request.param == "lazy")
