"""Numbers as people write them."""

import re
import unicodedata
from decimal import Decimal

POINT, COMMA = ".", ","
MARK_NAMES = {POINT: "point", COMMA: "comma"}
MAX_LENGTH = 100

_SIGNS = "".join(chr(code) for code in range(0x20D0) if unicodedata.category(chr(code)) == "Sc")
CURRENCY = rf"[A-Z]{{0,2}}[{re.escape(_SIGNS)}]|[A-Z]{{3}}|[원円元]|kr\.?|zł|Kč|Ft|Rs\.?|Rp|Fr\."
WITHOUT_CENTS = re.compile("[₩원円₫]|KRW|JPY|VND")
DECORATED = re.compile(
    rf"(?P<before>[-+(]?) ?(?:{CURRENCY})? ?(?P<inside>[-(]?)"
    rf"(?P<digits>[\d.,](?:[\d.,' ]*[\d.,])?(?:[eE][-+]?\d{{1,3}})?)"
    rf"\)? ?(?:{CURRENCY})? ?(?P<after>[-)]?)",
    re.ASCII,
)


def _notation(mark: str, separator: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{separator}' ]\d{{3}})+|[1-9]\d?(?:[{separator}]\d\d)+[{separator}]\d{{3}}"
    return re.compile(rf"(?=.?\d)({grouped}|\d*)(?:[{mark}](\d*))?([eE].+)?")


NOTATIONS = {POINT: _notation(POINT, COMMA), COMMA: _notation(COMMA, POINT)}


def _plain(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")


def currency(text: str) -> str | None:
    """Returns the currency symbol or code next to a number. With both, as in `$5 CAD`, it returns the code."""
    if len(text) > MAX_LENGTH or not DECORATED.fullmatch(text := _plain(text)):
        return None
    return max(re.findall(CURRENCY, text), key=len, default=None)


def readings(text: str) -> dict[str, Decimal]:
    """Returns the text's value under each decimal mark that fits it."""
    if len(text) > MAX_LENGTH:
        return {}
    decorated = DECORATED.fullmatch(text := _plain(text))
    if not decorated or text.count("(") != text.count(")"):
        return {}
    sign = "-" if "-" in decorated["before"] + decorated["inside"] + decorated["after"] or "(" in text else ""
    found = {}
    for mark, notation in NOTATIONS.items():
        if parts := notation.fullmatch(decorated["digits"]):
            whole, fraction, exponent = parts.groups("")
            found[mark] = Decimal(f"{sign}0{re.sub('[^0-9]', '', whole)}.{fraction}{exponent}")
    if len(set(found.values())) > 1 and WITHOUT_CENTS.search(text):
        del found[POINT if POINT in text else COMMA]
    return found
