"""Where a shelf comes from: the publisher's copy in Redis; failing that, the last good copy; failing that, the ledger.

Nothing here fails because something is being built.
"""

import threading
import time
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from werkzeug.exceptions import NotFound

from admin.services.boards import POLL_BACK_OFF, REDIS_RETRY_SECONDS, STALE_SECONDS
from admin.services.computed import NotReady
from admin.services.computed_shelves import ComputedShelves
from rankdeck.boards.shelves import Found, ShelfCopy, ShelfReader
from rankdeck.errors import StoreDown
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.merchandising import shelves
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.catalogue.products import Product, placements
from rankdeck.rules.scoring.boards import EVERYTHING
from rankdeck.rules.shelves.definition import Shelf, View
from rankdeck.runtime.caches import Cache, ComputingCache

RENEWAL_SECONDS = 0.5  # that a reader waits for a new copy, where there is an older one
FIRST_SECONDS, FIRST_SECONDS_IN_A_CROWD = 5, 1  # where there is none, or only a stale one
# Of the server's threads, beyond which it is a crowd. Readers of narrowed shelves have a waiting room in front of them.
MAX_WAITING, MAX_WAITING_NARROWED = 4, 24
POLL_SECONDS, MAX_POLL_SECONDS = 0.012, 0.1
UNATTENDED_SECONDS = 60  # for which the copy of a publisher that has gone will do
RECOMPUTE_SECONDS = 1
COMPUTE_SECONDS = 600
MAX_COMPUTING = 100
LAST_GOOD_BYTES = 32 << 20  # of whole copies, and as much again of narrowed ones


class Shown(NamedTuple):
    copy: ShelfCopy
    details: dict[str, Product]


def unknown_shelf(name: str) -> NotFound:
    return NotFound(f"there is no shelf {name[:64]!r}")


class _LastGood:
    """Encoded, which gives their sizes. A crawler of narrowed copies pushes out no whole one."""

    def __init__(self) -> None:
        self._whole, self._narrowed = (Cache[View, bytes](LAST_GOOD_BYTES, len) for _ in range(2))
        self._names: set[str] = set()  # so that a request for an unknown shelf searches nothing

    def _place(self, view: View) -> Cache[View, bytes]:
        return self._whole if view.segment == EVERYTHING else self._narrowed

    def __contains__(self, view: View) -> bool:
        return self._place(view).get(view) is not None

    def as_fetched(self, view: View) -> Shown | None:
        packed = self._place(view).get(view)
        return msgspec.msgpack.decode(packed, type=Shown) if packed else None

    def get(self, view: View) -> Shown | None:
        shown = self.as_fetched(view)
        return shown and Shown(replace(shown.copy, as_of=None), shown.details)

    def put(self, view: View, shown: Shown) -> Shown:
        self._names.add(view.name)
        self._place(view).put(view, msgspec.msgpack.encode(shown))
        return shown

    def forget(self, name: str) -> None:
        if name in self._names:
            self._names.discard(name)
            self._whole.discard(View(name))
            self._narrowed.discard_if(lambda view, _: view.name == name)


