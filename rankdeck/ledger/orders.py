"""Kept events by their order, and what cancels and newer states do to them.

The runs of ids also hold a key for each order, and another for each order that has a ruling: see `rules/orders.py`.
Such a key only says at which position to look.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from peewee import chunked
from xxhash import xxh3_128_digest

from rankdeck.ledger import event_store
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.id_runs.lookup import Places, look_up
from rankdeck.ledger.models import EventBatch, Head
from rankdeck.rules.events import Event
from rankdeck.rules.orders import as_sent, can_be_overruled, is_ruling, overruled

POSITIONS_PER_READ = 2000


class Revision(NamedTuple):
    """Of a kept event."""

    row: int
    lifetime: int
    before: Event
    after: Event


def order_key(order: str) -> bytes:
    return xxh3_128_digest(order.encode(), 1)


def _ruling_key(order: str) -> bytes:
    return xxh3_128_digest(order.encode(), 2)


def _orders(events: Iterable[Event]) -> set[str]:
    return {event.order for event in events if event.order is not None}


def index_keys(events: list[Event]) -> list[bytes]:
    """Those to store with these events."""
    return [*map(order_key, _orders(events)), *map(_ruling_key, _orders(filter(is_ruling, events)))]


def probes(events: list[Event]) -> list[bytes]:
    """Those to look up before these events are counted."""
    overruling, open_to_it = _orders(filter(is_ruling, events)), _orders(filter(can_be_overruled, events))
    return [*map(order_key, overruling), *map(_ruling_key, open_to_it)]


def _kept(ledger: Ledger, keys: Mapping[str, bytes], places: Places) -> Iterator[tuple[EventBatch, Event]]:
    """Takes orders, each with a key. Gives their events at the positions of that key."""
    wanted: dict[int, list[int]] = defaultdict(list)
    orders = {order for order, key in keys.items() if key in places}
    for number, order in sorted((event_store.order_number(order), order) for order in orders):
        for place in places[keys[order]]:
            wanted[place.position].append(number)
    rows, query = [], "SELECT id, position, first_order, last_order FROM event_batch WHERE position IN %s"
    for positions in chunked(sorted(wanted), POSITIONS_PER_READ):
        for row, position, first, last in ledger.execute_sql(f"{query} AND first_order IS NOT NULL", [positions]):
            if bisect_left(wanted[position], first) < bisect_left(wanted[position], last + 1):
                rows.append(row)
    for batch in event_store.batches(ledger, rows):
        yield from ((batch, event) for event in event_store.unpack(batch.events) if event.order in orders)


def _rulings(events: Iterable[Event]) -> dict[str | None, list[Event]]:
    by_order = defaultdict(list)
    for event in filter(is_ruling, events):
        by_order[event.order].append(event)
    return dict(by_order)


def rule(ledger: Ledger, fresh: list[Event], places: Places) -> tuple[list[Event], list[Revision]]:
    """Takes new events that have an order, and where their `probes` were found.

    Returns them as they count, and what they change in those that are kept.
    """
    new = _rulings(fresh)
    open_to_it = {order: _ruling_key(order) for order in _orders(filter(can_be_overruled, fresh))}
    rulings = _rulings([*(event for _, event in _kept(ledger, open_to_it, places)), *fresh])
    revisions = [
        Revision(batch.id, event_store.lifetime_of(batch), event, after)
        for batch, event in _kept(ledger, {order: order_key(order) for order in new if order is not None}, places)
        if (after := overruled(event, new[event.order])) is not event
    ]
    return [overruled(e, rulings[e.order]) if e.order in rulings else e for e in fresh], revisions


def reconsider(ledger: Ledger, head: Head, gone: list[Event]) -> list[Revision]:
    """What counts again, now that these events are no longer kept."""
    keys = {order: order_key(order) for order in _orders(filter(is_ruling, gone))}
    kept = list(_kept(ledger, keys, look_up(ledger, head, list(keys.values())))) if keys else []
    rulings = _rulings(event for _, event in kept)
    return [
        Revision(batch.id, event_store.lifetime_of(batch), event, after)
        for batch, event in kept
        if (after := overruled(as_sent(event), rulings.get(event.order, ()))) != event
    ]


def revise(ledger: Ledger, revisions: list[Revision]) -> None:
    """Under the ledger's lock. The rows are read again, since they hold other orders too."""
    revised = {revision.after.key: revision.after for revision in revisions}
    for batch in event_store.batches(ledger, {revision.row for revision in revisions}):
        event_store.keep_only(ledger, batch, [revised.get(e.key, e) for e in event_store.unpack(batch.events)])
