"""Plans what a batch of events will write. Nearly all of the work is done here, before the ledger's lock is taken."""

from collections.abc import Collection
from itertools import compress
from typing import Any, NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from rankdeck.ledger import journal
from rankdeck.ledger.catalogue import families
from rankdeck.ledger.dedupe import layout, lsm_runs, seen_ids
from rankdeck.ledger.dedupe.layout import PageRange
from rankdeck.ledger.dedupe.lookup import Locations, look_up
from rankdeck.ledger.dedupe.lsm_runs import IMPORTED, PROMOTED, Run
from rankdeck.ledger.ingest import admission, event_store, orders, result_changes
from rankdeck.ledger.ingest.count_change import CountChange
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import Head
from rankdeck.rules.counting.arrays import first_indexes, objects
from rankdeck.rules.counting.event_columns import NO_COLUMNS, EventColumns
from rankdeck.rules.events import Event
from rankdeck.rules.parsing.values import shown
from rankdeck.rules.vocabulary import IMPRESSION

Item = TypeVar("Item")


def _select(items: list[Item], wanted: np.ndarray) -> list[Item]:
    return list(compress(items, wanted.tobytes()))


class Writes(NamedTuple):
    """Everything to write for a batch of events, given the ledger's current state."""

    in_columns: int  # the number of events that stayed in columns. All are new, and in none of the lists.
    events: list[Event]  # the others, with erased users' events under their pseudonyms
    fresh: list[Event]
    repeated: list[Event]
    refused: list[tuple[Event, str]]  # the first event of each rejected message, with the reason
    withdrawn: list[Event]  # blocked users' sales
    with_stable_ids: list[Event]  # the new events that carry their products' stable ids
    counts: CountChange
    rows: list[dict[str, Any]]
    revisions: list[orders.Revision]
    id_runs: dict[int, PageRange]  # the new LSM run for each lifetime
    remembered: int
    result_change: bytes | None


