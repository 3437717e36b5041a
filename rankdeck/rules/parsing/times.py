"""Parses times other than ISO 8601 and epochs: Java's formats, and times with a zone name or abbreviation."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

MAX_LENGTH = 100
BRACKETED = re.compile(r"(?P<time>[^\[]+?) ?\[!?(?P<zone>[^\]]+)\](\[u-ca=iso8601\])?")
ABBREVIATED = re.compile(r"(?P<time>.*\d) ?(?P<zone>[A-Za-z]{1,5})(?P<year> \d{4})?")
IN_WORDS = ("%a %b %d %H:%M:%S %Y", "%a, %d %b %Y %H:%M:%S")  # Java's Date.toString, and HTTP's and e-mail's

_STANDARD_HOURS = {"N": -3.5, "A": -4, "E": -5, "C": -6, "M": -7, "P": -8, "AK": -9, "H": -10}
_ABBREVIATIONS = {
    **{f"{zone}ST": timezone(timedelta(hours=hours)) for zone, hours in _STANDARD_HOURS.items()},
    **{f"{zone}DT": timezone(timedelta(hours=hours + 1)) for zone, hours in _STANDARD_HOURS.items()},
    **dict.fromkeys(["Z", "UTC", "GMT"], UTC),
}
_zone_names = cache(available_timezones)


def zone_named(abbreviation: str, local: datetime, shop: tzinfo) -> tzinfo | None:
    """Resolves a zone abbreviation. These are ambiguous between countries, so the shop's zone is tried first."""
    abbreviation = abbreviation.upper()
    for fold in (0, 1):
        moment = local.replace(tzinfo=shop, fold=fold)
        if (moment.tzname() or "").upper() == abbreviation:
            return timezone(moment.utcoffset() or timedelta())
    return _ABBREVIATIONS.get(abbreviation)


def from_text(text: str, shop: tzinfo) -> datetime | None:
    if len(text) > MAX_LENGTH:
        return None
    zone: tzinfo | None
    if (parts := BRACKETED.fullmatch(text)) and (moment := _parsed(parts["time"])):
        if moment.tzinfo:  # an offset disambiguates the hour that daylight saving repeats
            return moment
        name = parts["zone"]
        zone = zone_named(name, moment, shop) or (ZoneInfo(name) if name in _zone_names() else None)
    elif (parts := ABBREVIATED.fullmatch(text)) and (moment := _parsed(parts["time"] + (parts["year"] or ""))):
        if moment.tzinfo:
            return moment
        zone = zone_named(parts["zone"], moment, shop)
    else:
        return None
    return moment.replace(tzinfo=zone) if zone else None


def _parsed(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    for pattern in IN_WORDS:
        with suppress(ValueError):
            return datetime.strptime(text, pattern)
    return None


def from_array(parts: list[Any]) -> datetime | None:
    """Parses Jackson's array form of a LocalDateTime: year to nanosecond, with trailing zeros omitted."""
    if len(parts) in (3, 5, 6, 7) and all(type(part) is int for part in parts):
        year, month, day, hour, minute, second, nanosecond = [*parts, 0, 0, 0, 0][:7]
        with suppress(ValueError, OverflowError):
            return datetime(year, month, day, hour, minute, second, nanosecond // 1000)
    return None
