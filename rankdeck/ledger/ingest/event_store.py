"""Stores the events themselves, for lookups and `void`."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, pairwise
from typing import Any
from zlib import crc32

import numpy as np
from peewee import Expression, Field, chunked, fn

from rankdeck.ledger.dedupe import seen_ids
from rankdeck.ledger.dedupe.lsm_runs import IMPORTED, ORDER_EVENTS, STREAMED
from rankdeck.ledger.ingest.event_packing import pack, pack_columns, unpack
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import EventBatch
from rankdeck.rules.counting.arrays import column
from rankdeck.rules.counting.event_columns import EventColumns, lines_shown
from rankdeck.rules.events import Event, event_key
from rankdeck.runtime.limits import Limits

ROWS_PER_READ = 20
SHOWN_PER_LINE = 4  # an impression's lines are never counted, so a row can hold more of them


def _line_counts(events: list[Event]) -> list[int]:
    return [len(event.lines) or 1 for event in events]


def by_rows(events: list[Event], limit: int) -> Iterator[tuple[list[Event], int]]:
    """Splits events into rows of up to `limit` lines, and yields each with its number of lines.

    It is lazy, so that a row is packed while still in the CPU cache.
    """
    first, tried = 0, limit
    while some := events[first : first + tried]:
        if sum(lines := _line_counts(some)) > limit:
            some = some[: max(bisect_right(list(accumulate(lines)), limit), 1)]
        yield some, sum(lines[: len(some)])
        first += len(some)
        tried = min(len(some) * 5 // 4 + 16, limit)  # events with many lines would be looked at many times over


def lifetimes(import_id: int | None) -> tuple[int, int]:
    """Returns the lifetimes of events without an order, and with one."""
    return (STREAMED, ORDER_EVENTS) if import_id is None else (IMPORTED, IMPORTED)


def lifetime_of(batch: EventBatch) -> int:
    return IMPORTED if batch.import_id is not None else STREAMED if batch.first_order is None else ORDER_EVENTS


def order_number(order: str | None) -> int:
    """Returns the sort key of events with an order, which are stored in rows of their own."""
    return crc32((order or "").encode())


def _contents(events: list[Event], lines: int) -> dict[str, Any]:
    times = [event.at for event in events]
    return {
        "event_count": len(events),
        "first_at": min(times),
        "last_at": max(times),
        "events": pack(events),
        "line_count": lines,
    }


def rows_of(
    plain: list[Event], ordered: list[Event], limits: Limits, on_shelves: list[Event] | None = None
) -> list[dict[str, Any]]:
    ordered = sorted(ordered, key=lambda event: order_number(event.order))
    unordered = chain(by_rows(plain, limit := limits.events_per_row), by_rows(on_shelves or [], SHOWN_PER_LINE * limit))
    return [_contents(*row) for row in unordered] + [
        _contents(some, lines)
        | {"first_order": order_number(some[0].order), "last_order": order_number(some[-1].order)}
        for some, lines in by_rows(ordered, limits.order_events_per_row)
    ]


def _by_lines(columns: EventColumns, lines: np.ndarray, limit: int) -> Iterator[dict[str, Any]]:
    firsts = np.flatnonzero(np.diff((lines.cumsum() - 1) // limit, prepend=-1))
    for first, end in pairwise([*firsts.tolist(), len(columns)]):
        part = columns[first:end]
        yield {
            "event_count": len(part),
            "first_at": int(part.at.min()),
            "last_at": int(part.at.max()),
            "events": pack_columns(part),
            "line_count": int(lines[first:end].sum()),
        }


def rows_of_columns(plain: EventColumns, impressions: EventColumns, limits: Limits) -> list[dict[str, Any]]:
    shown = column(map(len, map(lines_shown, impressions.shown)), len(impressions)).clip(1)
    return [
        *_by_lines(plain, np.ones(len(plain), np.int64), limits.events_per_row),
        *_by_lines(impressions, shown, SHOWN_PER_LINE * limits.events_per_row),
    ]


def insert(
    ledger: Ledger, position: int, rows: list[dict[str, Any]], import_id: int | None, applied_at: float | None = None
) -> None:
    stamp = EventBatch.applied_at.db_value(applied_at or ledger.clock())
    for row in rows:
        columns = ", ".join(["position", "applied_at", "import_id", *row])
        ledger.defer(f"INSERT INTO event_batch ({columns}) VALUES %s", [(position, stamp, import_id, *row.values())])


def keep_only(ledger: Ledger, batch: EventBatch, events: list[Event]) -> None:
    query = EventBatch.update(**_contents(events, sum(_line_counts(events)))) if events else EventBatch.delete()
    ledger.defer(query.where(EventBatch.id == batch.id))


def find(ledger: Ledger, event_id: str) -> tuple[Event, EventBatch] | None:
    key = event_key(event_id)
    candidates = EventBatch.select().where(EventBatch.position.in_(seen_ids.positions_of(ledger, key))).execute(ledger)
    return next(((event, batch) for batch in candidates for event in unpack(batch.events) if event.key == key), None)


def oldest(ledger: Ledger) -> float | None:
    """Returns when the oldest stored event was applied."""
    batch = EventBatch.select(EventBatch.applied_at).order_by(EventBatch.position).first(ledger)
    return batch and batch.applied_at


def batches(ledger: Ledger, ids: Iterable[int]) -> Iterator[EventBatch]:
    """Yields the batches with these ids, reading a few at a time."""
    for some in chunked(sorted(ids), ROWS_PER_READ):
        yield from EventBatch.select().where(EventBatch.id.in_(some)).order_by(EventBatch.id).execute(ledger)


def some_batches(ledger: Ledger, condition: Expression, order: Field = EventBatch.id) -> list[EventBatch]:
    """Returns the first batches that meet a condition, up to about one full row of events, so that a step is short."""
    sizes = (
        EventBatch.select(EventBatch.id, fn.GREATEST(EventBatch.event_count, EventBatch.line_count))
        .where(condition)
        .order_by(order)
        .limit(200)
    )
    ids, remaining = [], ledger.host.limits.events_per_row
    for batch_id, size in sizes.tuples().execute(ledger):
        if remaining > 0:
            ids.append(batch_id)
            remaining -= size
    return list(EventBatch.select().where(EventBatch.id.in_(ids)).order_by(EventBatch.id).execute(ledger))
