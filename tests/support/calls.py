"""Every public function by kind. The laws run on these, and a test fails if one is missing."""

import polars as pl

import binmetrics as bm
from binmetrics._core.catalog import CATALOG

RATES = [metric.name for metric in CATALOG.rates]
ALIASES = {name: metric.name for name, metric in CATALOG.items() if name != metric.name}

COUNTS = ["tp", "fp", "fn", "tn", "positives", "negatives"]
AT_THRESHOLD = [*COUNTS, "confusion_counts", *RATES, *ALIASES, "fbeta", "rates"]
RANKING = ["roc_auc", "average_precision", "gini", "ks", "eer"]
OVER_SCORES = [*RANKING, "brier_score", "log_loss"]
_TOP = {"k": 40, "weight_kind": "frequency"}
BUDGETS = {"precision_at_k": _TOP, "recall_at_k": _TOP, "tpr_at_fpr": {"max_fpr": 0.2}}

SCORE_METRICS = [metric.name for metric in CATALOG.of_kind("score")]

FREQUENCY = {"weight_kind": "frequency"}
# A call of each table on `samples.synthetic()`: its columns, then its options.
TABLES = {
    "rate_table": (["y", "s"], {"threshold": 0.5}),
    "auc_table": (["y", "s"], {"max_fpr": 0.3}),
    "threshold_table": (["y", "s"], {}),
    "roc_curve": (["y", "s"], {"max_points": 12}),
    "pr_curve": (["y", "s"], {"max_points": 12}),
    "det_curve": (["y", "s"], {"thresholds": [0.25, 0.5]}),
    "operating_point": (["y", "s"], {"maximize": "recall", "max_fpr": 0.2}),
    "gains_table": (["y", "s"], {"bins": 4}),
    "calibration_curve": (["y", "s"], {"bins": 4, "strategy": "quantile", **FREQUENCY}),
    "calibration_table": (["y", "s"], {}),
    "rate_intervals": (["y", "p"], FREQUENCY),
    "score_intervals": (["y", "s"], {"metrics": SCORE_METRICS, "max_fpr": 0.2, **FREQUENCY}),
    "compare_rates": (["y", "p", "p2"], FREQUENCY),
    "auc_interval": (["y", "s"], FREQUENCY),
    "compare_auc": (["y", "s", "s2"], FREQUENCY),
    "compare_models": (["y"], {"scores": ["s2", "s"], **FREQUENCY}),
    "calibration_fit": (["y", "s"], FREQUENCY),
    "score_drift": (["s"], {"reference": "a", **FREQUENCY}),
    "disparities": (["y", "s"], {"threshold": 0.5, "min_size": 30, **FREQUENCY}),
    "auc_disparities": (["y", "s"], {"min_size": 30, **FREQUENCY}),
    "fairness_summary": (["y", "s"], {"threshold": 0.5, **FREQUENCY}),
    "impact_ratios": (["s"], {"threshold": 0.5, "min_share": 0.1, **FREQUENCY}),
    "bias_auc": (["y", "s"], {}),
    "tally": (["y", "s"], {"decimals": 1}),
}
COHORT_TABLES = ["disparities", "auc_disparities", "fairness_summary", "impact_ratios", "bias_auc"]
COHORT_TABLES += ["score_drift"]
SIZED_TABLES = [name for name, (_, options) in TABLES.items() if "weight_kind" in options]
# The `n` of these is a sum of weights of either kind.
SUMMING_TABLES = ["calibration_curve", "fairness_summary", "impact_ratios"]
INTERVAL_TABLES = [name for name in SIZED_TABLES if name not in ("score_drift", *SUMMING_TABLES)]

# The columns that are sums of weights.
AMOUNTS = [*COUNTS, "n", "n_lowest", "n_highest", "n_unmatched", "selected", "weight"]

PUBLIC = set(bm.__all__) - {"install", "sql_script", "report"}


def _first_cohort(data, by):
    return data.select(by).sort(pl.all(), nulls_last=True).row(0, named=True)


def call(engine, name, data, **options):
    columns, defaults = TABLES[name]
    if "reference" in defaults and options.get("by") and len(data):
        defaults = defaults | {"reference": _first_cohort(pl.DataFrame(data), options["by"])}
    return engine.table(name, data, *columns, **defaults | options)


def split_by(name, by):
    """Options that evaluate each value of `by` apart from the others."""
    return {"within": by, "by": "cohort"} if name in COHORT_TABLES else {"by": by}
