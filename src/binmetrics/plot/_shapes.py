"""Recognise which of the library's tables this is, and so which figure its limits belong to."""

from dataclasses import dataclass, replace

import polars as pl
import polars.selectors as cs

from binmetrics._core.arithmetic import ROUNDING

TABLES = "a function with intervals, such as rate_intervals or score_intervals"
# These are all the figures that have limits in some table. A join may add a suffix to them.
_FIGURES = ("value", "difference", "ratio", "roc_auc", "impact_ratio", "positive_rate")


@dataclass(frozen=True)
class Shape:
    """A shape describes the columns of one kind of table."""

    # These are the table's own columns in order, from after the segments to the last limit.
    columns: list[str]
    marks: tuple[str, ...]  # These columns identify the table, together with its figure and limits.
    figure: str
    limits: tuple[str, ...] = ("low", "high")
    metric: str | None = None  # This is set if the table always holds the same metric.
    title: str = "{}"  # The braces take the metric's title.
    neutral: float | None = None  # The figure has this value where there is no difference.
    # These columns name rows as segments do, but are never a trend's time.
    labels: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()  # These columns look like segments, but are not, and are dropped.

    def is_in(self, table: pl.DataFrame) -> bool:
        needed = {*self.marks, self.figure, *self.limits}
        return needed <= {*table.columns} and table.schema[self.figure].is_numeric()

    def owns_limits(self, table: pl.DataFrame) -> bool:
        """Tell whether the limits surely belong to this figure, as after a join they may not.

        They do if they follow it with only this shape's columns in between, or if the table has
        no other figure.
        """
        if not self.limits:
            return True
        start, end = (table.columns.index(name) for name in (self.figure, self.limits[0]))
        if start < end and {*table.columns[start:end]} <= {*self.columns}:
            return True
        others = table.select(cs.starts_with(*_FIGURES) & cs.float() - cs.by_name(self._in(table)))
        return all(_is_copy(other, table[self.figure]) for other in others)

    def start(self, table: pl.DataFrame) -> str:
        """Name the first of this shape's columns in the table.

        The columns before it are segments.
        """
        return self._in(table)[0]

    def _in(self, table: pl.DataFrame) -> list[str]:
        return [name for name in self.columns if name in table.columns]


def _is_copy(one: pl.Series, other: pl.Series) -> bool:
    is_close = (one - other).abs() <= ROUNDING
    return is_close.fill_null(one.is_null() & other.is_null()).all()


_DIFFERENCE_LIMITS = ("difference_low", "difference_high")
_RATIO_LIMITS = ("ratio_low", "ratio_high")
_ONE_SHAPE = Shape(["metric", "n", "value", "low", "high"], marks=("metric",), figure="value")
_DISPARITIES = Shape(
    [
        *["metric", "is_reference", "n", "small", "value", "reference_value"],
        *["difference", *_DIFFERENCE_LIMITS, "ratio", *_RATIO_LIMITS],
    ],
    marks=("metric", "is_reference"),
    figure="difference",
    limits=_DIFFERENCE_LIMITS,
    title="{}: difference from the reference",
    neutral=0,
)
_FAIRNESS_SUMMARY = Shape(
    [
        *["difference", "ratio", "metric", "lowest", "highest", "n_lowest", "n_highest"],
        *["n_cohorts", "n_cohorts_left_out", *_DIFFERENCE_LIMITS, *_RATIO_LIMITS],
    ],
    marks=("criterion",),
    figure="difference",
    limits=_DIFFERENCE_LIMITS,
    title="Highest cohort's rate minus the lowest's",
    neutral=0,
    labels=("criterion",),
    remarks=("metric", "lowest", "highest"),
)
_AUC_INTERVAL = Shape(
    ["roc_auc", "se", "low", "high"], marks=(), figure="roc_auc", metric="roc_auc"
)

# Where a join leaves several figures that each have their own limits, the first here is drawn.
_SHAPES = [
    _DISPARITIES,
    _FAIRNESS_SUMMARY,
    Shape(  # auc_disparities
        ["is_reference", "n", "small", "roc_auc", "reference_auc", "difference", "low", "high"],
        marks=("is_reference", "reference_auc"),
        figure="difference",
        metric="roc_auc",
        title="{}: difference from the reference",
        neutral=0,
    ),
    Shape(  # score_drift
        ["is_reference", "psi"], marks=("is_reference",), figure="psi", limits=(), metric="psi"
    ),
    Shape(  # compare_rates
        ["metric", "n", "value_a", "value_b", "difference", "low", "high"],
        marks=("metric", "value_a"),
        figure="difference",
        title="{}: first model minus second",
        neutral=0,
    ),
    Shape(  # compare_auc
        ["auc_a", "auc_b", "difference", "se", "low", "high"],
        marks=("auc_a",),
        figure="difference",
        metric="roc_auc",
        title="{}: first model minus second",
        neutral=0,
    ),
    _AUC_INTERVAL,
    Shape(  # impact_ratios
        [
            *["n", "share", "selected", "selection_rate", "impact_ratio", "below_four_fifths"],
            *["excluded", "n_missing", "low", "high"],
        ],
        marks=(),
        figure="impact_ratio",
        metric="impact_ratio",
    ),
    Shape(  # bootstrap
        ["value", "se", "low", "high"], marks=("n_undefined",), figure="value", title="Value"
    ),
    replace(  # check_limits
        _ONE_SHAPE,
        marks=("metric", "requirement", "verdict"),
        labels=("requirement",),
        remarks=("verdict", "reason", "cause"),
    ),
    replace(_ONE_SHAPE, marks=("metric", "could_be_best"), labels=("model",)),  # compare_models
    _ONE_SHAPE,
    # This is `disparities` after the user has selected only the columns that are drawn.
    replace(_DISPARITIES, marks=("metric",)),
]
_RATIOS = [
    replace(shape, figure="ratio", limits=_RATIO_LIMITS, title=title, neutral=1)
    for shape, title in [
        (_DISPARITIES, "{}: ratio to the reference"),
        (_FAIRNESS_SUMMARY, "Lowest cohort's rate over the highest's"),
    ]
]


def holds_only_auc(table: pl.DataFrame) -> bool:
    """Tell whether the table is like that of `auc_interval`, with no other metric to ask for."""
    others = [shape for shape in _SHAPES if "metric" in shape.marks or shape.metric == "psi"]
    has_auc = _AUC_INTERVAL.is_in(table) and _AUC_INTERVAL.owns_limits(table)
    return has_auc and not any(shape.is_in(table) for shape in others)


def shape_of(table: pl.DataFrame, metric: str | None, is_ratio: bool) -> Shape:
    """Find the shape to draw, or explain why there is none."""
    present = [shape for shape in (_RATIOS if is_ratio else _SHAPES) if shape.is_in(table)]
    if not present and is_ratio:
        raise ValueError('measure="ratio" takes the result of disparities or fairness_summary.')
    if not present:
        raise ValueError(
            f"This chart takes the result of {TABLES}, "
            "or any table with the columns metric, value, low and high."
        )
    owners = [shape for shape in present if shape.owns_limits(table)]
    if not owners:
        choices = dict.fromkeys(str([*one.marks, one.figure, *one.limits]) for one in present)
        raise ValueError(
            "The table has several figures, and it is unclear which the limits belong to. "
            f"Select the segments and then {' or '.join(choices)}, all from one table."
        )
    if metric is None:
        return owners[0]
    named = [shape for shape in owners if shape.metric == metric]
    return (named or [shape for shape in owners if shape.metric is None] or owners)[0]
