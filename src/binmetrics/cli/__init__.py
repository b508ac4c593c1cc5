"""The `binmetrics` command. It has no metric of its own: it reads files and calls the library."""

import os
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
import duckdb
import polars as pl

import binmetrics as bm
from binmetrics._macros import dbt_macros
from binmetrics._report.document import Report, is_page
from binmetrics._report.options import PERIODS
from binmetrics._report.render.data import as_csv, as_json
from binmetrics._report.render.words import missing_values
from binmetrics.cli import gate
from binmetrics.cli.options import Command, with_inputs
from binmetrics.cli.read.paths import STANDARD_INPUT, find_files
from binmetrics.cli.read.rows import read_rows
from binmetrics.cli.read.tokens import without_secrets
from binmetrics.cli.request import GateRequest, QueryError, Refusal, Request, note

LONG_WORK_BYTES = 20_000_000  # Larger inputs get messages on progress.
_EXIT_FAILED, _EXIT_INTERRUPTED = 3, 130
EXAMPLES = """\b
Examples:
  binmetrics report scored.csv --label fraud --score p --by region
  binmetrics report 'logs/*.parquet' --label fraud --score p --threshold 0.5 \\
      --by age --by sex --reference sex=M --flag-is adverse --html audit.html
  binmetrics report applicants.xlsx --pred hired --by sex --format csv
  binmetrics check scored.csv --label fraud --pred flag --by sex --reference sex=M \\
      --require 'tpr>=0.8' --require 'fpr_ratio<=1.25'
  binmetrics report --query "FROM 'scores.csv' FULL JOIN 'labels.csv' USING (id)" \\
      --label fraud --score p
  binmetrics sql > binmetrics.sql
"""


