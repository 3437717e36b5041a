"""Amounts in other currencies than the shop's."""

from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import Any

from rankdeck.rules.events import Rejected
from rankdeck.rules.values import shown

MOST_SEEN = 20
LONGEST_MARK = 8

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
_USERS = {
    "$": " ".join(_DOLLARS) + " ARS BBD BMD BSD BZD CLP COP CUP DOP FJD GYD JMD KYD LRD NAD SRD TTD UYU XCD",
    **{f"{prefix}$": code for code, prefixes in _DOLLARS.items() for prefix in prefixes.split()},
    **{"R$": "BRL", "€": "EUR", "£": "GBP EGP GIP LBP", "¥": "JPY CNY", "JP¥": "JPY", "CN¥": "CNY", "円": "JPY"},
    **{"元": "CNY TWD", "RMB": "CNY", "₩": "KRW", "원": "KRW", "KR": "SEK NOK DKK ISK", "ZŁ": "PLN", "KČ": "CZK"},
    **{"FT": "HUF", "FR": "CHF", "RS": "INR PKR LKR NPR", "₨": "INR PKR LKR NPR", "₹": "INR", "RP": "IDR"},
    **{"₫": "VND", "฿": "THB", "₱": "PHP", "₺": "TRY", "₽": "RUB", "₴": "UAH", "₪": "ILS", "₦": "NGN", "₸": "KZT"},
}
_FULL_WIDTH = str.maketrans("＄￡￥￦", "$£¥₩")


def _meanings(mark: str) -> set[str]:
    return set(_USERS.get(mark, mark).split())


def mix_warning(marks: Collection[str]) -> str | None:
    """For the codes and symbols that were seen, unless all of them could be one currency's."""
    if not marks or set.intersection(*map(_meanings, marks)):
        return None
    return (
        f"Amounts in {', '.join(sorted(marks))} are added up as if in one currency:"
        " set RANKDECK_CURRENCY and RANKDECK_RATES to convert them"
    )


class Currencies:
    def __init__(self, own: str | None = None, rates: Mapping[str, Decimal] | None = None) -> None:
        """A rate is what one unit of a currency is worth in the shop's `own`. Without that, nothing is converted."""
        self._rates: dict[str, int | Decimal] = {**(rates or {}), own: 1} if own else {}
        self.seen: frozenset[str] = frozenset()  # codes and symbols, while nothing is converted

    def rate(self, written: Any) -> int | Decimal:
        """Takes a currency's code or symbol."""
        if type(written) is str and (written in self.seen or written in self._rates):
            return self._rates.get(written, 1)
        mark = str(written).translate(_FULL_WIDTH).strip(" .").upper()
        if not mark:
            return 1
        if not self._rates:
            if len(mark) <= LONGEST_MARK and mark.isprintable() and len(self.seen) < MOST_SEEN:
                self.seen |= {mark}
            return 1
        known = sorted(_meanings(mark) & self._rates.keys())
        if not known:
            raise Rejected(f"currency has no rate; add one to RANKDECK_RATES: {shown(written)}")
        if len(known) > 1:
            raise Rejected(f"currency must be a code where several share its symbol: {mark} is {' or '.join(known)}")
        return self._rates[known[0]]
