"""How often the limits of an adjusted gap hold the truth, and how often its test fires."""

from typing import NamedTuple

import numpy as np
import polars as pl

import binmetrics as bm
from benchmarks.harness import print_table


class Design(NamedTuple):
    name: str
    rows: int = 1000
    groups: int = 6
    gap: float = 0  # In every group, the cohort's rate is 1 + gap times the reference's.
    scale: float = 1  # This multiplies every rate.
    clusters: int | None = None
    groups_split_clusters: bool = False
    lopsided: bool = False  # The cohort has 5% of the first group, and 95% of the last.
    kept: float = 1  # This share of the rows without an event is kept, and weighted.


DESIGNS = [
    design._replace(gap=gap)
    for design in [
        Design("6 groups"),
        Design("300 groups of about 4 rows", rows=1200, groups=300),
        Design("2 lopsided groups", rows=2000, groups=2, scale=1.15, lopsided=True),
        Design("rates near 4%", rows=4000, scale=0.1),
        Design("one row in five without an event kept", rows=5000, scale=1.1, kept=0.2),
        Design("100 clusters, each in one group", rows=2000, clusters=100),
        Design(
            "100 clusters, across 300 groups", 2000, 300, clusters=100, groups_split_clusters=True
        ),
    ]
    for gap in (0, 0.4)
]


def sample(design: Design, trials: int, seed: int = 0) -> pl.DataFrame:
    """The cohort `g` = 1 is not spread evenly over the groups, so the plain gap misleads."""
    random, people = np.random.default_rng(seed), design.clusters or design.rows
    row = np.arange(trials * design.rows)
    person = row * people // design.rows
    level = random.integers(design.groups, size=trials * people)[person]
    is_member = random.random(trials * people)[person]
    if design.groups_split_clusters:
        level = random.integers(design.groups, size=len(row))
    ease = level / (design.groups - 1)
    share = 0.05 + 0.9 * ease if design.lopsided else 0.55 - 0.4 * ease
    g = is_member < (0.35 if design.groups_split_clusters else share)
    chance = design.scale * (0.1 + 0.5 * ease) * (1 + design.gap * g)
    # In a cluster, four rows in ten share one draw.
    shared = random.random(trials * people)[person]
    p = np.where(random.random(len(row)) < 0.4, shared, random.random(len(row))) < chance
    rows = {"trial": row // design.rows, "g": g.astype(int), "job": level, "person": person, "p": p}
    frame = pl.DataFrame(rows).with_columns(y=0, w=np.where(p, 1, 1 / design.kept))
    return frame.filter(p | (random.random(len(row)) < design.kept))


def measure(design: Design, trials: int = 1000) -> dict[str, float]:
    """The shares of trials whose limits cover the truth, and the share that `found` a gap."""
    options = {"cluster": "person"} if design.clusters else {}
    if design.kept < 1:
        options |= {"weight": "w", "weight_kind": "sampling"}
    table = bm.disparities(
        sample(design, trials),
        "y",
        "p",
        by="g",
        within="trial",
        reference=0,
        metrics="selection_rate",
        adjust_for="job",
        **options,
    ).filter(g=1)
    truth = {"difference": design.gap * table["reference_value"].mean(), "ratio": 1 + design.gap}
    return table.select(
        *(pl.lit(v).is_between(f"{k}_low", f"{k}_high").mean().alias(k) for k, v in truth.items()),
        found=(pl.col("p_value") < 0.05).fill_null(False).mean(),
    ).row(0, named=True)


def simulate() -> None:
    header = ["Data", "True ratio", "Difference covers", "Ratio covers", "p < 0.05"]
    rows = (
        [
            design.name,
            str(1 + design.gap),
            *(round(100 * one, 1) for one in measure(design).values()),
        ]
        for design in DESIGNS
    )
    print_table("`disparities` with `adjust_for`, in percent", header, rows)
