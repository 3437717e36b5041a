"""The list of imports. `recording.record` keeps each one's counters."""

from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import ImportRun


def start(ledger: Ledger, files: list[str]) -> int:
    return ImportRun.insert(files=files, started_at=ledger.clock()).execute(ledger)


def finish(ledger: Ledger, import_id: int) -> None:
    ImportRun.update(finished_at=ledger.clock()).where(ImportRun.id == import_id).execute(ledger)