@click.group(epilog=EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(bm.__version__, prog_name="binmetrics")
def command() -> None:
    """Evaluate a binary classifier, overall and by cohort."""


@command.command()
@click.option("--dbt", is_flag=True, help="Print a dbt macro file, with a hook and a generic test.")
def sql(dbt: bool) -> None:
    """Print the DuckDB macros, for duckdb -init or dbt."""
    click.echo((dbt_macros() if dbt else bm.sql_script()).encode(), nl=False)


@command.command(cls=Command, epilog=EXAMPLES)
@with_inputs
@click.option(
    "--adjust-for",
    metavar="COL",
    multiple=True,
    help="Also say how much of each gap remains among rows that agree in this column.",
)
@click.option(
    "--search", metavar="COL", multiple=True, help="Search this column for where the model fails."
)
@click.option("--challenger", metavar="COL", help="A second model's scores or decisions.")
@click.option(
    "--challenger-threshold",
    metavar="T",
    type=float,
    help="The second model's threshold. Scores from 0 to 1 may share --threshold.",
)
@click.option("--time", metavar="COL", help="Dates, for trends and drift.")
@click.option(
    "--every", type=click.Choice(list(PERIODS)), help="The length of a period.  [default: month]"
)
@click.option(
    "--baseline",
    metavar="FROM..TO",
    help="The dates to compare with.  [default: the earliest periods]",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    show_default=True,
)
@click.option("--html", metavar="PATH", type=Path, help="Also write a self-contained page.")
def report(patterns: tuple[str, ...], form: str, html: Path | None, **options: Any) -> None:
    """Report on predictions in Parquet, Arrow, delimited text, JSON or xlsx files, or in a query.

    FILE can be a folder, or - for standard input.
    The report covers all rows, each --by column alone, and their intersection.
    """
    request = Request(**options)
    files = _files(patterns, request)
    if html is not None:
        _check_page(html, files, request)
    needs_words = request.adjust_for or request.search or request.challenger or request.time
    if form != "table" and html is None and needs_words:
        raise click.UsageError(
            "--adjust-for, --search, --challenger and --time show in --format table and --html."
        )
    progress = _progress(files)
    progress("Reading…")
    title = files[0].name if files else "a query"
    if files[1:]:
        title += f" and {len(files) - 1} more"
    rows, sql = read_rows(files, request), request.query
    # The page shows the query once, without its secrets.
    arguments = (one.replace(sql, "…") if sql else one for one in sys.argv[1:])
    made_with = shlex.join(["binmetrics", *arguments])
    audited = Report(rows, request, title, made_with, progress, sql and without_secrets(sql))
    if form == "table":
        text = str(audited)
    else:
        text = {"csv": as_csv, "json": as_json}[form](audited.table)
        if request.flag_is == "adverse" and request.label is None:
            note("Being flagged is adverse, so selected counts the rows that were not flagged.")
    if html is not None:
        audited.save(html)
        note(f"Wrote {html}")
    click.echo(text.encode(errors="backslashreplace"), nl=False)


@command.command(cls=Command, epilog=EXAMPLES)
@with_inputs
@click.option(
    "--require",
    metavar="RULE",
    multiple=True,
    required=True,
    help="A requirement, such as 'tpr>=0.8'. Repeat it for more.",
)
@click.option("--strict", is_flag=True, help="Pass only what is shown to hold.")
@click.option(
    "--previous",
    "challenger",
    metavar="COL",
    help="The previous model's scores or decisions, for requirements with _change.",
)
@click.option(
    "--previous-threshold",
    "challenger_threshold",
    metavar="T",
    type=float,
    help="The previous model's threshold. Scores from 0 to 1 may share --threshold.",
)
@click.option(
    "--within",
    metavar="COL",
    multiple=True,
    help="Compare cohorts separately for each value of this column.",
)
@click.option("--time", metavar="COL", help="Dates. Each period is a cohort.")
@click.option(
    "--every", type=click.Choice(list(PERIODS)), help="The length of a period.  [default: month]"
)
@click.option(
    "--max-missing",
    metavar="SHARE",
    type=click.FloatRange(0, 1),
    default=0.1,
    show_default=True,
    help="A requirement cannot hold if more than this share of its rows have missing values.",
)
@click.option(
    "--max-fpr", metavar="RATE", type=float, help="The false positive rate that tpr_at_fpr allows."
)
@click.option(
    "--prevalence",
    metavar="SHARE",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="Judge the predictive values where this share of rows is positive.",
)
@click.option(
    "--pair",
    metavar="COL COL",
    nargs=2,
    help="In place of --cluster, the two identities that each row compares.",
)
@click.option("--all", "with_holding", is_flag=True, help="Also list the requirements that hold.")
@click.option(
    "--format", "form", type=click.Choice(["table", "json"]), default="table", show_default=True
)
def check(
    patterns: tuple[str, ...],
    require: tuple[str, ...],
    with_holding: bool,
    form: str,
    **options: Any,
) -> None:
    """Exit with status 3 unless all rows, and each cohort, pass every requirement.

    A requirement names a rate, roc_auc or another figure. Add _ratio or _difference to the name
    to limit each cohort's gap from --reference, or _change to limit the change from --previous.
    """
    request = GateRequest(**options)
    requirements, files = gate.parsed(require, request), _files(patterns, request)
    _progress(files)("Reading…")
    rows = read_rows(files, request)
    verdicts, confidence = gate.judge(rows, request, requirements)
    for sentence in missing_values(rows, request):
        note(sentence)
    if form == "json":
        text = gate.verdicts_as_json(verdicts, with_holding)
    else:
        text = gate.verdicts_as_text(verdicts, confidence, with_holding)
    try:
        click.echo(text.encode(errors="backslashreplace"), nl=False)
    except BrokenPipeError:
        # The status must still tell the verdict, so Python's last flush must not fail either.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if not verdicts["passes"].all():
        sys.exit(_EXIT_FAILED)


def _files(patterns: tuple[str, ...], request: Request) -> list[Path]:
    if not patterns and request.query is None:
        raise click.UsageError("Give a FILE or --query.")
    return find_files(patterns)


def _is_input(path: Path, inputs: list[Path]) -> bool:
    facts = [file.stat() for file in inputs if file.exists()]
    if STANDARD_INPUT in inputs:
        with suppress(OSError):
            facts.append(os.fstat(sys.stdin.fileno()))
    return any(os.path.samestat(path.stat(), one) for one in facts)


def _progress(files: list[Path]) -> Callable[[str], None]:
    is_long = sum(file.stat().st_size for file in files if file.is_file()) > LONG_WORK_BYTES
    return note if is_long else lambda message: None


def _check_page(path: Path, inputs: list[Path], request: Request) -> None:
    """Refuse now, before the long work, if the page could not be written afterwards."""
    if path.exists() and _is_input(path, inputs):
        raise Refusal(f"--html {path} would overwrite an input.")
    # We cannot tell which files a query reads, so any file but a page of ours may be one.
    if request.query is not None and path.is_file() and not is_page(path):
        raise Refusal(f"--html {path} would overwrite a file that the query may read.")
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise Refusal(f"--html {path} must be a file in a folder that exists.")
    if not request.has_intervals:
        raise Refusal("The page's intervals need --weight-kind frequency, sampling or amount.")


def main() -> None:
    """Run the command, and report any failure that the user can mend in one line on stderr.

    An error in the user's query keeps DuckDB's own message, which can have several lines.
    """
    try:
        sys.exit(command(sys.argv[1:] or ["--help"], "binmetrics", standalone_mode=False))
    except click.Abort:
        sys.exit(_EXIT_INTERRUPTED)
    except QueryError as error:
        for line in f"Error: {error.message}".expandtabs(1).splitlines():
            note(line)
        sys.exit(1)
    except click.ClickException as error:
        note(f"Error: {error.format_message()}")
        sys.exit(error.exit_code)
    except (MemoryError, duckdb.OutOfMemoryException):
        note("Error: out of memory. The columns in use must fit: try fewer rows, or Parquet.")
        sys.exit(1)
    except pl.exceptions.PanicException as error:
        note(f"Error: Polars failed: {str(error).splitlines()[0]}")
        sys.exit(1)
    except (
        OSError,
        ValueError,
        pl.exceptions.PolarsError,
        duckdb.Error,
    ) as error:
        note(f"Error: {str(error).splitlines()[0]}")
        sys.exit(1)
