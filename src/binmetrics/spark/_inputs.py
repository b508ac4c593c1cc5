"""The rules for labels, scores, thresholds and weights, in Spark's expressions."""

from dataclasses import dataclass, field
from typing import TypeAlias

from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as F

from binmetrics._core.arguments import Names, as_names, as_number, described
from binmetrics._core.arithmetic import WHOLE_FLOATS
from binmetrics._core.inputs import LARGEST_WEIGHT

Input: TypeAlias = str | Column


def _named(name: str) -> Column:
    return F.col("`" + name.replace("`", "``") + "`")


@dataclass
class Inputs:
    """A reader of the columns of `data`.

    A wrong type raises at once, a wrong value in `checked`.
    """

    data: DataFrame
    problems: list[Column] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not isinstance(self.data, DataFrame):
            raise TypeError(f"data must be a Spark DataFrame, not {described(self.data)}.")

    def _type(self, column: Column) -> types.DataType:
        return self.data.select(column).schema[0].dataType

    def _column(self, value: Input, argument: str) -> Column:
        if not isinstance(value, str | Column):
            raise TypeError(f"{argument} must be a name or a Spark Column, not {described(value)}.")
        return _named(value) if isinstance(value, str) else value

    def _refuse(self, is_bad: Column, message: str) -> None:
        self.problems.append(F.when(is_bad, F.lit(f"binmetrics: {message}")))

    def _number(self, value: Input, argument: str) -> Column:
        column = self._column(value, argument)
        if not isinstance(self._type(column), types.NumericType | types.NullType):
            raise ValueError(f"binmetrics: {argument} must be numeric: cast it first.")
        return column

    def _in_precision_of(self, score: Column, threshold: Column) -> Column:
        is_float32 = isinstance(self._type(score), types.FloatType)
        return (threshold.cast("float") if is_float32 else threshold).cast("double")

    def keys(self, by: Names | None) -> dict[str, Column]:
        names = as_names(by, "by")
        if absent := [name for name in names if name not in self.data.columns]:
            raise ValueError(f"by names {absent[0]!r}, which is not among {self.data.columns}.")
        return {name: _named(name) for name in names}

    def label(self, value: Input, argument: str, hint: str = "") -> Column:
        column = self._column(value, argument)
        message = (
            f"{argument} must be Boolean, or numbers that are all 0 or 1: "
            f'say what is positive with a comparison, such as F.col("label") == "fraud".{hint}'
        )
        if not isinstance(
            self._type(column), types.BooleanType | types.NumericType | types.NullType
        ):
            raise ValueError(f"binmetrics: {message}")
        number = column.cast("double")
        self._refuse((number != 0) & (number != 1), message)
        return number == 1

    def score(self, value: Input, argument: str, decimals: int | None = None) -> Column:
        """Check a score and keep its type. With `decimals`, round it down to so many decimals."""
        raw = self._number(value, argument)
        score = raw.cast("double")
        self._refuse(
            F.isnan(score), f"{argument} contains NaN. Make it null with F.nanvl(x, F.lit(None))."
        )
        if decimals is None or not isinstance(self._type(raw), types.FractionalType):
            return raw
        nearest = F.rint(score * 10**decimals)
        is_below = score < self._in_precision_of(raw, nearest / 10**decimals)
        floored = ((nearest - is_below.cast("int")) / 10**decimals).try_cast(self._type(raw))
        return F.coalesce(F.when(F.abs(nearest) < WHOLE_FLOATS, floored), raw)

    def prediction(self, value: Input, threshold: float | Input | None) -> Column:
        if threshold is None:
            return self.label(value, "y_pred", " If it holds scores, pass a threshold.")
        if not isinstance(threshold, str | Column):
            threshold = F.lit(as_number(threshold, "threshold"))
        score, cut = self.score(value, "y_pred"), self.score(threshold, "threshold")
        return score.cast("double") >= self._in_precision_of(score, cut)

    def weight(self, value: Input | None) -> Column:
        if value is None:
            return F.lit(1).cast("long")
        weight = self._number(value, "weight").cast("double")
        # Spark sorts NaN above infinity.
        is_bad = (weight < 0) | (weight > LARGEST_WEIGHT)
        self._refuse(is_bad, "weight must not be negative, NaN or infinite, nor above 1e290.")
        return weight

    def checked(self, value: Column) -> Column:
        """Give `value`, or raise an error in any row that breaks one of the rules so far."""
        problem = F.coalesce(*self.problems)
        return F.when(problem.isNotNull(), F.raise_error(problem)).otherwise(value)
