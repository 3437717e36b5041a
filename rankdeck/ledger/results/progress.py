"""The lock on results, and the loading of orders that were recorded before a shop's first impression or click."""

from collections.abc import Iterator
from contextlib import contextmanager

from rankdeck.ledger.ingest import event_packing, event_store
from rankdeck.ledger.merchandising.experiments import NEVER
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import EventBatch
from rankdeck.ledger.results.tables import ResultProgress
from rankdeck.rules.counting.orders import SAME_ORDER_MICROSECONDS
from rankdeck.rules.results.changes import order_events
from rankdeck.rules.results.credit import OrderEvent

HOUR = 3600 * 10**6
BATCHES_PER_SCAN = 5000
EVENTS_PER_STEP = 20_000
AT_FIRST = 1, NEVER, NEVER, None, 0


@contextmanager
def locked(ledger: Ledger) -> Iterator[ResultProgress]:
    """A transaction in which nobody else changes results. It does not hold up the recording of events."""
    with ledger.writing():
        ledger.defer("INSERT INTO result_progress VALUES %s ON DUPLICATE KEY UPDATE id = id", [AT_FIRST])
        row = ResultProgress.select().first(ledger)
        yield row
        if row.is_dirty():
            ledger.defer(ResultProgress.update(**row.__data__))


def has_work(ledger: Ledger) -> bool:
    query = "SELECT EXISTS (SELECT * FROM result_change) OR EXISTS (SELECT * FROM result_progress WHERE %s)"
    return bool(ledger.execute_sql(query % "wanted_from < loaded_from").fetchone()[0])


def is_loading(progress: ResultProgress) -> bool:
    return progress.wanted_from < progress.loaded_from


def want_orders_from(progress: ResultProgress, at: int) -> None:
    if at < progress.wanted_from:
        progress.wanted_from, progress.before_batch = at - at % HOUR, None


def load_some(ledger: Ledger, progress: ResultProgress) -> list[OrderEvent]:
    """Returns more of the wanted orders' events, the newest first. Whatever changes them later is queued."""
    if not is_loading(progress):
        return []
    if progress.before_batch is None:
        earlier = EventBatch.select(EventBatch.id).where(EventBatch.position < ledger.head().results_from)
        newest = earlier.order_by(EventBatch.position.desc(), EventBatch.id.desc()).limit(1).scalar(ledger)
        progress.before_batch = (newest or 0) + 1
    query = "SELECT id, first_at, last_at, first_order, event_count FROM event_batch WHERE id < %s ORDER BY id DESC"
    rows = ledger.execute_sql(f"{query} LIMIT %s", [progress.before_batch, BATCHES_PER_SCAN]).fetchall()
    ids, room = [], EVENTS_PER_STEP
    for number, first_at, last_at, first_order, size in rows:
        if room <= 0:
            break
        progress.before_batch, margin = number, 0 if first_order is None else SAME_ORDER_MICROSECONDS
        if last_at >= progress.wanted_from - margin and first_at < progress.loaded_from:
            ids.append(number)
            room -= size
    if room > 0 and len(rows) < BATCHES_PER_SCAN:
        progress.loaded_from, progress.before_batch = progress.wanted_from, None
    return [
        each for batch in event_store.batches(ledger, ids) for each in order_events(event_packing.unpack(batch.events))
    ]
