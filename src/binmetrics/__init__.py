"""Binary-classification metrics computed inside Polars and DuckDB."""

from importlib.metadata import version as _version

from binmetrics._cohorts.auc_disparities import auc_disparities
from binmetrics._cohorts.bias import bias_auc
from binmetrics._cohorts.disparities import disparities
from binmetrics._cohorts.drift import score_drift
from binmetrics._cohorts.fairness import fairness_summary, impact_ratios
from binmetrics._cohorts.slices import find_slices
from binmetrics._core.catalog import (
    accuracy,
    balanced_accuracy,
    cohen_kappa,
    diagnostic_odds_ratio,
    f1,
    fall_out,
    false_omission_rate,
    far,
    fdr,
    fmr,
    fnmr,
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
    recall,
    selection_rate,
    sensitivity,
    specificity,
    tnr,
    tpr,
    youden_j,
)
from binmetrics._inference.auc import auc_interval, compare_auc
from binmetrics._inference.bootstrap import bootstrap
from binmetrics._inference.calibration_curve import calibration_curve
from binmetrics._inference.calibration_fit import calibration_fit
from binmetrics._inference.intervals import rate_intervals
from binmetrics._inference.paired import compare_rates
from binmetrics._inference.scores import score_intervals
from binmetrics._macros import install, sql_script
from binmetrics._metrics.budgets import precision_at_k, recall_at_k, tpr_at_fpr
from binmetrics._metrics.calibration import (
    brier_score,
    calibration_table,
    log_loss,
)
from binmetrics._metrics.confusion import (
    confusion_cell,
    confusion_counts,
    fbeta,
    fn,
    fp,
    negatives,
    positives,
    rate_table,
    rates,
    rates_from_counts,
    tn,
    tp,
)
from binmetrics._metrics.curves import det_curve, pr_curve, roc_curve, threshold_table
from binmetrics._metrics.gains import gains_table
from binmetrics._metrics.ranking import auc_table, average_precision, eer, gini, ks, roc_auc
from binmetrics._metrics.tally import tally
from binmetrics._report import report
from binmetrics._verdicts.limits import check_limits
from binmetrics._verdicts.models import compare_models
from binmetrics._verdicts.operating_point import operating_point

__version__ = _version("binmetrics")

__all__ = [
    "accuracy",
    "auc_disparities",
    "auc_interval",
    "auc_table",
    "average_precision",
    "balanced_accuracy",
    "bias_auc",
    "bootstrap",
    "brier_score",
    "calibration_curve",
    "calibration_fit",
    "calibration_table",
    "check_limits",
    "cohen_kappa",
    "compare_auc",
    "compare_models",
    "compare_rates",
    "confusion_cell",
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
    "find_slices",
    "fmr",
    "fn",
    "fnmr",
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
    "precision_at_k",
    "prevalence",
    "rate_intervals",
    "rate_table",
    "rates",
    "rates_from_counts",
    "recall",
    "recall_at_k",
    "report",
    "roc_auc",
    "roc_curve",
    "score_drift",
    "score_intervals",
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
    "tpr_at_fpr",
    "youden_j",
]
