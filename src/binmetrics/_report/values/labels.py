"""Read labels and decisions, however they are spelt, as Booleans."""

from collections.abc import Sequence

import polars as pl

from binmetrics._report.dataset import Dataset
from binmetrics._report.names import listing
from binmetrics._report.options import Options
from binmetrics._report.values.cells import spelling, trimmed
from binmetrics._report.values.missing import is_missing

YES, NO = ["1", "true", "yes"], ["0", "false", "no"]
_ALL_THE_REST = "*"


class Labels:
    """This holds the distinct values of a column of labels or decisions."""

    def __init__(self, column: pl.Series, name: str, options: Options) -> None:
        self.column, self.name, self.options = column, name, options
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

    @property
    def chosen(self) -> list[str]:
        """List the values that the user named as meaning yes in this column."""
        positive = [] if self.options.positive is None else [self.options.positive]
        return positive if self.column.name == "label" else [*self.options.flagged] or positive

    def misfit(self) -> tuple[pl.Series, str] | None:
        """Find values that are wrong whichever label is positive, and give the reason with them."""
        if (is_nan := self.spellings == "nan").any():
            advice = self.options.told("If it is missing, pass it to {missing}")
            return self.values.filter(is_nan), f"is not a label. {advice}"
        if self.spellings.n_unique() < 3:
            return None
        is_chosen = self.matching(self.chosen)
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
        if not self.chosen:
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
                raise ValueError(f"{self.options.spelled(option)} {value!r} never occurs. {self}.")

    def refusal(self, sentence: str) -> ValueError:
        return ValueError(f"{self}{self.options.told(sentence)}")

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


def _check_negatives(labels: Labels) -> None:
    """Refuse to take one of several other labels as negative, as it may mean "not known yet"."""
    options = labels.options
    named = [value for value in options.negative if value != _ALL_THE_REST]
    is_positive = labels.matching(labels.chosen)
    is_negative = labels.matching(named) if named else is_positive & False
    if (is_positive & is_negative).any():
        raise options.mistake("{positive} and {negative} name the same label.")
    is_unnamed = ~is_positive & ~is_negative
    kinds = labels.spellings.filter(is_unnamed).replace(NO, NO[0]).replace(YES, YES[0]).n_unique()
    if kinds > (0 if named else 1) and _ALL_THE_REST not in options.negative:
        cure = "Pass each to {negative} or {missing}. As a {negative}, '*' means all the rest."
        raise ValueError(
            f"It is unclear whether {listing(labels.shown(is_unnamed), 10)} in {labels.name!r} "
            f"should count as negative. {options.told(cure)}"
        )


def _positive_values(labels: Labels) -> list[str]:
    if labels.chosen:
        labels.check_occur(labels.chosen, "positive")
        _check_negatives(labels)
    elif labels.look_like_scores:
        raise labels.refusal(", which look like scores. {label} takes the true outcomes.")
    elif not labels.is_yes_or_no.all():
        raise labels.refusal(". Say which is positive with {positive}.")
    return labels.chosen


def _flagged_values(pred: Labels, labels: Labels | None) -> list[str]:
    """List the decisions that count as a flag.

    An empty list means those that say yes. Unless `flagged` names them, decisions must be spelt as
    the labels are, or as yes and no.
    """
    positive = pred.options.positive
    if pred.options.flagged or (positive is not None and labels is None):
        pred.check_occur(pred.chosen, "flagged" if pred.options.flagged else "positive")
        return pred.chosen
    if pred.column.dtype == pl.Boolean and (labels is None or labels.column.dtype != pl.Boolean):
        return []
    if positive is not None and labels is not None:
        is_shared = pred.spellings.is_in(labels.spellings.implode())
        if is_shared.all() or pl.concat([pred.spellings, labels.spellings]).n_unique() <= 2:
            return [positive]
    if pred.is_yes_or_no.all() and (
        positive is None or spelling(pl.Series([positive]))[0] not in NO
    ):
        return []
    if pred.look_like_scores:
        raise pred.refusal(", which look like scores. Give it as {score}, with a {threshold}.")
    raise pred.refusal(". Say which count as a flag, each with {flagged}.")


def name_positives(rows: Dataset, options: Options) -> None:
    """Make the columns of labels and decisions Boolean."""
    roles = (role for role in ("label", "pred", "challenger") if role in rows.frame)
    columns = {
        role: Labels(rows.frame[role], rows.names[role], options)
        for role in roles
        if role not in options.scores
    }
    for role, column in columns.items():
        if misfit := column.misfit():
            values, reason = misfit
            raise ValueError(f"Column {column.name!r} holds {listing(values[:1])}, which {reason}.")
        if role == "label":
            chosen = _positive_values(column)
        elif role == "challenger" and column.look_like_scores:
            raise column.refusal(", which look like scores. Give {challenger_threshold}.")
        else:
            chosen = _flagged_values(column, columns.get("label"))
        rows.put(column.as_booleans(chosen))
        rows.positives[role] = column.described(chosen)
        if role != "label" and chosen and column.spellings.n_unique() > 2:
            others = listing(column.shown(~column.matching(chosen)), 10)
            rows.notes.append(f"In {column.name!r}, these count as not flagged: {others}.")
