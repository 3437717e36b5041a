"""The one way in which events enter or leave the counts, whether streamed, imported, replayed or restored."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from rankdeck.ledger.catalogue import renames
from rankdeck.ledger.dedupe import lsm_runs, seen_ids
from rankdeck.ledger.dedupe.lookup import Location
from rankdeck.ledger.ingest import event_packing, event_store, orders, result_changes
from rankdeck.ledger.ingest.count_change import CountChange
from rankdeck.ledger.ingest.planning import Plan, Writes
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


class Checkpoint(NamedTuple):
    """A writer's progress: Kafka offsets, an import's counters or a job's checkpoint. It commits with the events."""

    verify: Callable[[], bool] = lambda: True  # whether the batch is still unwritten. It may also raise.
    save: Callable[[Writes, Outcome], None] = lambda writes, outcome: None


def record(
    ledger: Ledger,
    events: list[Event],
    ignored: int = 0,
    rejected: int = 0,
    import_id: int | None = None,
    plan: Plan | None = None,
    checkpoint: Checkpoint | None = None,
) -> Outcome:
    """Atomically counts the new events and every message's outcome.

    `ignored` and `rejected` count the batch's messages that gave no event. `plan` is one made earlier for these events.
    """
    # Plan: nearly all the work, in a snapshot.
    plan, checkpoint = plan or Plan(ledger, events, import_id), checkpoint or Checkpoint()

    # Lock.
    with ledger.change() as head:
        # Re-check: another writer may have committed this batch, or some of its events, meanwhile.
        if not checkpoint.verify():
            return Outcome()
        writes = plan.recheck(ledger, head)
        refused = len(writes.refused)
        outcome = outcome_of(writes.events, writes.fresh, writes.repeated)
        outcome += Outcome(writes.in_columns, ignored=ignored - refused, rejected=rejected + refused)

        # Write. The statements are queued, and sent together.
        if writes.id_runs:
            position = writes.counts.write()
            event_store.insert(ledger, position, writes.rows, plan.import_id)
            for lifetime, run in writes.id_runs.items():
                seen_ids.add(ledger, run, lifetime, position)
            orders.revise(ledger, writes.revisions)
            orders.withdraw(ledger, writes.withdrawn)
            result_changes.append(ledger, writes.result_change)
            renames.note(ledger, writes.with_stable_ids)
            update = "UPDATE rankdeck_ledger SET remembered = remembered + %s, timezone = %s"
            ledger.defer(update, [writes.remembered, head.timezone or ledger.zone.key])
        if not plan.restoring:
            _add_to_counters(ledger, head, outcome, writes.repeated, plan.import_id)
        checkpoint.save(writes, outcome)

    # Committed, on leaving the block.
    return outcome


def outcome_of(events: list[Event], fresh: list[Event], repeated: list[Event]) -> Outcome:
    """Counts outcomes per message: it is applied if any of its events is new. Events in neither list are ignored."""
    unpriced = [event for event in fresh if event.unpriced]
    if not any([event.continues for event in events]):  # noqa: C419
        return Outcome(len(fresh), len(repeated), len(events) - len(fresh) - len(repeated), 0, len(unpriced))
    numbers = dict(zip(map(id, events), accumulate([not event.continues for event in events]), strict=True))
    applied, duplicate, missing = ({numbers[id(event)] for event in some} for some in (fresh, repeated, unpriced))
    return Outcome(
        len(applied), len(duplicate - applied), len(set(numbers.values()) - applied - duplicate), 0, len(missing)
    )


def take_back(
    ledger: Ledger, batches: Iterable[EventBatch], should_remove: Callable[[Event], bool]
) -> tuple[list[tuple[EventBatch, Event]], set[bytes]]:
    """Removes events from their batches, the counts and the seen ids. The batches must have been read under the lock.

    Returns the events, each with its batch, and the keys of those that an import had promoted.
    """
    head = ledger.locked_head
    unpacked = [(batch, event_packing.unpack(batch.events)) for batch in batches]
    removing = [(batch, event) for batch, events in unpacked for event in events if should_remove(event)]
    if not removing:
        return [], set()
    events = [event for _, event in removing]
    gone, sales = {event.key for event in events}, orders.sales_among(events)
    _, revisions = orders.Orders.to_take_back(ledger, head, events).settle([], False, sales, gone)
    for batch, some in unpacked:
        if len(staying := [event for event in some if event.key not in gone]) < len(some):
            event_store.keep_only(ledger, batch, staying)
    added, removed = [(r.lifetime, [r.after]) for r in revisions], events + [r.before for r in revisions]
    CountChange(ledger, head, lsm_runs.live_runs(ledger), added, removed).write()
    orders.revise(ledger, revisions)
    orders.withdraw(ledger, sales)
    on_shelves = [event for event in events if event.shelf is not None]
    result_changes.append(ledger, result_changes.packed(ledger, head, on_shelves, [events], sign=-1))
    result_changes.note_revised(ledger, [revision.after for revision in revisions])
    locations = [Location(event_store.lifetime_of(batch), batch.position) for batch, _ in removing]
    return removing, seen_ids.forget(ledger, events, locations)


def _add_to_counters(
    ledger: Ledger, head: Head, outcome: Outcome, repeated: list[Event], import_id: int | None
) -> None:
    changes = _increments(Head, outcome)
    if named := [event for event in repeated[-RECENT_DUPLICATES:] if event.id]:
        recent = [_duplicate_note(event, ledger.clock()) for event in reversed(named)]
        head.recent_duplicates = (recent + (head.recent_duplicates or []))[:RECENT_DUPLICATES]
        changes["recent_duplicates"] = head.recent_duplicates
    ledger.defer(Head.update(**changes))
    if import_id is not None:
        ledger.defer(ImportRun.update(**_increments(ImportRun, outcome)).where(ImportRun.id == import_id))


def _increments(table: type[Head | ImportRun], outcome: Outcome) -> dict[str, Any]:
    return {name: getattr(table, name) + value for name, value in asdict(outcome).items()}


def _duplicate_note(event: Event, now: float) -> dict[str, Any]:
    return {"eventId": event.id, "topic": event.topic, "partition": event.partition, "offset": event.offset, "at": now}
