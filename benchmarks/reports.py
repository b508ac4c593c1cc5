"""How often the report has a finding on rows with nothing wrong, and finds a planted fault."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

import binmetrics as bm
from benchmarks.harness import print_table

TRIALS = 200
SECTIONS = ["warning", "cohorts", "search", "time", "calibration", "challenger"]
_DAY = pl.date(2026, pl.col("m") + 1, 1)


class Sound(NamedTuple):
    """Rows with nothing wrong, whose scores are true probabilities."""

    rows: int
    cohorts: int
    centre: float = -1.5  # of the logits
    threshold: float = 0.3

    def sections_with_findings(self, seed: int) -> set[str]:
        """For the challenger, two equally noisy models compete. 5% of the labels are missing."""
        random, n = np.random.default_rng(seed), self.rows
        logits = random.normal(self.centre, 1.5, n)
        columns = {"g": np.arange(n) % self.cohorts, "m": random.integers(6, size=n)}
        columns |= {name: expit(logits + random.normal(size=n)) for name in ("one", "other")}
        columns |= {
            "y": random.random(n) < expit(logits),
            "s": expit(logits),
            "x": random.random(n),
        }
        is_labelled = pl.Series(random.random(n) >= 0.05)
        rows = pl.DataFrame(columns).with_columns(pl.when(is_labelled).then("y"), day=_DAY)
        options = {"label": "y", "threshold": self.threshold, "by": "g"}
        alone = bm.report(rows, score="s", search=["g", "x"], time="day", **options).findings
        paired = bm.report(rows, score="one", challenger="other", **options).findings
        return {*alone["section"], *paired.filter(section="challenger")["section"]}


SOUND = {
    "4,000 rows in 4 cohorts": Sound(4000, 4),
    "20 cohorts of 20 rows": Sound(400, 20),
    "4,000 rows in 4 cohorts, 1% positives": Sound(4000, 4, centre=-5.6, threshold=0.05),
}


def _finds_a_bin(seed: int) -> bool:
    """Ten bins have 28 rows each. The one around 0.25 has positives at a rate of 0.75."""
    random, scores = np.random.default_rng(seed), np.linspace(0.001, 0.999, 280)
    y = random.random(280) < scores + 0.5 * (np.arange(280) // 28 == 2)
    return bm.report(pl.DataFrame({"y": y, "s": scores}), label="y", score="s").findings.height > 0


def _finds_a_rise(seed: int) -> bool:
    """From July, one of three cohorts misses 45% of 1,200 positives, and before 33% of 850."""
    random, row = np.random.default_rng(seed), np.arange(36_000)
    g, m = row % 3, row // 3000
    is_changed = (g == 0) & (m >= 6)
    y = random.random(len(row)) < np.where(is_changed, 1200, 850) / 6000
    missed = np.where(is_changed, 0.45, 0.33)
    flag = random.random(len(row)) < np.where(y, 1 - missed, 0.15)
    rows = pl.DataFrame({"g": g, "m": m, "y": y, "p": flag}).with_columns(day=_DAY)
    found = bm.report(rows, label="y", pred="p", by="g", time="day").findings
    return found.filter(section="time", cohort="0", metric="fnr").height > 0


FAULTS = {
    "a bin of 28 rows is off by 50 points": _finds_a_bin,
    "a cohort's miss rate rises from 33% of 850 to 45% of 1,200": _finds_a_rise,
}


def simulate() -> None:
    def false_findings(name: str, design: Sound) -> list[object]:
        found = Counter(
            one for seed in range(TRIALS) for one in design.sections_with_findings(seed)
        )
        return [name, *(100 * found[section] / TRIALS for section in SECTIONS)]

    rows = (false_findings(*design) for design in SOUND.items())
    print_table("Reports with a false finding, in percent", ["Data", *SECTIONS], rows)
    rows = ([name, 100 * sum(map(finds, range(TRIALS))) / TRIALS] for name, finds in FAULTS.items())
    print_table("Planted faults, in percent", ["Fault", "Found"], rows)
