"""The work of recording some events that can be done before the ledger's lock is taken, which is nearly all."""

from collections.abc import Collection
from itertools import compress
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rankdeck.ledger import blocks, dedupe, event_store, journal, orders
from rankdeck.ledger.count_change import CountChange
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.id_runs import tables
from rankdeck.ledger.id_runs.layout import Stretch
from rankdeck.ledger.id_runs.lookup import Places, look_up
from rankdeck.ledger.id_runs.tables import IMPORTED, PROMOTED, Run
from rankdeck.ledger.models import Head
from rankdeck.rules.counting import first_places
from rankdeck.rules.events import Event

FEWEST_PLANNED = 300  # fewer events cost less under the lock than a snapshot's round trips do

Item = TypeVar("Item")


def _chosen(items: list[Item], wanted: np.ndarray) -> list[Item]:
    return list(compress(items, wanted.tobytes()))


class Packed(NamedTuple):
    """All that is written for some events, given what the ledger holds."""

    fresh: list[Event]
    repeated: list[Event]
    counts: CountChange
    rows: list[dict[str, Any]]
    revisions: list[orders.Revision]
    ids: dict[int, Stretch]  # by lifetime
    remembered: int


class Plan:
    def __init__(
        self,
        ledger: Ledger,
        events: list[Event],
        import_id: int | None = None,
        promoted: Collection[bytes] = (),
        despite_blocks: bool = False,
    ) -> None:
        """`promoted` keys are remembered for good, though their events are streamed."""
        self.events, self.import_id, self._promoted, self._despite_blocks = events, import_id, promoted, despite_blocks
        self._packed: Packed | None = None
        if len(events) >= FEWEST_PLANNED and not ledger.holds_lock:
            with ledger.snapshot():
                head = ledger.head()
                self._seen_at, self._id_changes = journal.latest(ledger), head.id_changes
                self._packed = self._from_scratch(ledger, head)

    def settle(self, ledger: Ledger, head: Head) -> Packed:
        """Under the lock. Unless something has gone since the plan was made, only newer runs are asked."""
        if not self._packed or self._id_changes != head.id_changes or not journal.holds(ledger, self._seen_at):
            return self._from_scratch(ledger, head)
        if head.position > (since := self._seen_at.number):
            live, places = tables.live_runs(ledger), dict(self._places)
            for key, newer in look_up(ledger, head, self._keys, since, live=live).items():
                places[key] = sorted({*places.get(key, ()), *newer})
            if places != self._places:
                return self._pack(ledger, head, live, places)
            self._packed.counts.catch_up(head, live, since)
        return self._packed

    def _from_scratch(self, ledger: Ledger, head: Head) -> Packed:
        blocked = () if self._despite_blocks else blocks.users(ledger, head)
        events = [event for event in self.events if event.user not in blocked] if blocked else self.events
        self._events, self._event_keys = events, [event.key for event in events]
        self._firsts, first = first_places(self._event_keys, len(events))
        self._is_first = first == np.arange(len(events))
        self._has_order = np.array([event.order is not None for event in events], bool)
        self._keys = [*self._firsts, *orders.probes(_chosen(events, self._has_order))]
        live = tables.live_runs(ledger)
        self._places = {key: sorted(found) for key, found in look_up(ledger, head, self._keys, live=live).items()}
        return self._pack(ledger, head, live, self._places)

    def _pack(self, ledger: Ledger, head: Head, live: list[Run], places: Places) -> Packed:
        events, met = self._events, [self._firsts[key] for key in places if key in self._firsts]
        is_new = self._is_first.copy()
        is_new[met] = False
        is_plain, known = is_new & ~self._has_order, [events[index] for index in met]
        plain_lifetime, order_lifetime = event_store.lifetimes(self.import_id)
        plain = _chosen(events, is_plain)
        ordered, revisions = orders.rule(ledger, _chosen(events, is_new & self._has_order), places)
        fresh = _chosen(events, is_new) if ordered else plain
        added = [(plain_lifetime, plain), (order_lifetime, ordered), *((r.lifetime, [r.after]) for r in revisions)]
        counts = CountChange(ledger, head, live, added, [revision.before for revision in revisions])
        # An import's ids are remembered for good, and so are those of its rows that had been streamed.
        lasting = self._promoted if self.import_id is None else [event.key for event in known]
        twins = [k for k in lasting if not any(place.lifetime in (IMPORTED, PROMOTED) for place in places.get(k, ()))]
        keys = {PROMOTED: twins, order_lifetime: [event.key for event in ordered] + orders.index_keys(ordered)}
        keys[plain_lifetime] = keys.get(plain_lifetime, []) + _chosen(self._event_keys, is_plain)
        ids = {lifetime: dedupe.lay_out(some) for lifetime, some in keys.items() if some}
        rows = event_store.rows_of(plain, ordered)
        repeated = known + _chosen(events, ~self._is_first)
        return Packed(fresh, repeated, counts, rows, revisions, ids, len(fresh) + len(twins))