class Plan:
    def __init__(
        self,
        ledger: Ledger,
        events: list[Event],
        import_id: int | None = None,
        promoted: Collection[bytes] = (),
        restoring: bool = False,
        replaying: bool = False,
        columns: EventColumns = NO_COLUMNS,
    ) -> None:
        """`columns` are more events of a streamed batch. `promoted` keys never expire, although they are streamed.

        When `replaying`, events count even if their topic's ids have expired. When `restoring`, nothing is rejected.
        """
        self.events, self.import_id, self._promoted = events, import_id, promoted
        self.restoring, self._checks_expiry = restoring, import_id is None and not (restoring or replaying)
        self._columns = columns
        self._writes: Writes | None = None
        self._has_parents = False
        for event in [event for event in events if event.shelf is not None]:
            event.standing = ()  # they change no count
        if len(events) + len(columns) >= ledger.host.limits.min_events_to_plan and not ledger.holds_lock:
            with ledger.snapshot():
                head = ledger.head()
                self._seen_at, self._id_changes = journal.latest(ledger), head.id_changes
                self._writes = self._from_scratch(ledger, head)

    def recheck(self, ledger: Ledger, head: Head) -> Writes:
        """Returns the writes, made current under the lock.

        Unless the plan was invalidated, only newer runs are searched.
        """
        if not self._writes or self._id_changes != head.id_changes or not journal.holds(ledger, self._seen_at):
            return self._from_scratch(ledger, head)
        if head.position > (since := self._seen_at.number):
            live, locations = lsm_runs.live_runs(ledger), dict(self._locations)
            for key, newer in look_up(ledger, head, self._keys, since, live=live).items():
                locations[key] = sorted({*locations.get(key, ()), *newer})
            if locations != self._locations:
                return self._plan_writes(ledger, head, live, locations)
            self._writes.counts.catch_up(head, live, since)
        return self._writes

    def _from_scratch(self, ledger: Ledger, head: Head) -> Writes:
        keys = [event.key for event in self.events] + orders.lookup_keys(self.events)
        self._keys, live = np.concatenate([self._columns.key, layout.as_array(keys)]), lsm_runs.live_runs(ledger)
        self._locations = {key: sorted(found) for key, found in look_up(ledger, head, self._keys, live=live).items()}
        return self._plan_writes(ledger, head, live, self._locations)

    def _plan_writes(self, ledger: Ledger, head: Head, live: list[Run], locations: Locations) -> Writes:
        imported, limits = self.import_id is not None, ledger.host.limits
        sent, simple = admission.separated(ledger, head, self.events, self._columns, list(locations))
        impressions = simple[simple.kind == IMPRESSION]
        columns = simple[simple.kind != IMPRESSION] if len(impressions) else simple
        given, events, withdrawn = admission.admitted(ledger, head, sent, self.restoring)
        has_order = np.array([event.order is not None for event in events], bool)
        on_shelf = np.array([event.shelf is not None for event in events], bool)
        if head.parents_stamp or self._has_parents:  # a restored backup may have none again
            self._has_parents = True
            counted = _select(events, ~on_shelf)
            for event, parents in zip(counted, families.parents_of(ledger, head, counted), strict=True):
                event.parents = parents
        if head.parents_stamp and len(columns):
            by_product = families.by_product(ledger, head, columns.product)
            columns = replace(columns, parents=objects(map(by_product.__getitem__, columns.product), len(columns)))

        # Split the events into new, duplicate and rejected.
        event_keys = [event.key for event in events]
        first_index, first_with_key = first_indexes(event_keys, len(events))
        seen = [key for key in locations if key in first_index]
        is_new = first_with_key == np.arange(len(events))
        is_new[[first_index[key] for key in seen]] = False
        reasons = admission.reject_expired(ledger, head, events, seen, is_new) if self._checks_expiry else {}
        with_order = _select(events, is_new & has_order)
        stored = orders.Orders.to_add(ledger, head, with_order, withdrawn, locations, imported)
        if not self.restoring and (beyond := set(map(id, stored.beyond_limit(with_order)))):
            too_many = f"its order has over {orders.MAX_EVENTS:,} events"
            reasons |= {n: f"{too_many}: {shown(e.order)}" for n, e in enumerate(events) if id(e) in beyond}
        refused, is_refused = admission.whole_messages(events, reasons)
        if refused:
            is_new &= ~is_refused
            with_order = _select(events, is_new & has_order)

        # An event of an order counts according to the order's other events, and may change what those count.
        is_plain = is_new & ~has_order
        plain = _select(events, is_plain)
        ordered, revisions = stored.settle(with_order, imported, withdrawn)
        plain_lifetime, order_lifetime = event_store.lifetimes(self.import_id)
        counted, on_shelves = _select(events, is_plain & ~on_shelf), _select(events, is_plain & on_shelf)
        added = [(plain_lifetime, counted), (order_lifetime, ordered), *((r.lifetime, [r.after]) for r in revisions)]

        # The keys to store, by lifetime. In an import, the two lifetimes are the same.
        keys = {PROMOTED: _keys_to_promote(seen if imported else self._promoted, locations)}
        keys[order_lifetime] = [event.key for event in ordered] + orders.index_keys(ordered, withdrawn, imported)
        keys[plain_lifetime] = keys.get(plain_lifetime, []) + _select(event_keys, is_plain)
        arrays = {lifetime: layout.as_array(some) for lifetime, some in keys.items()}
        arrays[plain_lifetime] = np.concatenate([arrays[plain_lifetime], simple.key])

        fresh = _select(events, is_new) if ordered else plain
        return Writes(
            in_columns=len(simple),
            events=given,
            fresh=fresh,
            repeated=_select(events, ~is_new & ~is_refused),
            refused=refused,
            withdrawn=withdrawn,
            with_stable_ids=[event for event in with_order if event.stable_ids],
            counts=CountChange(ledger, head, live, added, [revision.before for revision in revisions], columns),
            rows=event_store.rows_of(counted, ordered, limits, on_shelves)
            + event_store.rows_of_columns(columns, impressions, limits),
            revisions=revisions,
            id_runs={lifetime: seen_ids.lay_out(some, limits) for lifetime, some in arrays.items() if len(some)},
            remembered=len(fresh) + len(simple) + len(keys[PROMOTED]),
            result_change=result_changes.packed(
                ledger, head, on_shelves, [some for _, some in added], more=impressions
            ),
        )


def _keys_to_promote(keys: Collection[bytes], locations: Locations) -> list[bytes]:
    """Returns the streamed keys that must stop expiring, as they do once an import contains the same id."""
    return [
        key for key in keys if not any(location.lifetime in (IMPORTED, PROMOTED) for location in locations.get(key, ()))
    ]
