"""The `binmetrics` command. It has no metric of its own: it reads files and calls the library."""

import os
import shlex
import sys
from pathlib import Path
from typing import Any

import click
import duckdb
import polars as pl

import binmetrics as bm
from binmetrics._macros import dbt_macros
from binmetrics.cli.audit import Audit
from binmetrics.cli.read.paths import find_files
from binmetrics.cli.read.rows import read_rows
from binmetrics.cli.render.text import as_csv, as_json, as_table
from binmetrics.cli.request import Refusal, Request, note

LONG_WORK_BYTES = 20_000_000
EXAMPLES = """\b
Examples:
  binmetrics report scored.csv --label fraud --score p --by region
  binmetrics report 'logs/*.parquet' --label fraud --score p --threshold 0.5 \\
      --by age --by sex --reference sex=M --flag-is adverse --html audit.html
  binmetrics report applicants.xlsx --pred hired --by sex --format csv
  binmetrics sql > binmetrics.sql
"""


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click would let an option's last value replace the others in silence."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if given.count(option) > 1 and not (
                option.multiple or getattr(option, "is_flag", True)
            ):
                raise click.UsageError(f"{option.opts[0]} takes one value, and was given twice.")
        return super().parse_args(ctx, args)


@click.group(epilog=EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(bm.__version__, prog_name="binmetrics")
def command() -> None:
    """Evaluate a binary classifier, overall and by cohort."""


@command.command()
@click.option("--dbt", is_flag=True, help="As a dbt macro file, with a hook and a generic test.")
def sql(dbt: bool) -> None:
    """Print the DuckDB macros, for duckdb -init or dbt."""
    click.echo((dbt_macros() if dbt else bm.sql_script()).encode(), nl=False)


@command.command(cls=_Command, epilog=EXAMPLES)
@click.argument("patterns", metavar="FILE...", nargs=-1, required=True)
@click.option("--label", metavar="COL", help="True outcomes. Without them: impact ratios.")
@click.option("--score", metavar="COL", help="The model's scores; higher is more positive.")
@click.option("--threshold", metavar="T", type=float, help="Flag scores of at least T.")
@click.option("--pred", metavar="COL", help="The model's decisions, in place of --score.")
@click.option("--by", metavar="COL", multiple=True, help="Cohorts. Repeat it for intersections.")
@click.option("--weight", metavar="COL", help="Each row's weight.")
@click.option(
    "--weight-kind",
    type=click.Choice(["frequency", "sampling"]),
    help="Whether weights count rows or come from a survey. Intervals need it.",
)
@click.option("--positive", metavar="VALUE", help="The positive label, unless 1, true or yes.")
@click.option("--flagged", metavar="VALUE", multiple=True, help="A decision that counts as a flag.")
@click.option("--no-header", is_flag=True, help="The first line is data. Columns count from 1.")
@click.option("--encoding", metavar="NAME", help="Of text that is neither UTF-8 nor Windows-1252.")
@click.option(
    "--reference",
    metavar="COL=VALUE",
    multiple=True,
    help="The cohort to compare with.  [default: the largest]",
)
@click.option(
    "--min-size",
    metavar="N",
    type=click.IntRange(min=0),
    default=30,
    show_default=True,
    help="Mark rates that rest on fewer rows, and draw no finding from them.",
)
@click.option(
    "--flag-is",
    type=click.Choice(["adverse", "favourable"]),
    help="Whether being flagged harms or helps, so findings can say who loses.",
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
    """Report on predictions in Parquet, delimited text, JSON or xlsx files.

    FILE can be a folder, or - for standard input.
    The report covers all rows, each --by column alone, and their intersection.
    """
    request, files = Request(**options), find_files(patterns)
    if html is not None:
        _check_page(html, files, request)
    is_long = sum(file.stat().st_size for file in files if file.is_file()) > LONG_WORK_BYTES
    progress = note if is_long else lambda message: None

    progress("Reading…")
    audit = Audit(read_rows(files, request), request, progress)
    text = {"table": as_table, "csv": as_csv, "json": as_json}[form](audit)
    if html is not None:
        from binmetrics.cli.render.page import as_page

        progress("Drawing the page…")
        _replace(html, as_page(audit, files, shlex.join(["binmetrics", *sys.argv[1:]])))
        note(f"Wrote {html}")
    click.echo(text.encode(errors="backslashreplace"), nl=False)


def _check_page(path: Path, inputs: list[Path], request: Request) -> None:
    """Everything that would stop the page from being written, before the long work."""
    if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
        raise Refusal(f"--html {path} would overwrite an input.")
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise Refusal(f"--html {path} must be a file in a folder that exists.")
    if not request.has_intervals:
        raise Refusal("The page's intervals need --weight-kind frequency or sampling.")
    import binmetrics.plot  # noqa: F401


def _replace(path: Path, text: str) -> None:
    """All or nothing, so that a failure leaves an earlier file as it was."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def main() -> None:
    """Every failure that the user can mend is one line on stderr."""
    try:
        sys.exit(command(sys.argv[1:] or ["--help"], "binmetrics", standalone_mode=False))
    except click.Abort:
        sys.exit(130)
    except click.ClickException as error:
        note(f"Error: {error.format_message()}")
        sys.exit(error.exit_code)
    except (MemoryError, duckdb.OutOfMemoryException):
        note("Error: out of memory. The columns in use must fit: try fewer rows, or Parquet.")
        sys.exit(1)
    except (
        OSError,
        ValueError,
        ModuleNotFoundError,
        pl.exceptions.PolarsError,
        duckdb.Error,
    ) as error:
        note(f"Error: {str(error).splitlines()[0]}")
        sys.exit(1)
