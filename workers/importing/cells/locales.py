"""`--locale`: translates dates into English, using Babel's month names."""

import re
import unicodedata

from rankdeck.errors import RankdeckError

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
HALVES = {"am": "AM", "pm": "PM", "morning1": "AM", "morning2": "AM", "afternoon1": "PM", "evening1": "PM"}
HALVES |= dict.fromkeys(["night1", "night2"], "NIGHT")  # either half: this is read as an unknown zone, and rejected
LETTER = r"[^\W\d_]"
HOUR_MARK = re.compile(r"(?<![\d:])(\d\d?) ?h ?(\d\d)\b")  # 10h30
DOTTED_CLOCK = re.compile(r"(?<=\d{4} )(\d\d?)\.(\d\d)(?:\.(\d\d))?\b")  # 10.30, after the year
# A word that is not a zone, with its marks and its full stop.
OTHER_WORD = re.compile(r"(?<![A-Za-z])(?![A-Z]{3,5}\b|[TZ](?![A-Za-z]))[^\s\d:+\-/,.()\[\]]+\.?")


def without_accents(text: str) -> str:
    """Removes accents, which files often lack, and normalises spaces."""
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)))


class Language:
    def __init__(self, name: str) -> None:
        from babel import Locale, UnknownLocaleError

        try:
            locale = Locale.parse(name.replace("-", "_"))
        except (ValueError, UnknownLocaleError):
            raise RankdeckError(f"--locale {name}: unknown; give a language's code, such as pt, de or es_MX") from None
        periods = locale.day_periods["format"]
        found = [(word, HALVES.get(key)) for width in ("abbreviated", "wide") for key, word in periods[width].items()]
        found += [(word, half.upper()) for half in ("am", "pm") for word in (half, ".".join(half), ". ".join(half))]
        for context in ("format", "stand-alone"):
            for width in ("abbreviated", "wide"):
                found += [(word, MONTHS[number - 1]) for number, word in locale.months[context][width].items()]
        names = {without_accents(word).rstrip(".").lower(): english for word, english in found if english}
        # Exports also cut months to three letters, where that is unambiguous.
        cut = {(word[:3], english) for word, english in names.items() if english in MONTHS and word.isalpha()}
        starts = [start for start, _ in cut]
        self._english = {month.lower(): month for month in MONTHS}
        self._english |= {start: english for start, english in cut if starts.count(start) == 1} | names
        longest_first = sorted((word for word in self._english if not word.isdigit()), key=len, reverse=True)
        whole = (rf"(?<!\d){re.escape(w)}(?!\d)" if w[-1].isdigit() else re.escape(w) for w in longest_first)
        self._names = re.compile(rf"((?<!{LETTER})(?:{'|'.join(whole)})(?!{LETTER})|\d\d?[月월])\.?", re.IGNORECASE)

    def in_english(self, text: str) -> str:
        """Translates month names and AM/PM, and drops weekdays and words such as "de" and "hs."."""
        written, bracket, zone = text.partition("[")
        parts = self._names.split(HOUR_MARK.sub(r"\1:\2", without_accents(written)))
        names = [self._english.get(name.lower(), "") for name in parts[1::2]]
        if len(months := [place for place, name in enumerate(names) if name in MONTHS]) > 1:
            names[months[0]] = ""  # a weekday, as in Spanish "mar, 4 mar"
        parts[::2], parts[1::2] = [OTHER_WORD.sub(" ", part) for part in parts[::2]], [f" {name} " for name in names]
        english = " ".join("".join(parts).split()).strip(" ,")
        return DOTTED_CLOCK.sub(lambda clock: ":".join(clock.groups("00")), english) + bracket + zone
