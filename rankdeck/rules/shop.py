"""The shop's own settings."""

from contextlib import suppress
from decimal import Decimal
from zoneinfo import ZoneInfo, available_timezones

from msgspec import Struct

from rankdeck.rules.parsing.currencies import Currencies, common


class Shop(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """The shop's settings. None means unset."""

    timezone: str | None = None
    currency: str | None = None
    rates: dict[str, Decimal] = {}  # what one unit of each is worth in `currency`
    public_scores: bool | None = None

    @property
    def zone(self) -> ZoneInfo | None:
        return ZoneInfo(self.timezone) if self.timezone else None

    def currencies(self) -> Currencies:
        return Currencies(self.currency, self.rates)

    def over(self, other: "Shop") -> "Shop":
        """Returns these settings, with unset ones taken from `other`. Rates into another currency are dropped."""
        shared = common(self.currency, other.currency) if self.currency and other.currency else None
        return Shop(
            self.timezone or other.timezone,
            shared or self.currency or other.currency,
            (other.rates if shared or not self.currency else {}) | self.rates,
            other.public_scores if self.public_scores is None else self.public_scores,
        )


def zone_name(name: str) -> str:
    """Returns the zone's name as the time zone database spells it. Raises ValueError."""
    with suppress(KeyError, ValueError, OSError):
        if name != "localtime":  # which differs from host to host
            return ZoneInfo(name).key
    if spelled := {each.lower(): each for each in available_timezones() if each != "localtime"}.get(name.lower()):
        return spelled
    raise ValueError(f"{name!r} is not a time zone; use a name such as Europe/London")
