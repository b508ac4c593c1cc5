"""Place numbers on the axes of a chart. The page draws its own charts, so it loads nothing."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

_MOST_STEPS = 4
_ROUND_STEPS = (1, 2, 2.5, 5, 10, 20)


def percent_label(tick: float) -> str:
    return f"{100 * tick:g}%"


def number_label(tick: float) -> str:
    return f"{tick:g}"


class Axis(NamedTuple):
    title: str
    lowest: float
    highest: float
    labels: dict[float, str]  # This maps the value of each tick to its label.

    @classmethod
    def around(
        cls, title: str, numbers: Iterable[float | None], shown: Callable[[float], str]
    ) -> "Axis":
        """Build an axis that covers the numbers, and starts and ends on a round tick."""
        known = [number for number in numbers if number is not None] or [0]
        lowest, highest = min(known), max(known)
        power = 10.0 ** math.floor(math.log10((highest - lowest or abs(lowest) or 1) / _MOST_STEPS))
        for multiple in _ROUND_STEPS:
            step = multiple * power
            first, last = math.floor(lowest / step), math.ceil(highest / step)
            if last - first <= _MOST_STEPS:
                break
        ticks = [k * step for k in range(first, max(last, first + 1) + 1)]
        return cls(title, ticks[0], ticks[-1], {tick: shown(tick) for tick in ticks})

    def place(self, number: float) -> float:
        """Give a number's position, in percent of the axis' length."""
        return round(100 * (number - self.lowest) / (self.highest - self.lowest), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(self.place(tick), label) for tick, label in self.labels.items()]


class Span(NamedTuple):
    """A span is a shaded stretch of the x axis."""

    name: str
    start: float
    end: float


class Picture(NamedTuple):
    caption: str
    x: Axis
    y: Axis
    # A line is a list of points. Each point has `x` and `y`. It can also have a dot's `size` from
    # 0 to 1, a bar's `low` and `high`, and `is_marked` if it is a finding.
    lines: list[list[dict[str, Any]]]
    has_diagonal: bool = False
    has_steps: bool = False
    title: str = ""
    spans: Sequence[Span] = ()
