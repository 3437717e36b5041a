"""The list of imports. `recording.record` keeps each one's counters."""

from collections import defaultdict
from datetime import date, datetime

from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import EventBatch, ImportRun


def start(ledger: Ledger, files: list[str], mappings: list[str] | None = None) -> int:
    return ImportRun.insert(files=files, mappings=mappings, started_at=ledger.clock()).execute(ledger)


def finish(ledger: Ledger, import_id: int) -> None:
    ImportRun.update(finished_at=ledger.clock()).where(ImportRun.id == import_id).execute(ledger)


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
