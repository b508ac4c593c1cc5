"""Give a report as text, as a page or as a frame."""

import html
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import polars as pl

from binmetrics._report.dataset import Dataset
from binmetrics._report.findings.audit import Audit
from binmetrics._report.options import Options
from binmetrics._report.render.contents import Contents
from binmetrics._report.render.data import flat_table
from binmetrics._report.render.section import Finding

_FINDINGS = pl.Schema(
    {
        **dict.fromkeys(["section", "text", "columns", "cohort", "metric"], pl.String),
        **dict.fromkeys(["value", "low", "high"], pl.Float64),
    }
)


def is_page(path: Path) -> bool:
    """Tell whether a file is a page that some release of ours wrote."""
    with path.open("rb") as file:
        start = file.read(1000)
    return start.startswith(b"<!doctype html>") and b"<title>Model audit: " in start


class Report:
    """`binmetrics.report` returns this. A notebook shows its page, and `str` gives its text."""

    def __init__(
        self,
        rows: Dataset,
        options: Options,
        title: str,
        command: str = "",
        progress: Callable[[str], None] = lambda message: None,
        query: str | None = None,
    ) -> None:
        rows.check_shared_threshold(options)
        if options.label and options.score and options.keys:
            # Sorting once here speeds up the sort that each breakdown needs.
            rows.frame = rows.frame.sort("score")
        self._audit, self._title, self._command = Audit(rows, options, progress), title, command
        self._query = query

    @cached_property
    def _contents(self) -> Contents:
        return Contents.of(self._audit)

    def _worked_out(self) -> "Report":
        """Compute now, so that a mistake raises at the call and not when the report is shown."""
        self._contents  # noqa: B018
        return self

    @cached_property
    def _page(self) -> str:
        from binmetrics._report.render.page import as_page

        if not self._audit.options.has_intervals:
            raise ValueError(self._audit.options.told("The page's intervals need {weight_kind}."))
        self._audit.progress("Drawing the page…")
        return as_page(self._contents, self._title, self._command, self._query)

    @property
    def findings(self) -> pl.DataFrame:
        """Give one row for each finding of any section, with its figure and its interval."""
        found: list[tuple[str, Finding]] = self._contents.findings
        return pl.DataFrame([(section, *one) for section, one in found], _FINDINGS, orient="row")

    @property
    def table(self) -> pl.DataFrame:
        """Give one row for all rows and one for each cohort, as `--format csv` writes them."""
        return flat_table(self._audit)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page. A failure leaves an earlier file as it was."""
        page, target = self._page, Path(path).resolve()
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            draft.write_text(page, encoding="utf-8", errors="backslashreplace")
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        except OSError as error:  # The original error would name the draft, or no file at all.
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        finally:
            draft.unlink(missing_ok=True)

    def __str__(self) -> str:
        from binmetrics._report.render.text import as_table

        return as_table(self._contents)

    __repr__ = __str__

    def _repr_html_(self) -> str | None:
        """Give the page in an iframe, which keeps its style apart from the notebook's.

        A notebook that is not trusted strips the frame, and shows the text inside it. Printing
        would cut the frame off, so paper gets the text too. Without intervals there is no page, and
        None makes the notebook show the text.
        """
        if not self._audit.options.has_intervals:
            return None
        style = (
            "width: 100%; height: 80vh; min-height: 30rem; border: 1px solid #ddd; resize: vertical"
        )
        page, text = html.escape(self._page), html.escape(str(self))
        # The text is 100 columns wide, and a table that wraps would split its numbers.
        unwrapped = "white-space: pre; overflow-x: auto; font-size: 10px"
        return (
            f'<iframe class="binmetrics" sandbox title="Model audit" style="{style}" '
            f'srcdoc="{page}"><pre style="{unwrapped}">{text}</pre></iframe>'
            f'<pre class="binmetrics" style="display: none; {unwrapped}">{text}</pre>'
            "<style>@media print { iframe.binmetrics { display: none } "
            "pre.binmetrics { display: block !important } }</style>"
        )
