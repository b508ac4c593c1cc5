"""A user's program, written against release d9123a0. It grows with each release, and never changes.

`python released_program.py FOLDER` saves there what each call gives, a database and a tally.
With `--only-store` it makes none of the calls.
"""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import released_additions as additions
import released_gate as gate

import binmetrics as bm
from binmetrics import plot

FILE = Path(__file__).parents[2] / "examples" / "transactions.csv"
AT_THRESHOLD = """tp fp fn tn positives negatives confusion_counts rates tpr fnr fpr tnr ppv fdr npv
    false_omission_rate accuracy balanced_accuracy prevalence selection_rate f1 mcc cohen_kappa
    jaccard_index youden_j markedness lr_positive lr_negative diagnostic_odds_ratio recall
    sensitivity frr miss_rate far fall_out specificity precision""".split()  # noqa: SIM905
WITHOUT_SQL_WEIGHT = ["roc_auc", "average_precision", "gini"]

SCORED, FLAGGED = ["label", "score"], ["label", "flag"]
SEGMENTS, COHORTS = {"by": ["region"]}, {"by": ["age"], "within": ["region"]}
CUT, WEIGHT = {"threshold": 0.5}, {"weight": "amount"}
SURE = {"weight_kind": "sampling", "confidence": 0.9}
LIMITS = {"min_tpr": 0.1, "max_fpr": 0.4, "min_ppv": 0.2, "max_selection_rate": 0.5}
# Each table's columns and all of its options, in the order of its SQL parameters.
TABLES = [
    ("rate_table", SCORED, SEGMENTS | CUT | WEIGHT),
    ("auc_table", SCORED, SEGMENTS | WEIGHT | {"max_fpr": 0.2}),
    ("threshold_table", SCORED, SEGMENTS | WEIGHT | {"thresholds": [0.25, 0.5]}),
    ("roc_curve", SCORED, SEGMENTS | WEIGHT | {"thresholds": None, "max_points": 2}),
    ("pr_curve", SCORED, SEGMENTS | WEIGHT | {"thresholds": [0.5], "max_points": None}),
    ("det_curve", SCORED, SEGMENTS | WEIGHT | {"thresholds": None, "max_points": 5000}),
    (
        "operating_point",
        SCORED,
        SEGMENTS
        | WEIGHT
        | {"maximize": None, "fp_cost": 1, "fn_cost": 5}
        | LIMITS
        | {"max_selected": 1e5},
    ),
    ("operating_point", SCORED, SEGMENTS | WEIGHT | {"maximize": "mcc"}),
    ("gains_table", SCORED, SEGMENTS | WEIGHT | {"bins": 7}),
    ("calibration_curve", SCORED, SEGMENTS | WEIGHT | {"bins": 7, "strategy": "uniform"}),
    (
        "calibration_table",
        SCORED,
        SEGMENTS | {"weight": "copies", "bins": 7, "strategy": "quantile"},
    ),
    ("rate_intervals", FLAGGED, SEGMENTS | {"threshold": 1} | WEIGHT | SURE),
    ("compare_rates", [*FLAGGED, "old_flag"], SEGMENTS | WEIGHT | SURE),
    ("auc_interval", SCORED, SEGMENTS | WEIGHT | SURE),
    ("compare_auc", [*SCORED, "old_score"], SEGMENTS | WEIGHT | SURE),
    (
        "disparities",
        FLAGGED,
        COHORTS
        | {"threshold": 1}
        | WEIGHT
        | {"weight_kind": "sampling", "reference": "18-29", "min_size": 30, "confidence": 0.9},
    ),
    ("fairness_summary", FLAGGED, COHORTS | {"threshold": 1} | WEIGHT | {"min_size": 900}),
    ("impact_ratios", ["flag"], COHORTS | {"threshold": 1} | WEIGHT | {"min_share": 0.2}),
    ("bias_auc", SCORED, COHORTS | WEIGHT),
    ("tally", SCORED, SEGMENTS | WEIGHT | {"decimals": 2}),
]
NEEDING_KIND = ["calibration_curve", "fairness_summary", "impact_ratios"]
REPORTS = [
    "--label label --score score --threshold 0.5 --by age --by region --reference age=18-29",
    "--label label --score score --by age --weight amount --weight-kind sampling --min-size 9",
    "--pred label --positive 1 --by age --flag-is adverse",
]
HAS_ADDITIONS = hasattr(bm, "score_drift")
HAS_GATE = hasattr(bm, "check_limits")
VIEW = "SELECT region, n, roc_auc FROM auc_table(scored, label, score, by := ['region'])"


def rows():
    return pl.read_csv(FILE).with_columns(
        flag=(pl.col("score") >= 0.5).cast(pl.Int8),
        old_flag=pl.col("old_score") >= 0.5,
        copies=pl.col("amount").cast(pl.Int64) % 3,
        unflagged=(pl.col("old_score") < 0.5).cast(pl.Int8),
        untied=pl.col("score") + pl.row_index() / 1e7,
    )


def written(option, value):
    is_column = option in ("weight", "cluster", "previous")
    return "NULL" if value is None else value if is_column else repr(value)


