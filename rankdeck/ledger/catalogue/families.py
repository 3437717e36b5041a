"""Under which parents an event's person is counted.

Each kept event notes that, so it can be taken back exactly, even while a recount is under way.
"""

from weakref import WeakKeyDictionary

from peewee import chunked

from rankdeck.ledger.dedupe import seen_ids
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import Head
from rankdeck.ledger.ops import jobs
from rankdeck.rules.events import Event

RECOUNT = "recount-people"
MOST_CACHED = 1_000_000
PRODUCTS_PER_STATEMENT = 2000

Note = dict[str, str] | None

_known: WeakKeyDictionary[Ledger, tuple[int, dict[str, Note]]] = WeakKeyDictionary()


def note_change(ledger: Ledger, head: Head) -> None:
    """Call in the transaction that changes any product's parent."""
    head.parents_stamp = ledger.host.random.getrandbits(62) + 1  # a count could come again after a restored backup
    ledger.defer(Head.update(parents_stamp=head.parents_stamp))
    seen_ids.note_change(ledger, head)
    jobs.submit_once(ledger, RECOUNT)


def notes(ledger: Ledger, head: Head, events: list[Event]) -> list[Note]:
    """What each event's `parents` should be. Call in a snapshot or under the ledger's lock, with its head."""
    if not head.parents_stamp:
        return [None] * len(events)
    stamp, known = _known.get(ledger, (0, {}))
    if stamp != head.parents_stamp or len(known) > MOST_CACHED:
        _known[ledger] = stamp, known = head.parents_stamp, {}
    unknown = {line[0] for event in events for line in event.lines if line[0] not in known}
    query = "SELECT product_id, parent_id FROM catalogue_product WHERE product_id IN %s AND parent_id IS NOT NULL"
    for some in chunked(sorted(unknown), PRODUCTS_PER_STATEMENT):
        rows = ledger.execute_sql(query, [[product.encode() for product in some]])
        known |= dict.fromkeys(some) | {v.decode(): {v.decode(): parent.decode()} for v, parent in rows}
    return [
        known[lines[0][0]]
        if len(lines := event.lines) == 1
        else {variant: parent for line in lines for variant, parent in (known[line[0]] or {}).items()} or None
        for event in events
    ]
