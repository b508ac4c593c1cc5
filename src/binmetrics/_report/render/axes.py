"""Where a number lies on a chart. The page draws its own, so that they load nothing."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

_MOST_STEPS = 4
_ROUND_STEPS = (1, 2, 2.5, 5, 10, 20)


def as_share(tick: float) -> str:
    return f"{100 * tick:g}%"


def as_number(tick: float) -> str:
    return f"{tick:g}"


class Axis(NamedTuple):
    title: str
    lowest: float
    highest: float
    labels: dict[float, str]  # by value

    @classmethod
    def around(
        cls, title: str, numbers: Iterable[float | None], shown: Callable[[float], str]
    ) -> "Axis":
        """From one round number to another."""
        known = [number for number in numbers if number is not None] or [0]
        lowest, highest = min(known), max(known)
        power = 10.0 ** math.floor(math.log10((highest - lowest or abs(lowest) or 1) / _MOST_STEPS))
        spans = (
            (step, math.floor(lowest / step), math.ceil(highest / step))
            for step in (k * power for k in _ROUND_STEPS)
        )
        step, first, last = next(span for span in spans if span[2] - span[1] <= _MOST_STEPS)
        ticks = [k * step for k in range(first, max(last, first + 1) + 1)]
        return cls(title, ticks[0], ticks[-1], {tick: shown(tick) for tick in ticks})

    def place(self, number: float) -> float:
        """In percent of the axis' length."""
        return round(100 * (number - self.lowest) / (self.highest - self.lowest), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(self.place(tick), label) for tick, label in self.labels.items()]


class Figure(NamedTuple):
    caption: str
    x: Axis
    y: Axis
    # Each has `x` and `y`, and can have a dot's `size` from 0 to 1, a bar's `low` and `high`,
    # and `is_marked` for a finding.
    lines: list[list[dict[str, Any]]]
    has_diagonal: bool = False
    has_steps: bool = False
