"""binmetrics on Spark DataFrames. Needs the `spark` extra.

Spark's own aggregation reduces the rows to a tally, and the Polars functions run on the executors
over each segment's share of it. No row reaches the driver.
"""

try:
    import pyspark  # noqa: F401
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError(
        'Spark needs the spark extra. In binmetrics\' folder, run: pip install ".[spark]"'
    ) from missing

from binmetrics.spark._tables import auc_table, per_segment, rate_table, tally

__all__ = ["auc_table", "per_segment", "rate_table", "tally"]
