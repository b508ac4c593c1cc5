"""Altair charts of binmetrics' tables. Needs the `plot` extra.

Each function takes a table as the library returns it, from Polars or as a DuckDB relation, and
reads the columns before the table's own as its segments.
"""

try:
    import altair  # noqa: F401
    import vl_convert  # noqa: F401
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError(
        'Charts need the plot extra. In binmetrics\' folder, run: pip install ".[plot]"'
    ) from missing

from binmetrics.plot._cohorts import confusion_matrix, disparities, intervals, slices
from binmetrics.plot._curves import det, gains, outcome_by_score, pr, rates, roc
from binmetrics.plot._probabilities import calibration, decision_curve
from binmetrics.plot._shared import save
from binmetrics.plot._trend import trend

__all__ = [
    "calibration",
    "confusion_matrix",
    "decision_curve",
    "det",
    "disparities",
    "gains",
    "intervals",
    "outcome_by_score",
    "pr",
    "rates",
    "roc",
    "save",
    "slices",
    "trend",
]
