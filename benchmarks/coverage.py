"""How often each 95% interval holds the true value, in a seeded simulation.

A negative's score is standard normal and a positive's is shifted up, so the truth is known exactly.
"""

import numpy as np
import polars as pl
from scipy.stats import norm

import binmetrics as bm
from benchmarks.harness import print_table

TRIALS = 4000
PREVALENCE, THRESHOLD = 0.3, 0.6
SHIFT = {"own": 1.2, "reference": 1.5}  # of the positives in each cohort
SECOND_MODEL_SHIFT = 1.0
SCENARIOS = {
    "500 rows": {"n": 500},
    "500, skewed weights": {"n": 500, "skew": 1.0},
    "30 rows": {"n": 30},
    "30, skewed weights": {"n": 30, "skew": 1.0},
    "500, as 100 people seen 5 times": {"n": 100, "repeats": 5},
}


def _rows(n: int, skew: float = 0, repeats: int = 1) -> pl.DataFrame:
    random = np.random.default_rng(0)

    def cohort(name: str) -> pl.DataFrame:
        y = random.random(TRIALS * n) < PREVALENCE
        noise, other_noise = random.normal(size=(2, len(y)))
        columns = {
            "trial": np.arange(len(y)) // n,
            "y": y,
            "s": SHIFT[name] * y + noise,
            "s2": SECOND_MODEL_SHIFT * y + 0.6 * noise + 0.8 * other_noise,
            "w": random.lognormal(sigma=skew, size=len(y)),
        }
        return pl.DataFrame(columns).with_columns(cohort=pl.lit(name))

    return pl.concat([cohort(name) for name in SHIFT] * repeats)


def _true_rates(shift: float) -> dict[str, float]:
    tp, fp = PREVALENCE * norm.sf(THRESHOLD - shift), (1 - PREVALENCE) * norm.sf(THRESHOLD)
    cells = map(pl.lit, (tp, fp, PREVALENCE - tp, 1 - PREVALENCE - fp))
    return pl.select(bm.rates_from_counts(*cells)).item() | {"roc_auc": norm.cdf(shift / 2**0.5)}


def _covered(table: pl.DataFrame, truth: dict[str, float], prefix: str = "") -> str:
    """Of the trials that have an interval. For several metrics, the range."""
    if "metric" not in table.columns:
        table = table.with_columns(metric=pl.lit("roc_auc"))
    holds = pl.col("metric").replace_strict(truth).is_between(prefix + "low", prefix + "high")
    shares = table.group_by("metric").agg(share=100 * holds.mean())["share"]
    return " to ".join(dict.fromkeys(f"{share:.1f}" for share in (shares.min(), shares.max())))


def _coverage(rows: pl.DataFrame) -> dict[str, str]:
    own, reference, second = map(_true_rates, (*SHIFT.values(), SECOND_MODEL_SHIFT))
    between_models = {name: own[name] - second[name] for name in own}
    differences = {name: own[name] - reference[name] for name in own}
    ratios = {name: own[name] / reference[name] for name in own}

    p, p2 = pl.col("s") >= THRESHOLD, pl.col("s2") >= THRESHOLD
    weights = {"weight": "w", "weight_kind": "sampling"}
    one, options = rows.filter(cohort="own"), {"by": "trial", **weights}
    gaps = bm.disparities(
        rows, "y", p, by="cohort", within="trial", reference="reference", **weights
    )
    return {
        "`rate_intervals`": _covered(bm.rate_intervals(one, "y", p, **options), own),
        "`auc_interval`": _covered(bm.auc_interval(one, "y", "s", **options), own),
        "`compare_rates`": _covered(bm.compare_rates(one, "y", p, p2, **options), between_models),
        "`compare_auc`": _covered(bm.compare_auc(one, "y", "s", "s2", **options), between_models),
        "`disparities`, difference": _covered(gaps, differences, "difference_"),
        "`disparities`, ratio": _covered(gaps, ratios, "ratio_"),
    }


def run() -> None:
    columns = [_coverage(_rows(**scenario)) for scenario in SCENARIOS.values()]
    rows = ([name, *(column[name] for column in columns)] for name in columns[0])
    print_table("Coverage in percent", ["Interval", *SCENARIOS], rows)
