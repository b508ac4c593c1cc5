"""Writes transactions.csv: synthetic card payments with the scores of two fraud models.

The newer model, `score`, is the better one, but raises more false alarms for young customers.
"""

from pathlib import Path

import numpy as np
import polars as pl

N = 3000
random = np.random.default_rng(7)
region = random.choice(["east", "north", "south"], N, p=[0.25, 0.45, 0.3])
age = random.choice(["18-29", "30-59", "60+"], N, p=[0.3, 0.55, 0.15])
signal = random.normal(size=N)
label = random.random(N) < 1 / (1 + np.exp(2 - 2.2 * signal))


def score(noise, shift=0):
    evidence = 2 * (signal + noise * random.normal(size=N)) / np.sqrt(1 + noise**2)
    return (1 / (1 + np.exp(1.9 - evidence - shift))).round(3)


pl.DataFrame(
    {
        "day": np.datetime64("2026-03-01") + np.sort(random.integers(0, 28, N)),
        "customer": random.integers(1, 300, N),
        "region": region,
        "age": age,
        "amount": random.lognormal(3.5, 1, N).round(2),
        "label": label.astype(int),
        "score": score(np.where(region == "south", 0.9, 0.3), shift=0.9 * (age == "18-29")),
        "old_score": score(1.1),
    }
).write_csv(Path(__file__).with_name("transactions.csv"))
