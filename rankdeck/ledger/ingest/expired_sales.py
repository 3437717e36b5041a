"""Streamed sales without an orderId, whose events expire within days although they are baskets for a year."""

from collections.abc import Iterator

from rankdeck.ledger.ingest import event_packing, event_store
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import ExpiredSales
from rankdeck.rules.events import Event
from rankdeck.rules.shelves.together import BASKET_DAYS

ROWS_PER_READ = 200


def add(ledger: Ledger, sales: list[Event], applied_at: float) -> None:
    """Stores only what a basket needs of each sale."""
    bare = [Event(sale.key, "", sale.kind, sale.at, sale.hour, sale.lines, sale.user) for sale in sales]
    for some, _ in event_store.by_rows(bare, ledger.host.limits.events_per_row):
        last_at = max(sale.at for sale in some)
        ledger.defer(ExpiredSales.insert(applied_at=applied_at, last_at=last_at, events=event_packing.pack(some)))


def rows(ledger: Ledger, since: int = 0) -> Iterator[tuple[int, list[Event]]]:
    """Yields the id and sales of each row that has any from the microsecond `since` on."""
    query = f"SELECT id, events FROM expired_sales WHERE id > %s AND last_at >= %s ORDER BY id LIMIT {ROWS_PER_READ}"
    after = 0
    while found := ledger.execute_sql(query, [after, since]).fetchall():
        for after, packed in found:
            yield after, event_packing.unpack(packed)


def replace(ledger: Ledger, row_id: int, sales: list[Event]) -> None:
    ledger.defer(ExpiredSales.update(events=event_packing.pack(sales)).where(ExpiredSales.id == row_id))


def purge_step(ledger: Ledger, now: float, orders_before: float | None) -> int:
    """Deletes some rows that are too old to be baskets, or that arrived before `orders_before`."""
    is_old = ExpiredSales.last_at < int((now - BASKET_DAYS * 86400) * 10**6)
    return (
        ExpiredSales.delete().where(is_old | (ExpiredSales.applied_at < (orders_before or 0))).limit(20).execute(ledger)
    )
