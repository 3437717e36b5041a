"""Looks up the parent products under which an event's person is counted.

Each stored event records its parents, so it can be taken back exactly even while a recount is running.
"""

from collections.abc import Iterable

from peewee import chunked

from rankdeck.ledger.dedupe import seen_ids
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import Head
from rankdeck.ledger.mysql.stamps import StampedCache, new_stamp
from rankdeck.ledger.ops import jobs
from rankdeck.rules.events import Event

RECOUNT = "recount-people"
MAX_CACHED = 1_000_000
PRODUCTS_PER_STATEMENT = 2000

EventParents = dict[str, str] | None

_cache = StampedCache[dict[str, EventParents]](lambda _: {})  # filled as products are seen


def note_change(ledger: Ledger) -> None:
    """Invalidates cached parents and queues a recount. Call it in the transaction that changes a product's parent."""
    head = ledger.locked_head
    head.parents_stamp = new_stamp(ledger)
    ledger.defer(Head.update(parents_stamp=head.parents_stamp))
    seen_ids.note_change(ledger)
    jobs.submit_once(ledger, RECOUNT)


def parents_of(ledger: Ledger, head: Head, events: list[Event]) -> list[EventParents]:
    """Returns what each event's `parents` should be.

    Call it in a snapshot or under the lock, with the head read there.
    """
    if not head.parents_stamp:
        return [None] * len(events)
    known = by_product(ledger, head, (line[0] for event in events for line in event.lines))
    return [
        known[lines[0][0]]
        if len(lines := event.lines) == 1
        else {variant: parent for line in lines for variant, parent in (known[line[0]] or {}).items()} or None
        for event in events
    ]


def by_product(ledger: Ledger, head: Head, products: Iterable[str]) -> dict[str, EventParents]:
    """Returns the `parents` of an event with one product, for at least these products. Call it like `parents_of`."""
    if len(_cache.get(ledger, head.parents_stamp)) > MAX_CACHED:
        _cache.discard(ledger)
    known = _cache.get(ledger, head.parents_stamp)
    unknown = {product for product in products if product not in known}
    query = "SELECT product_id, parent_id FROM catalogue_product WHERE product_id IN %s AND parent_id IS NOT NULL"
    for some in chunked(sorted(unknown), PRODUCTS_PER_STATEMENT):
        rows = ledger.execute_sql(query, [[product.encode() for product in some]])
        known |= dict.fromkeys(some) | {v.decode(): {v.decode(): parent.decode()} for v, parent in rows}
    return known
