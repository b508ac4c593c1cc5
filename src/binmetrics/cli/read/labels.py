"""Read labels and decisions, however they are spelt, as Booleans."""

from collections.abc import Sequence

import polars as pl

from binmetrics.cli.read.cells import spelling, trimmed
from binmetrics.cli.read.missing import is_missing
from binmetrics.cli.request import Refusal, listing

YES, NO = ["1", "true", "yes"], ["0", "false", "no"]


class Labels:
    """This holds the distinct values of a column of labels or decisions."""

    def __init__(self, column: pl.Series, name: str) -> None:
        self.column, self.name = column, name
        values = column.to_frame().lazy().unique().drop_nulls().collect().to_series()
        self.values = values.filter(~is_missing(trimmed(values), holds_names=True))
        self.spellings = spelling(self.values)
        self.is_yes_or_no = self.spellings.is_in(YES + NO)

    def __str__(self) -> str:
        return f"Column {self.name!r} holds {listing(self.shown(), 10) or 'no values'}"

    def shown(self, where: pl.Series | None = None) -> pl.Series:
        values = self.values if where is None else self.values.filter(where)
        return trimmed(values).unique().sort()

    @property
    def look_like_scores(self) -> bool:
        numbers = self.spellings.str.replace(",", ".").cast(pl.Float64, strict=False)
        return numbers.len() > 2 and (numbers != numbers.round()).any()

    def misfit(self, chosen: Sequence[str]) -> tuple[pl.Series, str] | None:
        """Find values that are wrong whichever label is positive, and give the reason with them."""
        if (is_nan := self.spellings == "nan").any():
            advice = "If it is missing, pass it to --missing"
            return self.values.filter(is_nan), f"is not a label. {advice}"
        if self.spellings.n_unique() < 3:
            return None
        is_chosen = self.matching(chosen)
        is_total = self.spellings.str.contains(r"^((grand |sub)?totals?|sum):?$") & ~is_chosen
        if is_total.any():
            return self.values.filter(is_total), "marks a total. Remove that row"
        odd = self.values.filter(~self.is_yes_or_no)
        if odd.len() != 1 or self.column.is_in(odd.implode()).sum() > 1:
            return None
        if (is_chosen & ~self.is_yes_or_no).any():
            return None
        n_yes = self.column.is_in(self.values.filter(self.matching([])).implode()).sum()
        if spelling(odd).item() == str(n_yes) and self.column.drop_nulls()[-1] == odd.item():
            return odd, "is the sum of those above it. Remove that total"
        if not chosen:
            return odd, "alone is neither yes nor no. Correct it, or remove it if it is not data"
        return None

    def matching(self, chosen: Sequence[str]) -> pl.Series:
        """Tell for each value whether it is among `chosen`, or says yes if none is chosen."""
        spellings = set(spelling(pl.Series(chosen, dtype=pl.String))) or {*YES}
        synonyms = [word for same in (YES, NO) if spellings & {*same} for word in same]
        return self.spellings.is_in([*spellings, *synonyms])

    def check_occur(self, chosen: Sequence[str], option: str) -> None:
        for value in chosen:
            if not self.matching([value]).any():
                raise Refusal(f"{option} {value!r} never occurs. {self}.")

    def described(self, chosen: Sequence[str]) -> str:
        return " or ".join(list(self.shown(self.matching(chosen))) or chosen) or "1, true or yes"

    def as_booleans(self, chosen: Sequence[str]) -> pl.Series:
        if self.values.is_empty():
            return pl.Series(self.column.name, dtype=pl.Boolean).clear(self.column.len())
        is_chosen, column = self.matching(chosen), pl.lit(self.column)
        booleans = (
            pl.when(column.is_in(self.values.filter(is_chosen).implode()))
            .then(True)
            .when(column.is_in(self.values.filter(~is_chosen).implode()))
            .then(False)
        )
        return pl.select(booleans.alias(self.column.name)).to_series()


def positive_values(labels: Labels, positive: str | None) -> list[str]:
    if positive is not None:
        labels.check_occur([positive], "--positive")
        return [positive]
    if labels.look_like_scores:
        raise Refusal(f"{labels}, which look like scores. --label takes the true outcomes.")
    if not labels.is_yes_or_no.all():
        raise Refusal(
            f"{labels}. Say which is positive with --positive; all others are negative, "
            "unless you pass them to --missing."
        )
    return []


def flagged_values(
    pred: Labels, labels: Labels | None, positive: str | None, flagged: Sequence[str]
) -> list[str]:
    """List the decisions that count as a flag.

    An empty list means those that say yes. Unless `--flagged` names them, decisions must be spelt
    as the labels are, or as yes and no.
    """
    if flagged:
        pred.check_occur(flagged, "--flagged")
        return list(flagged)
    if positive is not None:
        if labels is None:
            return positive_values(pred, positive)
        is_shared = pred.spellings.is_in(labels.spellings.implode())
        if is_shared.all() or pl.concat([pred.spellings, labels.spellings]).n_unique() <= 2:
            return [positive]
    if pred.is_yes_or_no.all() and (
        positive is None or spelling(pl.Series([positive]))[0] not in NO
    ):
        return []
    if pred.look_like_scores:
        raise Refusal(f"{pred}, which look like scores. Give it as --score, with a --threshold.")
    raise Refusal(f"{pred}. Say which count as a flag, each with --flagged.")
