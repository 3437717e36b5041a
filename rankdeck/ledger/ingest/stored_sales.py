"""Reads the stored sales, for working out what is bought together."""

from collections.abc import Iterator

from rankdeck.ledger.ingest import event_packing, expired_sales
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import EventBatch
from rankdeck.rules.events import Event
from rankdeck.rules.vocabulary import ORDER

ROWS_PER_READ = 200


class SalesScan:
    """One pass over the stored events that may be sales. Read it within a snapshot.

    Rows of events without an order are mostly views, and never gain an event. So a scan notes up to which id they held
    no sale, for streamed and for imported rows, and the next one skips those.
    """

    def __init__(self, ledger: Ledger, since: int, no_sales_to: tuple[int, int] = (0, 0), as_of: float = 0) -> None:
        """`no_sales_to` was noted at the time `as_of`. A row that was applied later has an id that a backup reused."""
        self.ledger, self.no_sales_to, self.progress = ledger, list(no_sales_to), 0.0
        self._wanted = since, *no_sales_to, EventBatch.applied_at.db_value(as_of)

    def __iter__(self) -> Iterator[list[Event]]:
        yield from (sales for _, sales in expired_sales.rows(self.ledger, self._wanted[0]))
        query = (
            "SELECT id, first_order IS NULL, import_id IS NOT NULL, events FROM event_batch WHERE id > %s"
            " AND last_at >= %s AND (first_order IS NOT NULL OR id > IF(import_id IS NULL, %s, %s) OR applied_at > %s)"
            f" ORDER BY id LIMIT {ROWS_PER_READ}"
        )
        ((first, last),) = self.ledger.execute_sql("SELECT MIN(id), MAX(id) FROM event_batch")
        after, has_sales = 0, [False, False]
        while rows := self.ledger.execute_sql(query, [after, *self._wanted]).fetchall():
            for after, is_plain, is_imported, packed in rows:
                events = [] if event_packing.holds_columns(packed) else event_packing.unpack(packed)
                sales = [event for event in events if event.kind == ORDER]
                if is_plain and not has_sales[is_imported]:
                    has_sales[is_imported] = bool(sales)
                    noted = self.no_sales_to[is_imported]
                    self.no_sales_to[is_imported] = min(noted, after - 1) if sales else max(noted, after)
                yield sales
            self.progress = (after - first + 1) / (last - first + 1)
