"""Report on a model: tell what the library's tables show, as text, as a page and as a frame."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from binmetrics._core.arguments import Column, Names, WeightKind

if TYPE_CHECKING:
    from binmetrics._report.document import Report


def report(
    data: Any,
    *,
    label: Column | None = None,
    score: Column | None = None,
    threshold: float | None = None,
    pred: Column | None = None,
    by: Names | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind | None = None,
    cluster: Column | None = None,
    positive: object = None,
    flagged: Iterable[object] | None = None,
    reference: Mapping[str, object] | None = None,
    cut: Mapping[str, Iterable[float]] | None = None,
    min_size: int | None = None,
    flag_is: Literal["adverse", "favourable"] | None = None,
    search: Names | None = None,
    challenger: Column | None = None,
    challenger_threshold: float | None = None,
    time: Column | None = None,
    every: Literal["day", "week", "month", "quarter", "year"] | None = None,
    baseline: str | tuple[object, object] | None = None,
    adjust_for: Names | None = None,
    negative: object = None,
    missing: object = None,
) -> "Report":
    """Audit a model over all rows, each `by` column and their intersection, as the command does.

    Args:
        data: A Polars or pandas frame, or any other with `__arrow_c_stream__`.
        label: The true outcomes, as yes and no in any spelling. If omitted, impact ratios are
            reported.
        score: The model's scores. Higher means more positive.
        threshold: The lowest score that is flagged.
        pred: The model's decisions, in place of `score`.
        by: One or more columns whose values name the cohorts.
        weight: Each row's weight. Weight 3 is three rows.
        weight_kind: With a weight: "frequency" (counts), "sampling" (surveys) or "amount" (money).
        cluster: The person, card or case behind each row, where one has several.
        positive: The label that is positive, if labels are not yes and no.
        flagged: The decisions that are a flag. The default is `positive`.
        reference: For some `by` columns, the cohort to compare with. The default is the largest.
        cut: For numeric `by` and `adjust_for` columns, the rising edges between their bands.
        min_size: Figures on fewer rows are marked, and are not tested. Without it, those on under
            30 rows are only marked.
        flag_is: Whether being flagged harms or helps, which the four-fifths rule needs.
        search: Columns in which to look for where the model fails.
        challenger: A second model's scores or decisions.
        challenger_threshold: The second model's threshold. Two models whose scores are all from
            0 to 1 may share `threshold`.
        time: Dates, times or text such as "2026-01-31", to look for changes and drift over time.
        every: The length of a period. The default is "month".
        baseline: The first and last day to compare with, as a pair or as "2026-01..2026-03".
        adjust_for: Columns that may legitimately explain a gap. Each finding on a rate then also
            says how much of its gap remains among rows that agree in them.
        negative: The labels that are negative, where several are not positive. "*" means all the
            rest.
        missing: Values that mean "missing" in any column, beyond the usual spellings.

    Returns:
        A `Report`. A notebook shows its page, and `str` gives its text. It has the frames
        `findings` and `table`, and `save(path)` writes the page. An undefined figure is null.

    >>> import polars as pl, binmetrics as bm
    >>> rows = pl.DataFrame({"g": ["a"] * 60 + ["b"] * 40, "hired": [1] * 40 + [0] * 60})
    >>> bm.report(rows, pred="hired", by="g").findings.select("cohort", "metric").rows()
    [('b', 'selection_rate')]
    """
    given = dict(locals())
    # These imports load the drawing libraries, which would slow down `import binmetrics`.
    from binmetrics._report.document import Report
    from binmetrics._report.prepare import prepared

    rows, options = prepared(**given)
    return Report(rows, options, title=options.score or options.pred or "")._worked_out()
