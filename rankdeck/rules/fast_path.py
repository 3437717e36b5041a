"""A fast path for the commonest messages: flat views, likes, carts and orders with only the usual fields.

It returns what `EventReader.read` would, or None, in which case the caller falls back to that method.
"""

from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any

import msgspec

from rankdeck.rules.events import EVENT_HASHER, Event
from rankdeck.rules.parsing.values import MAX_EVENT_ID, instant, product_id, sale
from rankdeck.rules.reading import CLOCK_TOLERANCE, MAX_MESSAGE_BYTES, MINUTE, YEAR_2000, EventReader
from rankdeck.rules.vocabulary import ORDER, VIEW, route_of

MAX_EXCESS_MISSES = 20  # misses in excess of hits, after which the rest of the batch is not tried

_Short = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class _Plain(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    eventId: Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_EVENT_ID)] | _Short
    eventType: str
    productId: str | _Short
    occurredAt: Annotated[int, msgspec.Meta(ge=10**11, lt=10**14)] | str  # milliseconds
    userId: str | int | None = None
    memberId: str | int | None = None
    orderId: str | int | None = None
    price: Any = None  # which only an order reads
    quantity: int | None = None


_decode = msgspec.json.Decoder(_Plain, float_hook=Decimal).decode


@lru_cache(maxsize=10_000)
def _sold(quantity: int | None, price: int | Decimal | None) -> tuple[int, int, bool]:
    """Returns the units, the amount, and whether the price is missing."""
    (_, units, amount), unpriced = sale({"productId": "any", "quantity": quantity, "price": price}, False)
    return units, amount, unpriced


def read_fast_path(
    reader: EventReader, messages: Sequence[bytes | None], now: float, origin: tuple[str, int], offsets: Sequence[int]
) -> list[Event | None]:
    """Returns an event with its Kafka position for each plain message, else None. This loop limits throughput."""
    events: list[Event | None] = []
    (topic, partition), hours, misses = origin, reader.hours_by_minute, 0
    kinds = {spelling: kind for spelling, kind in reader.kinds_as_spelled.items() if VIEW <= kind <= ORDER}
    routes = {spelling: route_of("", spelling) for spelling, kind in kinds.items() if kind == ORDER}
    earliest, latest = max(reader.since, YEAR_2000), min(reader.until - 1, int((now + CLOCK_TOLERANCE) * 10**6))
    new_hasher, first, last, hour = EVENT_HASHER.copy, 0, -1, 0  # times from `first` to `last` are valid, and in `hour`
    for message, offset in zip([] if reader.renames else messages, offsets, strict=False):
        try:
            if len(message) > MAX_MESSAGE_BYTES:  # type: ignore[arg-type]
                raise ValueError
            plain = _decode(message)  # type: ignore[arg-type]
            kind, at, product = kinds[plain.eventType], plain.occurredAt, plain.productId
            at = at * 1000 if type(at) is int else instant(at, reader.zone)
            if not first <= at <= last:
                if not earliest <= at <= latest:
                    raise ValueError
                minute = at // MINUTE
                hour = hours.get(minute) or reader.hour_of(minute)
                first, last = max(minute * MINUTE, earliest), min((minute + 1) * MINUTE - 1, latest)
            product = f"{product}" if type(product) is int else product_id(product)
            if plain.price is not None and type(plain.price) not in (int, Decimal):
                raise ValueError
            if kind == ORDER:
                units, amount, unpriced = _sold(plain.quantity, plain.price)
                lines = ((product, units, amount),)
            else:
                lines, unpriced = ((product, 1, 0),), False
        except (ValueError, TypeError, KeyError, ArithmeticError, RecursionError):
            events.append(None)
            misses += 1
            if 2 * misses > len(events) + MAX_EXCESS_MISSES:
                break
        else:
            user = plain.memberId if plain.userId is None else plain.userId
            user = None if user is None else f"{user}" or None
            hasher, name = new_hasher(), f"{plain.eventId}"
            hasher.update(name.encode())
            event = Event(hasher.digest(), name, kind, at, hour, lines, user, None, unpriced, topic, partition, offset)
            if plain.orderId is not None and (order := f"{plain.orderId}"):
                event.order = order
                if kind == ORDER:
                    event.route = routes[plain.eventType]  # so that a sale sent as two types counts once
            events.append(event)
    return events + [None] * (len(messages) - len(events))
