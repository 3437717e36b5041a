"""Counts the categories and brands. That reads the whole catalogue, so concurrent readers share one count."""

import math
from collections import Counter

from rankdeck.errors import RankdeckError
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.catalogue.products import category_and_parents
from rankdeck.runtime.caches import ComputingCache

WAIT_SECONDS = 2
REUSE_FACTOR = 10  # a count is reused for this multiple of its computing time

Sizes = tuple[Counter[str], Counter[str]]


class SegmentSizes:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._sizes = ComputingCache[None, Sizes](
            lambda _: self._count(), lambda took: REUSE_FACTOR * took, keep=math.inf
        )

    def get(self) -> Sizes:
        """Counts listed products per category and per brand. While one reader waits, the others get the last count."""
        is_counting = self._sizes.is_pending(None)
        if is_counting and (last := self._sizes.last(None)):
            return last
        try:
            return self._sizes.get(None, WAIT_SECONDS if is_counting else None)
        except TimeoutError:
            raise RankdeckError("the categories and brands are being counted: try again in a moment") from None

    def _count(self) -> Sizes:
        categories, brands = Counter[str](), Counter[str]()
        for category, count in product_store.listed_per_label(self.ledger, "category").items():
            categories.update(dict.fromkeys(category_and_parents(category), count))
        for (first, *others), count in product_store.listed_in_several(self.ledger).items():
            further = {name for other in others for name in category_and_parents(other)}
            categories.update(dict.fromkeys(further.difference(category_and_parents(first)), count))
        for brand, count in product_store.listed_per_label(self.ledger, "brand").items():
            brands[brand.strip()] += count
        return categories, brands
