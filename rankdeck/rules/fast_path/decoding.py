"""Decodes messages that have only the usual fields."""

from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any

import msgspec

from rankdeck.rules.parsing.values import MAX_EVENT_ID, MAX_LINES, product_id
from rankdeck.rules.reading import MAX_MESSAGE_BYTES, MAX_SLOT

MAX_EXCESS_MISSES = 20  # misses in excess of hits, after which the rest of the messages are not tried
MAX_ITEMS_BYTES = 4000  # which bounds the cache of impressions' items
UNREADABLE = (ValueError, TypeError, KeyError, ArithmeticError, RecursionError)

Short = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Plain(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    eventId: Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_EVENT_ID)] | Short
    eventType: str
    occurredAt: Annotated[int, msgspec.Meta(ge=10**11, lt=10**14)] | str  # milliseconds
    productId: str | Short | None = None
    userId: str | int | None = None
    memberId: str | int | None = None
    orderId: str | int | None = None
    price: Any = None  # which only an order reads
    quantity: int | None = None
    country: str | None = None
    anonymousId: str | None = None
    shelf: str | None = None
    slot: Annotated[int, msgspec.Meta(ge=0, le=MAX_SLOT)] | None = None
    items: msgspec.Raw = msgspec.Raw()  # left unparsed, because a shelf shows many people the same products


class _Item(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    productId: str | Short


_decode_items = msgspec.json.Decoder(Annotated[list[_Item], msgspec.Meta(max_length=MAX_LINES)]).decode
_decode = msgspec.json.Decoder(Plain, float_hook=Decimal).decode
_UNREAD = Plain("", "", "")
PRICES = (type(None), int, Decimal)


def decode_all(messages: Sequence[bytes | None]) -> list[Plain]:
    """Decodes messages, until too many have had another shape."""
    decoded, misses = [], 0
    for message in messages:
        try:
            if len(message) > MAX_MESSAGE_BYTES:  # type: ignore[arg-type]
                raise ValueError
            decoded.append(_decode(message))  # type: ignore[arg-type]
        except UNREADABLE:
            decoded.append(_UNREAD)
            misses += 1
            if 2 * misses > len(decoded) + MAX_EXCESS_MISSES:
                break
    return decoded


@lru_cache(maxsize=5000)
def _packed(items: bytes) -> bytes | None:
    try:
        return msgspec.msgpack.encode([product_id(item.productId) for item in _decode_items(items)])
    except UNREADABLE:
        return None


def shown_in(impression: Plain) -> bytes | None:
    """Returns the value for `EventColumns.shown`, or None if the message needs the full reader."""
    is_usual = impression.productId is None and impression.shelf and len(items := impression.items) <= MAX_ITEMS_BYTES
    return _packed(bytes(items)) if is_usual else None
