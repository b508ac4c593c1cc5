"""What each table and option costs in each engine, and the report."""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

import binmetrics as bm
from benchmarks.contenders import Work, fairlearn
from benchmarks.data import CACHE, Data
from benchmarks.harness import Result, measure, print_table

ENGINES = ["Polars", "SQL"]
TEN, MILLION = Data(10), Data(10, rows=1_000_000)
PERCENTS = tuple(k / 100 for k in range(1, 100))
_COLUMNS = {"weight", "cluster", "previous", "fn_cost"}
# The shape of data that each option needs.
_SHAPES = {"weight": "weighted", "cluster": "clustered", "pair": "clustered", "previous": "paired"}


class Job(NamedTuple):
    name: str
    options: tuple[tuple[str, Any], ...]
    data: Data
    columns: tuple[str, ...]


def job(name: str, data: Data = TEN, columns: str = "y s", **options: Any) -> Job:
    shapes = {shape: True for option, shape in _SHAPES.items() if option in options}
    if "s2" in columns or options.get("fn_cost") == "s2":
        shapes["paired"] = True
    return Job(name, tuple(options.items()), replace(data, **shapes), tuple(columns.split()))


def _in_sql(option: str, value: Any) -> str:
    if option == "pair":
        return f"[{', '.join(value)}]"
    return value if option in _COLUMNS and isinstance(value, str) else repr(value)


def _more_columns(options: dict[str, Any]) -> dict[str, str]:
    """Derive further scores or identities, in SQL that both engines read."""
    if "pair" in options or options.get("cluster") == "probe":
        return {"probe": "c % 5000", "gallery": "c % 4999"}
    names = [*options.get("scores", ()), *options.get("features", ())]
    return {name: f"s + (s * {7919 * (k + 1)}) % 1" for k, name in enumerate(names)}


def table(data: Data, engine: str, own: Job, release: str = "") -> Work:
    """The work of one job. `release` only keeps the measurements of two versions apart."""
    assert release in bm.__file__
    options = {k: list(v) if isinstance(v, tuple) else v for k, v in own.options}
    if data.by and "features" not in options:
        options["by"] = data.by
    is_held, more = data.rows <= TEN.rows, _more_columns(options)
    if engine == "Polars":
        rows = data.scan().with_columns(**{name: pl.sql_expr(one) for name, one in more.items()})
        rows = rows.collect().rechunk().lazy() if is_held else rows
        return getattr(bm, own.name)(rows, *own.columns, **options).collect
    con = data.connect("TABLE" if is_held else "VIEW", more)
    if not is_held:
        con.execute("SET memory_limit = '1GB'")
    written = (f"{option} := {_in_sql(option, value)}" for option, value in options.items())
    text = f"FROM {own.name}('t', {', '.join([*own.columns, *written])})"
    return lambda: con.sql(text).pl()


def timed(own: Job, engine: str) -> Result:
    return measure(table, own.data, engine, own)


