"""The read path for shelves: the publisher's copy in Redis, else the last good copy, else MySQL.

A shelf never fails because something is being built.
"""

import threading
import time
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace
from werkzeug.exceptions import NotFound

from admin.services.computed import NotReady
from admin.services.computed_shelves import ComputedShelves
from admin.services.read_path import STALE_SECONDS, LastGood, ReadPath
from rankdeck.boards.shelves import ShelfCopy, ShelfLookup, ShelfReader
from rankdeck.errors import StoreDown
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.merchandising import shelves
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.catalogue.products import Product, placements
from rankdeck.rules.results.arms import SEPARATOR
from rankdeck.rules.shelves.definition import Shelf, ShelfKey
from rankdeck.rules.shelves.together import Pairs
from rankdeck.runtime.caches import Cache, ComputingCache

RENEWAL_SECONDS = 0.5  # how long a reader waits for a new copy when there is an older one
FIRST_SECONDS, FIRST_SECONDS_WITHOUT_SLOT = 5, 1  # and when there is none, or only a stale one
# How many of the server's threads may wait. Readers of narrowed shelves pass through the waiting room first.
MAX_WAITING, MAX_WAITING_NARROWED = 4, 24
ORPHANED_SECONDS = 60  # how long a copy is served after its publisher has gone
RECOMPUTE_SECONDS = 1
COMPUTE_SECONDS = 600
MAX_COMPUTING = 100
POOL_SECONDS, POOL_BYTES, POOLED_PRODUCT_BYTES = 0.1, 32 << 20, 1500  # how long and how many pools are kept decoded


class ShelfContents(NamedTuple):
    copy: ShelfCopy
    details: dict[str, Product]


def unknown_shelf(name: str) -> NotFound:
    return NotFound(f"there is no shelf {name[:64]!r}")


def _marked_stale(shown: ShelfContents | None) -> ShelfContents | None:
    return shown and ShelfContents(replace(shown.copy, as_of=None), shown.details)


