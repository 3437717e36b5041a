"""The audit trail: who changed what, and what it was before."""

from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import AuditEntry

KEEP_DAYS = 400
KEEP_BYTES = 128 << 20
ROW_BYTES = 200
DELETED_PER_STEP = 200
CATALOGUE_CHANGE = "update-products"
SIZE_SQL = f"{ROW_BYTES} + COALESCE(LENGTH(old_value), 0) + COALESCE(LENGTH(new_value), 0)"


def note(ledger: Ledger, actor: str, action: str, target: str, before: object = None, after: object = None) -> None:
    """Adds an audit entry. Call it inside the transaction that makes the change."""
    values = [AuditEntry.old_value.db_value(value) for value in (before, after)]
    ledger.defer(
        "INSERT INTO audit_entry (changed_at, changed_by, action, target, old_value, new_value, bytes)"
        f" VALUES (%s, %s, %s, %s, %s, %s, {SIZE_SQL})",
        [AuditEntry.changed_at.db_value(ledger.clock()), actor, action, target, *values],
    )


def purge_step(ledger: Ledger, now: float) -> int:
    """Deletes some entries that are past the retention limits, and returns how many.

    Over the size limit, catalogue changes go first: one import can outweigh years of operators' changes.
    """
    last_old = ledger.head().last_old_audit
    with ledger.without_timeout():
        beyond = ledger.execute_sql(
            "SELECT id FROM (SELECT id, changed_at, SUM(bytes) OVER (ORDER BY action = %s, id DESC) AS with_newer"
            " FROM audit_entry WHERE id > %s) entries WHERE changed_at < %s OR with_newer > %s LIMIT %s",
            [
                CATALOGUE_CHANGE,
                last_old,
                AuditEntry.changed_at.db_value(now - KEEP_DAYS * 86400),
                KEEP_BYTES,
                DELETED_PER_STEP,
            ],
        )
    ids = [entry_id for (entry_id,) in beyond]
    return AuditEntry.delete().where(AuditEntry.id.in_(ids)).execute(ledger) if ids else 0


def apply_limits_to_old_step(ledger: Ledger) -> int:
    """Applies the retention limits to a batch of schema 1's entries, the newest first. Returns how many."""
    with ledger.change() as head:
        start = max(head.last_old_audit - DELETED_PER_STEP, 0)
        ledger.defer(
            f"UPDATE audit_entry SET bytes = {SIZE_SQL} WHERE id > %s AND id <= %s", [start, head.last_old_audit]
        )
        ledger.defer("UPDATE rankdeck_ledger SET last_old_audit = %s", [start])
        return head.last_old_audit - start
