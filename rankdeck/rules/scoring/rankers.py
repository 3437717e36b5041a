"""Turns a product's total over a span into its score."""

from math import isqrt

from msgspec import Struct

MICRO = 10**6
BASELINE_DAYS = 28
MIN_TRENDING = 3  # people in 24 hours
DAMPING = 3  # added to the usual level, so that a rise from nothing is not infinite
RECENT_FACTOR = 1 << 48  # more than the visitors in any 28 days


class Ranker(Struct, frozen=True):
    """The score is the total itself, rounded half up. A period that ranks in another way overrides `millionths`."""

    denominator: int  # by which totals were multiplied to make them whole numbers

    def millionths(self, total: int) -> int:
        """Returns the score in millionths. A product is on the board if that is above 0."""
        return (2 * MICRO * total + self.denominator) // (2 * self.denominator)


class TrendRanker(Ranker, frozen=True):
    """Scores (now − usual) / √(usual + 3), from a total of `RECENT_FACTOR` × recent visitors + baseline visitors.

    Both figures are packed into one integer, so these totals can be added, subtracted and summed over variants like any
    others.
    """

    def millionths(self, total: int) -> int:
        now, before = divmod(total, RECENT_FACTOR)
        return trend_millionths(now, before) if now >= MIN_TRENDING else 0


def trend_millionths(now: int, before: int) -> int:
    """Returns (28 now − before) / √(28 (before + 84)) in millionths, rounded exactly with integers."""
    rise = BASELINE_DAYS * now - before
    doubled = isqrt((2 * MICRO * rise) ** 2 // (BASELINE_DAYS * (before + DAMPING * BASELINE_DAYS)))
    return (doubled + 1) // 2 * (1 if rise > 0 else -1)