class Shelves:
    def __init__(self, reader: ShelfReader, ledger: Ledger, computed: ComputedShelves) -> None:
        self.reader, self.ledger, self.computed, self.clock = reader, ledger, computed, ledger.clock
        self._last_good = _LastGood()
        self._waiting = threading.Semaphore(MAX_WAITING)
        self._waiting_narrowed = threading.Semaphore(MAX_WAITING_NARROWED)
        self._skip_redis_until = 0.0
        self._computing = ComputingCache[View, None](
            lambda view: self._compute(view), lambda _: 0, max_pending=MAX_COMPUTING
        )

    def if_current(self, views: list[View]) -> list[Shown | None]:
        """From Redis alone, in one round trip."""
        return [
            self._last_good.put(view, Shown(found.copy, found.details))
            if found and found.is_current and found.copy and found.details is not None
            else None
            for view, found in zip(views, self._look(views), strict=True)
        ]

    def get(self, view: View, waited: float = 0) -> Shown:
        """Raises StoreDown only where no store that has the shelf can be reached."""
        started, (found,) = time.monotonic() - waited, self._look([view])
        if not (found and found.is_known):
            self._require(view, found)
        turns = self._waiting if view.segment == EVERYTHING else self._waiting_narrowed
        has_turn = turns.acquire(blocking=False)
        try:
            deadline = started + self._patience(view, found, has_turn)
            found = self._await_renewal(view, found, deadline)
            shown = self._best(view, found)
            if shown and found and found.is_current:
                return shown
            if not (found and found.is_attended) and not (shown and self._will_do(shown.copy)):
                shown = self._from_ledger(view, shown, deadline)
        finally:
            if has_turn:
                turns.release()
        return self._without_the_gone(shown) if shown else self._empty(view)

    def _look(self, views: list[View]) -> list[Found | None]:
        if time.monotonic() >= self._skip_redis_until:
            try:
                return list(self.reader.read(views, self.clock()))
            except StoreDown:
                self._skip_redis_until = time.monotonic() + REDIS_RETRY_SECONDS
        return [None] * len(views)

    def _stored(self, name: str) -> Shelf:
        if (shelf := shelves.get(self.ledger, name)) is None:
            self._last_good.forget(name)
            raise unknown_shelf(name)
        return shelf

    def _require(self, view: View, found: Found | None) -> None:
        """A shelf that Redis does not name may be too new for that."""
        try:
            self._stored(view.name)
        except StoreDown:
            if found and found.is_attended and view not in self._last_good:
                raise unknown_shelf(view.name) from None

    def _patience(self, view: View, found: Found | None, has_turn: bool) -> float:
        if not (found and found.copy) and view not in self._last_good:
            return FIRST_SECONDS if has_turn else FIRST_SECONDS_IN_A_CROWD
        if not (found and has_turn and (found.keeps_up or not found.is_known)):
            return 0
        is_stale = found.copy and self.clock() - found.copy.made_at > STALE_SECONDS
        return FIRST_SECONDS if is_stale else RENEWAL_SECONDS

    def _await_renewal(self, view: View, found: Found | None, deadline: float) -> Found | None:
        pause = POLL_SECONDS
        while found and found.is_attended and not found.is_current and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(pause, left))
            pause = min(pause * POLL_BACK_OFF, MAX_POLL_SECONDS)
            (found,) = self._look([view])
        return found

    def _best(self, view: View, found: Found | None) -> Shown | None:
        kept = self._last_good.get(view)
        if not (found and (copy := found.copy)):
            return kept
        if kept and not found.is_current and kept.copy.made_at > copy.made_at:
            # From the publisher at work, it is one that another reader has fetched meanwhile, and not a stand-in.
            is_fetched = found.is_attended and kept.copy.epoch == copy.epoch
            return (self._last_good.as_fetched(view) if is_fetched else None) or kept
        try:
            ids = [slot.product_id for slot in copy.slots]
            details = product_store.get(self.ledger, ids) if found.details is None else found.details
        except StoreDown:
            if kept is None:
                raise
            return kept
        return self._last_good.put(view, Shown(copy, details))

    def _will_do(self, copy: ShelfCopy) -> bool:
        now = self.clock()
        if copy.changes_at is not None and copy.changes_at <= now:
            return False
        return abs(now - copy.made_at) < (UNATTENDED_SECONDS if copy.as_of else RECOMPUTE_SECONDS)

    def _from_ledger(self, view: View, older: Shown | None, deadline: float) -> Shown | None:
        """Only a reader who has no older copy waits. Later ones get what was computed meanwhile."""
        with suppress(StoreDown):
            self._stored(view.name)
        if older:
            with suppress(TimeoutError, StoreDown):
                self._computing.get(view, 0)
            return older
        with suppress(TimeoutError):
            self._computing.get(view, deadline - time.monotonic())
        return self._last_good.get(view)

    def _compute(self, view: View) -> None:
        with suppress(NotReady):
            self._last_good.put(
                view, Shown(*self.computed.copy(self._stored(view.name), view.segment, COMPUTE_SECONDS))
            )

    def _without_the_gone(self, shown: Shown) -> Shown:
        """An old copy can't gain what it lacks, but it can lose a pin that has ended, or a product that was hidden."""
        now, details = self.clock(), shown.details
        slots = [
            slot
            for slot in shown.copy.slots
            if (slot.ends_at is None or now < slot.ends_at) and placements(details.get(slot.product_id))
        ]
        return Shown(replace(shown.copy, slots=slots), details)

    def _empty(self, view: View) -> Shown:
        """A page is better off with a gap than with an error."""
        shelf = Shelf()
        with suppress(StoreDown):
            shelf = self._stored(view.name)
        return Shown(ShelfCopy([], shelf.period, shelf.formula, self.clock()), {})
