"""Loads an order's stored events, and computes how new or voided events change what they count.

The rules are in `rules/counting/orders.py`. The LSM runs hold a key for each order, which gives the positions of its
events. A second key marks orders with more than simple sales, so that an import's sales need not load earlier ones.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from peewee import chunked
from xxhash import xxh3_128_digest

from rankdeck.ledger.dedupe.lookup import Locations, look_up
from rankdeck.ledger.dedupe.lsm_runs import IMPORTED, ORDER_EVENTS
from rankdeck.ledger.ingest import event_packing, event_store
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import Head
from rankdeck.rules.counting.orders import (
    IMPORTS,
    Arrival,
    is_sale,
    is_simple_sale,
    permanently_excluded,
    route_of,
    settled,
)
from rankdeck.rules.events import Event
from rankdeck.rules.vocabulary import ORDER

MAX_EVENTS = 20_000  # per orderId. Each batch that adds to an order reads all of it.
PER_STATEMENT = 2000
ROWS_PER_READ = 200


class StoredEvent(NamedTuple):
    row: int
    lifetime: int
    event: Event


class Revision(NamedTuple):
    """A change to what a stored event counts."""

    row: int
    lifetime: int
    before: Event
    after: Event


def order_key(order: str) -> bytes:
    return xxh3_128_digest(order.encode(), 1)


def _amended_key(order: str) -> bytes:
    return xxh3_128_digest(order.encode(), 2)


def _orders(events: Iterable[Event]) -> set[str]:
    return {event.order for event in events if event.order is not None}


def _amended(events: Iterable[Event], imported: bool) -> set[str]:
    """Returns the orders in which these events are more than simple sales."""
    return _orders(
        event
        for event in events
        if event.kind >= ORDER
        and (not is_simple_sale(event) or (imported and event.route and route_of(event, True) != IMPORTS))
    )


def lookup_keys(events: Iterable[Event]) -> list[bytes]:
    """Returns the order keys to look up before these events are counted."""
    return list(map(order_key, _orders(events)))


def index_keys(events: list[Event], withdrawn: list[Event], imported: bool) -> list[bytes]:
    """Returns the order keys to store for these events, and for these sales by blocked users."""
    return [*lookup_keys([*events, *withdrawn]), *map(_amended_key, _amended(events, imported))]


def _unsettled(ledger: Ledger, head: Head, orders: set[str], locations: Locations, imported: bool) -> set[str]:
    """Returns the orders whose stored events could change what a simple sale counts, or be changed by it."""
    found = {order: some for order in orders if (some := locations.get(order_key(order)))} if locations else {}
    if not imported:
        return set(found)
    only_imported = {order for order, some in found.items() if all(location.lifetime == IMPORTED for location in some)}
    amended = look_up(ledger, head, list(map(_amended_key, only_imported)))
    return {order for order in found if order not in only_imported or _amended_key(order) in amended}


class Orders:
    """The stored events of some orders. Create it in a snapshot or under the ledger's lock."""

    def __init__(self, ledger: Ledger, orders: set[str], locations: Locations) -> None:
        """`locations` is the result of looking up the orders' keys."""
        self.kept: dict[str | None, list[StoredEvent]] = {order: [] for order in sorted(orders)}
        self._withdrawn: dict[str | None, list[int]] = defaultdict(list)
        keys = {order_key(order): order for order in orders}
        self._load(ledger, {keys[key]: locations[key] for key in keys.keys() & locations.keys()})
        for some in chunked(sorted(keys), PER_STATEMENT):
            query = "SELECT order_key, sold_at FROM withdrawn_sale WHERE order_key IN %s"
            for key, sold_at in ledger.execute_sql(query, [some]):
                self._withdrawn[keys[key]].append(sold_at)

    @classmethod
    def to_add(
        cls,
        ledger: Ledger,
        head: Head,
        events: list[Event],
        withdrawn: list[Event],
        locations: Locations,
        imported: bool,
    ) -> "Orders":
        """Loads the orders that new events or blocked users' sales may change, given their keys' `locations`."""
        sales = [event for event in events if event.kind >= ORDER]
        orders = _amended(sales, imported) | _orders(withdrawn)
        orders |= _unsettled(ledger, head, _orders(sales) - orders, locations, imported)
        if not imported and len({event.route for event in sales}) > 1:
            # An order may also arrive by two routes within this batch.
            first: dict[str | None, str | None] = {}
            orders |= _orders(event for event in sales if first.setdefault(event.order, event.route) != event.route)
        return cls(ledger, orders, locations)

    @classmethod
    def to_take_back(cls, ledger: Ledger, head: Head, events: list[Event]) -> "Orders":
        """Loads the orders that voiding these events may change."""
        sales = [event for event in events if event.kind >= ORDER and event.order is not None]
        locations = look_up(ledger, head, lookup_keys(sales))
        orders = _amended(sales, imported=False)
        return cls(
            ledger, orders | _unsettled(ledger, head, _orders(sales) - orders, locations, imported=True), locations
        )

    def _load(self, ledger: Ledger, locations: dict[str, list]) -> None:
        """Loads each order's events in order of arrival, stopping one event past the limit."""
        numbers: dict[int, list[int]] = defaultdict(list)
        for number, order in sorted((event_store.order_number(order), order) for order in locations):
            for location in locations[order]:
                numbers[location.position].append(number)
        rows, query = [], "SELECT position, id, first_order, last_order FROM event_batch WHERE position IN %s"
        for positions in chunked(sorted(numbers), PER_STATEMENT):
            for position, row, first, last in ledger.execute_sql(f"{query} AND first_order IS NOT NULL", [positions]):
                if bisect_left(numbers[position], first) < bisect_left(numbers[position], last + 1):
                    rows.append((position, row))
        wanted = set(locations)
        query = "SELECT id, import_id, events FROM event_batch WHERE id IN %s ORDER BY position, id"
        for some in chunked([row for _, row in sorted(rows)], ROWS_PER_READ):
            for row, import_id, packed in ledger.execute_sql(query, [some]) if wanted else ():
                for event in event_packing.unpack(packed):
                    if event.order in wanted and event.kind >= ORDER:
                        kept = self.kept[event.order]
                        kept.append(StoredEvent(row, ORDER_EVENTS if import_id is None else IMPORTED, event))
                        if len(kept) > MAX_EVENTS:
                            wanted.discard(event.order)

    def beyond_limit(self, events: list[Event]) -> list[Event]:
        """Returns the new events that would take their order past MAX_EVENTS."""
        sizes, beyond = {order: len(kept) for order, kept in self.kept.items()}, []
        for event in events if sizes else ():
            if event.order in sizes and event.kind >= ORDER:
                sizes[event.order] += 1
                if sizes[event.order] > MAX_EVENTS:
                    beyond.append(event)
        return beyond

    def settle(
        self, added: list[Event], imported: bool, withdrawn: list[Event], gone: Collection[bytes] = ()
    ) -> tuple[list[Event], list[Revision]]:
        """Applies new events, sales that will not count (`withdrawn`), and the removal of stored events (`gone`).

        Returns the new events as they count, and the revisions to the stored events that remain.
        """
        if not self.kept:
            return added, []
        new, newly_withdrawn = defaultdict(list), defaultdict(list)
        for event in added:
            if event.order in self.kept and event.kind >= ORDER:
                new[event.order].append(Arrival(event, imported))
        for sale in withdrawn:
            newly_withdrawn[sale.order].append(sale.at)
        counted, revisions = dict[bytes, Event](), []
        for order, kept in self.kept.items():
            if len(kept) > MAX_EVENTS:  # only part of it was read
                continue
            arrived = [Arrival(each.event, each.lifetime == IMPORTED) for each in kept]
            out = permanently_excluded(arrived, self._withdrawn[order])
            staying = [each for each in kept if each.event.key not in gone]
            arrivals = [each for each in arrived if each.event.key not in gone] + new[order]
            events = settled(arrivals, self._withdrawn[order] + newly_withdrawn[order], out)
            counted |= {event.key: event for event in events[len(staying) :]}
            revisions += [
                Revision(*each, after) for each, after in zip(staying, events, strict=False) if after is not each.event
            ]
        return [counted.get(event.key, event) for event in added], revisions


