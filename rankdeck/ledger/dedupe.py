"""The ids that the ledger remembers. An event whose key is among them is a duplicate."""

from collections import defaultdict
from typing import NamedTuple

from rankdeck.ledger import journal
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.id_runs import layout, tables
from rankdeck.ledger.id_runs.layout import Stretch
from rankdeck.ledger.id_runs.lookup import Place, Places, filters_of, look_up
from rankdeck.ledger.id_runs.tables import LIVE, PROMOTED, RETIRED, STREAMED, Run
from rankdeck.ledger.journal import Position
from rankdeck.ledger.models import Head
from rankdeck.rules.events import Event


class Sighting(NamedTuple):
    """Which of some keys were remembered at one moment."""

    places: Places
    position: Position
    id_changes: int


def sight(ledger: Ledger, keys: list[bytes]) -> Sighting:
    """Takes distinct keys, and no lock."""
    with ledger.snapshot():
        head = ledger.head()
        return Sighting(look_up(ledger, head, keys), journal.latest(ledger), head.id_changes)


def settle(ledger: Ledger, head: Head, keys: list[bytes], seen: Sighting | None) -> Places:
    """The same under the ledger's lock. Unless ids have gone since they were seen, only newer runs are asked."""
    if not seen or seen.id_changes != head.id_changes or not journal.holds(ledger, seen.position):
        return look_up(ledger, head, keys)
    places = dict(seen.places)
    if head.position > seen.position.number:
        for key, newer in look_up(ledger, head, keys, since=seen.position.number).items():
            places[key] = sorted({*places.get(key, ()), *newer})
    return places


def known(ledger: Ledger, keys: list[bytes]) -> set[bytes]:
    return set(sight(ledger, list(set(keys))).places)


def position_of(ledger: Ledger, key: bytes) -> int | None:
    """Of the journal entry that counted it, while its event is kept."""
    return next((at for lifetime, at in sight(ledger, [key]).places.get(key, ()) if lifetime != PROMOTED), None)


def lay_out(keys: list[bytes]) -> Stretch:
    """Makes a run of distinct keys, which needs no lock."""
    return layout.lay_out(layout.entries_of(keys), layout.pages_for(len(keys)))


def add(ledger: Ledger, laid_out: Stretch, lifetime: int, position: int) -> None:
    """Call inside the `ledger.change()` that appends that position to the journal."""
    if laid_out.keys:
        run = Run(tables.new_run_id(ledger), lifetime, position, position, len(laid_out.pages), laid_out.keys)
        tables.add_run(ledger, run)
        tables.add_stretch(ledger, run.id, laid_out)
        ledger.defer(Head.update(remembered=Head.remembered + laid_out.keys))
        filters_of(ledger).words[run.id] = laid_out.words


def remember(ledger: Ledger, keys: list[bytes], position: int) -> set[bytes]:
    """Adds distinct keys that have no events, and returns those that were there already."""
    with ledger.change() as head:
        seen = set(look_up(ledger, head, keys))
        new = [key for key in keys if key not in seen]
        add(ledger, lay_out(new), STREAMED, position)
        _note_change(ledger, head, len(new))  # `remembered` is for its caller to raise
    return seen


def forget(ledger: Ledger, events: list[Event], place: Place | None = None) -> set[bytes]:
    """`place`, if they all came there, spares looking them up. Returns the keys that had been promoted."""
    keys = [event.key for event in events]
    with ledger.change() as head:
        going: dict[Place, list[bytes]] = defaultdict(list, {place: keys} if place else {})
        if not place or place.lifetime == STREAMED:
            for key, places in look_up(ledger, head, keys, lifetimes=[PROMOTED] if place else tables.LIFETIMES).items():
                for each in places:
                    going[each].append(key)
        for (lifetime, position), some in going.items():
            insert = "INSERT INTO id_forgotten (lifetime, position, key_count, forgotten_keys) VALUES %s"
            ledger.defer(insert, [(lifetime, position, len(some), b"".join(some))])
            ledger.defer(
                "UPDATE id_run SET forgotten = forgotten + %s"
                " WHERE state = %s AND lifetime = %s AND %s BETWEEN first_position AND last_position",
                [len(some), LIVE, lifetime, position],
            )
        _note_change(ledger, head, sum(map(len, going.values())))
    return {key for each, some in going.items() if each.lifetime == PROMOTED for key in some}


def expire(ledger: Ledger, position: int, keys: int) -> None:
    """Forgets the streamed ids that came up to a position, of which there are so many."""
    with ledger.change() as head:
        head.expired_to = position
        ledger.defer(Head.update(expired_to=position))
        ledger.defer("DELETE FROM id_forgotten WHERE lifetime = %s AND position <= %s", [STREAMED, position])
        ledger.defer(
            "UPDATE id_run SET state = %s"
            " WHERE state = %s AND lifetime = %s AND last_position <= %s AND merges_into IS NULL",
            [RETIRED, LIVE, STREAMED, position],
        )
        _note_change(ledger, head, keys)


def _note_change(ledger: Ledger, head: Head, gone: int) -> None:
    head.id_changes += 1
    ledger.defer(Head.update(id_changes=head.id_changes, remembered=Head.remembered - gone))
