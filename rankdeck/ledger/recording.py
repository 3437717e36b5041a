"""The one way in which events enter or leave the counts, whether streamed, imported, replayed or restored."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from itertools import accumulate
from typing import Any

from rankdeck.ledger.catalogue import renames
from rankdeck.ledger.dedupe import lsm_runs, seen_ids
from rankdeck.ledger.dedupe.lookup import Place
from rankdeck.ledger.ingest import event_store, orders
from rankdeck.ledger.ingest.count_change import CountChange
from rankdeck.ledger.ingest.planning import Plan
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import EventBatch, Head, ImportRun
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
        events, fresh, repeated = apply(ledger, plan)
        refused = len(plan.refused)
        outcome = outcome_of(events, fresh, repeated) + Outcome(ignored=ignored - refused, rejected=rejected + refused)
        changes = _increments(Head, outcome)
        if named := [event for event in repeated[-RECENT_DUPLICATES:] if event.id]:
            recent = [_duplicate_note(event, ledger.clock()) for event in reversed(named)]
            head.recent_duplicates = (recent + (head.recent_duplicates or []))[:RECENT_DUPLICATES]
            changes["recent_duplicates"] = head.recent_duplicates
        ledger.defer(Head.update(**changes))
        if import_id is not None:
            ledger.defer(ImportRun.update(**_increments(ImportRun, outcome)).where(ImportRun.id == import_id))
    return outcome


def outcome_of(events: list[Event], fresh: list[Event], repeated: list[Event]) -> Outcome:
    """By message: one is applied if any of its events is new. Those that are in neither list count as ignored."""
    unpriced = [event for event in fresh if event.unpriced]
    if not any([event.continues for event in events]):  # noqa: C419
        return Outcome(len(fresh), len(repeated), len(events) - len(fresh) - len(repeated), 0, len(unpriced))
    numbers = dict(zip(map(id, events), accumulate([not event.continues for event in events]), strict=True))
    applied, met, lacking = ({numbers[id(event)] for event in some} for some in (fresh, repeated, unpriced))
    return Outcome(len(applied), len(met - applied), len(set(numbers.values()) - applied - met), 0, len(lacking))


def apply(ledger: Ledger, plan: Plan) -> tuple[list[Event], list[Event], list[Event]]:
    """Counts and keeps the events whose ids are new, leaving the outcome counters alone.

    Returns all the plan's events, those that were new, and the repeats.
    """
    if not plan.events:
        return [], [], []
    with ledger.change() as head:
        packed = plan.settle(ledger, head)
        if packed.ids:
            position = packed.counts.write()
            event_store.insert(ledger, position, packed.rows, plan.import_id)
            for lifetime, laid_out in packed.ids.items():
                seen_ids.add(ledger, laid_out, lifetime, position)
            orders.revise(ledger, packed.revisions)
            orders.withdraw(ledger, packed.withdrawn)
            renames.note(ledger, packed.renaming)
            zone = head.timezone or ledger.zone.key
            ledger.defer(
                "UPDATE rankdeck_ledger SET remembered = remembered + %s, timezone = %s", [packed.remembered, zone]
            )
    return packed.events, packed.fresh, packed.repeated


def take_back(
    ledger: Ledger, batches: Iterable[EventBatch], is_going: Callable[[Event], bool]
) -> tuple[list[tuple[EventBatch, Event]], set[bytes]]:
    """Takes some events out of their batches and the counts, and forgets their ids. Read the batches under the lock.

    Returns the events, each with its batch, and the keys of those that an import had promoted.
    """
    with ledger.change() as head:
        held = [(batch, event_store.unpack(batch.events)) for batch in batches]
        going = [(batch, event) for batch, events in held for event in events if is_going(event)]
        if not going:
            return [], set()
        events = [event for _, event in going]
        gone, sales = {event.key for event in events}, orders.sales_among(events)
        _, revisions = orders.Orders.to_take_back(ledger, head, events).settle([], False, sales, gone)
        for batch, some in held:
            if len(staying := [event for event in some if event.key not in gone]) < len(some):
                event_store.keep_only(ledger, batch, staying)
        added, removed = [(r.lifetime, [r.after]) for r in revisions], events + [r.before for r in revisions]
        CountChange(ledger, head, lsm_runs.live_runs(ledger), added, removed).write()
        orders.revise(ledger, revisions)
        orders.withdraw(ledger, sales)
        places = [Place(event_store.lifetime_of(batch), batch.position) for batch, _ in going]
        return going, seen_ids.forget(ledger, events, places)


def _increments(table: type[Head | ImportRun], outcome: Outcome) -> dict[str, Any]:
    return {name: getattr(table, name) + value for name, value in asdict(outcome).items()}


def _duplicate_note(event: Event, now: float) -> dict[str, Any]:
    return {"eventId": event.id, "topic": event.topic, "partition": event.partition, "offset": event.offset, "at": now}
