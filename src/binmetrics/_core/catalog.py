"""Every metric's facts, once: its names, kind, direction, range, needs and interval.

The tables, the gate, the leaderboard, charts and the report all read them here. No formula
multiplies counts, as products of very large or small weights leave the range of a float.
"""

import math
from functools import partial

import polars as pl

from binmetrics._core.arithmetic import ratio
from binmetrics._core.counts import Counts
from binmetrics._core.metric import Catalog, Denominator, Metric

# US guidelines on hiring take an impact ratio under four fifths as a sign of adverse impact.
FOUR_FIFTHS = 0.8

CATALOG = Catalog()
_ANY_NUMBER, _FROM_0 = (-math.inf, math.inf), (0, math.inf)
_of_ranks = partial(
    Metric, kind="score", needs=("labels", "scores"), better="higher", ignores_prevalence=True
)
_loss = partial(
    Metric, kind="score", needs=("labels", "probabilities"), method="loss", better="lower"
)
_fit = partial(Metric, kind="fit", needs=("labels", "probabilities"), method="fit")
CATALOG.add(
    _of_ranks(name="roc_auc", title="ROC AUC", heading="AUC", method="auc", paired="roc_auc"),
    _of_ranks(name="gini", title="Gini coefficient", method="auc", paired="roc_auc", range=(-1, 1)),
    _of_ranks(
        name="average_precision",
        title="Average precision",
        method="precision",
        paired="average_precision",
        ignores_prevalence=False,
    ),
    _of_ranks(
        name="tpr_at_fpr",
        title="Recall at a false positive rate",
        method="budget",
        needs=("labels", "scores", "max_fpr"),
    ),
    _loss(name="brier_score", title="Brier score", paired="brier_score"),
    _loss(name="log_loss", title="Log loss", paired="log_loss", range=_FROM_0),
    _of_ranks(name="ks", title="KS statistic", method="smirnov"),
    _of_ranks(name="eer", title="Equal error rate", method="crossing", better="lower"),
    _fit(
        name="observed_expected", title="Observed over expected positives", ideal=1, range=_FROM_0
    ),
    _fit(name="intercept", title="Calibration intercept", ideal=0, range=_ANY_NUMBER),
    _fit(name="slope", title="Calibration slope", ideal=1, range=_ANY_NUMBER),
    Metric(
        name="impact_ratio", title="Impact ratio", kind="impact", needs=("flags",), method="highest"
    ),
    Metric(
        name="psi",
        title="Population stability index",
        kind="drift",
        needs=(),
        method="chi_squared",
        ideal=0,
        range=_FROM_0,
    ),
    Metric(
        name="missing_share",
        title="Share with a missing value",
        kind="missing",
        needs=(),
        method="exact",
        ignores_prevalence=True,
    ),
)

_POSITIVES = Denominator(lambda c: c.positives, "positives")
_NEGATIVES = Denominator(lambda c: c.negatives, "negatives")
_SELECTED = Denominator(lambda c: c.selected, "flagged rows")
_UNSELECTED = Denominator(lambda c: c.unselected, "unflagged rows")
_ROWS = Denominator(lambda c: c.n, "rows")
_rate_within_classes = partial(CATALOG.rate, ignores_prevalence=True)


def rate(name: str, counts: Counts, prevalence: float | None = None) -> pl.Expr:
    return CATALOG[name].of(counts, prevalence).alias(name)


def counts_and_rates(counts: Counts, prevalence: float | None = None) -> list[pl.Expr]:
    """List the fields of the struct `rates`: the four counts, then every rate."""
    named_counts = [count.alias(name) for name, count in counts.at(prevalence).named().items()]
    return named_counts + [metric.of(counts, prevalence) for metric in CATALOG.rates]


def f_score(c: Counts, beta: float) -> pl.Expr:
    return ratio(c.tp, c.tp + (beta**2 / (1 + beta**2) * c.fn + c.fp / (1 + beta**2)))


