"""The set of event ids that the ledger has seen. An event whose key is in it is a duplicate."""

from collections import defaultdict

import numpy as np

from rankdeck.ledger.dedupe import layout, lsm_runs
from rankdeck.ledger.dedupe.layout import PageRange
from rankdeck.ledger.dedupe.lookup import Location, Locations, filters_of, look_up
from rankdeck.ledger.dedupe.lsm_runs import IMPORTED, LIVE, ORDER_EVENTS, PROMOTED, RETIRED, STREAMED, VISITS_OF, Run
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import Head
from rankdeck.rules.events import Event
from rankdeck.runtime.limits import Limits

EXPIRY_FIELDS = {STREAMED: "expired_to", ORDER_EVENTS: "orders_expired_to"}


def _locations(ledger: Ledger, keys: list[bytes]) -> Locations:
    with ledger.snapshot():
        return look_up(ledger, ledger.head(), keys)


def known(ledger: Ledger, keys: list[bytes]) -> set[bytes]:
    return set(_locations(ledger, list(set(keys))))


def positions_of(ledger: Ledger, key: bytes) -> list[int]:
    """Returns the positions of the journal entries that added a key, for as long as their events are stored."""
    return [position for lifetime, position in _locations(ledger, [key]).get(key, ()) if lifetime != PROMOTED]


def lay_out(keys: np.ndarray, limits: Limits) -> PageRange:
    """Builds a run from distinct keys. It needs no lock."""
    return layout.lay_out(layout.entries_of(keys), layout.pages_for(len(keys), limits))


def add(ledger: Ledger, laid_out: PageRange, lifetime: int, position: int) -> None:
    """Writes a run. Call it inside the `ledger.change()` that appends `position` to the journal."""
    if laid_out.keys:
        run = Run(lsm_runs.new_run_id(ledger), lifetime, position, position, len(laid_out.pages), laid_out.keys)
        lsm_runs.add_run(ledger, run)
        lsm_runs.add_pages(ledger, run.id, laid_out)
        filters_of(ledger).words[run.id] = laid_out.words


def forget(ledger: Ledger, events: list[Event], locations: list[Location]) -> set[bytes]:
    """Writes tombstones for events' keys, given where each is stored. Returns the keys that had been promoted."""
    keys = [event.key for event in events]
    head = ledger.locked_head
    removing: dict[Location, list[bytes]] = defaultdict(list)
    for key, location in zip(keys, locations, strict=True):
        removing[location].append(key)
    if any(location.lifetime != IMPORTED for location in removing):
        for key, found in look_up(ledger, head, keys, lifetimes=[PROMOTED]).items():
            for each in found:
                removing[each].append(key)
    for (lifetime, position), some in removing.items():
        insert = "INSERT INTO id_forgotten (lifetime, position, key_count, forgotten_keys) VALUES %s"
        ledger.defer(insert, [(lifetime, position, len(some), b"".join(some))])
        ledger.defer(
            "UPDATE id_run SET forgotten = forgotten + %s"
            " WHERE state = %s AND lifetime = %s AND %s BETWEEN first_position AND last_position",
            [len(some), LIVE, lifetime, position],
        )
    note_change(ledger, sum(map(len, removing.values())))
    return {key for each, some in removing.items() if each.lifetime == PROMOTED for key in some}


def expire(ledger: Ledger, lifetime: int, position: int, keys: int) -> None:
    """Expires a lifetime's ids and visits up to a journal position. `keys` is the number of those ids."""
    head = ledger.locked_head
    setattr(head, EXPIRY_FIELDS[lifetime], position)
    ledger.defer(Head.update(**{EXPIRY_FIELDS[lifetime]: position}))
    ledger.defer("DELETE FROM id_forgotten WHERE lifetime = %s AND position <= %s", [lifetime, position])
    ledger.defer(
        "UPDATE id_run SET state = %s"
        " WHERE state = %s AND lifetime IN %s AND last_position <= %s AND merges_into IS NULL",
        [RETIRED, LIVE, [lifetime, VISITS_OF[lifetime]], position],
    )
    note_change(ledger, keys)


def note_change(ledger: Ledger, gone: int = 0) -> None:
    """Invalidates the batches planned so far. Call it under the lock when stored events, blocks or parents change."""
    head = ledger.locked_head
    head.id_changes += 1
    ledger.defer(Head.update(id_changes=head.id_changes, remembered=Head.remembered - gone))
