"""Rates and AUC per region on the synthetic example file, once in each engine."""

from pathlib import Path

import duckdb
import polars as pl

import binmetrics as bm

file = Path(__file__).with_name("transactions.csv")

by_region = pl.read_csv(file).group_by("region")
metrics = bm.tpr("label", "score", threshold=0.5), bm.roc_auc("label", "score")
print(by_region.agg(metrics).sort("region"))

con = duckdb.connect()
bm.install(con)
con.read_csv(file).create_view("scored")
print(
    con.sql("SELECT region, n, roc_auc, ks FROM auc_table(scored, label, score, by := ['region'])")
)
