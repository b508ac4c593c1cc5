"""What release 1789b56 added to `released_program`. It changes only by an upgrade step."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl

import binmetrics as bm

EXAMPLES = Path(__file__).parents[2] / "examples"
SCORED, FLAGGED = ["label", "score"], ["label", "flag"]
SEGMENTS, COHORTS = {"by": ["region"]}, {"by": ["age"], "within": ["region"]}
COPIES = {"weight": "copies", "weight_kind": "frequency"}
SURE = {"confidence": 0.9, "cluster": "customer"}
REFERENCE = {"reference": "18-29", "min_size": 30}
# Each table's columns and all of its options, in the order of its SQL parameters.
TABLES = [
    (
        "rate_intervals",
        FLAGGED,
        SEGMENTS | {"threshold": 1} | COPIES | SURE | {"metrics": ["recall", "f1", "mcc"]},
    ),
    (
        "compare_rates",
        [*FLAGGED, "unflagged"],
        SEGMENTS | COPIES | SURE | {"threshold_a": 1, "threshold_b": 1},
    ),
    ("auc_interval", SCORED, SEGMENTS | COPIES | SURE | {"method": "wald"}),
    ("compare_auc", [*SCORED, "old_score"], SEGMENTS | COPIES | SURE),
    ("disparities", FLAGGED, COHORTS | {"threshold": 1} | COPIES | REFERENCE | SURE),
    ("auc_disparities", SCORED, COHORTS | COPIES | REFERENCE | SURE),
    ("calibration_fit", SCORED, SEGMENTS | {"confidence": 0.9} | COPIES | {"cluster": "customer"}),
    (
        "score_drift",
        ["untied"],
        {"by": ["age"], "reference": "18-29", "within": ["region"], "bins": 7} | COPIES,
    ),
    (
        "find_slices",
        FLAGGED,
        {"features": ["age", "region", "amount"], "metric": "fpr", "threshold": 1, "depth": 2}
        | {"bins": 4, "min_size": 20, "top": 5, "confidence": 0.9}
        | COPIES
        | {"cluster": "customer"},
    ),
]
# What a table cannot be called without, where that is more than cohorts.
NEEDS = {"score_drift": {"by": ["age"], "reference": "18-29"}, "find_slices": {"features": ["age"]}}
INPUTS = "--label label --score score --threshold 0.5 --by age"
COMMANDS = [
    f"check {INPUTS} --require tpr>=0.1 --require roc_auc>0.6 --strict",
    f"check {INPUTS} --require tpr>=0.5",
    f"check {INPUTS} --require tpr>=0.5 --strict",
    f"check {INPUTS} --cluster customer --reference age=30-59 --require fpr_ratio<=1.25",
    f"check {INPUTS} --by region --min-size 5 --require fpr_difference<=1%",
    "check --score score --threshold 0.5 --by age --flag-is favourable --require impact_ratio>=0.8",
    f"check {INPUTS} --require tpr=0.5",
    f"check {INPUTS} --by nowhere --require tpr>=0.5",
    f"report {INPUTS} --cluster customer --cut amount=20,50 --by amount",
]
EXTRAS = "--search amount --challenger old_score --challenger-threshold 0.4 --time day --every week"
LIMITS = {
    "holds": {"metric": "roc_auc", "y_score": "score", "at_least": 0.6, "at_most": 0.99},
    "unsure": {"metric": "recall", "y_pred": "score", "threshold": 0.5, "at_least": 0.5},
    "breached": {"metric": "fpr", "y_pred": "score", "threshold": 0.5, "at_most": 0.1}
    | {"weight": "label_weight", "weight_kind": "frequency"}
    | SURE,
}


def aggregates(df, con):
    budgets = {
        "precision_at_k": ("k", 40),
        "recall_at_k": ("k", 40),
        "tpr_at_fpr": ("max_fpr", 0.1),
    }
    metrics = [getattr(bm, name)(*SCORED, **dict([option])) for name, option in budgets.items()]
    yield "budgets", df.group_by("region").agg(metrics).sort("region")
    calls = ", ".join(f"{name}(label, score, {n}) AS {name}" for name, (_, n) in budgets.items())
    yield "SQL budgets", con.sql(f"SELECT region, {calls} FROM scored GROUP BY 1 ORDER BY 1").pl()
    options = {"by": "region", "cluster": "customer", "replicates": 50, "seed": 3}
    yield "bootstrap", bm.bootstrap(df, bm.f1(*FLAGGED), **options, confidence=0.9)
    call = "bootstrap(scored, f1(label, flag), ['region'], customer, 50, 3, 0.9)"
    yield "SQL bootstrap", con.sql(f"FROM {call}").pl()


def _run(command, *arguments):
    name, *options = command.split()
    call = [sys.executable, "-m", "binmetrics", name, EXAMPLES / "transactions.csv", *options]
    return subprocess.run([*call, *arguments], capture_output=True, text=True)


def commands(folder):
    statuses = []
    for number, command in enumerate(COMMANDS):
        done = _run(command, "--format", "json")
        statuses.append(done.returncode)
        yield f"{command.split()[0]} {number} added", pl.DataFrame(json.loads(done.stdout or "[]"))
    statuses.append(_run(f"report {INPUTS} {EXTRAS}", "--html", folder / "page.html").returncode)
    yield "exit statuses", pl.DataFrame({"status": statuses})


def _upgraded(limit):
    """The arguments of `binmetrics_limit`, rewritten as the changelog says."""
    own = {"y_pred" if name == "y_score" else name: value for name, value in limit.items()}
    metric, signs = own.pop("metric"), {"at_least": ">=", "at_most": "<="}
    require = [f"{metric}{sign}{own.pop(name)}" for name, sign in signs.items() if name in own]
    return own | {"require": require}


def dbt_results(folder):
    """A project whose macro file is written by the version that runs this program."""
    if not shutil.which("dbt"):
        return
    macros = [sys.executable, "-m", "binmetrics", "sql", "--dbt"]
    macros = subprocess.check_output(macros, encoding="utf-8")
    kind = "binmetrics_limit" if "binmetrics_limit" in macros else "binmetrics_check"
    written = dict if kind == "binmetrics_limit" else _upgraded
    tests = [
        {kind: {"name": name, "arguments": {"y_true": "label", "by": ["age"]} | written(one)}}
        for name, one in LIMITS.items()
    ]
    target = {"target": "here", "outputs": {"here": {"type": "duckdb", "path": ":memory:"}}}
    files = {
        "dbt_project.yml": json.dumps(
            {
                "name": "released",
                "profile": "released",
                "on-run-start": "{{ binmetrics_install() }}",
            }
        ),
        "profiles.yml": json.dumps({"released": target}),
        "macros/binmetrics.sql": macros,
        "models/scored.sql": f"SELECT *, 2 AS label_weight FROM '{EXAMPLES}/transactions.csv'",
        "models/schema.yml": json.dumps({"models": [{"name": "scored", "data_tests": tests}]}),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_text(text, encoding="utf-8")
    subprocess.run(["dbt", "build", "--quiet"], cwd=folder, capture_output=True)
    results = json.loads((folder / "target" / "run_results.json").read_text())["results"]
    tested = pl.DataFrame(results, infer_schema_length=None).filter(
        pl.col("unique_id").str.starts_with("test.")
    )
    yield "dbt", tested.sort("unique_id").select("status", "failures")
