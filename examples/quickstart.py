"""The true positive rate of each region of a synthetic file, in both engines."""

from pathlib import Path

import duckdb
import polars as pl

import binmetrics

path = Path(__file__).with_name("transactions.csv")

df = pl.read_csv(path)
print(df.group_by("region").agg(binmetrics.tpr("label", "score", threshold=0.5)).sort("region"))

con = duckdb.connect()
binmetrics.install(con)
con.read_csv(path).to_table("scored")
query = "SELECT region, tpr(label, score, threshold := 0.5) AS tpr FROM scored GROUP BY region"
con.sql(query).order("region").show()
