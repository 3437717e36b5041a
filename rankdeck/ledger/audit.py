"""Who changed what, and what it was before."""

from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import AuditEntry


def note(ledger: Ledger, actor: str, action: str, target: str, before: object = None, after: object = None) -> None:
    """Call inside the transaction that makes the change."""
    AuditEntry.insert(
        changed_at=ledger.clock(), changed_by=actor, action=action, target=target, old_value=before, new_value=after
    ).execute(ledger)