def kept_events(ledger: Ledger, orders: set[str]) -> list[StoredEvent]:
    """Returns these orders' stored sales, refunds and cancels."""
    with ledger.snapshot():
        locations = look_up(ledger, ledger.head(), list(map(order_key, orders)))
        return [each for kept in Orders(ledger, orders, locations).kept.values() for each in kept]


def sales_among(events: Iterable[Event]) -> list[Event]:
    return [event for event in events if event.order is not None and is_sale(event)]


def withdraw(ledger: Ledger, sales: list[Event]) -> None:
    """Records that these voided or blocked sales were made, so that their refunds subtract nothing."""
    rows = sorted({(order_key(sale.order or ""), sale.at) for sale in sales})
    for some in chunked(rows, PER_STATEMENT):
        values = ",".join(f"(x'{key.hex()}',{at})" for key, at in some)
        ledger.defer(f"INSERT IGNORE INTO withdrawn_sale (order_key, sold_at) VALUES {values}")


def revise(ledger: Ledger, revisions: list[Revision]) -> None:
    """Writes revisions, under the ledger's lock. The rows are read again, because they hold other orders too."""
    revised = {revision.after.key: revision.after for revision in revisions}
    for batch in event_store.batches(ledger, {revision.row for revision in revisions}):
        event_store.keep_only(ledger, batch, [revised.get(e.key, e) for e in event_packing.unpack(batch.events)])
