"""Dates and times as people write them, turned into the ISO text or epoch numbers that the rules read."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal
from functools import lru_cache

from rankdeck.errors import RankdeckError
from rankdeck.rules.parsing.times import BRACKETED, zone_named
from rankdeck.rules.parsing.values import instant
from workers.importing.cells.format_detector import FormatDetector, Unreadable
from workers.importing.cells.locales import Language

Written = str | int | Decimal | list[int]

ORDERS = {"DMY": ("%d %m %Y", "%d %m %y"), "MDY": ("%m %d %Y", "%m %d %y"), "YMD": ("%y %m %d",)}
ORDER_NAMES = {"DMY": "day first", "MDY": "month first", "YMD": "year first"}
SELF_EVIDENT = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y")
MAX_LENGTH = 100
DAY = 86_400 * 10**6
ALL_TIME = (0, 2**62)
DIGITS_AS_ZERO = str.maketrans("123456789", "0" * 9)
EXCEL_DAY_ZERO = datetime(1899, 12, 30)
EXCEL_DAYS = (36526, 73051)  # this century; as epoch times they would be refused

ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?", re.ASCII)
ISO_IN_UTC = re.compile(r"(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d) UTC", re.ASCII)  # common enough for a fast path
ARRAY = re.compile(r"\[ ?\d{4}(, ?\d{1,9}){2,6} ?\]", re.ASCII)  # as Jackson writes a time
EPOCH = re.compile(r"\d+([.,]\d+)?|\d{1,3}([,. ]\d{3}){3,}", re.ASCII)
COMPACT = re.compile(r"(20\d\d)(\d\d)(\d\d)(?:[T _]?(\d\d)(\d\d)(\d\d)?(Z|[+-]\d{4})?)?", re.ASCII)
CLOCK = re.compile(
    r"(?P<day>.+?)(?:[ T_:]|(?<=\d)t)(?:(?P<early>오전|오후|午前|午後|上午|下午|AM|PM) ?)?"
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[AaPp]\.?[Mm]\b\.?)?"
    r" ?(?P<zone>[A-Za-z]{1,5})? ?(?:(?P<hours>[+-]\d\d?):?(?P<minutes>\d\d)?)?(?: \(.*\))?(?P<year> \d{4})?",
    re.ASCII,
)
AFTERNOON = ("오후", "午後", "下午", "p", "P")
FILLER = re.compile(
    r"(?i)\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|\b(at|of)\b|(?<=\d)(st|nd|rd|th)\b|\(\w\)|[년월일年月日]"
)


@lru_cache(maxsize=4096)
def day_readings(text: str) -> dict[str, date]:
    """Returns a date's value under each order of day, month and year that fits it."""
    parts = re.findall(r"\d+|[^\W\d]+", FILLER.sub(" ", text))
    # Finnish for November begins as March does.
    words = " ".join(part if part.isdigit() or "marras" in part.lower() else part[:3] for part in parts)
    if day := _first_fit(words, SELF_EVIDENT):
        return dict.fromkeys(ORDERS, day)
    return {order: day for order, patterns in ORDERS.items() if (day := _first_fit(words, patterns))}


def _first_fit(words: str, patterns: tuple[str, ...]) -> date | None:
    for pattern in patterns:
        with suppress(ValueError):
            return datetime.strptime(words, pattern).date()
    return None


