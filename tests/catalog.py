"""Every public function by kind. The laws run on these, and a test fails if one is missing."""

import binmetrics as bm
from binmetrics._rates import ALIASES, FORMULAS

COUNTS = ["tp", "fp", "fn", "tn", "positives", "negatives"]
AT_THRESHOLD = [*COUNTS, "confusion_counts", *FORMULAS, *ALIASES, "fbeta", "rates"]
RANKING = ["roc_auc", "average_precision", "gini", "ks", "eer"]
OVER_SCORES = [*RANKING]
POLARS_ONLY = ["ks", "eer"]  # in SQL, columns of auc_table

# A call of each table on `samples.synthetic()`: its columns, then its options.
TABLES = {
    "rate_table": (["y", "s"], {"threshold": 0.5}),
    "auc_table": (["y", "s"], {"max_fpr": 0.3}),
    "threshold_table": (["y", "s"], {}),
    "roc_curve": (["y", "s"], {"max_points": 12}),
    "pr_curve": (["y", "s"], {"max_points": 12}),
    "det_curve": (["y", "s"], {"thresholds": [0.25, 0.5]}),
}

PUBLIC = set(bm.__all__) - {"install", "sql_script"}


def call(engine, name, data, **options):
    columns, defaults = TABLES[name]
    return engine.table(name, data, *columns, **defaults | options)
