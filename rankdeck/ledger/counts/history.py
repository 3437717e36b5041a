"""Reads past days' counts in date order, for backtests."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from rankdeck.errors import RankdeckError
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.counts import metric_arrays
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.analysis.count_arrays import CountArrays, ProductNumbers, narrowed
from rankdeck.rules.catalogue.products import placements

MAX_CACHED_BYTES = 400_000_000  # a month of about 600,000 products a day

Read = Callable[[Ledger, int, Sequence[str], ProductNumbers], CountArrays]


class LedgerHistory:
    """Folded counts under today's catalogue. Each day is read once, in its own snapshot, and cached until evicted."""

    def __init__(self, ledger: Ledger, columns: Sequence[str], catalogue_only: bool) -> None:
        self._ledger, self._columns = ledger, columns
        self._cached: dict[tuple[Read, int, int], CountArrays] = {}  # by read function, hour or day number, and day
        self._listed = np.zeros(0, bool)
        self._lists_any = bool(placements(None, catalogue_only))
        with ledger.snapshot():
            self._numbers = ProductNumbers(product_store.parents(ledger))
            products = product_store.unlisted(ledger) if self._lists_any else product_store.everything(ledger)
            self._exceptions = {product.id for product in products if bool(placements(product)) != self._lists_any}

    @property
    def ids(self) -> list[str]:
        return self._numbers.ids

    @property
    def listed(self) -> NDArray[np.bool_]:
        if new := self.ids[len(self._listed) :]:
            self._listed = np.append(self._listed, [(each in self._exceptions) != self._lists_any for each in new])
        return self._listed

    def day(self, ordinal: int) -> CountArrays:
        return self._get(metric_arrays.folded_day, ordinal, ordinal)

    def hour(self, number: int) -> CountArrays:
        return self._get(metric_arrays.folded_hour, number, number // 24)

    def evict_before(self, ordinal: int) -> None:
        self._cached = {key: rows for key, rows in self._cached.items() if key[-1] >= ordinal}

    def _get(self, read: Read, number: int, day: int) -> CountArrays:
        if (key := (read, number, day)) not in self._cached:
            self._cached[key] = narrowed(read(self._ledger, number, self._columns, self._numbers))
            if sum(rows.nbytes for rows in self._cached.values()) > MAX_CACHED_BYTES:
                raise RankdeckError(
                    f"a month of these counts takes over {MAX_CACHED_BYTES // 10**6} MB, which is the limit"
                )
        return self._cached[key]