class Times:
    """Reads one file's times. `observe` all of them before the first `read`."""

    def __init__(self, zone: tzinfo, date_format: str | None, locale: str | None = None) -> None:
        self.zone = zone
        self._language = Language(locale) if locale else None
        self.detector: FormatDetector[date] = FormatDetector(ORDERS)
        self._pattern = date_format if date_format and "%" in date_format else None
        self._stated, self.has_pattern = bool(date_format), bool(self._pattern)
        if date_format and (order := _order_in(date_format)):
            self.detector.state(order)

    def observe(self, text: str, line: int) -> None:
        self_evident = text.isdigit() or ISO.fullmatch(text) or ISO_IN_UTC.fullmatch(text)
        if not (self._stated or self_evident or len(text) > MAX_LENGTH):
            self.detector.observe(self._days(text), text, line)

    def _days(self, text: str) -> dict[str, date]:
        zoned = BRACKETED.fullmatch(text := self._in_english(text))
        return day_readings(_split(zoned["time"] if zoned else text)[0])

    def _in_english(self, text: str) -> str:
        return self._language.in_english(text) if self._language else text

    def bounds(self, text: str) -> tuple[int, int]:
        """Returns instants within two days of a cell's earliest and latest meanings, before the date order is known."""
        if len(text) <= MAX_LENGTH and not self._pattern and not text.isdigit() and (days := self._days(text).values()):
            epoch = date(1970, 1, 1)
            return (min(days) - epoch).days * DAY, (max(days) - epoch).days * DAY
        try:
            at = instant(self.read(text), self.zone)
        except (ValueError, OverflowError):
            return ALL_TIME
        return at, at

    def read(self, text: str) -> Written:
        if len(text) > MAX_LENGTH:
            return Unreadable(text)
        if self._pattern:
            with suppress(ValueError):
                moment = datetime.strptime(text, self._pattern)
                return (moment.replace(tzinfo=UTC) if text.endswith(("Z", "UTC", "GMT")) else moment).isoformat()
        if ISO.fullmatch(text):
            return text
        if ARRAY.fullmatch(text):
            return list(map(int, re.findall(r"\d+", text)))
        if (zoned := BRACKETED.fullmatch(text)) and type(local := self.read(zoned["time"])) is str:
            return f"{local}[{zoned['zone']}]"
        if (utc := ISO_IN_UTC.fullmatch(text)) and day_readings(utc[1]):
            return f"{utc[1]}T{utc[2]}.0Z"
        if compact := COMPACT.fullmatch(text):
            return "{}-{}-{}T{}:{}:{}".format(*compact.groups("00")) + (compact[7] or "")
        if epoch := EPOCH.fullmatch(text):
            if epoch[2]:
                return int(re.sub(r"\D", "", text))
            number = Decimal(text.replace(",", ".")) if epoch[1] else int(text)
            if EXCEL_DAYS[0] <= number < EXCEL_DAYS[1]:
                return (EXCEL_DAY_ZERO + timedelta(seconds=round(number * 86400))).isoformat()
            return number
        written, clock = _split(self._in_english(text))
        day = self.detector.choose(day_readings(written))
        return (day and (self._at(day, clock) if clock else f"{day}T00:00")) or Unreadable(text)

    def _at(self, day: date, clock: re.Match[str]) -> str | None:
        hour, half, zone = int(clock["hour"]), clock["early"] or clock["half"], (clock["zone"] or "").upper()
        if half and hour <= 12:
            hour = hour % 12 + (12 if half.startswith(AFTERNOON) else 0)
        local = f"{day}T{hour:02}:{clock['minute']}:{clock['second'] or '00'}.{clock['fraction'] or 0}"
        if zone in ("", "Z", "UTC", "GMT"):
            if clock["hours"]:
                return f"{local}{clock['hours'][0]}{clock['hours'][1:]:0>2}:{clock['minutes'] or '00'}"
            return local + ("Z" if zone else "")
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(local)
            if named := zone_named(zone, moment, self.zone):
                return moment.replace(tzinfo=named).isoformat()
        return None


class TimeRange:
    """Lower and upper bounds on a file's times. They may be too wide."""

    def __init__(self, times: Times) -> None:
        self._times = times
        self.first, self.last = reversed(ALL_TIME)

    def observe(self, cells: Iterable[str]) -> None:
        if not (distinct := set(cells) - {""}):
            return
        shapes = set("\n".join(distinct).translate(DIGITS_AS_ZERO).split("\n"))
        is_iso = all(ISO.fullmatch(shape) or ISO_IN_UTC.fullmatch(shape) for shape in shapes)
        if not self._times.has_pattern and (is_iso or (len(shapes) == 1 and min(shapes).isdigit())):
            distinct = {min(distinct), max(distinct)}  # these sort as text
        for text in distinct:
            if any(map(str.isdigit, text)):
                first, last = self._times.bounds(text.strip())
                self.first, self.last = min(self.first, first - 2 * DAY), max(self.last, last + 2 * DAY)


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    """Splits text into its date and its time of day, if it has one."""
    clock = CLOCK.fullmatch(" ".join(text.split()))
    return (clock["day"] + (clock["year"] or ""), clock) if clock else (text, None)


def _order_in(date_format: str) -> str | None:
    """Returns the order that `DMY`, `dd/mm/yyyy` or `%d/%m/%Y` implies. Only a strptime pattern may imply none."""
    if "%" in date_format:
        sample = datetime(2001, 2, 3, tzinfo=UTC)
        with suppress(ValueError, re.error):
            if datetime.strptime(sample.strftime(date_format), date_format).date() == sample.date():
                order = "".join(re.findall("%([dmyY])", date_format)).upper()
                return order if order in ORDERS else None
    elif (order := "".join(dict.fromkeys(re.findall("[A-Z]", date_format.upper())))[:3]) in ORDERS:
        return order
    raise RankdeckError(f"--date-format {date_format}: use DMY, MDY, YMD or a whole date's pattern, such as %d/%m/%Y")
