"""Binary-classification metrics computed inside Polars and DuckDB."""

from importlib.metadata import version as _version

from binmetrics._bias import bias_auc
from binmetrics._calibration import brier_score, calibration_curve, calibration_table, log_loss
from binmetrics._counts import confusion_counts, fn, fp, negatives, positives, tn, tp
from binmetrics._curves import det_curve, pr_curve, roc_curve, threshold_table
from binmetrics._delong import auc_interval, compare_auc
from binmetrics._disparities import disparities
from binmetrics._fairness import fairness_summary, impact_ratios
from binmetrics._gains import gains_table
from binmetrics._intervals import compare_rates, rate_intervals
from binmetrics._macros import install, sql_script
from binmetrics._operating_point import operating_point
from binmetrics._ranking import auc_table, average_precision, eer, gini, ks, roc_auc
from binmetrics._rates import (
    accuracy,
    balanced_accuracy,
    cohen_kappa,
    diagnostic_odds_ratio,
    f1,
    fall_out,
    false_omission_rate,
    far,
    fbeta,
    fdr,
    fnr,
    fpr,
    frr,
    jaccard_index,
    lr_negative,
    lr_positive,
    markedness,
    mcc,
    miss_rate,
    npv,
    ppv,
    precision,
    prevalence,
    rate_table,
    rates,
    rates_from_counts,
    recall,
    selection_rate,
    sensitivity,
    specificity,
    tnr,
    tpr,
    youden_j,
)
from binmetrics._tally import tally

__version__ = _version("binmetrics")

__all__ = [
    "accuracy",
    "auc_interval",
    "auc_table",
    "average_precision",
    "balanced_accuracy",
    "bias_auc",
    "brier_score",
    "calibration_curve",
    "calibration_table",
    "cohen_kappa",
    "compare_auc",
    "compare_rates",
    "confusion_counts",
    "det_curve",
    "diagnostic_odds_ratio",
    "disparities",
    "eer",
    "f1",
    "fairness_summary",
    "fall_out",
    "false_omission_rate",
    "far",
    "fbeta",
    "fdr",
    "fn",
    "fnr",
    "fp",
    "fpr",
    "frr",
    "gains_table",
    "gini",
    "impact_ratios",
    "install",
    "jaccard_index",
    "ks",
    "log_loss",
    "lr_negative",
    "lr_positive",
    "markedness",
    "mcc",
    "miss_rate",
    "negatives",
    "npv",
    "operating_point",
    "positives",
    "ppv",
    "pr_curve",
    "precision",
    "prevalence",
    "rate_intervals",
    "rate_table",
    "rates",
    "rates_from_counts",
    "recall",
    "roc_auc",
    "roc_curve",
    "selection_rate",
    "sensitivity",
    "specificity",
    "sql_script",
    "tally",
    "threshold_table",
    "tn",
    "tnr",
    "tp",
    "tpr",
    "youden_j",
]
