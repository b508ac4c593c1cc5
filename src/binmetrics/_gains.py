"""What acting on the highest scores first gains, bin by bin."""

import polars as pl

from binmetrics._arguments import Column, Names, as_integer
from binmetrics._counts import Counts, ratio
from binmetrics._inputs import scored_rows
from binmetrics._rates import rate
from binmetrics._rounding import ROUNDING
from binmetrics._sweep import sweep
from binmetrics._table import Frame, Table


def gains_table(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Names | None = None,
    weight: Column | None = None,
    bins: int = 10,
) -> Frame:
    """Each segment in bins of equal weight, highest scores first, with lift and cumulative gain.

    Tied scores stay in the bin where they start, so a bin can be larger, or absent.
    `threshold` is a bin's lowest score.
    """
    bins = as_integer(bins, "bins", least=1)
    table = Table(data, by, y_true=y_true, y_score=y_score, weight=weight)
    counts, number = Counts.read(), pl.col("bin")
    selected = counts.tp + counts.fp
    # The allowance keeps a score that starts exactly on an edge from depending on rounding.
    starts_in = (selected.shift(1) / counts.n * bins + ROUNDING).floor().cast(pl.Int64) + 1
    # Bin 0 is the opening row, which gives each segment's first bin something to subtract.
    ends = (
        sweep(table, scored_rows(**table.inputs))
        .with_columns(bin=pl.when(selected > 0).then(starts_in.clip(1, bins)).otherwise(0))
        .filter(number.ne_missing(number.shift(-1)))
        .with_columns(n=counts.tp.diff() + counts.fp.diff(), positives=counts.tp.diff())
        .filter(number > 0)
    )
    positive_rate, prevalence = ratio(pl.col("positives"), pl.col("n")), rate("prevalence", counts)
    return table.result(
        ends,
        "bin",
        "threshold",
        "n",
        "positives",
        positive_rate=positive_rate,
        lift=ratio(positive_rate, prevalence),
        cumulative_share=rate("selection_rate", counts),
        cumulative_gain=rate("tpr", counts),
        cumulative_lift=ratio(rate("ppv", counts), prevalence),
    )
