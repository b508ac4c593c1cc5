"""How often each 95% interval holds the true value, in a seeded simulation.

A negative's score is standard normal and a positive's is shifted up, so the truth is known exactly.
Clusters share part of that noise and of what decides the label, which leaves the truth as it is.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.integrate import quad
from scipy.stats import norm

import binmetrics as bm
from benchmarks.harness import print_table
from binmetrics._core.catalog import CATALOG

TRIALS, BOOTSTRAP_TRIALS, REPLICATES = 4000, 1000, 400
THRESHOLD = 0.6
SHIFT = {"own": 1.2, "reference": 1.5}  # of the positives in each cohort
SECOND_MODEL_SHIFT = 1.0
SHARED = 0.4  # of a row's variance, with its cluster
DERIVED = [metric.name for metric in CATALOG.rates if not metric.denominator]


@dataclass(frozen=True)
class Scenario:
    units: int  # in each cohort
    rows_each: int = 1
    skew: float = 0  # of lognormal weights
    unevenness: float = 0  # of lognormal cluster sizes
    spanning: bool = False  # whether both cohorts have the same clusters
    prevalence: float = 0.3
    told: bool = True  # whether the call names the clusters


INDEPENDENT = {
    "500 rows": Scenario(500),
    "500, skewed weights": Scenario(500, skew=1),
    "30 rows": Scenario(30),
    "30, skewed weights": Scenario(30, skew=1),
    "100 clusters, ignored": Scenario(100, 10, told=False),
}
CLUSTERED = {
    "100 clusters": Scenario(100, 10),
    "100, spanning cohorts": Scenario(100, 10, spanning=True),
    "100, uneven": Scenario(100, 10, unevenness=0.6),
    "100, skewed weights": Scenario(100, 10, skew=1),
    "100, very uneven, 5% positives": Scenario(100, 10, unevenness=1.2, prevalence=0.05),
    "30 clusters": Scenario(30, 10),
    "10 clusters": Scenario(10, 10),
}


def _rows(scenario: Scenario) -> pl.DataFrame:
    units = TRIALS * scenario.units
    shared = SHARED if scenario.rows_each > 1 else 0

    def cohort(number: int, name: str) -> pl.DataFrame:
        first = 0 if scenario.spanning else number
        of_clusters, random = np.random.default_rng([0, first]), np.random.default_rng([1, number])
        relative = of_clusters.lognormal(-(scenario.unevenness**2) / 2, scenario.unevenness, units)
        cluster = np.repeat(np.arange(units), np.ceil(scenario.rows_each * relative).astype(int))
        common = of_clusters.normal(size=(3, units))[:, cluster]
        own = random.normal(size=common.shape)
        cause, noise, other_noise = shared**0.5 * common + (1 - shared) ** 0.5 * own
        y = cause < norm.ppf(scenario.prevalence)
        columns = {
            "trial": cluster // scenario.units,
            "cluster": 2 * cluster + first,
            "y": y,
            "s": SHIFT[name] * y + noise,
            "s2": SECOND_MODEL_SHIFT * y + 0.6 * noise + 0.8 * other_noise,
            "w": random.lognormal(sigma=scenario.skew, size=len(y)),
        }
        return pl.DataFrame(columns).with_columns(cohort=pl.lit(name))

    return pl.concat(cohort(number, name) for number, name in enumerate(SHIFT))


def _truth(shift: float, prevalence: float) -> dict[str, float]:
    def cells(threshold: float) -> tuple[float, float]:
        return prevalence * norm.sf(threshold - shift), (1 - prevalence) * norm.sf(threshold)

    tp, fp = cells(THRESHOLD)
    counts = map(pl.lit, (tp, fp, prevalence - tp, 1 - prevalence - fp))
    precision, _ = quad(lambda s: norm.pdf(s - shift) * cells(s)[0] / sum(cells(s)), -9, 9)
    areas = {"roc_auc": norm.cdf(shift / 2**0.5), "average_precision": precision}
    return pl.select(bm.rates_from_counts(*counts)).item() | areas


def _covered(table: pl.DataFrame, truth: dict[str, float], prefix: str = "") -> str:
    """Of the trials that have an interval. For several metrics, the range."""
    if "metric" not in table.columns:
        table = table.with_columns(metric=pl.lit("roc_auc"))
    holds = pl.col("metric").replace_strict(truth).is_between(prefix + "low", prefix + "high")
    shares = table.group_by("metric").agg(share=100 * holds.mean())["share"]
    return " to ".join(dict.fromkeys(f"{share:.1f}" for share in (shares.min(), shares.max())))


def _bootstrapped(rows: pl.DataFrame, is_weighted: bool, cluster: str | None) -> pl.DataFrame:
    weight = "w" if is_weighted else None
    statistics = [
        bm.f1("y", "s", threshold=THRESHOLD, weight=weight),
        bm.average_precision("y", "s", weight=weight),
    ]
    some = rows.filter(pl.col("trial") < BOOTSTRAP_TRIALS)
    return pl.concat(
        bm.bootstrap(some, one, by="trial", cluster=cluster, replicates=REPLICATES).with_columns(
            metric=pl.lit(one.meta.output_name())
        )
        for one in statistics
    )


def _coverage(scenario: Scenario) -> Iterator[tuple[str, str]]:
    shifts = (*SHIFT.values(), SECOND_MODEL_SHIFT)
    own, reference, second = (_truth(shift, scenario.prevalence) for shift in shifts)
    between_models = {name: own[name] - second[name] for name in own}
    differences = {name: own[name] - reference[name] for name in own}
    ratios = {name: own[name] / reference[name] for name in own}

    rows, p, p2 = _rows(scenario), pl.col("s") >= THRESHOLD, pl.col("s2") >= THRESHOLD
    cluster = "cluster" if scenario.rows_each > 1 and scenario.told else None
    design = {"weight": "w", "weight_kind": "sampling", "cluster": cluster}
    one, alone = rows.filter(cohort="own"), {"by": "trial", **design}
    cohorts = {"by": "cohort", "within": "trial", "reference": "reference", **design}

    yield "`rate_intervals`, proportions", _covered(bm.rate_intervals(one, "y", p, **alone), own)
    derived = bm.rate_intervals(one, "y", p, metrics=DERIVED, **alone)
    yield "`rate_intervals`, other rates", _covered(derived, own)
    for method in ("wald", "logit"):
        areas = bm.auc_interval(one, "y", "s", method=method, **alone)
        yield f"`auc_interval`, {method}", _covered(areas, own)
    yield "`compare_rates`", _covered(bm.compare_rates(one, "y", p, p2, **alone), between_models)
    yield "`compare_auc`", _covered(bm.compare_auc(one, "y", "s", "s2", **alone), between_models)
    gaps = bm.disparities(rows, "y", p, **cohorts)
    yield "`disparities`, difference", _covered(gaps, differences, "difference_")
    yield "`disparities`, ratio", _covered(gaps, ratios, "ratio_")
    yield "`auc_disparities`", _covered(bm.auc_disparities(rows, "y", "s", **cohorts), differences)
    yield "`bootstrap`", _covered(_bootstrapped(one, scenario.skew > 0, cluster), own)


def run() -> None:
    for title, scenarios in {"Independent rows": INDEPENDENT, "Clusters": CLUSTERED}.items():
        columns = [dict(_coverage(scenario)) for scenario in scenarios.values()]
        rows = ([name, *(column[name] for column in columns)] for name in columns[0])
        print_table(f"{title}: coverage in percent", ["Interval", *scenarios], rows)
