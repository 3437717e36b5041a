"""Adjusts a batch to what the ledger already holds of its rows, from a stream or from an earlier release's import."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from rankdeck.ledger.dedupe import seen_ids
from rankdeck.ledger.dedupe.lookup import look_up
from rankdeck.ledger.ingest import event_packing, event_store, orders
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import EventBatch
from rankdeck.rules.counting.orders import SAME_ORDER_MICROSECONDS
from rankdeck.rules.events import Event, event_key
from rankdeck.rules.vocabulary import CANCEL, ORDER
from workers.importing.exports.shopify_orders import ROUTE, STATE_PREFIX
from workers.importing.outcomes import Discount
from workers.importing.rows.batch import Batch
from workers.importing.rows.keys import line_key


def reconciled(ledger: Ledger, batch: Batch) -> Batch:
    """Returns the adjusted batch, without changing `batch`."""
    events = batch.events.copy()
    if batch.former_keys:
        known = seen_ids.known(ledger, [key for _, key in batch.former_keys])
        for place, key in batch.former_keys:
            events[place] = replace(events[place], key=key) if key in known else events[place]
    if batch.shared_ids:
        kept = _products_by_id(ledger, batch.shared_ids)
        events = [_as_line_of(event, kept[event.id]) if event.id in kept else event for event in events]
    if batch.undated_states:
        by_order = kept_by_order(ledger, events)
        events = [_ordered_among_states(event, by_order[event.order]) for event in events]
    late = _late_discounts(ledger, batch.discounts) if batch.discounts else []
    return Batch(events + late, batch.ignored - len(late), batch.rejected)


def kept_by_order(ledger: Ledger, events: Iterable[Event]) -> defaultdict[str | None, list[Event]]:
    """Returns the stored events of these events' orders."""
    found = defaultdict(list)
    for kept in orders.kept_events(ledger, {event.order for event in events if event.order is not None}):
        found[kept.event.order].append(kept.event)
    return found


def _products_by_id(ledger: Ledger, ids: set[str]) -> dict[str, set[str] | None]:
    """Returns the products of each event id that the ledger knows, or None if that event has expired."""
    names = {event_key(name): name for name in ids}
    with ledger.snapshot():
        places = look_up(ledger, ledger.head(), list(names))
        found: dict[str, set[str] | None] = {names[key]: None for key in places}
        positions = list({place.position for some in places.values() for place in some})
        rows = EventBatch.select(EventBatch.id).where(EventBatch.position.in_(positions)).tuples().execute(ledger)
        for batch in event_store.batches(ledger, [row for (row,) in rows]):
            for event in event_packing.unpack(batch.events):
                if event.key in names:
                    found[names[event.key]] = {line[0] for line in event.lines}
    return found


def _as_line_of(event: Event, products: set[str] | None) -> Event:
    """Rekeys a row so that it is a duplicate if the stored event with its id has its product, in any row order."""
    if len(event.lines) != 1:
        return event
    is_kept = products is None or event.lines[0][0] in products
    return replace(event, key=event_key(event.id) if is_kept else line_key(event))


def _units(event: Event) -> int:
    return sum(quantity for _, quantity, _ in event.lines)


def _ordered_among_states(event: Event, kept: list[Event]) -> Event:
    """Orders an exported state among the stored ones. Units and refunds only grow, so they show which is newer."""
    states = [each for each in kept if each.state_at is not None and (each.route or ROUTE).startswith(ROUTE)]
    if event.state_at is None or not states:
        return event
    newest = max(states, key=lambda state: state.state_at or 0)
    above = replace(event, state_at=max(event.state_at, (newest.state_at or 0) + 1))
    is_export = newest.id.startswith(STATE_PREFIX)
    if event.kind == CANCEL:  # unless the webhooks have told of it, and of a payment since
        return event if is_export or any(state.kind == CANCEL for state in states) else above
    if newest.kind == CANCEL:
        return event
    gains = _units(event) - _units(newest), (event.refunded or 0) - (newest.refunded or 0)
    if max(gains) <= 0:
        return event if is_export else replace(event, key=newest.key)
    return above if min(gains) >= 0 else event


def _late_discounts(ledger: Ledger, discounts: list[Discount]) -> list[Event]:
    """Returns refunds for orders that were imported without their discount, whose lines are now duplicates."""
    kept = kept_by_order(ledger, (discount.refund for discount in discounts))
    late = []
    for refund, shares in discounts:
        sales = (event for event in kept[refund.order] if event.kind == ORDER and event.topic is None)
        near = (event for event in sales if abs(event.at - refund.at) <= SAME_ORDER_MICROSECONDS)
        imported = Counter((product, amount) for event in near for product, units, amount in event.lines if units > 0)
        lacking = 0
        for product, whole, share in shares:
            lacking += share if imported[product, whole] > 0 else 0
            imported[product, whole] -= 1
        if lacking:
            late.append(replace(refund, total=lacking))
    return late