@_rate_within_classes("True positive rate", better="higher", denominator=_POSITIVES, paired="tpr")
def tpr(c: Counts) -> pl.Expr:
    """True positive rate: the share of positives that are caught, tp / (tp + fn).

    Null without positives.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.tpr("y", "p")).item()
    0.75
    """
    return ratio(c.tp, c.positives)


@CATALOG.alias(tpr, "Recall")
def recall() -> None:
    """The share of positives that are caught, tp / (tp + fn).

    Another name for `tpr`. Null without positives.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.recall("y", "p")).item()
    0.75
    """


@CATALOG.alias(tpr, "Sensitivity")
def sensitivity() -> None:
    """The share of positives that are caught, tp / (tp + fn).

    Another name for `tpr`. Null without positives.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.sensitivity("y", "p")).item()
    0.75
    """


@_rate_within_classes(
    "False negative rate",
    better="lower",
    denominator=_POSITIVES,
    heading="False neg. rate",
    paired="tpr",
)
def fnr(c: Counts) -> pl.Expr:
    """False negative rate: the share of positives that are missed, fn / (tp + fn).

    Null without positives.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.fnr("y", "p")).item()
    0.25
    """
    return ratio(c.fn, c.positives)


@CATALOG.alias(fnr, "False reject rate")
def frr() -> None:
    """The share of positives that are missed, fn / (tp + fn).

    Another name for `fnr`. Null without positives.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.frr("y", "p")).item()
    0.25
    """


@CATALOG.alias(fnr, "Miss rate")
def miss_rate() -> None:
    """The share of positives that are missed, fn / (tp + fn).

    Another name for `fnr`. Null without positives.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.miss_rate("y", "p")).item()
    0.25
    """


@CATALOG.alias(fnr, "False non-match rate")
def fnmr() -> None:
    """The share of positives that are missed, fn / (tp + fn).

    Another name for `fnr`. Null without positives.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.fnmr("y", "p")).item()
    0.25
    """


@_rate_within_classes(
    "False positive rate",
    better="lower",
    denominator=_NEGATIVES,
    heading="False pos. rate",
    paired="fpr",
)
def fpr(c: Counts) -> pl.Expr:
    """False positive rate: the share of negatives that are flagged, fp / (fp + tn).

    Null without negatives.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.fpr("y", "p")).item()
    0.5
    """
    return ratio(c.fp, c.negatives)


@CATALOG.alias(fpr, "False accept rate")
def far() -> None:
    """The share of negatives that are flagged, fp / (fp + tn).

    Another name for `fpr`. Null without negatives.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.far("y", "p")).item()
    0.5
    """


@CATALOG.alias(fpr, "Fall-out")
def fall_out() -> None:
    """The share of negatives that are flagged, fp / (fp + tn).

    Another name for `fpr`. Null without negatives.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.fall_out("y", "p")).item()
    0.5
    """


@CATALOG.alias(fpr, "False match rate")
def fmr() -> None:
    """The share of negatives that are flagged, fp / (fp + tn).

    Another name for `fpr`. Null without negatives.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.fmr("y", "p")).item()
    0.5
    """


@_rate_within_classes("True negative rate", better="higher", denominator=_NEGATIVES, paired="fpr")
def tnr(c: Counts) -> pl.Expr:
    """True negative rate: the share of negatives that are let pass, tn / (fp + tn).

    Null without negatives.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.tnr("y", "p")).item()
    0.5
    """
    return ratio(c.tn, c.negatives)


@CATALOG.alias(tnr, "Specificity")
def specificity() -> None:
    """The share of negatives that are let pass, tn / (fp + tn).

    Another name for `tnr`. Null without negatives.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.specificity("y", "p")).item()
    0.5
    """


@CATALOG.rate("Precision", better="higher", denominator=_SELECTED, parts=("tpr", "fpr"))
def ppv(c: Counts) -> pl.Expr:
    """Positive predictive value: the share of flags that are right, tp / (tp + fp).

    Null if nothing is predicted positive.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.ppv("y", "p")).item()
    0.6
    """
    return ratio(c.tp, c.selected)


