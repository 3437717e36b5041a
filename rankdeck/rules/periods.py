"""Periods on the shop's wall clock, and boards as values."""

from datetime import date, datetime, time, timedelta, tzinfo
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

PERIODS = ("hourly", "daily", "weekly", "monthly", "7d", "30d")
ROLLING_DAYS = {"7d": 7, "30d": 30}
DEFAULT_FORMULA = "default"
PREPARED_AHEAD = 600  # seconds
DAY = timedelta(days=1)

Segment = tuple[str, str]  # category and brand; empty for any
EVERYTHING: Segment = ("", "")


def hour_number(day: date, hour: int) -> int:
    """Numbers wall-clock hours, so that one which daylight saving repeats is a single hour."""
    return day.toordinal() * 24 + hour


def hour_start(number: int) -> datetime:
    return datetime.combine(date.fromordinal(number // 24), time(number % 24))


class Span(Struct, frozen=True, array_like=True):
    """One period's stretch of time. Make it with `containing`."""

    period: str
    first: date
    hour: int = 0

    @classmethod
    def containing(cls, period: str, day: date, hour: int = 0) -> Self:
        if period == "weekly":
            day -= DAY * day.weekday()
        elif period == "monthly":
            day = day.replace(day=1)
        elif period in ROLLING_DAYS:
            day -= DAY * (ROLLING_DAYS[period] - 1)
        return cls(period, day, hour if period == "hourly" else 0)

    @property
    def last(self) -> date:
        if self.period == "monthly":
            return (self.first + DAY * 31).replace(day=1) - DAY
        return self.first + DAY * ((7 if self.period == "weekly" else ROLLING_DAYS.get(self.period, 1)) - 1)

    @property
    def days(self) -> list[date]:
        return [self.first + DAY * n for n in range((self.last - self.first).days + 1)]

    @property
    def previous(self) -> "Span":
        if self.period == "hourly":
            start = hour_start(hour_number(self.first, self.hour) - 1)
            return Span("hourly", start.date(), start.hour)
        return Span.containing(self.period, (self.last if self.period in ROLLING_DAYS else self.first) - DAY)

    def __str__(self) -> str:
        if self.period == "hourly":
            return f"hourly {self.first} {self.hour:02}:00"
        return f"{self.period} {self.last if self.period in ROLLING_DAYS else self.first}"


class Board(Struct, frozen=True, array_like=True):
    span: Span
    formula: str = DEFAULT_FORMULA
    segment: Segment = EVERYTHING

    @property
    def whole(self) -> "Board":
        """The board that this one narrows."""
        return replace(self, segment=EVERYTHING)

    @property
    def previous(self) -> "Board":
        return replace(self, span=self.span.previous)

    def __str__(self) -> str:
        narrowed = [repr(name) for name in self.segment if name]
        return " ".join([str(self.span), *([self.formula] if self.formula != DEFAULT_FORMULA else []), *narrowed])


def live_boards(now: float, zone: tzinfo) -> list[Board]:
    """The boards that are kept whether or not anyone reads them: the current ones, the imminent ones and yesterday."""
    local, soon = (datetime.fromtimestamp(moment, zone) for moment in (now, now + PREPARED_AHEAD))
    periods = ("daily", "hourly", "weekly", "monthly")
    spans = [Span.containing(period, moment.date(), moment.hour) for moment in (local, soon) for period in periods]
    return [Board(span) for span in dict.fromkeys([*spans, Span("daily", local.date() - DAY)])]
