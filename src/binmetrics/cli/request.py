"""What the user asked for, and the one-line messages that answer it."""

import io
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import click

from binmetrics._core.arguments import WeightKind


class Refusal(click.ClickException):
    """Something that the user can mend, said in one line."""


def printable(text: str, keep: str = "") -> str:
    """With control characters written out, so that a terminal shows them and does not obey them."""
    controls = r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]"
    return re.sub(controls, lambda c: c[0] if c[0] in keep else f"\\u{ord(c[0]):04x}", text)


def note(message: str) -> None:
    click.echo(printable(message), err=True)


def listing(values: Iterable[object], most: int = 30) -> str:
    texts = [repr(str(value)[:40]) for value in values]
    shown = ", ".join(texts[:most])
    return f"{shown} and {len(texts) - most:,} more" if texts[most:] else shown


def _is_encoding(name: str | None) -> bool:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=name or "utf-8")
    except LookupError:
        return False
    return True


@dataclass(frozen=True)
class Request:
    label: str | None = None
    score: str | None = None
    threshold: float | None = None
    pred: str | None = None
    by: tuple[str, ...] = ()
    weight: str | None = None
    weight_kind: WeightKind | None = None
    positive: str | None = None
    flagged: tuple[str, ...] = ()
    no_header: bool = False
    encoding: str | None = None
    reference: tuple[str, ...] = ()
    min_size: int = 30
    flag_is: Literal["adverse", "favourable"] | None = None

    def __post_init__(self) -> None:
        has_threshold = self.threshold is not None
        for is_wrong, message in [
            ((self.score is None) == (self.pred is None), "Give either --score or --pred."),
            (has_threshold and self.score is None, "--threshold applies to --score, not --pred."),
            (math.isnan(self.threshold or 0), "--threshold must be a number, not NaN."),
            (
                not self.label and not self.has_decisions,
                "Give --label, or --threshold for impact ratios.",
            ),
            (self.weight_kind and self.weight is None, "--weight-kind needs --weight."),
            (
                self.positive and not (self.label or self.pred),
                "--positive needs --label or --pred.",
            ),
            (self.flagged and self.pred is None, "--flagged needs --pred."),
            (
                self.flagged and self.positive and not self.label,
                "Without --label, give --flagged alone.",
            ),
            (
                not _is_encoding(self.encoding),
                f"--encoding {self.encoding} is no encoding that Python knows.",
            ),
        ]:
            if is_wrong:
                raise click.UsageError(message)

    @property
    def has_decisions(self) -> bool:
        return self.pred is not None or self.threshold is not None

    @property
    def has_intervals(self) -> bool:
        return self.weight is None or self.weight_kind is not None

    @property
    def keys(self) -> list[str]:
        return [f"by {i}" for i in range(len(self.by))]

    @property
    def columns(self) -> dict[str, str]:
        """The columns to read, by their role. From here on, none has a name from the file."""
        roles = {"label": self.label, "score": self.score, "pred": self.pred, "weight": self.weight}
        given = {role: name for role, name in roles.items() if name is not None}
        return given | dict(zip(self.keys, self.by, strict=True))