@CATALOG.alias(ppv, "Precision")
def precision() -> None:
    """The share of flags that are right, tp / (tp + fp).

    Another name for `ppv`. Null if nothing is predicted positive.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.precision("y", "p")).item()
    0.6
    """


@CATALOG.rate("False discovery rate", better="lower", denominator=_SELECTED, parts=("fpr", "tpr"))
def fdr(c: Counts) -> pl.Expr:
    """False discovery rate: the share of flags that are wrong, fp / (tp + fp).

    Null if nothing is predicted positive.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.fdr("y", "p")).item()
    0.4
    """
    return ratio(c.fp, c.selected)


@CATALOG.rate(
    "Negative predictive value", better="higher", denominator=_UNSELECTED, parts=("tnr", "fnr")
)
def npv(c: Counts) -> pl.Expr:
    """Negative predictive value: the negatives' share of unflagged rows, tn / (tn + fn).

    Null if nothing is predicted negative.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> round(rows.select(bm.npv("y", "p")).item(), 3)
    0.667
    """
    return ratio(c.tn, c.unselected)


@CATALOG.rate("False omission rate", better="lower", denominator=_UNSELECTED, parts=("fnr", "tnr"))
def false_omission_rate(c: Counts) -> pl.Expr:
    """The positives' share of unflagged rows: fn / (tn + fn).

    Null if nothing is predicted negative.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> round(rows.select(bm.false_omission_rate("y", "p")).item(), 3)
    0.333
    """
    return ratio(c.fn, c.unselected)


@CATALOG.rate("Accuracy", better="higher", denominator=_ROWS, paired="accuracy")
def accuracy(c: Counts) -> pl.Expr:
    """The share of right predictions: (tp + tn) / n.

    Null without rows.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.accuracy("y", "p")).item()
    0.625
    """
    return ratio(c.tp + c.tn, c.n)


@_rate_within_classes(
    "Balanced accuracy", better="higher", method="half_difference", parts=("tpr", "fpr")
)
def balanced_accuracy(c: Counts) -> pl.Expr:
    """The accuracy if both classes were equally common: (tpr + tnr) / 2.

    Null unless both classes occur.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.balanced_accuracy("y", "p")).item()
    0.625
    """
    return (rate("tpr", c) + rate("tnr", c)) / 2


@CATALOG.rate("Prevalence", denominator=_ROWS, heading="Base rate", needs=("labels",))
def prevalence(c: Counts) -> pl.Expr:
    """The base rate: the share of rows that are positives, (tp + fn) / n.

    Null without rows.

    Its arguments are those of `confusion_counts`. With None as `y_pred`, all labelled rows count.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.prevalence("y", "p")).item()
    0.5
    """
    return ratio(c.positives, c.n)


@CATALOG.rate(
    "Selection rate",
    denominator=_ROWS,
    heading="Flagged",
    paired="selection_rate",
    needs=("flags",),
)
def selection_rate(c: Counts) -> pl.Expr:
    """The share of rows that are predicted positive: (tp + fp) / n.

    Null without rows.

    Its arguments are those of `confusion_counts`. With None as `y_true`, unlabelled rows count too.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.selection_rate("y", "p")).item()
    0.625
    """
    return ratio(c.selected, c.n)


@CATALOG.rate("F1", better="higher", method="f1", parts=("jaccard_index",))
def f1(c: Counts) -> pl.Expr:
    """The harmonic mean of precision and recall: 2tp / (2tp + fp + fn).

    Null if all rows are true negatives.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> round(rows.select(bm.f1("y", "p")).item(), 3)
    0.667
    """
    return f_score(c, beta=1)


