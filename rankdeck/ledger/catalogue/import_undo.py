"""Undoes an import's changes to the catalogue, and redoes them. Both can be run again after a crash."""

from collections.abc import Callable

from peewee import Expression

from rankdeck.ledger.catalogue import product_store, product_writes, undo_log
from rankdeck.ledger.catalogue.undo_log import Edit, Origin
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import CatalogueChange
from rankdeck.ledger.ops import imports
from rankdeck.rules.catalogue.products import Product, patched

Heartbeat = Callable[[], object]  # called in each transaction, and may abort it by raising


def void(
    ledger: Ledger, import_id: int, job_id: int, actor: str, dry_run: bool = False, heartbeat: Heartbeat = int
) -> int:
    """Reverts each field that has not changed since the import. Returns the number of products changed."""
    not_voided = (CatalogueChange.import_id == import_id) & CatalogueChange.voided_by.is_null()
    if dry_run:
        return len(
            {key for row in _newest_first(ledger, not_voided) for key in _reversal(ledger, _edits(ledger, row))[1]}
        )
    for row in _newest_first(ledger, not_voided):
        with ledger.change():
            heartbeat()
            # Edits that a later import overwrote stay in the log, for a second void after that import is voided.
            _, left = _reverse(ledger, row, actor, Origin(import_id, job_id))
            if left:
                ledger.defer(CatalogueChange.update(body=undo_log.pack(left)).where(CatalogueChange.id == row))
            else:
                ledger.defer(CatalogueChange.delete().where(CatalogueChange.id == row))
    imports.mark_sync(ledger, import_id, stands=False)
    done = _newest_first(ledger, CatalogueChange.voided_by == job_id)
    return len({edit.id for row in done for edit in _edits(ledger, row)})


def restore(ledger: Ledger, import_id: int, void_id: int, actor: str, heartbeat: Heartbeat = int) -> int:
    """Reverts a void in the same way. Returns the number of products changed."""
    products = 0
    for row in _newest_first(ledger, CatalogueChange.voided_by == void_id):
        with ledger.change():
            heartbeat()
            products += _reverse(ledger, row, actor, Origin(import_id))[0]
            ledger.defer(CatalogueChange.delete().where(CatalogueChange.id == row))
    imports.mark_sync(ledger, import_id, stands=True)
    return products


def _newest_first(ledger: Ledger, which: Expression) -> list[int]:
    query = CatalogueChange.select(CatalogueChange.id).where(which).order_by(CatalogueChange.id.desc())
    return [row for (row,) in query.tuples().execute(ledger)]


def _edits(ledger: Ledger, row: int) -> list[Edit]:
    body = CatalogueChange.select(CatalogueChange.body).where(CatalogueChange.id == row).scalar(ledger)
    return undo_log.unpack(body) if body else []


def _reverse(ledger: Ledger, row: int, actor: str, origin: Origin) -> tuple[int, list[Edit]]:
    before, after, left = _reversal(ledger, _edits(ledger, row))
    product_writes.write(ledger, before, after, actor, origin)
    return len(after), left


def _reversal(ledger: Ledger, edits: list[Edit]) -> tuple[dict[str, Product], dict[str, Product | None], list[Edit]]:
    """Returns the current entries, the new values of those that change, and the edits that can't be undone."""
    now = product_writes.own_entries(ledger, [edit.id for edit in edits])
    results = {edit.id: edit.undone(now.get(edit.id)) for edit in reversed(edits)}
    after = {key: entry for key, (entry, _) in results.items()}
    wanted = {key: entry.parent_id if entry else None for key, entry in after.items()}
    # A former parent may since have become a variant. The product then keeps the parent that it has.
    while faults := product_store.faults_in(ledger, wanted)[0]:
        for key in faults:
            del wanted[key]
            after[key] = patched(after[key] or Product(key), {"parent_id": now.get(key, Product(key)).parent_id})
    left = [edit for _, edit in reversed(results.values()) if edit]
    return now, {key: entry for key, entry in after.items() if entry != now.get(key)}, left
