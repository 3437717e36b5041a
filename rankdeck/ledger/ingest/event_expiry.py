"""Deletes stored events, with their ids, once they are past their retention."""

from peewee import Expression, fn

from rankdeck.ledger.dedupe import seen_ids
from rankdeck.ledger.dedupe.lsm_runs import ORDER_EVENTS, STREAMED, expired_to
from rankdeck.ledger.ingest import event_packing, expired_sales
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import EventBatch, Head, Job, VoidedBatch
from rankdeck.rules.events import Event
from rankdeck.rules.vocabulary import ORDER

ROWS_PER_PURGE = 200


def expired_until(ledger: Ledger, head: Head) -> dict[tuple[str | None, int], int]:
    """Returns the latest event time among the events whose ids have expired, by topic and lifetime."""
    rows = ledger.execute_sql("SELECT topic, lifetime, until_at FROM topic_expiry") if head.expired_to else ()
    return {(topic, lifetime): until_at for topic, lifetime, until_at in rows}


def _note_expiry(ledger: Ledger, lifetime: int, removing: Expression) -> None:
    """Stores what outlives the events: each topic's latest time, and the sales that have no order."""
    latest: dict[str, int] = {}
    sales, arrivals = list[Event](), list[float]()
    for batch in EventBatch.select(EventBatch.events, EventBatch.applied_at).where(removing).execute(ledger):
        arrivals.append(batch.applied_at)
        if event_packing.holds_columns(batch.events):
            columns = event_packing.unpack_columns(batch.events)
            for topic in set(columns["topic"]):
                latest[topic] = max(latest.get(topic, 0), int(columns["at"][columns["topic"] == topic].max()))
            continue
        for event in event_packing.unpack(batch.events):
            if event.topic and event.at > latest.get(event.topic, 0):
                latest[event.topic] = event.at
            if event.kind == ORDER and lifetime == STREAMED:
                sales.append(event)
    if sales:
        expired_sales.add(ledger, sales, min(arrivals))
    for topic, at in latest.items():
        insert = "INSERT INTO topic_expiry (topic, lifetime, until_at) VALUES %s"
        ledger.defer(f"{insert} ON DUPLICATE KEY UPDATE until_at = GREATEST(until_at, %s)", [(topic, lifetime, at), at])


def _expire_some(ledger: Ledger, head: Head, lifetime: int, before: float, up_to: int) -> int:
    done = expired_to(head, lifetime)
    chosen = EventBatch.import_id.is_null() & EventBatch.first_order.is_null(lifetime == STREAMED)
    chosen &= EventBatch.position.between(done + 1, up_to)
    oldest = EventBatch.select(EventBatch.position, EventBatch.applied_at, EventBatch.event_count).where(chosen)
    remaining, last = ledger.host.limits.events_per_purge, None
    for number, batch in enumerate(oldest.order_by(EventBatch.position).limit(ROWS_PER_PURGE + 1).execute(ledger)):
        if batch.applied_at >= before or remaining <= 0 or number == ROWS_PER_PURGE:
            up_to = batch.position - (batch.position != last)
            break
        last, remaining = batch.position, remaining - batch.event_count
    if up_to <= done:
        return 0
    chosen &= EventBatch.position <= up_to
    events = EventBatch.select(fn.SUM(EventBatch.event_count)).where(chosen).scalar(ledger)
    _note_expiry(ledger, lifetime, chosen)
    seen_ids.expire(ledger, lifetime, up_to, events or 0)
    return EventBatch.delete().where(chosen).execute(ledger)


def purge_step(ledger: Ledger, before: float, orders_before: float | None = None) -> int:
    """Deletes some of the events that were streamed or voided before `before`. Returns the number of batches deleted.

    Batches expire in journal order, so one stamped by a slow clock waits for those before it. Events with an order
    never expire ahead of the others, because their visits may hold the others' marks. Without `orders_before`, they are
    kept.
    """
    with ledger.change() as head:
        gone = _expire_some(ledger, head, STREAMED, before, head.position)
        if orders_before is not None:
            gone += _expire_some(ledger, head, ORDER_EVENTS, orders_before, head.expired_to)
        # It started before the expiry.
        if Job.select().where(Job.kind == "restore", Job.state == "running").exists(ledger):
            return gone
        return gone + VoidedBatch.delete().where(VoidedBatch.voided_at < before).limit(20).execute(ledger)


def reset_future_timestamps(ledger: Ledger) -> None:
    """Resets timestamps written by a clock that was ahead, which would block the purge of all later batches."""
    now = max(ledger.clock(), ledger.mysql_time())
    ahead = EventBatch.import_id.is_null() & (EventBatch.applied_at > now + 3600)
    if EventBatch.select().where(ahead).exists(ledger):
        with ledger.change():
            ledger.defer(EventBatch.update(applied_at=now).where(ahead))
