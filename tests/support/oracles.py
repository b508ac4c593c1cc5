"""Intervals from their definitions, one row and one pair at a time."""

import math
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, logit
from statsmodels.stats.proportion import proportion_confint


def events_and_bases(y, p):
    everyone = np.ones_like(y)
    return {
        "tpr": (p, y),
        "fnr": (~p, y),
        "fpr": (p, ~y),
        "tnr": (~p, ~y),
        "ppv": (y, p),
        "fdr": (~y, p),
        "npv": (~y, ~p),
        "false_omission_rate": (y, ~p),
        "accuracy": (y == p, everyone),
        "prevalence": (y, everyone),
        "selection_rate": (p, everyone),
    }


def critical(freedom):
    return stats.t.isf(0.025, max(freedom, 0.25))


def cautious(seen, usual, rows, doubt):
    return seen + np.maximum(usual - seen, 0) * doubt / (doubt + rows)


def for_few_heavy_rows(excess, kish):
    return 1 + 4 * max(excess**2 - 1, 0) / kish


def for_rare_events(size, rate, variance, equal):
    """As docs/evidence.md defines it. Simulations test what it is for."""
    holders = rate**2 / (rate**2 / equal + variance) if rate else 0
    return min(size, stats.gmean([size, equal], weights=[holders**6, 4.5**6]))


class Sampled(NamedTuple):
    """All rows of a segment under sampling weights, with each one's cell of the four."""

    cell: np.ndarray
    w: np.ndarray

    @classmethod
    def of(cls, y, p, w, kind="sampling"):
        return cls(2 * ~p + ~y, w) if kind == "sampling" else None

    def size(self, influence, whole, kish):
        """As docs/evidence.md defines it, where no cell is empty."""
        totals, squares = (np.bincount(self.cell, self.w**power) for power in (1, 2))
        rows = totals**2 / squares
        doubt = 20 * max(1 - rows.sum() / np.count_nonzero(self.w), 0)
        weights = cautious(squares / totals, whole / kish, rows, doubt)
        size = whole / np.average(weights[self.cell], weights=self.w * influence**2)
        return size / for_few_heavy_rows(kish / size, kish)


class Share(NamedTuple):
    value: float
    low: float
    high: float
    size: float
    freedom: float
    contributions: np.ndarray
    variance: float

    @classmethod
    def of(cls, event, w, sampled=None, cluster=None):
        """The 95% interval of a weighted share. Rows outside its denominator weigh 0."""
        total, p = w.sum(), np.average(event, weights=w)
        size, freedom, u, v = total, np.inf, 0, 0
        if sampled:
            size = sampled.size((event - p) * (w > 0), total, total**2 / (w @ w))
        if cluster is not None:
            h, u = np.bincount(cluster, w) / total, np.bincount(cluster, w * (event - p)) / total
            v, equal = (u**2 / (1 - h)).sum(), 1 / (h**2).sum()
            size, freedom = min(size, p * (1 - p) / v if 0 < p < 1 else equal), equal - 1
            size = for_rare_events(size, min(p, 1 - p), v, equal)
        alpha = 2 * stats.norm.sf(critical(freedom))
        return cls(p, *proportion_confint(p * size, size, alpha, "wilson"), size, freedom, u, v)

    def correlation(self, other):
        both = self.variance * other.variance
        return self.contributions @ other.contributions / math.sqrt(both) if both else 0


def variance_if_alike(a, b, w):
    """The factor on a paired variance when the two kinds of disagreement swap their weights."""
    (one, one_squared), (other, other_squared) = (
        (w[only].sum(), w[only] @ w[only]) for only in (a & ~b, b & ~a)
    )
    swapped = one * other_squared / other + other * one_squared / one
    return max(swapped / (one_squared + other_squared), 1)


def margin(a, b, r):
    return math.sqrt(a * a + b * b - 2 * r * a * b)


def difference_limits(a, b, r):
    d = a.value - b.value
    return (
        d - margin(a.value - a.low, b.high - b.value, r),
        d + margin(a.high - a.value, b.value - b.low, r),
    )


def ratio_limits(a, b, r):
    """The ratios at which the interval of a - ratio * b just reaches 0."""

    def end(ratio, side):
        scaled = b._replace(value=ratio * b.value, low=ratio * b.low, high=ratio * b.high)
        return difference_limits(a, scaled, r)[side]

    ratio = a.value / b.value
    return brentq(end, 0, ratio, args=0), brentq(end, ratio, 1e6, args=1)


class Area(NamedTuple):
    value: float
    se: float
    contributions: np.ndarray
    n_clusters: int
    freedom: float


def guarded(auc, se, units, critical):
    """The guarded interval of an AUC above one half whose classes overlap."""
    low, high = expit(logit(auc) + np.array([-1, 1]) * critical * se / (auc * (1 - auc)))
    variance = se**2 * (units / (units + 1)) ** 2 + (1 / 12 + (auc - 0.5) ** 2) / (units + 1) ** 2
    low = min(low, (units * auc + 0.5) / (units + 1) - critical * variance**0.5)
    return SimpleNamespace(value=auc, low=low, high=high)


def obuchowski(y, w, cluster, *scores):
    """The first score's AUC, less any second's, from all pairs. Rows of other cohorts weigh 0."""
    wins = [(1 + np.sign(s[y, None] - s[~y])) / 2 for s in scores]
    wins = wins[0] - sum(wins[1:])
    value = np.average(wins, weights=np.outer(w[y], w[~y]))

    def of_class(members, axis):
        placements, shares = np.average(wins, axis, w[~members]), w[members] / w[members].sum()
        sums = np.bincount(cluster[members], shares * (placements - value), cluster.max() + 1)
        by_cluster = np.bincount(cluster[members], shares)
        return sums, (by_cluster > 0).sum(), 1 / (by_cluster @ by_cluster)

    (a, with_positives, k1), (c, with_negatives, k0) = of_class(y, 1), of_class(~y, 0)
    count, equal = len(set(cluster[w > 0])), min(k1, k0)
    variance = (
        with_positives / (with_positives - 1) * a @ a
        + with_negatives / (with_negatives - 1) * c @ c
        + 2 * count / (count - 1) * a @ c
    )
    return Area(value, math.sqrt(variance), a + c, count, min(count - 1, equal * (equal - 1)))