@CATALOG.rate("MCC", better="higher", range=(-1, 1), method="agreement", parts=("mcc",))
def mcc(c: Counts) -> pl.Expr:
    """Matthews correlation of labels and predictions, from -1 to 1.

    Null if either is constant.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> round(rows.select(bm.mcc("y", "p")).item(), 3)
    0.258
    """
    informedness = rate("youden_j", c)
    return informedness.sign() * (informedness * rate("markedness", c)).abs().sqrt()


@CATALOG.rate(
    "Cohen's kappa", better="higher", range=(-1, 1), method="agreement", parts=("cohen_kappa",)
)
def cohen_kappa(c: Counts) -> pl.Expr:
    """The agreement of labels and predictions beyond chance, from -1 to 1.

    Null if all rows are true positives, or all are true negatives.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.cohen_kappa("y", "p")).item()
    0.25
    """
    predicted_per_actual = ratio(c.selected, c.positives) + ratio(c.unselected, c.negatives)
    kappa = (2 * rate("youden_j", c) / predicted_per_actual).clip(-1, 1)
    errs_on_one_class = ((c.positives == 0) | (c.negatives == 0)) & (c.fp + c.fn > 0)
    return pl.when(errs_on_one_class).then(0.0).otherwise(kappa)


@CATALOG.rate("Jaccard index", better="higher", method="union", parts=("jaccard_index",))
def jaccard_index(c: Counts) -> pl.Expr:
    """The overlap of positives and flags, over their union: tp / (tp + fp + fn).

    Null if all rows are true negatives.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.jaccard_index("y", "p")).item()
    0.5
    """
    return ratio(c.tp, c.tp + c.fp + c.fn)


@_rate_within_classes(
    "Youden's J", better="higher", range=(-1, 1), method="difference", parts=("tpr", "fpr")
)
def youden_j(c: Counts) -> pl.Expr:
    """Informedness: tpr - fpr, from -1 to 1.

    Null unless both classes occur.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.youden_j("y", "p")).item()
    0.25
    """
    return rate("tpr", c) - rate("fpr", c)


@CATALOG.rate(
    "Markedness",
    better="higher",
    range=(-1, 1),
    method="difference",
    parts=("ppv", "false_omission_rate"),
)
def markedness(c: Counts) -> pl.Expr:
    """How much a prediction tells about the label: ppv + npv - 1, from -1 to 1.

    Null unless both predictions occur.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> round(rows.select(bm.markedness("y", "p")).item(), 3)
    0.267
    """
    return rate("ppv", c) - rate("false_omission_rate", c)


@_rate_within_classes(
    "Positive likelihood ratio",
    better="higher",
    range=_FROM_0,
    method="ratio",
    parts=("tpr", "fpr"),
)
def lr_positive(c: Counts) -> pl.Expr:
    """The factor by which a flag raises the odds of a positive: tpr / fpr.

    Null without positives or without false positives.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.lr_positive("y", "p")).item()
    1.5
    """
    return ratio(rate("tpr", c), rate("fpr", c))


@_rate_within_classes(
    "Negative likelihood ratio", better="lower", range=_FROM_0, method="ratio", parts=("fnr", "tnr")
)
def lr_negative(c: Counts) -> pl.Expr:
    """The factor by which no flag lowers the odds of a positive: fnr / tnr.

    Null without positives or without true negatives.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.lr_negative("y", "p")).item()
    0.5
    """
    return ratio(rate("fnr", c), rate("tnr", c))


@_rate_within_classes(
    "Diagnostic odds ratio",
    better="higher",
    range=_FROM_0,
    method="odds_ratio",
    parts=("tpr", "fpr"),
)
def diagnostic_odds_ratio(c: Counts) -> pl.Expr:
    """The odds of a flag for a positive over those for a negative: (tp * tn) / (fp * fn).

    Null if fp or fn is 0.

    Its arguments are those of `confusion_counts`.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "p": [1, 1, 1, 0, 1, 1, 0, 0]})
    >>> rows.select(bm.diagnostic_odds_ratio("y", "p")).item()
    3.0
    """
    return ratio(c.tp, c.fp) * ratio(c.tn, c.fn)
