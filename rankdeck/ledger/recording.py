"""The one way in which events enter or leave the counts, whether streamed, imported, replayed or restored."""

from dataclasses import asdict, dataclass
from typing import Any

from rankdeck.ledger import dedupe, event_store, journal
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import Head, ImportRun
from rankdeck.rules.counts import count
from rankdeck.rules.events import Event

RECENT_DUPLICATES = 20


@dataclass
class Outcome:
    applied: int = 0
    duplicate: int = 0
    ignored: int = 0
    rejected: int = 0
    unpriced: int = 0

    def __add__(self, other: "Outcome") -> "Outcome":
        return Outcome(**{name: value + getattr(other, name) for name, value in asdict(self).items()})


def record(
    ledger: Ledger, events: list[Event], ignored: int = 0, rejected: int = 0, import_id: int | None = None
) -> Outcome:
    """Counts the events that are new, and every message's outcome: all of it, or none."""
    with ledger.change() as head:
        fresh, repeated = apply(ledger, events, import_id)
        outcome = Outcome(len(fresh), len(repeated), ignored, rejected, sum([event.unpriced for event in fresh]))
        changes = _increments(Head, outcome)
        if named := [event for event in repeated[-RECENT_DUPLICATES:] if event.id]:
            recent = [_duplicate_note(event, ledger.clock()) for event in reversed(named)]
            changes["recent_duplicates"] = (recent + (head.recent_duplicates or []))[:RECENT_DUPLICATES]
        Head.update(**changes).execute(ledger)
        if import_id is not None:
            ImportRun.update(**_increments(ImportRun, outcome)).where(ImportRun.id == import_id).execute(ledger)
    return outcome


def apply(ledger: Ledger, events: list[Event], import_id: int | None) -> tuple[list[Event], list[Event]]:
    """Counts and keeps the events whose ids are new, leaving the outcome counters alone. Returns them, and the rest."""
    if not events:
        return [], []
    firsts = {event.key: event for event in reversed(events)}
    with ledger.change() as head:
        for key in dedupe.remember(ledger, list(firsts), head.position + 1):
            del firsts[key]
        fresh, repeated = list[Event](), list[Event]()
        for event in events:
            (fresh if firsts.pop(event.key, None) is not None else repeated).append(event)
        if fresh:
            position = journal.append(ledger, journal.Change(counts=count(fresh)))
            event_store.store(ledger, position, fresh, import_id)
            Head.update(remembered=Head.remembered + len(fresh), timezone=ledger.zone.key).execute(ledger)
    return fresh, repeated


def take_back(ledger: Ledger, events: list[Event]) -> None:
    """Subtracts events and forgets their ids. Call inside the `ledger.change()` that removes them from their batch."""
    journal.append(ledger, journal.Change(counts=count(events, -1)))
    dedupe.forget(ledger, events)


def _increments(table: type[Head | ImportRun], outcome: Outcome) -> dict[str, Any]:
    return {name: getattr(table, name) + value for name, value in asdict(outcome).items()}


def _duplicate_note(event: Event, now: float) -> dict[str, Any]:
    return {"eventId": event.id, "topic": event.topic, "partition": event.partition, "offset": event.offset, "at": now}
