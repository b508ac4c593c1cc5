"""The rows of a report, with a column for each role, whether they came from a file or a frame."""

from dataclasses import dataclass, field
from itertools import pairwise

import polars as pl

from binmetrics._core.inputs import prediction
from binmetrics._report.options import PERIODS, Options

MOST_COHORTS, MOST_PERIODS = 10_000, 400
_MANY_NUMBERS = 20  # Beyond this, a column is more likely a measurement than a set of codes.


@dataclass
class Dataset:
    frame: pl.DataFrame
    names: dict[str, str]  # what the user calls each role
    notes: list[str]  # what was assumed, merged or skipped
    positives: dict[str, str] = field(default_factory=dict)  # the values that count as yes, by role
    references: dict[str, object] = field(default_factory=dict)  # the cohort chosen for some keys
    banded: set[str] = field(default_factory=set)  # the keys whose cohorts are bands of a number

    def put(self, column: pl.Series) -> None:
        self.frame = self.frame.with_columns(column)

    def cut_into_bands(self, key: str, edges: list[float]) -> None:
        """A number on an edge starts the band above it, as one on a threshold is flagged."""
        texts = [f"{edge:.15g}" for edge in edges]
        inner = (f"{low} to under {high}" for low, high in pairwise(texts))
        names = [f"under {texts[0]}", *inner, f"{texts[-1]} and over"]
        band = pl.sum_horizontal(
            (prediction(key, edge).value.cast(pl.UInt32) for edge in edges), ignore_nulls=False
        )
        self.put(pl.Series(key, names, pl.Enum(names)).gather(self.frame.select(band).to_series()))
        self.banded.add(key)

    def many_numbers(self, role: str) -> int | None:
        """Count a column's values, if they are so many numbers that bands may serve better."""
        values = self.frame[role].unique().drop_nulls()
        if not (values.dtype.is_numeric() or values.dtype in (pl.String, pl.Enum)):
            return None
        numbers = values.cast(pl.String).cast(pl.Float64, strict=False).count()
        # Up to two values may be words, such as "unknown".
        return values.len() if numbers > max(_MANY_NUMBERS, values.len() - 3) else None

    def check_adjusting(self, options: Options) -> None:
        """Refuse a column that a gap cannot be adjusted for. Bands must have been cut by now."""
        option = options.spelled("adjust_for")
        reasons = dict.fromkeys(options.keys, "Rows of two cohorts never agree in it.")
        reasons |= dict.fromkeys(["label", options.output], "The rates are computed from it.")
        for role in options.adjusting:
            name = self.names[role]
            for other, reason in reasons.items():
                if self.names.get(other) == name:
                    also = options.spelled(other.split()[0])
                    raise ValueError(f"{option} and {also} both name {name!r}. {reason}")
            if (count := self.frame[role].n_unique()) > MOST_COHORTS:
                raise ValueError(
                    f"{option} {name!r} has {count:,} values, more than {MOST_COHORTS:,}. "
                    f"Band numbers with {options.spelled('cut')}."
                )

    def put_periods(self, dates: pl.Series, options: Options) -> None:
        """Each period is named by its first day, and a week starts on Monday."""
        periods = dates.dt.truncate(PERIODS[options.period]).alias("time")
        if not 1 <= (count := periods.drop_nulls().n_unique()) <= MOST_PERIODS:
            raise ValueError(
                f"{options.spelled('time')} {self.names['time']!r} has {count:,} "
                f"{options.period}s, and a report takes 1 to {MOST_PERIODS}."
            )
        self.put(periods)
