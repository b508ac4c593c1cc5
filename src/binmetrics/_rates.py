"""Every rate, as one formula over the four counts.

None multiplies counts, as products of very large or small weights leave the range of a float.
"""

import polars as pl

from binmetrics._arguments import Column, Names, Threshold, as_column, in_range
from binmetrics._counts import Counts, Formula, Metric, metric, ratio
from binmetrics._dtypes import in_common_type
from binmetrics._inputs import amount, passes, predicted_rows
from binmetrics._table import Frame, Table

FORMULAS: dict[str, Formula] = {}  # in the order of the `rates` struct
ALIASES: dict[str, str] = {}


def rate(name: str, counts: Counts) -> pl.Expr:
    return FORMULAS[name](counts.as_floats()).alias(name)


def counts_and_rates(counts: Counts) -> list[pl.Expr]:
    """The fields of `rates`."""
    named_counts = [count.alias(name) for name, count in counts.named().items()]
    return named_counts + [rate(name, counts) for name in FORMULAS]


def _rate(formula: Formula) -> Metric:
    name = formula.__name__
    FORMULAS[name] = formula
    return metric(lambda counts: rate(name, counts), name, formula.__doc__)


def _alias(alias: str, of: Metric) -> Metric:
    ALIASES[alias] = of.__name__
    doc = f"Another name for `{of.__name__}`. {of.__doc__}"
    return metric(lambda counts: rate(of.__name__, counts), alias, doc)


@_rate
def tpr(c: Counts) -> pl.Expr:
    """True positive rate: tp / (tp + fn). Null without positives."""
    return ratio(c.tp, c.tp + c.fn)


@_rate
def fnr(c: Counts) -> pl.Expr:
    """False negative rate: fn / (tp + fn). Null without positives."""
    return ratio(c.fn, c.tp + c.fn)


@_rate
def fpr(c: Counts) -> pl.Expr:
    """False positive rate: fp / (fp + tn). Null without negatives."""
    return ratio(c.fp, c.fp + c.tn)


@_rate
def tnr(c: Counts) -> pl.Expr:
    """True negative rate: tn / (fp + tn). Null without negatives."""
    return ratio(c.tn, c.fp + c.tn)


@_rate
def ppv(c: Counts) -> pl.Expr:
    """Positive predictive value: tp / (tp + fp). Null if nothing is predicted positive."""
    return ratio(c.tp, c.tp + c.fp)


@_rate
def fdr(c: Counts) -> pl.Expr:
    """False discovery rate: fp / (tp + fp). Null if nothing is predicted positive."""
    return ratio(c.fp, c.tp + c.fp)


@_rate
def npv(c: Counts) -> pl.Expr:
    """Negative predictive value: tn / (tn + fn). Null if nothing is predicted negative."""
    return ratio(c.tn, c.tn + c.fn)


@_rate
def false_omission_rate(c: Counts) -> pl.Expr:
    """Positives among the predicted negatives: fn / (tn + fn). Null if there are none of those."""
    return ratio(c.fn, c.tn + c.fn)


@_rate
def accuracy(c: Counts) -> pl.Expr:
    """The share of right predictions: (tp + tn) / n. Null without rows."""
    return ratio(c.tp + c.tn, c.n)


@_rate
def balanced_accuracy(c: Counts) -> pl.Expr:
    """(tpr + tnr) / 2. Null unless both classes occur."""
    return (rate("tpr", c) + rate("tnr", c)) / 2


@_rate
def prevalence(c: Counts) -> pl.Expr:
    """The base rate: (tp + fn) / n. Null without rows."""
    return ratio(c.tp + c.fn, c.n)


@_rate
def selection_rate(c: Counts) -> pl.Expr:
    """The share predicted positive: (tp + fp) / n. Null without rows."""
    return ratio(c.tp + c.fp, c.n)


def _f_score(c: Counts, beta: float) -> pl.Expr:
    return ratio(c.tp, c.tp + (beta**2 / (1 + beta**2) * c.fn + c.fp / (1 + beta**2)))


@_rate
def f1(c: Counts) -> pl.Expr:
    """The harmonic mean of ppv and tpr: 2tp / (2tp + fp + fn). Null if all rows are tn."""
    return _f_score(c, beta=1)