AT_HALF, GATE = {"threshold": 0.5}, ("tpr>=0.5", "fpr_ratio<=1.25", "roc_auc>=0.6")
MODELS = tuple(f"m{k}" for k in range(20))
RELEASED = {
    "`rate_table`": job("rate_table", **AT_HALF),
    "`rate_intervals`": job("rate_intervals", **AT_HALF),
    "`rate_intervals`, a million clusters": job("rate_intervals", **AT_HALF, cluster="c"),
    "`disparities`": job("disparities", **AT_HALF),
    "`auc_table`": job("auc_table"),
    "`auc_interval`": job("auc_interval"),
    "`compare_auc`": job("compare_auc", columns="y s s2"),
    "`pr_curve(max_points=200)`": job("pr_curve", max_points=200),
    "`threshold_table`, 99 `thresholds`": job("threshold_table", thresholds=PERCENTS),
    "`operating_point`, with costs": job("operating_point", fp_cost=1, fn_cost=5),
    "`calibration_fit`": job("calibration_fit"),
    "`score_drift`": job("score_drift", columns="s", reference=0),
    "`check_limits`: a rate, a ratio and an AUC": job(
        "check_limits", require=GATE, reference=0, **AT_HALF
    ),
    "`find_slices`, ten features of a million rows": job(
        "find_slices", MILLION, features=MODELS[:10], **AT_HALF
    ),
}
LEADERBOARD = job("compare_models", Data(rows=500_000), "y", scores=MODELS)
JOBS = RELEASED | {"`compare_models`, 20 models of 500,000 rows": LEADERBOARD}
# Each option, and the same call without it.
OPTIONS = {
    "`prevalence` in `auc_table`": (job("auc_table", prevalence=0.01), RELEASED["`auc_table`"]),
    "a column as `fn_cost`": (
        job("operating_point", fp_cost=1, fn_cost="s2"),
        RELEASED["`operating_point`, with costs"],
    ),
    "`pair` of 5,000 identities, against `cluster`": (
        job("rate_intervals", **AT_HALF, pair=("probe", "gallery")),
        job("rate_intervals", **AT_HALF, cluster="probe"),
    ),
}
FEW = Data(10, rows=1000)
SMALL = {
    "`rate_table`": job("rate_table", FEW, **AT_HALF),
    "`auc_table`": job("auc_table", FEW),
    "`disparities`": job("disparities", FEW, **AT_HALF),
    "`check_limits`: a rate, a ratio and an AUC": job(
        "check_limits", FEW, require=GATE, reference=0, **AT_HALF
    ),
}
LARGE = Data(rows=100_000_000)


def report(data: Data, release: str = "") -> Work:
    assert release in bm.__file__
    rows = pl.read_parquet(data.files, columns=["y", "s", "g10", "g100"])
    options = {"label": "y", "score": "s", "by": ["g10", "g100"], **AT_HALF}
    return lambda: bm.report(rows, **options).save(CACHE / "page.html")


def _command(data: Data) -> Work:
    file = Path(CACHE, f"{data.rows}.csv")
    if not file.exists():
        data.scan().sink_csv(file)
    command = [sys.executable, "-m", "binmetrics", "report", str(file), "--format=csv"]
    command += ["--label=y", "--score=s", "--threshold=0.5", "--by=g"]
    return lambda: subprocess.run(command, check=True, capture_output=True)


def _rows(jobs: dict[str, Job]) -> Iterator[list[object]]:
    return ([title, *(timed(own, engine) for engine in ENGINES)] for title, own in jobs.items())


def _options() -> Iterator[list[object]]:
    for title, both in OPTIONS.items():
        times = ([timed(own, engine).seconds for own in both] for engine in ENGINES)
        yield [title, *(f"{own / plain:.1f}×" for own, plain in times)]


def _others() -> Iterator[list[object]]:
    cohorts = Data(100, rows=1_000_000)
    yield ["`report` by 10 and 100 cohorts, saved as a page", measure(report, Data())]
    yield ["the command, from a CSV to `--format csv`", measure(_command, TEN)]
    yield [
        "Polars `disparities`, a million rows in 100 cohorts",
        timed(job("disparities", cohorts, **AT_HALF), "Polars"),
    ]
    yield ["fairlearn's `MetricFrame` of three rates on those rows", measure(fairlearn, cohorts)]


def _beyond_memory() -> Iterator[list[object]]:
    for title, own in {
        "Polars `rate_table`": job("rate_table", LARGE, **AT_HALF),
        "Polars `tally(decimals=4)`": job("tally", LARGE, decimals=4),
        "Polars, 99 `thresholds`": job("threshold_table", LARGE, thresholds=PERCENTS),
    }.items():
        yield [title, timed(own, "Polars")]
    areas = job("auc_table", LARGE)
    yield ["SQL `auc_table`", measure(table, LARGE, "SQL", areas, limit=600)]


def run() -> None:
    print_table("Tables", ["Call, in ten segments", *ENGINES], _rows(JOBS))
    print_table("Options", ["Option", *ENGINES], _options())
    print_table("A thousand rows", ["Call, in ten segments", *ENGINES], _rows(SMALL))
    print_table("Reports", ["Job", "Takes"], _others())
    print_table("Beyond memory", ["Job", "100 million rows"], _beyond_memory())
