"""A short way through the commonest messages: flat views, likes, carts and orders with only the usual fields.

It gives what `EventReader.read` would, or nothing, and then that decides.
"""

from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Any

import msgspec

from rankdeck.rules.events import EVENT_HASHER, Event
from rankdeck.rules.reading import CLOCK_TOLERANCE, MAX_MESSAGE_BYTES, MINUTE, YEAR_2000, EventReader
from rankdeck.rules.values import MAX_EVENT_ID, MAX_PRODUCT_ID, instant, sale
from rankdeck.rules.vocabulary import ORDER, VIEW

PATIENCE = 20  # misses beyond the hits, after which the rest are not tried

_Short = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class _Plain(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    eventId: Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_EVENT_ID)] | _Short
    eventType: str
    productId: str | int
    occurredAt: Annotated[int, msgspec.Meta(ge=10**11, lt=10**14)] | str  # milliseconds
    userId: str | int | None = None
    memberId: str | int | None = None
    orderId: str | int | None = None
    price: Any = None  # which only an order reads
    quantity: int | None = None


_decode = msgspec.json.Decoder(_Plain, float_hook=Decimal).decode


def read_plain(
    reader: EventReader, messages: Sequence[bytes | None], now: float, origin: tuple[str, int], offsets: Sequence[int]
) -> list[Event | None]:
    """An event, with its place in Kafka, for each message that is plain."""
    events: list[Event | None] = []
    (topic, partition), kinds, hours, misses = origin, reader.kinds_as_spelled, reader.hours_by_minute, 0
    earliest, latest = max(reader.since, YEAR_2000), min(reader.until - 1, int((now + CLOCK_TOLERANCE) * 10**6))
    new_hasher, minute, hour = EVENT_HASHER.copy, 0, 0
    for message, offset in zip([] if reader.renames else messages, offsets, strict=False):
        try:
            plain = _decode(message)  # type: ignore[arg-type]
            kind, at, product, price = (
                kinds[plain.eventType],
                plain.occurredAt,
                f"{plain.productId}".strip(),
                plain.price,
            )
            at = at * 1000 if type(at) is int else instant(at, reader.zone)
            line, unpriced = (product, 1, 0), False
            if kind == ORDER:
                line, unpriced = sale({"productId": product, "quantity": plain.quantity, "price": price}, False)
        except (ValueError, TypeError, KeyError, ArithmeticError, RecursionError):
            pass
        else:
            if (
                VIEW <= kind <= ORDER
                and earliest <= at <= latest
                and 0 < len(product) <= MAX_PRODUCT_ID
                and len(message) <= MAX_MESSAGE_BYTES  # type: ignore[arg-type]
                and (price is None or type(price) in (int, Decimal))
            ):
                if at // MINUTE != minute:
                    minute = at // MINUTE
                    hour = hours.get(minute) or reader.hour_of(minute)
                user = plain.memberId if plain.userId is None else plain.userId
                user = None if user is None else f"{user}" or None
                order = None if plain.orderId is None else f"{plain.orderId}" or None
                hasher, name = new_hasher(), f"{plain.eventId}"
                hasher.update(name.encode())
                key = hasher.digest()
                events.append(
                    Event(key, name, kind, at, hour, (line,), user, order, unpriced, topic, partition, offset)
                )
                continue
        events.append(None)
        misses += 1
        if 2 * misses > len(events) + PATIENCE:
            break
    return events + [None] * (len(messages) - len(events))