class Shelves(ReadPath[ShelfKey, ShelfLookup, ShelfContents]):
    poll_seconds, max_poll_seconds = 0.012, 0.1

    def __init__(self, reader: ShelfReader, ledger: Ledger, computed: ComputedShelves) -> None:
        super().__init__()
        self.reader, self.ledger, self.computed, self.clock = reader, ledger, computed, ledger.clock
        # Separate caches, so that a crawler of narrowed copies evicts no whole one.
        self._whole, self._narrowed = (LastGood[ShelfKey, ShelfContents](ShelfContents) for _ in range(2))
        self._waiting = threading.Semaphore(MAX_WAITING)
        self._waiting_narrowed = threading.Semaphore(MAX_WAITING_NARROWED)
        self._cached_names: set[str] = set()  # so that a request for an unknown shelf searches no cache
        self.experiments: dict[str, int | None] = {}  # each shelf's running one, as of the last copy that was read
        self._pools = Cache[ShelfKey, tuple[float, ShelfContents]](
            POOL_BYTES, lambda entry: POOLED_PRODUCT_BYTES * len(entry[1].copy.slots)
        )
        self._computing = ComputingCache[ShelfKey, None](
            lambda view: self._compute(view), lambda _: 0, max_pending=MAX_COMPUTING
        )

    def get(self, view: ShelfKey, waited: float = 0) -> ShelfContents:
        """Raises StoreDown only if no store that has the shelf can be reached."""
        return self._read(view, waited)

    def pool(self, view: ShelfKey, waited: float = 0) -> ShelfContents:
        """Like `get`, but a run of requests shares one reading. The caller must not change it."""
        now = time.monotonic()
        if (entry := self._pools.get(view)) is None or now > entry[0] + POOL_SECONDS:
            self._pools.put(view, entry := (now, self.get(view, waited)))
        return entry[1]

    def details(self, products: list[str]) -> dict[str, Product]:
        """Returns the catalogue's entries for some products, from Redis or else MySQL. Raises StoreDown."""
        with suppress(StoreDown):
            if (found := self.breaker.call(lambda: self.reader.details(products)) if products else {}) is not None:
                return found
        return product_store.get(self.ledger, products)

    def pairs(self, products: list[str]) -> dict[str, Pairs] | None:
        """Returns what is bought with these parents, or None if the pairs are not worked out or Redis is down."""
        with suppress(StoreDown):
            stamp, found = self.breaker.call(lambda: self.reader.pairs.read(products))
            return found if stamp else None
        return None

    def if_current(self, views: list[ShelfKey]) -> list[ShelfContents | None]:
        """Returns each shelf if Redis has a current copy with its details, in one round trip."""
        try:
            replies = self.breaker.call(lambda: self.reader.read(views, self.clock()))
        except StoreDown:
            return [None] * len(views)
        return [
            self._remember(view, ShelfContents(found.copy, found.details))
            if found.is_current and found.copy and found.details is not None
            else None
            for view, found in zip(views, replies, strict=True)
        ]

    def _last_good(self, view: ShelfKey) -> LastGood[ShelfKey, ShelfContents]:
        return self._whole if view.is_whole else self._narrowed

    def _remember(self, view: ShelfKey, shown: ShelfContents) -> ShelfContents:
        self._cached_names.add(view.name)
        self.experiments[view.name] = shown.copy.experiment
        return self._last_good(view).put(view, shown)

    def _stored(self, name: str) -> Shelf:
        if (shelf := shelves.get(self.ledger, name)) is None:
            if name in self._cached_names:
                self._cached_names.discard(name)
                self.experiments.pop(name, None)
                for cache in (self._whole, self._narrowed):
                    cache.discard_if(lambda view: view.name == name)
            raise unknown_shelf(name)
        return shelf

    # The steps of the read path.

    def _from_redis(self, view: ShelfKey) -> ShelfLookup:
        return self.reader.read([view], self.clock())[0]

    def _check(self, view: ShelfKey, found: ShelfLookup | None) -> None:
        """A shelf that Redis does not list may just be new, so MySQL decides."""
        if found and found.is_known:
            return
        try:
            self._stored(view.name)
        except StoreDown:
            if found and found.publisher_alive and view not in self._last_good(view):
                raise unknown_shelf(view.name) from None

    def _wait_slots(self, view: ShelfKey) -> threading.Semaphore:
        return self._waiting if view.is_whole else self._waiting_narrowed

    def _deadline(self, view: ShelfKey, found: ShelfLookup | None, has_slot: bool, arrived_at: float) -> float:
        if not (found and found.copy) and view not in self._last_good(view):
            return arrived_at + (FIRST_SECONDS if has_slot and not view.country else FIRST_SECONDS_WITHOUT_SLOT)
        if not (found and has_slot and (found.keeps_up or not found.is_known)):
            return arrived_at
        # With a margin, since its `as_of` is older than the copy, and it goes on ageing during the wait.
        is_stale = found.copy and self.clock() - found.copy.made_at > STALE_SECONDS - FIRST_SECONDS
        return arrived_at + (FIRST_SECONDS if is_stale else RENEWAL_SECONDS)

    def _cached(self, view: ShelfKey, found: ShelfLookup | None) -> ShelfContents | None:
        """Returns the newer of Redis's copy and the last good one."""
        kept = self._last_good(view).get(view)
        if not (found and (copy := found.copy)):
            return _marked_stale(kept)
        if kept and not found.is_current and kept.copy.made_at > copy.made_at:
            # If the running publisher made it, another reader has just fetched it, and it is not stale.
            return kept if found.publisher_alive and kept.copy.epoch == copy.epoch else _marked_stale(kept)
        try:
            ids = [slot.product_id for slot in copy.slots]
            details = product_store.get(self.ledger, ids) if found.details is None else found.details
        except StoreDown:
            if kept is None:
                raise
            return _marked_stale(kept)
        return self._remember(view, ShelfContents(copy, details))

    def _from_ledger(self, view: ShelfKey, cached: ShelfContents | None, deadline: float) -> ShelfContents | None:
        """Only a reader without a cached copy waits. The others start the work, and later readers get its result."""
        if cached and self._is_recent(cached.copy):
            return cached
        with suppress(StoreDown):
            self._stored(view.name)
        if cached:
            with suppress(TimeoutError, StoreDown):
                self._computing.get(view, 0)
            return cached
        with suppress(TimeoutError):
            self._computing.get(view, deadline - time.monotonic())
        return _marked_stale(self._last_good(view).get(view))

    def _fall_back(self, view: ShelfKey, shown: ShelfContents | None) -> ShelfContents:
        if shown:
            return self._without_expired(shown)
        # While a country's boards are being summed, the whole shop's shelf is better than none.
        return self.get(view._replace(country="")) if view.country else self._empty(view)

    def _is_recent(self, copy: ShelfCopy) -> bool:
        now = self.clock()
        if copy.changes_at is not None and copy.changes_at <= now:
            return False
        return abs(now - copy.made_at) < (ORPHANED_SECONDS if copy.as_of else RECOMPUTE_SECONDS)

    def _compute(self, view: ShelfKey) -> None:
        with suppress(NotReady):
            shown = ShelfContents(*self.computed.copy(self._stored(view.name), view, COMPUTE_SECONDS))
            shown.copy.experiment = shelves.running_experiment(self.ledger, view.name.partition(SEPARATOR)[0])
            self._remember(view, shown)

    def _without_expired(self, shown: ShelfContents) -> ShelfContents:
        """Drops the pins that have ended from an old copy, and the products that are no longer listed."""
        now, details = self.clock(), shown.details
        slots = [
            slot
            for slot in shown.copy.slots
            if (slot.ends_at is None or now < slot.ends_at) and placements(details.get(slot.product_id))
        ]
        return ShelfContents(replace(shown.copy, slots=slots), details)

    def _empty(self, view: ShelfKey) -> ShelfContents:
        """Returns an empty shelf, since a gap on a shop's page is better than an error."""
        shelf = Shelf()
        with suppress(StoreDown):
            shelf = self._stored(view.name)
        return ShelfContents(ShelfCopy([], shelf.period, shelf.formula, self.clock()), {})
