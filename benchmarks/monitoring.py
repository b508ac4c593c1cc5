"""What the figures for validation and monitoring cost, and how often their tests are wrong."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import norm

import binmetrics as bm
from benchmarks.contenders import Work, aggregate, query
from benchmarks.costs import ENGINES
from benchmarks.data import Data
from benchmarks.harness import measure, print_table

TRIALS = 4000
AGGREGATES = {
    "precision_at_k": ("k", 10),
    "recall_at_k": ("k", 10),
    "tpr_at_fpr": ("max_fpr", 0.01),
}
CELLS = [(engine, Data(segments)) for engine in ENGINES for segments in (1, 10, 100_000)]


def _aggregate(data: Data, engine: str, name: str, *options: tuple[str, float]) -> Work:
    if engine == "Polars":
        return aggregate(data, getattr(bm, name)("y", "s", **dict(options)))
    arguments = ", ".join(["y", "s", *(str(value) for _, value in options)])
    return query(data, f"SELECT {', '.join([*data.by, name])}({arguments}) FROM t GROUP BY ALL")


def _drift(data: Data, engine: str) -> Work:
    if engine == "Polars":
        return bm.score_drift(data.load().lazy(), "s", by="g", reference=0).collect
    return query(data, "FROM score_drift(t, s, by := ['g'], reference := 0)")


def _costs() -> Iterator[list[object]]:
    def cell(ours: tuple[object, ...], base: tuple[object, ...]) -> str:
        result = measure(*ours)
        return f"{result}, {result.seconds / measure(*base).seconds:.1f}×"

    for name, option in AGGREGATES.items():
        cells = (
            cell((_aggregate, d, e, name, option), (_aggregate, d, e, "roc_auc")) for e, d in CELLS
        )
        yield [f"`{name}`", "`roc_auc`", *cells]
    cells = (
        cell((_drift, d, e), (ENGINES[e], d, "auc_table")) if d.by else "needs cohorts"
        for e, d in CELLS
    )
    yield ["`score_drift`", "`auc_table`", *cells]
    cells = (
        cell((ENGINES[e], d, "calibration_fit"), (ENGINES[e], d, "auc_table")) for e, d in CELLS
    )
    yield ["`calibration_fit`", "`auc_table`", *cells]


def run() -> None:
    columns = [f"{engine}, {data.segments:,}" for engine, data in CELLS]
    print_table("Validation and monitoring, by segments", ["Job", "Against", *columns], _costs())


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


def _false_alarms(rows: int, reference_rows: int, skew: float = 0) -> list[str]:
    random, each = np.random.default_rng(0), rows + reference_rows
    row = np.arange(TRIALS * each)
    data = pl.DataFrame({"trial": row // each, "is_new": row % each < rows}).with_columns(
        s=random.normal(size=len(row)), w=random.lognormal(sigma=skew, size=len(row))
    )
    options = {"within": "trial", "weight": "w", "weight_kind": "sampling"}
    new = bm.score_drift(data, "s", by="is_new", reference=False, **options).filter("is_new")
    return [f"{100 * alarms.mean():.1f}" for alarms in (new["p_value"] < 0.05, new["psi"] > 0.1)]


DRIFTS = {
    "100 rows against 100": (100, 100),
    "100 against 2,000": (100, 2000),
    "70 against 2,000": (70, 2000),
    "200 against 200": (200, 200),
    "1,000 against 1,000": (1000, 1000),
    "1,000 against 1,000, skewed weights": (1000, 1000, 1),
    "30 against 1,000": (30, 1000),
}


def simulate() -> None:
    header = ["Data", "`observed_expected`", "`intercept`", "`slope`"]
    rows = ([name, *_coverage(**options)] for name, options in FITS.items())
    print_table("`calibration_fit`: coverage in percent", header, rows)
    rows = ([name, *_false_alarms(*sizes)] for name, sizes in DRIFTS.items())
    print_table(
        "Percent of alarms without drift", ["Data", "`p_value` < 0.05", "`psi` > 0.1"], rows
    )
