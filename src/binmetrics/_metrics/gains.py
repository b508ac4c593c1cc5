"""The gains table: how many positives are found by acting on the highest scores first."""

import polars as pl

from binmetrics._core.arguments import Column, Keys, as_integer
from binmetrics._core.arithmetic import ROUNDING, ratio
from binmetrics._core.catalog import rate
from binmetrics._core.counts import Counts
from binmetrics._core.frames import takes_other_frames
from binmetrics._core.inputs import scored_rows
from binmetrics._core.table import Frame, Table
from binmetrics._kernels.sweep import Thinning, sweep


@takes_other_frames
def gains_table(
    data: Frame,
    y_true: Column,
    y_score: Column,
    *,
    by: Keys | None = None,
    weight: Column | None = None,
    bins: int = 10,
) -> Frame:
    """How many positives are found by acting on the highest scores first, in bins of equal weight.

    Tied scores stay in the bin where they start, so a bin can be larger, or absent.

    Args:
        data: A Polars or pandas frame, which gives one of its kind, or any Arrow stream.
        y_true: The labels, as a column's name or an expression: Boolean, or all 0 or 1.
        y_score: The scores. Higher means more positive.
        by: Columns or expressions whose values name the segments. They come first in the result.
        weight: Each row's weight. Weight 3 is three rows.
        bins: The number of bins in each segment.

    Returns:
        One row per bin: `bin`, `threshold` (its lowest score), `n`, `positives`, `positive_rate`,
        `lift`, `cumulative_share`, `cumulative_gain` and `cumulative_lift`. Lifts and gains are
        null without positives.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.6, 0.4, 0.2]})
    >>> bm.gains_table(rows, "y", "s", bins=4)["cumulative_gain"].to_list()
    [0.5, 0.5, 1.0, 1.0]
    """
    bins = as_integer(bins, "bins", least=1)
    table = Table.of(data, by, y_true=y_true, y_score=y_score, weight=weight)
    counts, number = Counts.read(), pl.col("bin")
    # The allowance keeps a score that starts exactly on an edge from depending on rounding.
    starts_in = (counts.selected.shift(1) / counts.n * bins + ROUNDING).floor() + 1
    # Bin 0 is the opening row, which gives each segment's first bin something to subtract.
    numbered = pl.when(counts.selected > 0).then(starts_in.clip(1, bins)).otherwise(0)
    # A bin ends at the first point past its share of the weight, which is what thinning keeps.
    ends = (
        sweep(table, scored_rows(**table.inputs), keep=Thinning(lambda c: c.selected, bins))
        .with_columns(bin=numbered.cast(pl.Int64))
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
