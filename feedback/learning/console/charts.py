"""The geometry of the charts. Positions are percentages, so that a chart fits any width."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from math import ceil

from feedback.domain.signals import wilson_interval
from feedback.learning.console import words

MOST_COLUMNS = 92


@dataclass(frozen=True)
class Figure:
    """A count, with the address of the list of what it counts."""

    count: int
    url: str


@dataclass(frozen=True)
class Rate:
    approved: Figure
    total: Figure

    @property
    def value(self) -> float:
        return self.approved.count / self.total.count

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.approved.count, self.total.count)

    @property
    def percent(self) -> str:
        return words.percent(self.value)

    @property
    def likely(self) -> str:
        return " to ".join(map(words.percent, self.interval))

    @property
    def places(self) -> list[str]:
        """The positions of the interval's start, the rate, and the interval's end."""
        low, high = self.interval
        return [_place(share) for share in (low, self.value, high)]


@dataclass(frozen=True)
class Bar:
    label: str
    figure: Figure
    width: str


def bars(counted: Sequence[tuple[str, Figure]]) -> list[Bar]:
    longest = max((figure.count for _, figure in counted), default=0) or 1
    return [Bar(label, figure, _place(figure.count / longest)) for label, figure in counted]


@dataclass(frozen=True)
class Axis:
    """Days from left to right. Where there are too many, a column holds whole weeks."""

    first: date
    last: date
    most_columns: int = MOST_COLUMNS

    @property
    def length(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def step(self) -> int:
        is_short = self.length <= self.most_columns
        return 1 if is_short else 7 * ceil(self.length / 7 / self.most_columns)

    @property
    def columns(self) -> int:
        return ceil(self.length / self.step)

    def column_of(self, day: date) -> int:
        return (day - self.first).days // self.step

    def days_of(self, column: int) -> tuple[date, date]:
        start = self.first + timedelta(days=column * self.step)
        return start, min(start + timedelta(days=self.step - 1), self.last)

    def name_of(self, first: date, last: date) -> str:
        return words.days(first, last, with_year=self.first.year != self.last.year)

    def across(self, column: float) -> str:
        return _place(column / self.columns)

    def line(self, heights: Iterable[tuple[int, float]]) -> str:
        return " ".join(f"{self.across(at + 0.5)},{_place(1 - up)}" for at, up in heights)

    @property
    def ticks(self) -> list[str]:
        """The first day, the middle one and the last."""
        middle = self.first + timedelta(days=self.length // 2)
        named = [self.name_of(day, day) for day in (self.first, middle, self.last)]
        return named if self.length > 2 else list(dict.fromkeys(named))


@dataclass(frozen=True)
class Column:
    label: str
    rate: Rate
    left: str
    centre: str
    top: str
    #: The height of the bar that shows how many decisions there were.
    height: str


@dataclass(frozen=True)
class Trend:
    axis: Axis
    #: The rate of each column. A column without decisions is left out.
    rates: dict[int, Rate]

    @property
    def unit(self) -> str:
        return {1: "day", 7: "week"}.get(self.axis.step, f"{self.axis.step // 7} weeks")

    @property
    def width(self) -> str:
        return self.axis.across(1)

    @property
    def busiest(self) -> int:
        return max(rate.total.count for rate in self.rates.values())

    @property
    def line(self) -> str:
        return self.axis.line((at, rate.value) for at, rate in self.rates.items())

    @property
    def band(self) -> str:
        lows = [(at, rate.interval[0]) for at, rate in self.rates.items()]
        highs = [(at, rate.interval[1]) for at, rate in self.rates.items()]
        return self.axis.line([*highs, *reversed(lows)])

    @property
    def columns(self) -> list[Column]:
        axis, busiest = self.axis, self.busiest
        return [
            Column(
                axis.name_of(*axis.days_of(at)),
                rate,
                left=axis.across(at),
                centre=axis.across(at + 0.5),
                top=_place(1 - rate.value),
                height=_place(rate.total.count / busiest),
            )
            for at, rate in self.rates.items()
        ]


def _place(share: float) -> str:
    return f"{share * 100:.2f}"
