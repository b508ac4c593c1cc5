"""How often each section of the report has a finding on rows with nothing wrong."""

from collections import Counter

import numpy as np
import polars as pl
from scipy.special import expit

import binmetrics as bm
from benchmarks.harness import print_table

TRIALS, ROWS = 200, 4000
SECTIONS = ["cohorts", "search", "time", "calibration", "challenger"]


def _sections_with_findings(seed: int) -> set[str]:
    """The scores are true probabilities. For the challenger, two equally noisy models compete."""
    random = np.random.default_rng(seed)
    logits = random.normal(-1.5, 1.5, ROWS)
    columns = {name: random.integers(count, size=ROWS) for name, count in {"g": 4, "m": 6}.items()}
    noisy = {name: expit(logits + random.normal(size=ROWS)) for name in ("one", "other")}
    rows = pl.DataFrame(
        {"y": random.random(ROWS) < expit(logits), "s": expit(logits), "x": random.random(ROWS)}
        | columns
        | noisy
    ).with_columns(day=pl.date(2026, pl.col("m") + 1, 1))
    options = {"label": "y", "threshold": 0.3, "by": "g"}
    alone = bm.report(rows, score="s", search=["g", "x"], time="day", **options).findings
    paired = bm.report(rows, score="one", challenger="other", **options).findings
    return {*alone["section"], *paired.filter(section="challenger")["section"]}


def simulate() -> None:
    found = Counter(name for seed in range(TRIALS) for name in _sections_with_findings(seed))
    percents = [100 * found[name] / TRIALS for name in SECTIONS]
    print_table("Reports with a false finding, in percent", SECTIONS, [percents])
