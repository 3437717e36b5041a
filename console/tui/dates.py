"""Parses dates and times as people type them."""

import re
from datetime import date, datetime, time

from rankdeck.rules.scoring.periods import DAY

YEARS = range(2000, 3000)
RELATIVE_DAYS = {"yesterday": -1, "today": 0, "now": 0, "tomorrow": 1}
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAYS_AGO = re.compile(r"([0-9]{1,4}) days? ago")
TIME_OF_DAY = re.compile(r"(?:^|[ T])([0-9]{1,2}):([0-9]{2})$")


def read_day(answer: str, today: date, coming_from: date | None = None) -> date:
    """Parses a date, or raises ValueError. A weekday is the latest one, or the first on or after `coming_from`."""
    words = " ".join(answer.lower().split())
    if words in RELATIVE_DAYS:
        return today + DAY * RELATIVE_DAYS[words]
    if ago := DAYS_AGO.fullmatch(words):
        return today - DAY * int(ago[1])
    for number, weekday in enumerate(WEEKDAYS):
        if len(words) >= 3 and weekday.startswith(words):
            if coming_from:
                return coming_from + DAY * ((number - coming_from.weekday()) % 7)
            return today - DAY * ((today.weekday() - number) % 7)
    try:
        day = date.fromisoformat(words)
    except ValueError:
        raise ValueError("The date must be written as 2026-04-15, 20260415, yesterday or friday.") from None
    if day.year not in YEARS:
        raise ValueError(f"The year must be {YEARS[0]} to {YEARS[-1]}.")
    return day


def read_moment(answer: str, today: date, after: datetime) -> datetime:
    """Parses a date (meaning midnight), a time today, or both. A weekday means the first one after `after`."""
    clock = TIME_OF_DAY.search(answer)
    try:
        at = time(int(clock[1]), int(clock[2])) if clock else time()
    except ValueError:
        raise ValueError("The time must be 00:00 to 23:59.") from None
    earliest = after.date() + DAY * (at <= after.time())
    day = answer[: clock.start()] if clock else answer
    return datetime.combine(read_day(day or "today", today, earliest), at)
