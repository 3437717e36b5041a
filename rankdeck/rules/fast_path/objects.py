"""Turns other decoded messages, such as orders and clicks, into events."""

from decimal import Decimal
from functools import lru_cache

from rankdeck.rules.counting.event_columns import lines_shown
from rankdeck.rules.events import EVENT_HASHER, Event
from rankdeck.rules.fast_path.decoding import PRICES, UNREADABLE, Plain, shown_in
from rankdeck.rules.parsing.countries import country_code
from rankdeck.rules.parsing.values import instant, product_id, sale
from rankdeck.rules.reading import MINUTE, EventReader, second_id
from rankdeck.rules.vocabulary import CLICK, IMPRESSION, ORDER, SHELF_KINDS, VIEW, route_of


@lru_cache(maxsize=10_000)
def _sold(quantity: int | None, price: int | Decimal | None) -> tuple[int, int, bool]:
    """Returns the units, the amount, and whether the price is missing."""
    (_, units, amount), unpriced = sale({"productId": "any", "quantity": quantity, "price": price}, False)
    return units, amount, unpriced


def as_events(
    reader: EventReader, messages: list[tuple[Plain, int]], times: range, origin: tuple[str, int]
) -> list[Event | None]:
    """Returns an event for each decoded message and its offset, or None."""
    events: list[Event | None] = []
    (topic, partition), hours, earliest, latest = origin, reader.hours_by_minute, times.start, times.stop - 1
    kinds = {
        name: kind for name, kind in reader.kinds_as_spelled.items() if VIEW <= kind <= ORDER or kind in SHELF_KINDS
    }
    routes = {spelling: route_of("", spelling) for spelling, kind in kinds.items() if kind == ORDER}
    new_hasher, first, last, hour = EVENT_HASHER.copy, 0, -1, 0  # times from `first` to `last` are valid, and in `hour`
    for plain, offset in messages:
        try:
            kind, at, product = kinds[plain.eventType], plain.occurredAt, plain.productId
            at = at * 1000 if type(at) is int else instant(at, reader.zone)
            if not first <= at <= last:
                if not earliest <= at <= latest:
                    raise ValueError
                minute = at // MINUTE
                hour = hours.get(minute) or reader.hour_of(minute)
                first, last = max(minute * MINUTE, earliest), min((minute + 1) * MINUTE - 1, latest)
            if type(plain.price) not in PRICES:
                raise ValueError
            if plain.items:
                if kind != IMPRESSION or not (shown := shown_in(plain)):
                    raise ValueError
                lines, unpriced = lines_shown(shown), False
            else:
                product = f"{product}" if type(product) is int else product_id(product)
                if kind < ORDER or (kind > ORDER and plain.shelf):
                    lines, unpriced = ((product, 1, 0),), False
                elif kind == ORDER:
                    units, amount, unpriced = _sold(plain.quantity, plain.price)
                    lines = ((product, units, amount),)
                else:
                    raise ValueError
        except UNREADABLE:
            events.append(None)
        else:
            user = plain.memberId if plain.userId is None else plain.userId
            user = None if user is None else f"{user}" or None
            hasher, name = new_hasher(), f"{plain.eventId}"
            hasher.update(name.encode())
            event = Event(hasher.digest(), name, kind, at, hour, lines, user, None, unpriced, topic, partition, offset)
            if plain.anonymousId:
                event.user = user or plain.anonymousId
                event.anonymous = second_id(event, plain.anonymousId)
            if plain.country:
                event.country = country_code(plain.country)
            if kind > ORDER:
                event.shelf = plain.shelf.strip()  # type: ignore[union-attr]
                event.slot = plain.slot if kind == CLICK else None
            elif plain.orderId is not None and (order := f"{plain.orderId}"):
                event.order = order
                if kind == ORDER:
                    event.route = routes[plain.eventType]  # so that a sale sent as two types counts once
            events.append(event)
    return events
