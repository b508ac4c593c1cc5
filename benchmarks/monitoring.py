"""How often the tests of calibration and of drift are wrong."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import norm

import binmetrics as bm
from benchmarks.harness import print_table

TRIALS = 4000


def _truth(mean: float, slope: float) -> dict[str, float]:
    """True log odds are normal around `mean`, and the score's are those over `slope`."""
    log_odds = mean + 1.3 * norm.ppf((np.arange(100_000) + 0.5) / 100_000)
    prevalence, logits = expit(log_odds).mean(), log_odds / slope
    return {
        "observed_expected": prevalence / expit(logits).mean(),
        "intercept": brentq(lambda shift: expit(shift + logits).mean() - prevalence, -9, 9),
        "slope": slope,
    }


def _coverage(
    rows: int = 500, mean: float = -1, slope: float = 1, skew: float = 0, cluster_size: int = 1
) -> list[str]:
    random, row = np.random.default_rng(0), np.arange(TRIALS * rows)
    cluster, shared = row // cluster_size, 0.4 * (cluster_size > 1)
    common, own = random.normal(size=(2, 2, len(row)))
    risk, luck = shared**0.5 * common[:, cluster] + (1 - shared) ** 0.5 * own
    log_odds = mean + 1.3 * risk
    columns = {"y": norm.cdf(luck) < expit(log_odds), "s": expit(log_odds / slope)}
    data = pl.DataFrame(columns).with_columns(
        trial=row // rows, cluster=cluster, w=random.lognormal(sigma=skew, size=len(row))
    )
    options = {"weight": "w", "weight_kind": "sampling", "cluster": "cluster" if shared else None}
    fits = bm.calibration_fit(data, "y", "s", by="trial", **options)
    holds = pl.col("metric").replace_strict(_truth(mean, slope)).is_between("low", "high")
    shares = fits.group_by("metric", maintain_order=True).agg(share=100 * holds.mean())["share"]
    return [f"{share:.1f}" for share in shares]


FITS = {
    "500 rows, calibrated": {},
    "500, scores twice too extreme": {"slope": 0.5},
    "500, half as extreme": {"slope": 2},
    "500, 4% positives": {"mean": -4},
    "500, skewed weights": {"skew": 1},
    "50 rows": {"rows": 50},
    "100 clusters of 10": {"rows": 1000, "cluster_size": 10},
    "10 clusters of 10": {"rows": 100, "cluster_size": 10},
}


@dataclass(frozen=True)
class Drift:
    """A cohort and its reference, with standard normal scores."""

    rows: int  # before any are thinned
    reference_rows: int
    shift: float = 0
    skew: float = 0  # of lognormal sampling weights
    thinned: str | None = None  # the rows that are kept 1 in 10, and weighted 10
    step: float | None = None  # to which scores are rounded
    as_text: bool = False
    cluster_size: int = 1
    likeness: float = 0.4  # the share of the variance that a cluster's rows have in common
    shared: float = 0  # the share of the cohort's clusters that the reference has too
    ignores_clusters: bool = False

    def sample(self, trials: int) -> pl.DataFrame:
        random, each = np.random.default_rng(0), self.rows + self.reference_rows
        row = np.arange(trials * each)
        is_new, returns = row % each < self.rows, row % each < self.shared * self.rows
        cluster = (row + returns * self.rows) // self.cluster_size
        own, common, luck = random.normal(size=(3, len(row)))
        s = self.likeness**0.5 * common[cluster] + (1 - self.likeness) ** 0.5 * own
        s += self.shift * is_new
        is_thinned = {
            None: False,
            "low scores": s < -0.5,
            "unflagged rows": s < 1,
            "negatives": s + luck < 1,
            "positives": s + luck > 1,
        }[self.thinned]
        rarity = np.where(is_thinned, 10, 1)
        columns = {"trial": row // each, "is_new": is_new, "cluster": cluster}
        data = pl.DataFrame(columns).with_columns(
            s=s if self.step is None else (s / self.step).round().astype(int),
            w=rarity * random.lognormal(sigma=self.skew, size=len(row)),
        )
        kept = data.filter(random.random(len(row)) < 1 / rarity)
        return kept.cast({"s": pl.String}) if self.as_text else kept


def alarms(design: Drift, trials: int = TRIALS) -> dict[str, float]:
    """The share of runs with a p-value under 0.05, and that with an index over 0.1."""
    options = {"within": "trial", "weight": "w", "weight_kind": "sampling"}
    if design.cluster_size > 1 and not design.ignores_clusters:
        options["cluster"] = "cluster"
    table = bm.score_drift(design.sample(trials), "s", by="is_new", reference=False, **options)
    raised = table.filter("is_new").select(pl.col("p_value") < 0.05, pl.col("psi") > 0.1)
    return (raised.sum() / trials).row(0, named=True)


DRIFTS = {
    "100 rows against 100": Drift(100, 100),
    "100 against 2,000": Drift(100, 2000),
    "70 against 2,000": Drift(70, 2000),
    "30 against 1,000": Drift(30, 1000),
    "200 against 200": Drift(200, 200),
    "1,000 against 1,000": Drift(1000, 1000),
    "1,000 against 100, about 20 values": Drift(1000, 100, step=0.25),
    "1,000 against 1,000, about 7 categories": Drift(1000, 1000, step=1, as_text=True),
    "1,000 against 1,000, about 250 categories": Drift(1000, 1000, step=0.02, as_text=True),
    "1,000 against 1,000, skewed weights": Drift(1000, 1000, skew=1),
    "1,000 against 1,000, low scores thinned": Drift(1000, 1000, thinned="low scores"),
    "1,000 against 1,000, unflagged rows thinned": Drift(1000, 1000, thinned="unflagged rows"),
    "1,000 against 1,000, negatives thinned": Drift(1000, 1000, thinned="negatives"),
    "300 against 1,500, positives thinned": Drift(300, 1500, thinned="positives"),
    "200 clusters of 5, ignored": Drift(1000, 1000, cluster_size=5, ignores_clusters=True),
    "200 clusters of 5": Drift(1000, 1000, cluster_size=5),
    "200 clusters of 5, low scores thinned": Drift(
        1000, 1000, cluster_size=5, thinned="low scores"
    ),
    "200 clusters of 5, about 7 categories": Drift(
        1000, 1000, cluster_size=5, step=1, as_text=True
    ),
    "30 clusters of 50": Drift(1500, 1500, cluster_size=50),
    "30 clusters of 50, half of them in both": Drift(1500, 1500, cluster_size=50, shared=0.5),
    "30 clusters of 50, all in both": Drift(1500, 1500, cluster_size=50, shared=1),
    "10 clusters of 10 against 100": Drift(100, 1000, cluster_size=10),
}


def _alarms_row(name: str, design: Drift) -> list[str]:
    still = alarms(design)
    moved = (alarms(replace(design, shift=shift), TRIALS // 8)["p_value"] for shift in (0.25, 1))
    return [name, *(f"{100 * share:.1f}" for share in (still["psi"], still["p_value"], *moved))]


def simulate() -> None:
    header = ["Data", "`observed_expected`", "`intercept`", "`slope`"]
    rows = ([name, *_coverage(**options)] for name, options in FITS.items())
    print_table("`calibration_fit`: coverage in percent", header, rows)
    header = ["Data", "No drift: `psi` > 0.1", "No drift", "A shift of 0.25", "A shift of 1"]
    rows = (_alarms_row(name, design) for name, design in DRIFTS.items())
    print_table("`score_drift`: percent of runs with an alarm", header, rows)