def tables(df, con):
    calls = TABLES + additions.TABLES * HAS_ADDITIONS + gate.TABLES * HAS_GATE
    for number, (name, columns, options) in enumerate(calls):
        function, start = getattr(bm, name), f"FROM {name}(scored, {', '.join(columns)}"
        few = {"by": ["age"]} | (CUT if name == "rate_table" else {})
        few = (additions.NEEDS | gate.NEEDS).get(name, few)
        by_name = "".join(f", {option} := {value!r}" for option, value in few.items())
        by_position = "".join(f", {written(*option)}" for option in options.items())
        needs_kind = name in NEEDING_KIND or "max_selected" in options
        if needs_kind and "weight_kind" in {*inspect.signature(function).parameters} - {*options}:
            # This is the changelog's upgrade step.
            options = options | {"weight_kind": "frequency"}
            by_position += ", weight_kind := 'frequency'"
        yield f"{number} {name} defaults", function(df, *columns, **few)
        yield f"{number} {name} options", function(df.lazy(), *columns, **options).collect()
        yield f"{number} {name} SQL defaults", con.sql(f"{start}{by_name})").pl()
        yield f"{number} {name} SQL by position", con.sql(f"{start}{by_position})").pl()
    yield "skipped by position", con.sql("FROM rate_table(scored, label, flag, [], [], [])").pl()


def aggregates(df, con):
    for weight in (None, "amount"):
        metrics = [getattr(bm, name)(*SCORED, **CUT, weight=weight) for name in AT_THRESHOLD]
        metrics.append(bm.fbeta(*SCORED, beta=2, **CUT, weight=weight))
        for name in [*WITHOUT_SQL_WEIGHT, "ks", "eer", "brier_score", "log_loss"]:
            metrics.append(getattr(bm, name)(*SCORED, weight=weight))
        metrics.append(bm.roc_auc(*SCORED, weight=weight, max_fpr=0.2).alias("partial"))
        yield f"aggregates {weight}", df.group_by("region").agg(metrics).sort("region")
        end = f", {weight})" if weight else ")"
        calls = {name: f'"{name}"(label, score, 0.5{end}' for name in AT_THRESHOLD}
        calls["fbeta"] = f"fbeta(label, score, 2, 0.5{end}"
        calls |= {name: f"{name}(label, score{end}" for name in ("brier_score", "log_loss")}
        calls |= {name: f"{name}(label, score)" for name in WITHOUT_SQL_WEIGHT}
        listed = ", ".join(f'{call} AS "{name}"' for name, call in calls.items())
        query = f"SELECT region, {listed} FROM scored GROUP BY region ORDER BY region"
        yield f"SQL aggregates {weight}", con.sql(query).pl()
    yield "from counts", pl.select(bm.rates_from_counts(*map(pl.lit, (7, 3, 2, 17))))
    yield "SQL from counts", con.sql("SELECT rates_from_counts(7, 3, 2, 17) AS r").pl()


def reports():
    for number, options in enumerate(REPORTS):
        for form, read in {
            "csv": pl.read_csv,
            "json": lambda text: pl.DataFrame(json.loads(text)),
        }.items():
            arguments = ["report", FILE, *options.split(), "--format", form]
            output = subprocess.check_output([sys.executable, "-m", "binmetrics", *arguments])
            yield f"report {number} {form}", read(output)


def signatures(con):
    macros = (
        "SELECT function_name, parameters FROM duckdb_functions() WHERE comment ^@ 'binmetrics'"
    )
    return {f"SQL {name}": parameters for name, parameters in con.sql(macros).fetchall()} | {
        f"{module.__name__}.{name}": [
            f"{parameter.name} {parameter.kind} {parameter.default!r}"
            for parameter in inspect.signature(getattr(module, name)).parameters.values()
        ]
        for module in (bm, plot)
        for name in module.__all__
    }


def results(df, con, folder):
    yield from (*tables(df, con), *aggregates(df, con), *reports())
    if HAS_ADDITIONS:
        yield from (*additions.aggregates(df, con), *additions.commands(folder))
        yield from additions.dbt_results(folder / "dbt")
    if HAS_GATE:
        yield from (*gate.upgrades(df, con, written), *gate.report(df), *gate.readings(folder))


def main(folder, only_stores):
    df = rows()
    with duckdb.connect(folder / "stored.duckdb") as con:
        bm.install(con, persist=True)
        con.from_arrow(df.to_arrow()).create("scored")
        con.execute(f"CREATE VIEW areas AS {VIEW}")
        con.execute("CREATE VIEW recalls AS SELECT recall(label, score, 0.5) FROM scored")
        con.execute("CREATE TABLE tallied AS FROM tally(scored, label, score, by := ['region'])")
        if HAS_ADDITIONS:
            con.execute("CREATE VIEW fits AS FROM calibration_fit(scored, label, score)")
        for name, table in [] if only_stores else results(df, con, folder):
            table.write_parquet(folder / f"{name}.parquet")
        (folder / "signatures.json").write_text(json.dumps(signatures(con)))
    bm.tally(df, *SCORED, by="region").write_parquet(folder / "tally.saved")
    (folder / "version").write_text(bm.__version__)


if __name__ == "__main__":
    main(Path(sys.argv[1]), only_stores="--only-store" in sys.argv)
