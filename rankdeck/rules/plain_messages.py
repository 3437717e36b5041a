"""A short way through the commonest messages: flat views, likes and carts with the usual fields and no others.

It gives what `EventReader.read` would, or nothing, and then that decides.
"""

from collections.abc import Sequence
from typing import Annotated

import msgspec

from rankdeck.rules.events import Event, event_key
from rankdeck.rules.reading import CLOCK_TOLERANCE, MAX_MESSAGE_BYTES, MINUTE, YEAR_2000, EventReader
from rankdeck.rules.values import MAX_EVENT_ID, MAX_PRODUCT_ID, instant
from rankdeck.rules.vocabulary import CART, VIEW

PATIENCE = 20  # misses beyond the hits, after which the rest are not tried


class _Plain(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    eventId: str | int
    eventType: str
    productId: str | int
    occurredAt: Annotated[int, msgspec.Meta(ge=10**11, lt=10**14)] | str  # milliseconds
    userId: str | int | None = None
    memberId: str | int | None = None
    price: int | float | None = None  # these kinds pass them over
    quantity: int | None = None


_decode = msgspec.json.Decoder(_Plain).decode


def read_plain(
    reader: EventReader, messages: Sequence[bytes | None], now: float, origin: tuple[str, int], offsets: Sequence[int]
) -> list[Event | None]:
    """An event, with its place in Kafka, for each message that is plain."""
    events: list[Event | None] = []
    (topic, partition), kinds, hours, misses = origin, reader.kinds_as_spelled, reader.hours_by_minute, 0
    earliest, latest = max(reader.since, YEAR_2000), min(reader.until - 1, (now + CLOCK_TOLERANCE) * 10**6)
    for message, offset in zip([] if reader.renames else messages, offsets, strict=False):
        try:
            plain = _decode(message)  # type: ignore[arg-type]
            kind, at, product = kinds[plain.eventType], plain.occurredAt, plain.productId
            event_id = str(plain.eventId)
            at = at * 1000 if type(at) is int else instant(at, reader.zone)
            product = product.strip() if type(product) is str else str(product)
            user = plain.memberId if plain.userId is None else plain.userId
            user = None if user is None else str(user) or None
        except (ValueError, TypeError, KeyError):
            pass
        else:
            if (
                VIEW <= kind <= CART
                and earliest <= at <= latest
                and 0 < len(event_id) <= MAX_EVENT_ID
                and 0 < len(product) <= MAX_PRODUCT_ID
                and len(message) <= MAX_MESSAGE_BYTES  # type: ignore[arg-type]
            ):
                hour = hours.get(at // MINUTE) or reader.hour_of(at // MINUTE)
                key, lines = event_key(event_id), ((product, 1, 0),)
                events.append(Event(key, event_id, kind, at, hour, lines, user, None, False, topic, partition, offset))
                continue
        events.append(None)
        misses += 1
        if 2 * misses > len(events) + PATIENCE:
            break
    return events + [None] * (len(messages) - len(events))
