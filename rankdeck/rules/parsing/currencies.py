"""Converts amounts into the shop's currency."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any
from unicodedata import category

from rankdeck.rules.events import Rejected
from rankdeck.rules.parsing.values import shown

MAX_RATE, MAX_RATES = 10**9, 200
MAX_CACHED = 200
NO_RATE = "currency has no rate"  # the cause of such dead letters

_DOLLARS = {
    "USD": "US",
    "CAD": "C CA",
    "AUD": "A AU",
    "NZD": "NZ",
    "HKD": "HK",
    "SGD": "S SG",
    "MXN": "MX",
    "TWD": "NT",
}
_CODES_BY_SYMBOL = {
    "$": " ".join(_DOLLARS) + " ARS BBD BMD BSD BZD CLP COP CUP DOP FJD GYD JMD KYD LRD NAD SRD TTD UYU XCD",
    **{f"{prefix}$": code for code, prefixes in _DOLLARS.items() for prefix in prefixes.split()},
    **{"R$": "BRL", "€": "EUR", "£": "GBP EGP GIP LBP", "¥": "JPY CNY", "JP¥": "JPY", "CN¥": "CNY", "円": "JPY"},
    **{"元": "CNY TWD", "RMB": "CNY", "₩": "KRW", "원": "KRW", "KR": "SEK NOK DKK ISK", "ZŁ": "PLN", "KČ": "CZK"},
    **{"FT": "HUF", "FR": "CHF", "RS": "INR PKR LKR NPR", "₨": "INR PKR LKR NPR", "₹": "INR", "RP": "IDR"},
    **{"₫": "VND", "฿": "THB", "₱": "PHP", "₺": "TRY", "₽": "RUB", "₴": "UAH", "₪": "ILS", "₦": "NGN", "₸": "KZT"},
}
_FULL_WIDTH = str.maketrans("＄￡￥￦", "$£¥₩")


def _meanings(mark: str) -> set[str]:
    return set(_CODES_BY_SYMBOL.get(mark, mark).split())


def currency_mark(written: Any) -> str:
    """Returns a currency's code, or a symbol that may stand for several. Raises ValueError."""
    mark = _normalised(written)
    is_symbol = mark in _CODES_BY_SYMBOL or (re.fullmatch("[A-Z]{0,2}.", mark) and category(mark[-1]) == "Sc")
    if not is_symbol and not re.fullmatch("[A-Z]{3}", mark):
        raise ValueError(f"{shown(written)} is not a currency's code, such as EUR")
    return _CODES_BY_SYMBOL[mark] if len(_CODES_BY_SYMBOL.get(mark, "")) == 3 else mark


def _normalised(written: Any) -> str:
    return str(written).translate(_FULL_WIDTH).strip(" .").upper()


def common(one: str, other: str) -> str | None:
    """Returns the currency that two codes or symbols can both mean: `$` and USD give USD."""
    both = _meanings(one) & _meanings(other)
    return both.pop() if len(both) == 1 else one if both else None


class NoRate(Rejected):
    def __init__(self, mark: str, own: str) -> None:
        remedy = f"`rankdeck shop set rates.{mark}=RATE`, or in RANKDECK_RATES"
        super().__init__(f"{NO_RATE}: {mark}; give its worth in {own} with {remedy}")


class Currencies:
    """Converts into the shop's `own` currency. If it has none, it adopts the first one seen."""

    def __init__(self, own: str | None = None, rates: Mapping[str, Decimal] | None = None) -> None:
        """A rate is what one unit of a currency is worth in `own`."""
        self.own, self.named, self.rates = own, own is not None, dict(rates or {})
        self.unrated: set[str] = set()  # currencies seen without a rate, up to a limit
        self._known: dict[str, int | Decimal] = {}

    def rate(self, written: Any) -> int | Decimal:
        """Returns the rate for a currency's code or symbol. Raises Rejected."""
        if type(written) is str and written in self._known:
            return self._known[written]
        if not _normalised(written):
            return 1
        try:
            mark = currency_mark(written)
        except ValueError:
            raise Rejected(f"currency must be a code, such as EUR, or a symbol: {shown(written)}") from None
        rate = self._rate_of(mark)
        if len(self._known) < MAX_CACHED and type(written) is str and len(written) < 10:
            self._known[written] = rate
        return rate

    def error_message(self) -> str:
        """Returns the error message for a run that saw `unrated` currencies."""
        others = sorted(self.unrated)
        rates = ",".join(f"{mark}=RATE" for mark in others)
        return (
            f"amounts are in {self.own} and in {', '.join(others)}, for which there is no rate. Name the shop's"
            f" currency and each other's worth in it: `rankdeck shop set currency={self.own} rates={rates}`,"
            " or RANKDECK_CURRENCY and RANKDECK_RATES"
        )

    def _rate_of(self, mark: str) -> int | Decimal:
        if mark == self.own:
            return 1
        if mark in self.rates:
            return self.rates[mark]
        others = sorted(code for code in self.rates if code != self.own and code in _meanings(mark))
        own = common(self.own or mark, mark)
        if len(meant := [own, *others] if own else others) > 1:
            raise Rejected(
                f"currency must be a code where several share its symbol: {mark} is {' or '.join(sorted(meant))}"
            )
        if others:
            return self.rates[others[0]]
        if not own:
            if len(self.unrated) < MAX_CACHED:
                self.unrated.add(mark)
            raise NoRate(mark, str(self.own))
        self.own = own
        return 1


class Unconverted(Currencies):
    """Accepts any currency at a rate of 1, to validate messages that another process will count."""

    def _rate_of(self, mark: str) -> int | Decimal:
        return 1
