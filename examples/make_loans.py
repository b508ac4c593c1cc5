"""Writes loans.csv: a year of synthetic loans, each with its predicted risk of default.

The risk is calibrated until September. From then on online applicants are riskier, and more so
than the model knows. Of the last two months, most defaults are known but few other outcomes.
"""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

N = 7200
random = np.random.default_rng(3)
month = np.repeat(np.arange(12), N // 12)
channel = random.choice(["branch", "online"], N)
has_shifted = (month >= 8) & (channel == "online")
log_odds = random.normal(-2.4 + 0.8 * has_shifted, 1.3)
defaulted = random.random(N) < 1 / (1 + np.exp(-log_odds - 0.6 * has_shifted))
is_known = (month < 10) | (random.random(N) < np.where(defaulted, 0.8, 0.2))

pl.DataFrame(
    {
        "month": pl.date_range(date(2025, 1, 1), date(2025, 12, 1), "1mo", eager=True)[month],
        "channel": channel,
        "risk": (1 / (1 + np.exp(-log_odds))).round(4),
        "defaulted": pl.Series(defaulted.astype(int)).set(pl.Series(~is_known), None),
    }
).write_csv(Path(__file__).with_name("loans.csv"))
