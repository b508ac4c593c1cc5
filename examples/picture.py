"""Draws the README's picture from the synthetic example file. Needs the plot extra."""

from pathlib import Path

import polars as pl

import binmetrics as bm
from binmetrics import plot

here = Path(__file__).parent
df = pl.read_csv(here / "transactions.csv")
curves = plot.roc(bm.roc_curve(df, "label", "score", by="region"))
gaps = plot.disparities(bm.disparities(df, "label", "score", threshold=0.5, by=["age", "region"]))
both = curves.properties(width=216, height=216) | gaps.properties(width=300)
plot.save(both.resolve_scale(color="independent"), here.parent / "docs" / "picture.png")
