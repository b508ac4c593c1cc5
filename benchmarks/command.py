"""The report command, start-up and imports included, against one `auc_table` on the same file."""

import subprocess
import sys

import polars as pl

import binmetrics as bm
from benchmarks.contenders import Work
from benchmarks.data import CACHE, Data
from benchmarks.harness import measure, print_table
from benchmarks.targets import HEADER, costs

BY = ["g10", "g100"]
PAGE = CACHE / "page.html"


def _auc_table(data: Data) -> Work:
    return bm.auc_table(pl.scan_parquet(data.files), "y", "s", by=BY).collect


def _report(data: Data, *options: str) -> Work:
    command = [sys.executable, "-m", "binmetrics", "report", data.files, *options]
    command += ["--label=y", "--score=s", "--threshold=0.5", *(f"--by={name}" for name in BY)]
    return lambda: subprocess.run(command, check=True, capture_output=True)


def run() -> None:
    base = measure(_auc_table, Data())
    as_csv, as_page = (
        measure(_report, Data(), o, limit=90) for o in ("--format=csv", f"--html={PAGE}")
    )
    rows = [
        costs("`--format csv`", as_csv, "`auc_table`", base, 6),
        costs(
            f"`--html`, a page of {PAGE.stat().st_size / 1e6:.1f} MB",
            as_page,
            "`auc_table`",
            base,
            15,
        ),
    ]
    print_table("The command, with two `--by` columns of 10 and 100 values", HEADER, rows)
