"""Hold the rows of a report, whether they came from a file or a frame.

Each column is named after its role, which is the job that it does: "label", "score", "by 0" and so
on. A key is a role whose values put the rows into groups.
"""

from dataclasses import dataclass, field
from itertools import pairwise

import polars as pl

from binmetrics._core.inputs import prediction, unlike_scales
from binmetrics._report.options import PERIODS, Options

MOST_COHORTS, MOST_PERIODS = 10_000, 400
# A column with more distinct numbers than this is more likely a measurement than a set of codes.
_MANY_NUMBERS = 20


@dataclass
class Dataset:
    frame: pl.DataFrame
    names: dict[str, str]  # This maps each role to the user's name for that column.
    notes: list[str]  # These tell the user what was assumed, merged or skipped.
    # For each role with two classes, this names the values that count as yes.
    positives: dict[str, str] = field(default_factory=dict)
    # This maps a key to the reference cohort that the user chose for it, if any.
    references: dict[str, object] = field(default_factory=dict)
    banded: set[str] = field(default_factory=set)  # These keys were cut from numbers into bands.
    ordered: set[str] = field(default_factory=set)  # These keys' values have an order of their own.

    def put(self, column: pl.Series) -> None:
        self.frame = self.frame.with_columns(column)

    def cut_into_bands(self, key: str, edges: list[float]) -> None:
        """Replace the numbers in a column by the names of the bands between `edges`.

        A number on an edge goes to the band above it, just as a score on a threshold is flagged.
        """
        texts = [f"{edge:.15g}" for edge in edges]
        inner = (f"{low} to under {high}" for low, high in pairwise(texts))
        names = [f"under {texts[0]}", *inner, f"{texts[-1]} and over"]
        band = pl.sum_horizontal(
            (prediction(key, edge).value.cast(pl.UInt32) for edge in edges), ignore_nulls=False
        )
        self.put(pl.Series(key, names, pl.Enum(names)).gather(self.frame.select(band).to_series()))
        self.banded.add(key)

    def many_numbers(self, role: str) -> int | None:
        """Count a column's distinct values if it has enough numbers to suggest banding it."""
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

    def check_shared_threshold(self, options: Options) -> None:
        """Refuse to give a second model the first one's threshold, if their scales may differ."""
        if options.threshold is None or options.challenger_threshold is not None:
            return
        problem = unlike_scales("score", "challenger", options.spelled("challenger_threshold"))
        if "challenger" in self.frame and (message := self.frame.select(problem).item()):
            raise options.mistake(message)

    def put_periods(self, dates: pl.Series, options: Options) -> None:
        """Store each date's period as the column `time`.

        A period is named by its first day, and a week starts on Monday.
        """
        periods = dates.dt.truncate(PERIODS[options.period]).alias("time")
        if not 1 <= (count := periods.drop_nulls().n_unique()) <= MOST_PERIODS:
            raise ValueError(
                f"{options.spelled('time')} {self.names['time']!r} has {count:,} "
                f"{options.period}s, and a report takes 1 to {MOST_PERIODS}."
            )
        self.put(periods)
