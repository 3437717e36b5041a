"""The jobs that update stored people and parents to match the catalogue's variants."""

from msgspec.structs import replace

from rankdeck.ledger.catalogue import families, product_store
from rankdeck.ledger.dedupe import lsm_runs, seen_ids
from rankdeck.ledger.ingest import event_packing, event_store, result_changes
from rankdeck.ledger.ingest.count_change import CountChange
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import EventBatch, Head
from rankdeck.rules.events import Event
from workers.jobs.context import Context, Result

REPORT_SECONDS = 0.5


def refresh_parents(context: Context) -> Result:
    """Derives every parent's values from its variants.

    A migration queues it; later changes update their own parents.
    """
    for progress in product_store.refresh_parents(context.ledger):
        context.report(progress)
    return {}


def recount_people(context: Context) -> Result:
    """Recounts the stored events' people under their products' current parents.

    Events that arrive after it starts already use those, and another change of parents queues it again.
    """
    ledger = context.ledger
    done = context.job.checkpoint or {"upTo": ledger.head().position, "after": 0, "events": 0}
    chosen, reported_at = EventBatch.position <= done["upTo"], ledger.host.monotonic()
    last = EventBatch.select(EventBatch.id).where(chosen).order_by(EventBatch.id.desc()).limit(1).scalar(ledger) or 1
    while True:
        with ledger.snapshot():
            head, batches = ledger.head(), event_store.some_batches(ledger, chosen & (EventBatch.id > done["after"]))
            stale = [batch.id for batch in batches if _changes(ledger, head, event_packing.unpack(batch.events))]
        if not batches:
            return {"events": done["events"]}
        done = done | {"after": batches[-1].id}
        if stale or ledger.host.monotonic() - reported_at > REPORT_SECONDS:
            with ledger.change() if stale else ledger.writing():
                done["events"] += _recount(ledger, stale) if stale else 0
                context.report(min(done["after"] / last, 1), done)
            reported_at = ledger.host.monotonic()


def _changes(ledger: Ledger, head: Head, events: list[Event]) -> dict[int, Event]:
    """Returns the corrected version of each event that needs a recount, by its index."""
    return {
        index: replace(event, parents=parents, people_pending=False)
        for index, (event, parents) in enumerate(zip(events, families.parents_of(ledger, head, events), strict=True))
        if (event.parents != parents or event.people_pending) and event.shelf is None
    }


def _recount(ledger: Ledger, batch_ids: list[int]) -> int:
    added, removed = [], list[Event]()
    head = ledger.locked_head
    for batch in event_store.batches(ledger, batch_ids):
        events = event_packing.unpack(batch.events)
        if changes := _changes(ledger, head, events):
            added.append((event_store.lifetime_of(batch), list(changes.values())))
            removed += [events[index] for index in changes]
            event_store.keep_only(ledger, batch, [changes.get(index, e) for index, e in enumerate(events)])
    if removed:
        CountChange(ledger, head, lsm_runs.live_runs(ledger), added, removed).write()
        result_changes.note_revised(ledger, [event for _, events in added for event in events])
        seen_ids.note_change(ledger)
    return len(removed)
