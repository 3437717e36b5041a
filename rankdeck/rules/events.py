"""An event as the ledger keeps it, whichever shape it arrived in."""

from hashlib import blake2b

from msgspec import Struct

AMOUNT_SCALE = 10**4
EVENT_HASHER = blake2b(digest_size=16)

# Product, quantity, and amount in ten-thousandths. A negative quantity marks a refund; the amount is never negative.
Line = tuple[str, int, int]


class Rejected(ValueError):
    """Why a message or row can't be counted. Before any colon, the text is the same for faults of one kind."""


class Event(Struct, array_like=True, gc=False):
    """Stored by position: add fields at the end, with a default."""

    key: bytes  # 16 bytes; of events with one key, only the first counts
    id: str  # empty for an imported row that had none
    kind: int
    at: int  # epoch microseconds
    hour: int  # on the shop's wall clock; see periods.hour_number
    lines: tuple[Line, ...]  # a cancel's name the products that it is for, with zeros; none means the whole order
    user: str | None = None
    order: str | None = None
    unpriced: bool = False
    topic: str | None = None
    partition: int | None = None
    offset: int | None = None
    continues: bool = False  # it came in one message with the event before it, and the two have one outcome
    state_at: int | None = None  # an order or cancel that is its order's whole state as of then: only the newest counts
    standing: tuple[Line, ...] | None = None  # the ledger's note of the lines that still count, where some don't


def event_key(event_id: str) -> bytes:
    hasher = EVENT_HASHER.copy()  # twice as fast as making one
    hasher.update(event_id.encode())
    return hasher.digest()
