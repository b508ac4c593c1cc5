"""Hold what the user asked the command for, and define the errors that answer it."""

import io
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, cast

import click

from binmetrics._core.arguments import as_bins
from binmetrics._report.names import printable
from binmetrics._report.options import Options


class Refusal(click.ClickException):
    """A refusal tells the user, in one line, of something that they can mend."""


class QueryError(click.ClickException):
    """This carries DuckDB's own message about the user's query, which can have several lines."""


def first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0][:200]


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def note(message: str) -> None:
    click.echo(printable(message), err=True)


def _is_encoding(name: str | None) -> bool:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=name or "utf-8")
    except LookupError:
        return False
    return True


@dataclass(frozen=True)
class Request(Options):
    """A request adds the options for reading files to those of a report."""

    no_header: bool = False
    encoding: str | None = None
    query: str | None = None
    reference: tuple[str, ...] = ()
    cut: tuple[str, ...] = ()

    unclear_dates: ClassVar[str] = "Say how it is written with --date-format, such as %d/%m/%Y."

    def spelled(self, name: str) -> str:
        return "--" + name.replace("_", "-")

    def mistake(self, sentence: str) -> Exception:
        return click.UsageError(self.told(sentence))

    def __post_init__(self) -> None:
        super().__post_init__()
        for is_wrong, message in [
            (
                self.query is not None and (self.no_header or self.encoding),
                "--no-header and --encoding are for files. In --query, pass them to read_csv.",
            ),
            (
                not _is_encoding(self.encoding),
                f"--encoding {self.encoding} is not an encoding that Python knows.",
            ),
        ]:
            if is_wrong:
                raise click.UsageError(message)

    @property
    def references(self) -> dict[str, str]:
        return self.by_key("--reference", self.reference, "COL=VALUE", self.named_keys)

    @property
    def numbers(self) -> list[str]:
        """List the roles whose columns must hold numbers."""
        return [*self.scores, *(["weight"] if self.weight is not None else []), *self.edges]

    @staticmethod
    def by_key(
        option: str, choices: Iterable[str], form: str, names: dict[str, str]
    ) -> dict[str, str]:
        """Parse choices of the form COL=VALUE into a dict from the column's role to the value.

        Names and values can both contain "=", so we try a split at each one.
        """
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
                owners = " or --adjust-for" if "adjust_for 0" in names else ""
                raise Refusal(
                    f"{option} {choice} must be {form}, once for a column of --by{owners}."
                )
            values[key] = value
        return values

    @cached_property
    def edges(self) -> dict[str, list[float]]:
        edges = {}
        for key, text in self.by_key("--cut", self.cut, "COL=25,45", self.grouping).items():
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
    """A request to `check` adds the gate's options.

    The periods of `time` are cohorts. If `within` names that column too, they are strata instead,
    inside which cohorts are compared.
    """

    within: tuple[str, ...] = ()
    max_missing: float = 0.1
    strict: bool = False
    max_fpr: float | None = None
    prevalence: float | None = None
    pair: tuple[str, str] | None = None

    needs_labels_or_decisions: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pair and self.cluster is not None:
            raise self.mistake("Give {pair} or {cluster}, not both.")

    @property
    def identities(self) -> dict[str, str]:
        return {f"pair {i}": name for i, name in enumerate(self.pair or ())}

    def spelled(self, name: str) -> str:
        return super().spelled(name.replace("challenger", "previous"))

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
