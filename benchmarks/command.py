"""The report command, start-up and imports included, against one `auc_table` on the same file."""

import subprocess
import sys

import polars as pl

import binmetrics as bm
from benchmarks.contenders import Work
from benchmarks.data import CACHE, Data
from benchmarks.harness import measure, print_table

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
    results = {"`--format csv`": measure(_report, Data(), "--format=csv")}
    results["`--html`"] = measure(_report, Data(), f"--html={PAGE}")
    rows = ([job, one, f"{one.seconds / base.seconds:.1f}×"] for job, one in results.items())
    print_table("The command", ["Job", "Takes", "Against `auc_table`"], rows)
