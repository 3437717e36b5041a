"""The categories and brands. Counting them reads the whole catalogue, so concurrent readers share one count."""

import threading
import time
from collections import Counter

from rankdeck.errors import RankdeckError
from rankdeck.ledger import catalogue
from rankdeck.ledger.database import Ledger
from rankdeck.rules.products import category_and_parents

WAIT_SECONDS = 2
REST_FACTOR = 10  # a count is reused for this many times what it took

Sizes = tuple[Counter[str], Counter[str]]


class SegmentSizes:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._counting = threading.Lock()
        self._sizes: Sizes | None = None
        self._fresh_until = 0.0

    def get(self) -> Sizes:
        """Listed products per category, and per brand. While one reader counts, the others get the last count."""
        if self._counting.acquire(timeout=0 if self._sizes else WAIT_SECONDS):
            try:
                if (started := time.monotonic()) >= self._fresh_until:
                    self._sizes = self._count()
                    self._fresh_until = time.monotonic() + REST_FACTOR * (time.monotonic() - started)
            finally:
                self._counting.release()
        if self._sizes is None:
            raise RankdeckError("the categories and brands are being counted: try again in a moment")
        return self._sizes

    def _count(self) -> Sizes:
        categories, brands = Counter[str](), Counter[str]()
        for category, count in catalogue.listed_per_label(self.ledger, "category").items():
            categories.update(dict.fromkeys(category_and_parents(category), count))
        for (first, *others), count in catalogue.listed_in_several(self.ledger).items():
            further = {name for other in others for name in category_and_parents(other)}
            categories.update(dict.fromkeys(further.difference(category_and_parents(first)), count))
        for brand, count in catalogue.listed_per_label(self.ledger, "brand").items():
            brands[brand.strip()] += count
        return categories, brands
