"""Running totals."""

from collections.abc import Mapping

from rankdeck.rules.periods import Segment
from rankdeck.rules.scoring import Scoring


class Tally:
    """Every product's exact total for one span and formula, as of a journal position."""

    def __init__(self, scoring: Scoring, totals: dict[str, int], position: int) -> None:
        self.scoring, self.totals, self.position = scoring, totals, position
        # Per segment that is being written to Redis, the products whose entries are out of date there.
        self.unwritten: dict[Segment, set[str]] = {}

    def mark(self, products: Mapping[Segment, set[str]]) -> None:
        for segment in self.unwritten.keys() & products.keys():
            self.unwritten[segment] |= products[segment] & self.totals.keys()
