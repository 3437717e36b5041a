"""From a product's total over a span to its score."""

from math import isqrt

from msgspec import Struct

MICRO = 10**6
USUAL_DAYS = 28
LEAST_TRENDING = 3  # people in 24 hours
DAMPING = 3  # added to the usual level, so that a rise from nothing is not infinite
NOW = 1 << 48  # beyond the visitors of any 28 days


class Ranker(Struct, frozen=True):
    """The score is the total itself, rounded half up. A period that ranks in another way overrides `millionths`."""

    denominator: int  # by which totals were multiplied to make them whole numbers

    def millionths(self, total: int) -> int:
        """A product is on the board where this is above 0."""
        return (2 * MICRO * total + self.denominator) // (2 * self.denominator)


class TrendRanker(Ranker, frozen=True):
    """(now − usual) / √(usual + 3), from a total of `NOW` × the recent visitors + those of the usual days.

    Both figures travel in the one whole number, so such totals are added, subtracted and summed over variants like
    any others.
    """

    def millionths(self, total: int) -> int:
        now, before = divmod(total, NOW)
        return trend_millionths(now, before) if now >= LEAST_TRENDING else 0


def trend_millionths(now: int, before: int) -> int:
    """Exactly rounded: in whole numbers, the score is (28 now − before) / √(28 (before + 84))."""
    rise = USUAL_DAYS * now - before
    doubled = isqrt((2 * MICRO * rise) ** 2 // (USUAL_DAYS * (before + DAMPING * USUAL_DAYS)))
    return (doubled + 1) // 2 * (1 if rise > 0 else -1)
