"""The list of imports. `recording.record` keeps each one's counters."""

from collections import defaultdict
from datetime import date, datetime

from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import EventBatch, Head, ImportRun

EVENTS, PRODUCTS = "events", "products"


def start(ledger: Ledger, files: list[str], kind: str = EVENTS, sync: bool = False) -> int:
    return ImportRun.insert(files=files, kind=kind, sync_stands=sync or None, started_at=ledger.clock()).execute(ledger)


def finish(ledger: Ledger, import_id: int, **counters: int) -> None:
    ImportRun.update(finished_at=ledger.clock(), **counters).where(ImportRun.id == import_id).execute(ledger)


def mark_sync(ledger: Ledger, import_id: int, stands: bool) -> None:
    """If the import was a sync. The catalogue counts as synced while any sync stands."""
    is_this_sync = (ImportRun.id == import_id) & ImportRun.sync_stands.is_null(False)
    with ledger.change() as head:
        if ImportRun.select().where(is_this_sync).exists(ledger):
            ledger.defer(ImportRun.update(sync_stands=stands).where(is_this_sync))
            head.catalogue_synced = ImportRun.select().where(ImportRun.sync_stands).exists(ledger)
            ledger.defer(Head.update(catalogue_synced=head.catalogue_synced))


def covering(ledger: Ledger, start: datetime, end: datetime) -> list[tuple[ImportRun, set[tuple[date, date]]]]:
    """The imports that still have events near a time, newest first, with the days that each of their batches spans."""
    first, last = (int(moment.timestamp() * 10**6) for moment in (start, end))
    near = EventBatch.import_id.is_null(False) & (EventBatch.last_at >= first) & (EventBatch.first_at < last)
    batches = EventBatch.select(EventBatch.import_id, EventBatch.first_at, EventBatch.last_at).where(near)
    spans = defaultdict(set)
    for import_id, *instants in batches.tuples().execute(ledger):
        first_day, last_day = (datetime.fromtimestamp(at // 10**6, ledger.zone).date() for at in instants)
        spans[import_id].add((first_day, last_day))
    runs = ImportRun.select().where(ImportRun.id.in_(list(spans))).order_by(ImportRun.id.desc())
    return [(run, spans[run.id]) for run in runs.execute(ledger)]
