"""The one way in which events enter or leave the counts, whether streamed, imported, replayed or restored."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from rankdeck.ledger import dedupe, event_store, journal
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.id_runs.layout import Stretch
from rankdeck.ledger.id_runs.lookup import Place, Places
from rankdeck.ledger.id_runs.tables import IMPORTED, PROMOTED, STREAMED
from rankdeck.ledger.models import EventBatch, Head, ImportRun
from rankdeck.rules.counts import count
from rankdeck.rules.events import Event

RECENT_DUPLICATES = 20
FEWEST_PLANNED = 300  # fewer events cost less under the lock than a snapshot's round trips do


@dataclass
class Outcome:
    applied: int = 0
    duplicate: int = 0
    ignored: int = 0
    rejected: int = 0
    unpriced: int = 0

    def __add__(self, other: "Outcome") -> "Outcome":
        return Outcome(**{name: value + getattr(other, name) for name, value in asdict(self).items()})


class _Packed(NamedTuple):
    """All that is written for some events, given which of their ids are known."""

    known: Places
    fresh: list[Event]
    repeated: list[Event]
    entry: journal.Entry
    rows: list[dict[str, Any]]
    new_ids: Stretch
    promoted_ids: Stretch


class Plan:
    """The work of recording some events that can be done before the ledger's lock is taken, which is nearly all."""

    def __init__(
        self, ledger: Ledger, events: list[Event], import_id: int | None = None, promoted: Collection[bytes] = ()
    ) -> None:
        """`promoted` keys are remembered for good, though their events are streamed."""
        self.events, self.import_id, self._promoted = events, import_id, promoted
        self._firsts = {event.key: event for event in reversed(events)}
        self._keys = list(self._firsts)
        worthwhile = len(events) >= FEWEST_PLANNED and not ledger.holds_lock
        self._seen = dedupe.sight(ledger, self._keys) if worthwhile else None
        self._packed = self._pack(self._seen.places) if self._seen else None

    def settle(self, ledger: Ledger, head: Head) -> _Packed:
        known = dedupe.settle(ledger, head, self._keys, self._seen)
        return self._packed if self._packed and self._packed.known == known else self._pack(known)

    def _pack(self, known: Places) -> _Packed:
        new = dict(self._firsts)
        for key in known:
            del new[key]
        new_ids = dedupe.lay_out(list(new))
        fresh, repeated = list[Event](), list[Event]()
        for event in self.events:
            (fresh if new.pop(event.key, None) is not None else repeated).append(event)
        # An import's ids are remembered for good, and so are those of its rows that had been streamed.
        lasting = self._promoted if self.import_id is None else known
        twins = [key for key in lasting if all(place.lifetime == STREAMED for place in known.get(key, ()))]
        promoted_ids = dedupe.lay_out(twins)
        entry = journal.pack(journal.Change(counts=count(fresh)))
        return _Packed(known, fresh, repeated, entry, event_store.rows_of(fresh), new_ids, promoted_ids)


def record(
    ledger: Ledger,
    events: list[Event],
    ignored: int = 0,
    rejected: int = 0,
    import_id: int | None = None,
    plan: Plan | None = None,
) -> Outcome:
    """Counts the events that are new, and every message's outcome: all of it, or none.

    A caller that takes the lock itself passes the `plan` that it made for these events beforehand.
    """
    plan = plan or Plan(ledger, events, import_id)
    with ledger.change() as head:
        fresh, repeated = apply(ledger, events, import_id, plan)
        outcome = Outcome(len(fresh), len(repeated), ignored, rejected, sum([event.unpriced for event in fresh]))
        changes = _increments(Head, outcome)
        if named := [event for event in repeated[-RECENT_DUPLICATES:] if event.id]:
            recent = [_duplicate_note(event, ledger.clock()) for event in reversed(named)]
            head.recent_duplicates = (recent + (head.recent_duplicates or []))[:RECENT_DUPLICATES]
            changes["recent_duplicates"] = head.recent_duplicates
        ledger.defer(Head.update(**changes))
        if import_id is not None:
            ledger.defer(ImportRun.update(**_increments(ImportRun, outcome)).where(ImportRun.id == import_id))
    return outcome


def apply(
    ledger: Ledger, events: list[Event], import_id: int | None, plan: Plan | None = None
) -> tuple[list[Event], list[Event]]:
    """Counts and keeps the events whose ids are new, leaving the outcome counters alone. Returns them, and the rest."""
    if not events:
        return [], []
    plan = plan or Plan(ledger, events, import_id)
    with ledger.change() as head:
        packed = plan.settle(ledger, head)
        if packed.fresh or packed.promoted_ids.keys:
            position = journal.append(ledger, packed.entry)
            event_store.insert(ledger, position, packed.rows, import_id)
            dedupe.add(ledger, packed.new_ids, _lifetime(import_id), position)
            dedupe.add(ledger, packed.promoted_ids, PROMOTED, position)
            if not head.timezone:
                ledger.defer(Head.update(timezone=ledger.zone.key))
    return packed.fresh, packed.repeated


def take_back(ledger: Ledger, events: list[Event], batch: EventBatch | None = None) -> set[bytes]:
    """Subtracts events and forgets their ids. Call inside the `ledger.change()` that removes them from their batch.

    Returns the keys that an import had promoted.
    """
    journal.append(ledger, journal.Change(counts=count(events, -1)))
    return dedupe.forget(ledger, events, Place(_lifetime(batch.import_id), batch.position) if batch else None)


def _lifetime(import_id: int | None) -> int:
    return STREAMED if import_id is None else IMPORTED


def _increments(table: type[Head | ImportRun], outcome: Outcome) -> dict[str, Any]:
    return {name: getattr(table, name) + value for name, value in asdict(outcome).items()}


def _duplicate_note(event: Event, now: float) -> dict[str, Any]:
    return {"eventId": event.id, "topic": event.topic, "partition": event.partition, "offset": event.offset, "at": now}
