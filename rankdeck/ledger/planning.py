"""The work of recording some events that can be done before the ledger's lock is taken, which is nearly all."""

from collections.abc import Collection
from typing import Any, NamedTuple

from rankdeck.ledger import blocks, dedupe, event_store, journal, orders
from rankdeck.ledger.count_change import CountChange
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.id_runs import tables
from rankdeck.ledger.id_runs.layout import Stretch
from rankdeck.ledger.id_runs.lookup import Places, look_up
from rankdeck.ledger.id_runs.tables import IMPORTED, PROMOTED, Run
from rankdeck.ledger.models import Head
from rankdeck.rules.events import Event

FEWEST_PLANNED = 300  # fewer events cost less under the lock than a snapshot's round trips do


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
        firsts: dict[bytes, Event] = {}
        self._firsts, self._again = firsts, []
        for event in events:
            if event.key in firsts:
                self._again.append(event)
            else:
                firsts[event.key] = event
        self._keys = [*firsts, *orders.probes([event for event in events if event.order is not None])]
        live = tables.live_runs(ledger)
        self._places = {key: sorted(found) for key, found in look_up(ledger, head, self._keys, live=live).items()}
        return self._pack(ledger, head, live, self._places)

    def _pack(self, ledger: Ledger, head: Head, live: list[Run], places: Places) -> Packed:
        new = self._firsts.copy()
        known = [new.pop(key) for key in places if key in new]
        fresh = list(new.values())
        (plain_lifetime, plain), (order_lifetime, ordered) = event_store.by_lifetime(fresh, self.import_id)
        ordered, revisions = orders.rule(ledger, ordered, places)
        added = [(plain_lifetime, plain), (order_lifetime, ordered), *((r.lifetime, [r.after]) for r in revisions)]
        counts = CountChange(ledger, head, live, added, [revision.before for revision in revisions])
        # An import's ids are remembered for good, and so are those of its rows that had been streamed.
        lasting = self._promoted if self.import_id is None else [event.key for event in known]
        twins = [k for k in lasting if not any(place.lifetime in (IMPORTED, PROMOTED) for place in places.get(k, ()))]
        keys = {PROMOTED: twins, order_lifetime: [event.key for event in ordered] + orders.index_keys(ordered)}
        keys[plain_lifetime] = keys.get(plain_lifetime, []) + [event.key for event in plain]
        ids = {lifetime: dedupe.lay_out(some) for lifetime, some in keys.items() if some}
        rows = event_store.rows_of(plain, ordered)
        return Packed(fresh, known + self._again, counts, rows, revisions, ids, len(fresh) + len(twins))
