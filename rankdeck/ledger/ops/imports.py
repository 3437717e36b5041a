"""The list of imports. `recording.record` updates each one's counters."""

from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import Head, ImportRun

EVENTS, PRODUCTS = "events", "products"


def start(ledger: Ledger, files: list[str], kind: str = EVENTS, sync: bool = False) -> int:
    return ImportRun.insert(files=files, kind=kind, sync_stands=sync or None, started_at=ledger.clock()).execute(ledger)


def finish(ledger: Ledger, import_id: int, **counters: int) -> None:
    ImportRun.update(finished_at=ledger.clock(), **counters).where(ImportRun.id == import_id).execute(ledger)


def mark_sync(ledger: Ledger, import_id: int, stands: bool) -> None:
    """Marks an import with `--sync` as in effect or voided. The catalogue counts as synced while any is in effect."""
    is_this_sync = (ImportRun.id == import_id) & ImportRun.sync_stands.is_null(False)
    with ledger.change() as head:
        if ImportRun.select().where(is_this_sync).exists(ledger):
            ledger.defer(ImportRun.update(sync_stands=stands).where(is_this_sync))
            head.catalogue_synced = ImportRun.select().where(ImportRun.sync_stands).exists(ledger)
            ledger.defer(Head.update(catalogue_synced=head.catalogue_synced))
