"""Binary-classification metrics computed inside Polars and DuckDB."""

from importlib.metadata import version as _version

from binmetrics._counts import confusion_counts, fn, fp, negatives, positives, tn, tp
from binmetrics._curves import det_curve, pr_curve, roc_curve, threshold_table
from binmetrics._macros import install, sql_script
from binmetrics._ranking import auc_table, average_precision, eer, gini, ks, roc_auc
from binmetrics._rates import accuracy, balanced_accuracy, cohen_kappa, diagnostic_odds_ratio, f1, fall_out, false_omission_rate, far, fbeta, fdr, fnr, fpr, frr, jaccard_index, lr_negative, lr_positive, markedness, mcc, miss_rate, npv, ppv, precision, prevalence, rate_table, rates, rates_from_counts, recall, selection_rate, sensitivity, specificity, tnr, tpr, youden_j

__version__ = _version("binmetrics")

__all__ = ['accuracy', 'auc_table', 'average_precision', 'balanced_accuracy', 'cohen_kappa', 'confusion_counts', 'det_curve', 'diagnostic_odds_ratio', 'eer', 'f1', 'fall_out', 'false_omission_rate', 'far', 'fbeta', 'fdr', 'fn', 'fnr', 'fp', 'fpr', 'frr', 'gini', 'install', 'jaccard_index', 'ks', 'lr_negative', 'lr_positive', 'markedness', 'mcc', 'miss_rate', 'negatives', 'npv', 'positives', 'ppv', 'pr_curve', 'precision', 'prevalence', 'rate_table', 'rates', 'rates_from_counts', 'recall', 'roc_auc', 'roc_curve', 'selection_rate', 'sensitivity', 'specificity', 'sql_script', 'threshold_table', 'tn', 'tnr', 'tp', 'tpr', 'youden_j']
