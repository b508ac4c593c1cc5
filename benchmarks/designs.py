"""Synthetic samples whose true figures are known exactly, for simulations of intervals and tests.

A negative's score is standard normal and a positive's is shifted up. Clusters share part of that
noise and of what decides the label, and weights undo any sampling, so neither changes the truth.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import entr, expit, logit
from scipy.stats import norm

import binmetrics as bm

MAX_FPR = 0.05
_FINE = 1 / 2048  # This is the step of the sums that stand for integrals.
_KEPT_ONE_IN = 10
_TRIALS_AT_ONCE = 200  # This bounds the memory that rows take before they are sampled.


@dataclass(frozen=True)
class Design:
    units: int  # in each cohort, before any sampling
    rows_each: int = 1
    shared: float = 0.4  # of a row's variance, with its cluster
    skew: float = 0  # of lognormal weights
    unevenness: float = 0  # of lognormal cluster sizes
    spanning: bool = False  # whether both cohorts have the same clusters
    told: bool = True  # whether the call names the clusters
    prevalence: float = 0.3
    threshold: float = 0.6
    shift: float = 1.2  # of the positives
    gap: float = 0.3  # by which the reference's positives lie higher, and a second model's lower
    easy: float = 1  # the share of positives that are shifted at all
    grade_width: float = 0  # to which scores are rounded down, which makes ties
    thinned: Literal["negatives", "unflagged", "low scores"] | None = None

    @property
    def without_gaps(self) -> "Design":
        return replace(self, gap=0)

    @property
    def options(self) -> dict[str, str | None]:
        """The arguments that describe this design to a table."""
        cluster = "cluster" if self.rows_each > 1 and self.told else None
        return {"weight": "w", "weight_kind": "sampling", "cluster": cluster}

    def rows(self, trials: int) -> pl.DataFrame:
        """Two cohorts in each trial, with scores `s` and `s2`, their flags, and `probability`."""
        return pl.concat(
            self._cohort(is_reference, first, min(_TRIALS_AT_ONCE, trials - first))
            for is_reference in (False, True)
            for first in range(0, trials, _TRIALS_AT_ONCE)
        )

    def _cohort(self, is_reference: bool, first_trial: int, trials: int) -> pl.DataFrame:
        units, shared = trials * self.units, self.shared if self.rows_each > 1 else 0
        own_clusters = int(is_reference and not self.spanning)
        of_clusters = np.random.default_rng([0, own_clusters, first_trial])
        random = np.random.default_rng([1, int(is_reference), first_trial])
        relative = of_clusters.lognormal(-(self.unevenness**2) / 2, self.unevenness, units)
        cluster = np.repeat(np.arange(units), np.ceil(self.rows_each * relative).astype(int))
        common = of_clusters.normal(size=(3, units))[:, cluster]
        own = random.normal(size=common.shape)
        cause, noise, other_noise = shared**0.5 * common + (1 - shared) ** 0.5 * own
        y = cause < norm.ppf(self.prevalence)
        is_shifted = y & (random.random(len(y)) < self.easy)
        shift = self.shift + self.gap * is_reference
        score = shift * is_shifted + noise
        second = (self.shift - self.gap) * is_shifted + 0.6 * noise + 0.8 * other_noise
        is_thinned = {
            None: np.zeros_like(y),
            "negatives": ~y,
            "unflagged": score < self.threshold,
            "low scores": score < self.threshold - 0.5,
        }[self.thinned]
        one_in = np.where(is_thinned, _KEPT_ONE_IN, 1)
        columns = {
            "trial": first_trial + cluster // self.units,
            "cluster": 2 * cluster + own_clusters,
            "y": y,
            "s": self._graded(score),
            "s2": self._graded(second),
            "p": score >= self.threshold,
            "p2": second >= self.threshold,
            "probability": self._probability(score, shift),
            "w": one_in * random.lognormal(sigma=self.skew, size=len(y)),
        }
        is_kept = random.random(len(y)) * one_in < 1
        return pl.DataFrame(columns).filter(is_kept).with_columns(is_base=is_reference)

    def _graded(self, score: np.ndarray) -> np.ndarray:
        return score // self.grade_width if self.grade_width else score

    def _probability(self, score: np.ndarray, shift: float) -> np.ndarray:
        """The true chance that a row with this score is positive."""
        likelihood = 1 - self.easy + self.easy * np.exp(shift * score - shift**2 / 2)
        return expit(logit(self.prevalence) + np.log(likelihood))

    def truth(self, gaps: int = 0) -> dict[str, float]:
        """Every figure of the population whose positives lie so many gaps higher."""
        shift, easy, prevalence = self.shift + gaps * self.gap, self.easy, self.prevalence

        def recall(threshold: np.ndarray | float) -> np.ndarray:
            return easy * norm.sf(threshold - shift) + (1 - easy) * norm.sf(threshold)

        tp, fp = prevalence * recall(self.threshold), (1 - prevalence) * norm.sf(self.threshold)
        counts = map(pl.lit, (tp, fp, prevalence - tp, 1 - prevalence - fp))
        edges = np.arange(12, -9, -(self.grade_width or _FINE))
        tpr, fpr = recall(edges), norm.sf(edges)
        auc = np.trapezoid(tpr, fpr)
        precision = prevalence * tpr / (prevalence * tpr + (1 - prevalence) * fpr)
        scores = np.arange(-9, 12, _FINE)
        p = self._probability(scores, shift).clip(1e-15, 1 - 1e-15)
        density = _FINE * (1 - prevalence) * norm.pdf(scores) / (1 - p)
        return pl.select(bm.rates_from_counts(*counts)).item() | {
            "roc_auc": auc,
            "gini": 2 * auc - 1,
            "average_precision": np.diff(tpr) @ precision[1:],
            "tpr_at_fpr": tpr[fpr <= MAX_FPR].max(),
            "ks": (tpr - fpr).max(),
            "eer": np.interp(1, tpr + fpr, fpr),
            "brier_score": density @ (p * (1 - p)),
            "log_loss": density @ (entr(p) + entr(1 - p)),
            "observed_expected": 1,
            "intercept": 0,
            "slope": 1,
        }


INDEPENDENT = {
    "500 rows": Design(500),
    "500, skewed weights": Design(500, skew=1),
    "500, in about 12 grades": Design(500, grade_width=0.5),
    "500, 5% positives": Design(500, prevalence=0.05),
    "30 rows": Design(30),
    "30, skewed weights": Design(30, skew=1),
    "AUC 0.97, 30 positives": Design(530, prevalence=30 / 530, shift=4, threshold=2, easy=0.95),
    "100 clusters, ignored": Design(100, 10, told=False),
}
SAMPLED = {
    "negatives": Design(3000, prevalence=0.1, thinned="negatives"),
    "negatives, precision 0.9": Design(
        9000, prevalence=0.1, shift=3.5, threshold=2.3, thinned="negatives"
    ),
    "unflagged rows": Design(4000, thinned="unflagged"),
    "low scores": Design(6000, thinned="low scores"),
    "negatives, in 300 clusters": Design(300, 10, prevalence=0.1, thinned="negatives"),
    "unflagged rows, in 300 clusters": Design(300, 10, thinned="unflagged"),
    "low scores, with 4 heavy positives": Design(1000, thinned="low scores"),
}
CLUSTERED = {
    "100 clusters": Design(100, 10),
    "100, spanning cohorts": Design(100, 10, spanning=True),
    "100, uneven": Design(100, 10, unevenness=0.6),
    "100, skewed weights": Design(100, 10, skew=1),
    "100, very uneven, 5% positives": Design(100, 10, unevenness=1.2, prevalence=0.05),
    "30 clusters": Design(30, 10),
    "30 of 50 rows, 2% positives": Design(30, 50, shared=0.6, prevalence=0.02),
    "10 clusters": Design(10, 10),
}
