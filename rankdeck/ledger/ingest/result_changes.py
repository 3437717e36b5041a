"""The queue from which shelves' results are updated. An entry commits with the change to the events that it describes.

Nothing is queued before a shop's first impression or click.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

import msgspec
from peewee import BigAutoField, BlobField

from rankdeck.ledger.dedupe import seen_ids
from rankdeck.ledger.merchandising import experiments
from rankdeck.ledger.mysql import blobs
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import Head, Table
from rankdeck.rules.counting.event_columns import NO_COLUMNS, EventColumns
from rankdeck.rules.events import Event
from rankdeck.rules.results.arms import person_key
from rankdeck.rules.results.changes import Change, change_of

FORMAT = 1  # raise it when `Change` or `OrderEvent` changes
ENTRIES_PER_STEP = 500
BYTES_PER_STEP = 1 << 20

_decode = msgspec.msgpack.Decoder(Change).decode


class ResultChange(Table):
    id = BigAutoField()
    body = BlobField()


def _pack(change: Change) -> bytes:
    return blobs.seal(FORMAT, msgspec.msgpack.encode(change))


def packed(
    ledger: Ledger,
    head: Head,
    on_shelves: Sequence[Event],
    others: Iterable[Sequence[Event]],
    sign: int = 1,
    more: EventColumns = NO_COLUMNS,
) -> bytes | None:
    """Returns the entry for adding events, or with a sign of -1 for removing them, if one is needed."""
    if not (has_shelves := on_shelves or len(more)) and not head.results_from:
        return None
    change = change_of(on_shelves, list(chain(*others)), experiments.periods(ledger) if has_shelves else (), sign, more)
    return None if change is None else _pack(change)


def append(ledger: Ledger, entry: bytes | None) -> None:
    """Queues an entry. Call it under the ledger's lock, which keeps the entries in the order of their changes."""
    if entry is None:
        return
    if not (head := ledger.locked_head).results_from:
        head.results_from = head.position
        ledger.defer(Head.update(results_from=head.position))
        seen_ids.note_change(ledger)  # a batch that is already planned would leave its orders out
    ledger.defer("INSERT INTO result_change (body) VALUES (%s)", [entry])


def note_revised(ledger: Ledger, events: list[Event]) -> None:
    append(ledger, packed(ledger, ledger.locked_head, (), [events]))


def note_erased(ledger: Ledger, user: str, stand_in: str) -> None:
    if ledger.locked_head.results_from:
        append(ledger, _pack(Change(erased=(person_key(user), person_key(stand_in)))))


def take(ledger: Ledger) -> tuple[list[Change], bool]:
    """Removes the oldest entries, in the caller's transaction. Returns them, and whether more are waiting.

    An erasure is returned alone, since the entries on each side of it name one person differently.
    """
    query = "SELECT id, LENGTH(body) FROM result_change ORDER BY id LIMIT %s"
    waiting, ids, room = ledger.execute_sql(query, [ENTRIES_PER_STEP + 1]).fetchall(), [], BYTES_PER_STEP
    for number, size in waiting[:ENTRIES_PER_STEP]:
        if room > 0:
            ids.append(number)
            room -= size
    if not ids:
        return [], False
    bodies = ledger.execute_sql("SELECT body FROM result_change WHERE id IN %s ORDER BY id", [ids])
    changes = [_decode(blobs.unseal(body, FORMAT)[1]) for (body,) in bodies]
    taken = next((place or 1 for place, change in enumerate(changes) if change.erased), len(changes))
    ledger.defer("DELETE FROM result_change WHERE id IN %s", [ids[:taken]])
    return changes[:taken], taken < len(waiting)
