"""The contents of the events that the ledger keeps, for look-ups and `void`."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import msgspec
from peewee import Expression, Field, fn

from rankdeck.ledger import blobs, dedupe
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import EventBatch, VoidedBatch
from rankdeck.rules.events import Event, event_key

FORMAT = 2  # raise it when `Event` changes. Formats 1 and 2 hold the same fields.
EVENTS_PER_ROW = 2500  # an event of several lines counts as so many

_decode = msgspec.msgpack.Decoder(list[Event]).decode


def pack(events: list[Event]) -> bytes:
    return blobs.seal(FORMAT, msgspec.msgpack.encode(events))


def unpack(packed: bytes) -> list[Event]:
    return _decode(blobs.unseal(packed, FORMAT)[1])


def by_rows(events: list[Event]) -> Iterator[list[Event]]:
    """Cuts them into rows' worths."""
    lines_to, first = list(accumulate([len(event.lines) for event in events], initial=0)), 0
    while first < len(events):
        end = max(bisect_right(lines_to, lines_to[first] + EVENTS_PER_ROW) - 1, first + 1)
        yield events[first:end]
        first = end


def _contents(events: list[Event]) -> dict[str, Any]:
    times, lines = [event.at for event in events], sum([len(event.lines) for event in events])
    return {
        "event_count": len(events),
        "first_at": min(times),
        "last_at": max(times),
        "events": pack(events),
        "line_count": lines,
    }


def store(ledger: Ledger, position: int, events: list[Event], import_id: int | None) -> None:
    origin = {"position": position, "applied_at": ledger.clock(), "import_id": import_id}
    for some in by_rows(events):
        ledger.defer(EventBatch.insert(**origin, **_contents(some)))


def keep_only(ledger: Ledger, batch: EventBatch, events: list[Event]) -> None:
    query = EventBatch.update(**_contents(events)) if events else EventBatch.delete()
    query.where(EventBatch.id == batch.id).execute(ledger)


def find(ledger: Ledger, event_id: str) -> tuple[Event, EventBatch] | None:
    key = event_key(event_id)
    candidates = EventBatch.select().where(EventBatch.position == dedupe.position_of(ledger, key)).execute(ledger)
    return next(((event, batch) for batch in candidates for event in unpack(batch.events) if event.key == key), None)


def oldest(ledger: Ledger) -> float | None:
    """When the oldest remembered event was applied."""
    batch = EventBatch.select(EventBatch.applied_at).order_by(EventBatch.id).first(ledger)
    return batch and batch.applied_at


def some_batches(ledger: Ledger, condition: Expression, order: Field = EventBatch.id) -> list[EventBatch]:
    """The first batches that meet a condition: about a full row's worth of events, so that work on them is brief."""
    sizes = (
        EventBatch.select(EventBatch.id, fn.GREATEST(EventBatch.event_count, EventBatch.line_count))
        .where(condition)
        .order_by(order)
        .limit(200)
    )
    ids, room = [], EVENTS_PER_ROW
    for batch_id, size in sizes.tuples().execute(ledger):
        if room > 0:
            ids.append(batch_id)
            room -= size
    return list(EventBatch.select().where(EventBatch.id.in_(ids)).order_by(EventBatch.id).execute(ledger))


def purge_step(ledger: Ledger, before: float) -> int:
    """Forgets some of the events that were streamed or voided before an instant. Returns how many batches went."""
    expired = EventBatch.import_id.is_null() & (EventBatch.applied_at < before)
    with ledger.change():
        batches = some_batches(ledger, expired, EventBatch.applied_at)
        dedupe.forget(ledger, [event for batch in batches for event in unpack(batch.events)])
        EventBatch.delete().where(EventBatch.id.in_([batch.id for batch in batches])).execute(ledger)
        return len(batches) + VoidedBatch.delete().where(VoidedBatch.voided_at < before).limit(20).execute(ledger)
