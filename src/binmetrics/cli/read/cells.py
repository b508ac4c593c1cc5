"""What cells mean: numbers, labels and cohorts in their many spellings."""

import polars as pl

from binmetrics._core.inputs import LARGEST_WEIGHT
from binmetrics.cli.read.files import Columns
from binmetrics.cli.request import Refusal, listing

MISSING = ["", "na", "n/a", "#n/a", "null"]
YES, NO = ["1", "true", "yes"], ["0", "false", "no"]
MOST_COHORTS = 10_000


def as_text(values: pl.Series) -> pl.Series:
    """A whole number reads the same whether it was stored as an integer or as a float."""
    if values.dtype == pl.Duration:
        return values.dt.to_string("polars")
    text = values.cast(pl.String)
    return text.str.strip_suffix(".0") if values.dtype.is_float() else text


def _trimmed(values: pl.Series) -> pl.Series:
    return as_text(values).str.normalize("NFC").str.strip_chars()


def _spelling(values: pl.Series) -> pl.Series:
    """One spelling for each label, so that `1,0`, ` 1.0` and `1` are equal."""
    return _trimmed(values).str.to_lowercase().str.replace(r"^(-?\d+)[.,]0+$", "$1")


def _refuse_any(cells: pl.Series, name: str, reason: str) -> None:
    if cells.len():
        raise Refusal(f"column {name!r} holds {listing(cells.head(1))}, which {reason}.")


def with_numbers(columns: Columns) -> pl.DataFrame:
    """One file's scores and weights as numbers. Its decimal mark is either a point or a comma."""
    frame, names = columns.frame, columns.names
    roles = [role for role in ("score", "weight") if role in frame]
    texts = {}
    for role in roles:
        if not frame[role].dtype.is_numeric():
            text = frame[role].cast(pl.String).str.strip_chars()
            texts[role] = text.set(text.str.to_lowercase().is_in([*MISSING, "none"]), None)
    every = pl.concat([pl.Series(dtype=pl.String), *texts.values()])
    with_comma = every.filter(every.str.contains(",", literal=True))
    could_be_thousands = with_comma.str.contains(r"^[-+]?[1-9]\d{0,2},\d{3}$").all()
    is_comma_unclear = every.str.contains(".", literal=True).any() or (
        could_be_thousands and not columns.has_semicolons
    )
    for role, text in texts.items():
        numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        _refuse_any(
            text.filter(numbers.is_null() & text.is_not_null()), names[role], "is not a number"
        )
        if is_comma_unclear:
            advice = "could have a decimal comma or thousands. Use one decimal mark and no grouping"
            _refuse_any(text.filter(text.str.contains(",", literal=True)), names[role], advice)
        frame = frame.with_columns(numbers)
    for role in roles:
        numbers = frame[role].cast(pl.Float64)
        _refuse_any(numbers.filter(numbers.is_nan()), names[role], "is not a number")
        if role == "weight":
            _refuse_any(
                numbers.filter(~numbers.is_between(0, LARGEST_WEIGHT)),
                names[role],
                "cannot be a weight",
            )
    return frame


class Labels:
    """The distinct values of a column of outcomes or decisions."""

    def __init__(self, column: pl.Series, name: str) -> None:
        self.column, self.name = column, name
        values = column.unique().drop_nulls()
        self.values = values.filter(~_spelling(values).is_in(MISSING))
        self.spellings = _spelling(self.values)
        _refuse_any(self.values.filter(self.spellings == "nan"), name, "is not a label")

    def __str__(self) -> str:
        return f"Column {self.name!r} holds {listing(self.shown(), 10) or 'no values'}"

    def shown(self, where: pl.Series | None = None) -> pl.Series:
        values = self.values if where is None else self.values.filter(where)
        return _trimmed(values).unique().sort()

    @property
    def are_yes_or_no(self) -> bool:
        return self.spellings.is_in(YES + NO).all()

    def matching(self, positive: str | None) -> pl.Series:
        """For each value, whether it is the positive one."""
        if positive is None:
            if not self.are_yes_or_no:
                raise Refusal(f"{self}. Say which is positive with --positive.")
            return self.spellings.is_in(YES)
        spelling = _spelling(pl.Series([positive]))[0]
        return self.spellings.is_in(
            next((same for same in (YES, NO) if spelling in same), [spelling])
        )

    def described(self, positive: str | None) -> str:
        return " or ".join(self.shown(self.matching(positive))) or positive or "1, true or yes"

    def as_booleans(self, positive: str | None) -> pl.Series:
        if self.values.is_empty():
            return pl.Series(self.column.name, dtype=pl.Boolean).clear(self.column.len())
        is_positive = self.matching(positive)
        column = pl.lit(self.column)
        booleans = (
            pl.when(column.is_in(self.values.filter(is_positive).implode()))
            .then(True)
            .when(column.is_in(self.values.filter(~is_positive).implode()))
            .then(False)
        )
        return pl.select(booleans.alias(self.column.name)).to_series()


def flagged_value(pred: Labels, labels: Labels | None, positive: str | None) -> str | None:
    """Decisions are spelt as the labels are, or else as yes and no, which needs no value."""
    if labels is None or positive is None:
        return positive
    is_shared = pred.spellings.is_in(labels.spellings.implode())
    if is_shared.all() or pl.concat([pred.spellings, labels.spellings]).n_unique() <= 2:
        return positive
    if pred.are_yes_or_no and _spelling(pl.Series([positive]))[0] not in NO:
        return None
    raise Refusal(f"{pred}, unlike {labels.name!r}, so --positive does not say which is flagged.")


def refuse_many_cohorts(count: int, names: list[str]) -> None:
    if count > MOST_COHORTS:
        raise Refusal(
            f"--by {listing(names)} gives {count:,} cohorts, more than {MOST_COHORTS:,}. "
            "That is probably an ID column."
        )


def cohort_key(values: pl.Series) -> pl.Series:
    return _trimmed(values).str.normalize("NFKC").str.to_uppercase()


def as_cohorts(column: pl.Series, name: str) -> tuple[pl.Series, pl.Series]:
    """The column as an Enum of each cohort's commonest spelling, and the merged spellings."""
    counts = column.alias("raw").drop_nulls().value_counts()
    if counts.height > 10 * MOST_COHORTS:  # too many for spellings to explain, so spare the work
        refuse_many_cohorts(counts.height, [name])
    spelling = pl.col("text").sort_by(-pl.col("count").cast(pl.Int64), "text").first().over("key")
    known = (
        counts.with_columns(text=_trimmed(counts["raw"]), key=cohort_key(counts["raw"]))
        .filter(pl.col("text") != "")
        .with_columns(cohort=spelling)
    )
    cohort = pl.col("cohort")
    order = known.select(cohort.unique()).sort(
        cohort.cast(pl.Float64, strict=False), cohort, nulls_last=True
    )
    refuse_many_cohorts(order.height, [name])
    dtype = pl.Enum(order["cohort"])
    cohorts = column.replace_strict(
        known["raw"], known["cohort"].cast(dtype), default=None, return_dtype=dtype
    )
    return cohorts, known.filter(pl.len().over("key") > 1)["raw"].sort()
