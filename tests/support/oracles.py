"""Intervals from their definitions, one row and one pair at a time."""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.optimize import brentq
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


class Share(NamedTuple):
    value: float
    low: float
    high: float
    size: float
    freedom: float
    contributions: np.ndarray
    variance: float

    @classmethod
    def of(cls, event, w, kind=None, cluster=None):
        """The 95% interval of a weighted share. Rows outside its denominator weigh 0."""
        total, p = w.sum(), np.average(event, weights=w)
        size, freedom, u, v = total**2 / (w**2).sum() if kind == "sampling" else total, np.inf, 0, 0
        if cluster is not None:
            h, u = np.bincount(cluster, w) / total, np.bincount(cluster, w * (event - p)) / total
            v, equal = (u**2 / (1 - h)).sum(), 1 / (h**2).sum()
            size, freedom = min(size, p * (1 - p) / v if 0 < p < 1 else equal), equal - 1
        alpha = 2 * stats.norm.sf(critical(freedom))
        return cls(p, *proportion_confint(p * size, size, alpha, "wilson"), size, freedom, u, v)

    def correlation(self, other):
        both = self.variance * other.variance
        return self.contributions @ other.contributions / math.sqrt(both) if both else 0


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
