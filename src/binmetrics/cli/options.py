"""Define the options that `report` and `check` share, which say what to read."""

from collections.abc import Callable
from functools import reduce
from typing import get_args

import click

from binmetrics._core.arguments import WeightKind

_INPUTS = [
    click.argument("patterns", metavar="[FILE]...", nargs=-1),
    click.option(
        "--query",
        metavar="SQL",
        help="Take the rows from DuckDB. FILE is then optional: a database, opened read-only.",
    ),
    click.option(
        "--label",
        metavar="COL",
        help="The true outcomes. Without them, you get selection rates and impact ratios.",
    ),
    click.option("--score", metavar="COL", help="The model's scores; higher is more positive."),
    click.option("--threshold", metavar="T", type=float, help="Flag scores of at least T."),
    click.option("--pred", metavar="COL", help="The model's decisions, in place of --score."),
    click.option(
        "--by",
        metavar="COL",
        multiple=True,
        help="A column of cohorts. Repeat it for intersections.",
    ),
    click.option("--weight", metavar="COL", help="Each row's weight."),
    click.option(
        "--weight-kind",
        type=click.Choice(get_args(WeightKind)),
        help="Whether weights count rows, come from a survey or are money. Intervals need it.",
    ),
    click.option(
        "--positive", metavar="VALUE", help="The label that is positive.  [default: 1, true or yes]"
    ),
    click.option(
        "--negative",
        metavar="VALUE",
        multiple=True,
        help="A label that is negative, where there are several. * means all the rest.",
    ),
    click.option(
        "--flagged", metavar="VALUE", multiple=True, help="A decision that counts as a flag."
    ),
    click.option(
        "--missing",
        metavar="VALUE",
        multiple=True,
        help="Treat this value as missing, in any column.",
    ),
    click.option("--date-format", metavar="FORMAT", help="How --time is written, as in %d/%m/%Y."),
    click.option(
        "--no-header", is_flag=True, help="The first line is data. Give columns by number, from 1."
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        help="The text's encoding, if it is not UTF-8 or Windows-1252.",
    ),
    click.option(
        "--reference",
        metavar="COL=VALUE",
        multiple=True,
        help="The cohort to compare with. Without it, a report takes the largest.",
    ),
    click.option(
        "--min-size",
        metavar="N",
        type=click.IntRange(min=0),
        help="Give no finding or verdict on a figure that rests on fewer rows.",
    ),
    click.option(
        "--flag-is",
        type=click.Choice(["adverse", "favourable"]),
        help="Whether being flagged harms or helps, which the four-fifths rule needs.",
    ),
    click.option(
        "--cut",
        metavar="COL=25,45",
        multiple=True,
        help="Split a numeric column of cohorts into bands at these edges.",
    ),
    click.option(
        "--cluster", metavar="COL", help="The ID of a person or case, if one can have several rows."
    ),
]


def with_inputs(function: Callable[..., None]) -> Callable[..., None]:
    return reduce(lambda inner, option: option(inner), reversed(_INPUTS), function)


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Refuse a single-valued option that is given twice, as Click would keep the last."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if given.count(option) > 1 and not (
                option.multiple or getattr(option, "is_flag", True)
            ):
                raise click.UsageError(f"{option.opts[0]} takes one value, and was given twice.")
        return super().parse_args(ctx, args)
