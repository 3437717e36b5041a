"""The events that the ledger remembers: their ids, for dedupe, and their contents, for look-ups and `void`."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
import zstandard
from peewee import Expression, Field

from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import EventBatch, EventHandled, Head, VoidedBatch
from rankdeck.rules.events import Event, event_key

KEYS_PER_STATEMENT = 4000
EVENTS_PER_ROW = 2500
QUOTED_KEY = re.compile(r"'(.*)' for key")
ESCAPED_BYTE = re.compile(r"\\x([0-9A-F]{2})|.")

_decode = msgspec.msgpack.Decoder(list[Event]).decode


def pack(events: list[Event]) -> bytes:
    return zstandard.compress(msgspec.msgpack.encode(events), 1)


def unpack(packed: bytes) -> list[Event]:
    return _decode(zstandard.decompress(packed))


def _hex_chunks(keys: list[bytes]) -> Iterator[list[str]]:
    """In key order, so that MySQL visits each page once."""
    ordered = sorted(map(bytes.hex, keys))
    for first in range(0, len(ordered), KEYS_PER_STATEMENT):
        yield ordered[first : first + KEYS_PER_STATEMENT]


def _is_among(chunk: list[str]) -> str:
    return "event_key IN (x'" + "',x'".join(chunk) + "')"


def known(ledger: Ledger, keys: list[bytes]) -> set[bytes]:
    queries = (f"SELECT event_key FROM event_handled WHERE {_is_among(chunk)}" for chunk in _hex_chunks(keys))
    return {key for query in queries for (key,) in ledger.execute_sql(query)}


def remember(ledger: Ledger, keys: list[bytes], position: int) -> set[bytes]:
    """Adds distinct keys, and returns those that were there already."""
    seen: set[bytes] = set()
    for chunk in _hex_chunks(keys):
        rows = f"',{position}),(x'".join(chunk)
        added = ledger.execute_sql(f"INSERT IGNORE INTO event_handled VALUES (x'{rows}',{position})").rowcount
        if added < len(chunk):
            skipped = _named_in_warnings(ledger).intersection(chunk) if added else set(chunk)
            if added + len(skipped) < len(chunk):
                earlier = f"SELECT event_key FROM event_handled WHERE {_is_among(chunk)} AND position <> {position}"
                skipped = {key.hex() for (key,) in ledger.execute_sql(earlier)}
            seen.update(map(bytes.fromhex, skipped))
    return seen


def _named_in_warnings(ledger: Ledger) -> set[str]:
    """The keys that the last insert skipped, as far as its warnings tell. Looking them up costs half as much again."""
    quoted = (found[1] for _, _, text in ledger.execute_sql("SHOW WARNINGS") if (found := QUOTED_KEY.search(text)))
    return {
        ESCAPED_BYTE.sub(lambda byte: byte[1] or byte[0].encode().hex(), key).lower().ljust(32, "0") for key in quoted
    }


def forget(ledger: Ledger, events: list[Event]) -> None:
    for chunk in _hex_chunks([event.key for event in events]):
        ledger.execute_sql(f"DELETE FROM event_handled WHERE {_is_among(chunk)}")
    Head.update(remembered=Head.remembered - len(events)).execute(ledger)


def _contents(events: list[Event]) -> dict[str, Any]:
    times = [event.at for event in events]
    return {"event_count": len(events), "first_at": min(times), "last_at": max(times), "events": pack(events)}


def store(ledger: Ledger, position: int, events: list[Event], import_id: int | None) -> None:
    origin = {"position": position, "applied_at": ledger.clock(), "import_id": import_id}
    for first in range(0, len(events), EVENTS_PER_ROW):
        EventBatch.insert(**origin, **_contents(events[first : first + EVENTS_PER_ROW])).execute(ledger)


def keep_only(ledger: Ledger, batch: EventBatch, events: list[Event]) -> None:
    query = EventBatch.update(**_contents(events)) if events else EventBatch.delete()
    query.where(EventBatch.id == batch.id).execute(ledger)


def find(ledger: Ledger, event_id: str) -> tuple[Event, EventBatch] | None:
    key = event_key(event_id)
    batches = EventBatch.select().join(EventHandled, on=EventHandled.position == EventBatch.position)
    candidates = batches.where(EventHandled.event_key == key).execute(ledger)
    return next(((event, batch) for batch in candidates for event in unpack(batch.events) if event.key == key), None)


def oldest(ledger: Ledger) -> float | None:
    """When the oldest remembered event was applied."""
    batch = EventBatch.select(EventBatch.applied_at).order_by(EventBatch.id).first(ledger)
    return batch and batch.applied_at


def some_batches(ledger: Ledger, condition: Expression, order: Field = EventBatch.id) -> list[EventBatch]:
    """The first batches that meet a condition: about a full row's worth of events, so that work on them is brief."""
    sizes = EventBatch.select(EventBatch.id, EventBatch.event_count).where(condition).order_by(order).limit(200)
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
        forget(ledger, [event for batch in batches for event in unpack(batch.events)])
        EventBatch.delete().where(EventBatch.id.in_([batch.id for batch in batches])).execute(ledger)
        return len(batches) + VoidedBatch.delete().where(VoidedBatch.voided_at < before).limit(20).execute(ledger)
