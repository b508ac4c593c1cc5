"""What release defeaa9 added to `released_program`. It never changes.

A call that a later release may refuse is saved twice: as it was, and with its upgrade step.
"""

import inspect
import subprocess
import sys

import duckdb
import polars as pl

import binmetrics as bm

SCORED, FLAGGED = ["label", "score"], ["label", "flag"]
SURE = {"weight": "copies", "confidence": 0.9, "weight_kind": "frequency", "cluster": "customer"}
# Each table's columns and all of its options, in the order of its SQL parameters.
TABLES = [
    (
        "score_intervals",
        SCORED,
        {"metrics": ["gini", "tpr_at_fpr", "log_loss"], "max_fpr": 0.1, "by": ["region"]} | SURE,
    ),
    (
        "compare_models",
        ["label"],
        {"scores": ["score", "old_score"], "metric": "brier_score", "by": ["region"]} | SURE,
    ),
    (
        "check_limits",
        FLAGGED,
        {"require": ["tpr>=0.2", "fpr_ratio<=1.25", "impact_ratio>=0.5", "tpr_change>=0"]}
        | {"threshold": 1, "by": ["age"], "within": ["region"], "reference": "30-59"}
        | {"previous": "unflagged", "previous_threshold": 1, "flag_is": "adverse", "min_size": 5}
        | {"max_missing": 0.2}
        | SURE,
    ),
]
NEEDS = {
    "compare_models": {"scores": ["score", "old_score"]},
    "check_limits": {"require": ["tpr>=0.2", "roc_auc>=0.55"], "by": ["age"]},
}
_GATE = {"threshold": 0.5, "by": ["age"]}
# Each call as it was, and what its upgrade step adds.
UPGRADES = {
    "reference": (
        ("check_limits", SCORED, _GATE | {"require": ["fpr_ratio<=1.25"]}),
        {"reference": "30-59"},
    ),
    "flag_is": (
        ("check_limits", SCORED, _GATE | {"require": ["impact_ratio>=0.8"]}),
        {"flag_is": "favourable"},
    ),
    "previous_threshold": (
        ("check_limits", SCORED, _GATE | {"require": ["tpr_change>=0"], "previous": "amount"}),
        {"previous_threshold": 0.5},
    ),
    "weight_kind": (
        ("fairness_summary", SCORED, _GATE | {"weight": "copies"}),
        {"weight_kind": "frequency"},
    ),
}


def _in_both_engines(df, con, written, name, columns, options):
    arguments = "".join(f", {key} := {written(key, value)}" for key, value in options.items())
    for engine, call in {
        "Polars": lambda: getattr(bm, name)(df, *columns, **options),
        "SQL": lambda: con.sql(f"FROM {name}('scored', {', '.join(columns)}{arguments})").pl(),
    }.items():
        try:
            yield engine, call()
        except (ValueError, duckdb.Error) as error:
            yield engine, pl.DataFrame({"error": [str(error)]})


def upgrades(df, con, written):
    for step, ((name, columns, options), added) in UPGRADES.items():
        for state, given in {"without": options, "with": options | added}.items():
            for engine, table in _in_both_engines(df, con, written, name, columns, given):
                yield f"{name} {state} {step} in {engine}", table


def report(df):
    options = {"threshold": 0.5, "by": ["age"], "cluster": "customer", "challenger": "old_score"}
    yield "table of a report", bm.report(df, label="label", score="score", **options).table


# Each file, the command's options as they were, and those with the upgrade step.
FILES = {
    "negative": (
        "y,p\nfraud,0.9\nlegit,0.1\npending,0.5\n",
        ["rows.csv", "--positive", "fraud"],
        ["rows.csv", "--positive", "fraud", "--negative", "*"],
    ),
    "a cast": (
        "y,p,t\n1,0.9,2026-01-31T10:00:00\n0,0.1,2026-01-31T10:00:00\n",
        ["--query", "FROM 'rows.csv' WHERE t > DATE '2026-01-01'"],
        ["--query", "FROM 'rows.csv' WHERE t::TIMESTAMP > DATE '2026-01-01'"],
    ),
    "a share": (
        "y,p\n1,90%\n0,10%\n",
        ["rows.csv", "--threshold", "50"],
        ["rows.csv", "--threshold", "0.5"],
    ),
}


def readings(folder):
    command = [
        sys.executable,
        "-m",
        "binmetrics",
        "report",
        "--label=y",
        "--score=p",
        "--format=csv",
    ]
    for step, (text, before, after) in FILES.items():
        (folder / "rows.csv").write_text(text)
        # The release has no `--negative`, and took all the rest as negative without it.
        is_known = (
            "--negative" not in after or "negative" in inspect.signature(bm.report).parameters
        )
        for state, options in {"without": before, "with": after if is_known else before}.items():
            done = subprocess.run([*command, *options], cwd=folder, capture_output=True)
            error = pl.DataFrame({"error": [done.stderr.decode()]})
            yield f"reading {state} {step}", error if done.returncode else pl.read_csv(done.stdout)
