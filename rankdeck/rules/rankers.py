"""From a product's total over a span to its score."""

from msgspec import Struct

MICRO = 10**6


class Ranker(Struct, frozen=True):
    """The score is the total itself, rounded half up. A period that ranks in another way overrides `millionths`."""

    denominator: int  # by which totals were multiplied to make them whole numbers

    def millionths(self, total: int) -> int:
        """A product is on the board where this is above 0."""
        return (2 * MICRO * total + self.denominator) // (2 * self.denominator)