@_rate
def mcc(c: Counts) -> pl.Expr:
    """Matthews correlation of labels and predictions, -1 to 1. Null if either is constant."""
    informedness = rate("youden_j", c)
    return informedness.sign() * (informedness * rate("markedness", c)).abs().sqrt()


@_rate
def cohen_kappa(c: Counts) -> pl.Expr:
    """Agreement beyond chance, -1 to 1. Null if all rows are tp, or all are tn."""
    positives, negatives = c.tp + c.fn, c.fp + c.tn
    predicted_per_actual = ratio(c.tp + c.fp, positives) + ratio(c.fn + c.tn, negatives)
    kappa = (2 * rate("youden_j", c) / predicted_per_actual).clip(-1, 1)
    errs_on_one_class = ((positives == 0) | (negatives == 0)) & (c.fp + c.fn > 0)
    return pl.when(errs_on_one_class).then(0.0).otherwise(kappa)


@_rate
def jaccard_index(c: Counts) -> pl.Expr:
    """Intersection over union: tp / (tp + fp + fn). Null if all rows are tn."""
    return ratio(c.tp, c.tp + c.fp + c.fn)


@_rate
def youden_j(c: Counts) -> pl.Expr:
    """Informedness: tpr - fpr, -1 to 1. Null unless both classes occur."""
    return rate("tpr", c) - rate("fpr", c)


@_rate
def markedness(c: Counts) -> pl.Expr:
    """ppv + npv - 1, -1 to 1. Null unless both predictions occur."""
    return rate("ppv", c) - rate("false_omission_rate", c)


@_rate
def lr_positive(c: Counts) -> pl.Expr:
    """Positive likelihood ratio: tpr / fpr. Null without positives or without false positives."""
    return ratio(rate("tpr", c), rate("fpr", c))


@_rate
def lr_negative(c: Counts) -> pl.Expr:
    """Negative likelihood ratio: fnr / tnr. Null without positives or without true negatives."""
    return ratio(rate("fnr", c), rate("tnr", c))


@_rate
def diagnostic_odds_ratio(c: Counts) -> pl.Expr:
    """(tp * tn) / (fp * fn). Null if fp or fn is 0."""
    return ratio(c.tp, c.fp) * ratio(c.tn, c.fn)


recall = _alias("recall", tpr)
sensitivity = _alias("sensitivity", tpr)
frr = _alias("frr", fnr)
miss_rate = _alias("miss_rate", fnr)
far = _alias("far", fpr)
fall_out = _alias("fall_out", fpr)
specificity = _alias("specificity", tnr)
precision = _alias("precision", ppv)


def fbeta(
    y_true: Column,
    y_pred: Column,
    *,
    beta: float,
    threshold: Threshold | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """The F score in which recall matters `beta` times as much as precision."""
    beta = in_range(beta, "beta", "[0, 1e100]")
    f_score = metric(lambda counts: _f_score(counts.as_floats(), beta), "fbeta")
    return f_score(y_true, y_pred, threshold=threshold, weight=weight)


@metric
def rates(c: Counts) -> pl.Expr:
    """A struct of tp, fp, fn, tn and every rate, from one pass over the rows."""
    return pl.struct(counts_and_rates(c))


def rates_from_counts(tp: Column, fp: Column, fn: Column, tn: Column) -> pl.Expr:
    """The `rates` struct, row by row, from counts that you already have."""
    given = dict(zip(Counts._fields, (tp, fp, fn, tn), strict=True))
    problems = [amount(count, name, each_row=True).problem for name, count in given.items()]
    counts = Counts(*in_common_type(as_column(count, name) for name, count in given.items()))
    struct = counts.apply(lambda c: pl.struct(counts_and_rates(c)))
    return pl.when(passes(*problems)).then(struct).alias("rates_from_counts")


def rate_table(
    data: Frame,
    y_true: Column,
    y_pred: Column,
    *,
    by: Names | None = None,
    threshold: Threshold | None = None,
    weight: Column | None = None,
) -> Frame:
    """One row per segment: `n`, `n_missing`, the four counts and every rate."""
    table = Table(data, by, y_true=y_true, y_pred=y_pred, threshold=threshold, weight=weight)
    rows = predicted_rows(**table.inputs)
    segments = table.per_segment(rows.problem, n_missing=rows.n_missing, **Counts.of(rows).named())
    counts = Counts.read()
    return table.result(segments, counts.n.alias("n"), "n_missing", *counts_and_rates(counts))
