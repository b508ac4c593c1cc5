"""The report command against one `auc_table` on the same file, and its reader against DuckDB's."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import duckdb
import polars as pl

import binmetrics as bm
from benchmarks.contenders import Work
from benchmarks.data import CACHE, Data
from benchmarks.harness import in_new_process, measure, print_table
from binmetrics.cli.read.rows import read_rows
from binmetrics.cli.request import Request

BY = ["g10", "g100"]
PAGE = CACHE / "page.html"


def _auc_table(data: Data) -> Work:
    return bm.auc_table(pl.scan_parquet(data.files), "y", "s", by=BY).collect


def _run(*arguments: str) -> Work:
    command = [sys.executable, "-m", "binmetrics", "report", *arguments]
    command += ["--label=y", "--score=s", "--threshold=0.5", *(f"--by={name}" for name in BY)]
    return lambda: subprocess.run(command, check=True, capture_output=True)


def _report(data: Data, *options: str) -> Work:
    return _run(data.files, *options)


def _write_database(file: Path) -> None:
    with duckdb.connect(file) as con:
        con.execute(f"CREATE TABLE t AS FROM read_parquet($${Data().files}$$)")


def _query_report(_: Data, database: Path) -> Work:
    return _run(str(database), "--query=FROM t", "--format=csv")


def _write_csv(file: Path, rows: int, unused: int) -> None:
    """Three columns to read, among others of numbers, and of text that is not all ASCII."""
    kinds = [pl.col("w"), pl.col("g1000"), pl.format("Süd {}", "g100")]
    others = (kinds[k % 3].alias(f"x{k}") for k in range(unused))
    table = (
        pl.scan_parquet(Data().files)
        .head(rows)
        .select("y", "s", *others, g=pl.format("site {}", "g10"))
    )
    table.sink_csv(file)


def _csv(rows: int, unused: int) -> Path:
    file = CACHE / f"{rows} by {unused}.csv"
    if not file.exists():
        in_new_process(_write_csv, file.with_suffix(".part"), rows, unused)
        file.with_suffix(".part").rename(file)
    return file


def _duckdb(_: Data, file: Path) -> Work:
    con = duckdb.connect().execute("SET enable_progress_bar = false")
    return lambda: pl.DataFrame(con.read_csv(str(file)).select("y", "s", "g"))


def _reading(_: Data, file: Path) -> Work:
    request = Request(label="y", score="s", threshold=0.5, by=("g",))
    return lambda: read_rows([file], request)


def _csv_report(_: Data, file: Path) -> Work:
    command = [sys.executable, "-m", "binmetrics", "report", str(file), "--format=csv"]
    command += ["--label=y", "--score=s", "--threshold=0.5", "--by=g"]
    return lambda: subprocess.run(command, check=True, capture_output=True)


def _files() -> Iterator[list[object]]:
    for rows, unused in [(10_000_000, 10), (2_000_000, 10), (2_000_000, 100)]:
        theirs, ours, whole = (
            measure(job, Data(), _csv(rows, unused)) for job in (_duckdb, _reading, _csv_report)
        )
        yield [
            f"{rows:,}",
            unused + 3,
            theirs,
            f"{ours}, {ours.seconds / theirs.seconds:.1f}×",
            whole,
        ]


def run() -> None:
    base = measure(_auc_table, Data())
    results = {"`--format csv`": measure(_report, Data(), "--format=csv")}
    database = CACHE / "rows.duckdb"
    if not database.exists():
        in_new_process(_write_database, database)
    results["the same, from `--query` over a table"] = measure(_query_report, Data(), database)
    results["`--html`"] = measure(_report, Data(), f"--html={PAGE}")
    rows = ([job, one, f"{one.seconds / base.seconds:.1f}×"] for job, one in results.items())
    print_table("The command", ["Job", "Takes", "Against `auc_table`"], rows)
    header = ["Rows", "Columns", "DuckDB's `read_csv`", "Reading", "The whole report"]
    print_table("Three columns of a CSV", header, _files())
