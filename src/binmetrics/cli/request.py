"""What the user asked for, and the one-line messages that answer it."""

import io
import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, cast

import click

from binmetrics._core.arguments import WeightKind, as_bins


class Refusal(click.ClickException):
    """Something that the user can mend, said in one line."""


def printable(text: str, keep: str = "") -> str:
    """With control characters written out, so that a terminal shows them and does not obey them."""
    controls = r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]"
    return re.sub(controls, lambda c: c[0] if c[0] in keep else f"\\u{ord(c[0]):04x}", text)


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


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
    cluster: str | None = None
    cut: tuple[str, ...] = ()
    search: tuple[str, ...] = ()
    challenger: str | None = None
    challenger_threshold: float | None = None
    time: str | None = None
    every: Literal["day", "week", "month"] | None = None

    second_model: ClassVar[str] = "--challenger"  # the option that gives `challenger`
    needs_figures: ClassVar[bool] = True  # whether scores alone give nothing to work on

    def __post_init__(self) -> None:
        has_threshold, second = self.threshold is not None, self.second_model
        for is_wrong, message in [
            ((self.score is None) == (self.pred is None), "Give either --score or --pred."),
            (has_threshold and self.score is None, "--threshold applies to --score, not --pred."),
            (math.isnan(self.threshold or 0), "--threshold must be a number, not NaN."),
            (
                self.needs_figures and not self.label and not self.has_decisions,
                "Give --label, or --threshold for impact ratios.",
            ),
            (self.weight_kind and self.weight is None, "--weight-kind needs --weight."),
            (
                self.positive and not (self.label or self.pred),
                "--positive needs --label or --pred.",
            ),
            (
                self.search and not (self.label and self.has_decisions),
                "--search needs --label, and --threshold or --pred.",
            ),
            (self.every and self.time is None, "--every needs --time."),
            (math.isnan(self.challenger_threshold or 0), f"{second}-threshold must not be NaN."),
            (
                self.challenger_threshold is not None
                and not (self.challenger and self.has_decisions),
                f"{second}-threshold needs {second}, and --threshold or --pred.",
            ),
            (
                (self.cluster or self.search or self.challenger or self.time)
                and not self.has_intervals,
                "With --weight, intervals and tests need --weight-kind frequency or sampling.",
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
    def named_keys(self) -> dict[str, str]:
        """The columns whose values name cohorts, by their role."""
        return dict(zip(self.keys, self.by, strict=True))

    @property
    def references(self) -> dict[str, str]:
        return self.by_key("--reference", self.reference, "COL=VALUE", self.named_keys)

    @property
    def features(self) -> list[str]:
        return [f"search {i}" for i in range(len(self.search))]

    @property
    def columns(self) -> dict[str, str]:
        """The columns to read, by their role. From here on, none has a name from the file."""
        roles = ["label", "score", "pred", "weight", "cluster", "challenger", "time"]
        given = {role: getattr(self, role) for role in roles if getattr(self, role) is not None}
        return given | self.named_keys | dict(zip(self.features, self.search, strict=True))

    @property
    def numbers(self) -> list[str]:
        """The roles that must hold numbers."""
        has_scores = self.score is not None or self.challenger_threshold is not None
        roles = ["score", "weight", *["challenger"] * has_scores, *self.edges]
        return [role for role in roles if role in self.columns]

    @staticmethod
    def by_key(
        option: str, choices: Iterable[str], form: str, names: dict[str, str]
    ) -> dict[str, str]:
        """Each choice of COL=VALUE, as the value for that column's key."""
        keys, values = {folded(name): key for key, name in names.items()}, {}
        for choice in choices:
            splits = [
                (folded(choice[:i]), choice[i + 1 :])
                for i, sign in enumerate(choice)
                if sign == "="
            ]
            key, value = next(
                ((keys[name], value) for name, value in splits if name in keys), (None, "")
            )
            if key is None or key in values:
                raise Refusal(f"{option} {choice} must be {form}, once for a column of --by.")
            values[key] = value
        return values

    @cached_property
    def edges(self) -> dict[str, list[float]]:
        edges = {}
        for key, text in self.by_key("--cut", self.cut, "COL=25,45", self.named_keys).items():
            try:
                edges[key] = cast(
                    list[float], as_bins([*map(float, text.split(","))], least=2, most="1000")
                )
            except ValueError as error:
                raise click.UsageError(
                    f"--cut takes rising numbers, such as 25,45, not {text}."
                ) from error
        return edges


@dataclass(frozen=True)
class GateRequest(Request):
    """The periods of `time` are cohorts, or else strata if `within` names that column too."""

    within: tuple[str, ...] = ()
    least_size: int | None = None  # `min_size`, if the user gave it
    max_missing: float = 0.1

    second_model: ClassVar[str] = "--previous"
    needs_figures: ClassVar[bool] = False

    def _roles(self, prefix: str, names: tuple[str, ...]) -> dict[str, str]:
        is_time = [self.time is not None and folded(name) == folded(self.time) for name in names]
        return {"time" if is_time[i] else f"{prefix} {i}": name for i, name in enumerate(names)}

    @property
    def stratum_keys(self) -> list[str]:
        return list(self._roles("within", self.within))

    @property
    def cohort_keys(self) -> list[str]:
        has_periods = self.time is not None and "time" not in self.stratum_keys
        return list(
            dict.fromkeys([*self._roles("by", self.by), *(["time"] if has_periods else [])])
        )

    @property
    def named_keys(self) -> dict[str, str]:
        roles = self._roles("by", self.by) | self._roles("within", self.within)
        return {role: name for role, name in roles.items() if role != "time"}

    @property
    def references(self) -> dict[str, str]:
        names = {key: self.columns[key] for key in self.cohort_keys}
        return self.by_key("--reference", self.reference, "COL=VALUE", names)
