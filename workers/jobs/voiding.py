"""The jobs that take events back, and give them back again. Both stream, a few thousand events a transaction."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from rankdeck.errors import RankdeckError
from rankdeck.ledger import catalogue, event_store, jobs, recording
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.id_runs.layout import as_array
from rankdeck.ledger.models import EventBatch, VoidedBatch
from rankdeck.rules.events import Event
from rankdeck.rules.orders import as_sent
from workers.jobs.context import Context, Result
from workers.jobs.selection import Selection, search

MOST_AFFECTED = 10
MAX_COUNTED_USERS = 200_000  # and products


def void(context: Context) -> Result:
    ledger, selection = context.ledger, Selection(context.params["where"], context.ledger.zone)
    # Fixed at the first attempt, so that a second does not take the corrected events that were sent meanwhile.
    checkpoint = context.job.checkpoint or {"upTo": ledger.head().position}
    context.report(0, checkpoint)
    found = search(context, selection, checkpoint["upTo"])
    if context.params.get("dryRun"):
        return _summary(ledger, (events for _, events in found))
    for batch_ids, events in found:
        if events:
            with ledger.change():
                context.report(0, checkpoint | {"lastBatch": max(batch_ids)})
                _take(context, selection, batch_ids)
    return _summary(ledger, (event_store.unpack(batch.events) for batch in _voided(ledger, context.job.id)))


def _take(context: Context, selection: Selection, batch_ids: list[int]) -> None:
    """Reads the batches again, since they may have changed before the lock was had."""
    ledger = context.ledger
    taken: dict[int | None, list[Event]] = defaultdict(list)
    all_going, their_batches = list[Event](), list[EventBatch]()
    for batch in EventBatch.select().where(EventBatch.id.in_(batch_ids)).execute(ledger):
        staying, going = list[Event](), list[Event]()
        for event in event_store.unpack(batch.events):
            (going if selection.matches(event) else staying).append(event)
        if going:
            event_store.keep_only(ledger, batch, staying)
            all_going += going
            their_batches += [batch] * len(going)
            taken[batch.import_id] += map(as_sent, going)
    promoted = recording.take_back(ledger, all_going, their_batches) if all_going else set()
    for import_id, events in taken.items():
        _set_aside(ledger, events, promoted, job_id=context.job.id, voided_at=ledger.clock(), import_id=import_id)


def _set_aside(ledger: Ledger, events: list[Event], promoted: set[bytes], **origin: object) -> None:
    for some in event_store.by_rows(events):
        keys = b"".join([event.key for event in some if event.key in promoted])
        ledger.defer(VoidedBatch.insert(**origin, events=event_store.pack(some), promoted=keys))


def _voided(ledger: Ledger, job_id: int) -> Iterator[VoidedBatch]:
    after = 0
    while batch := (
        VoidedBatch.select()
        .where(VoidedBatch.job_id == job_id, VoidedBatch.id > after)
        .order_by(VoidedBatch.id)
        .first(ledger)
    ):
        yield batch
        after = batch.id


def _bounded(counts: Counter[str]) -> Counter[str]:
    """Only those with very few events so far are dropped."""
    return counts if len(counts) <= MAX_COUNTED_USERS else Counter(dict(counts.most_common(MAX_COUNTED_USERS // 4)))


def _summary(ledger: Ledger, groups: Iterable[list[Event]]) -> Result:
    count, anonymous, products, users = 0, 0, Counter[str](), Counter[str]()
    for events in groups:
        count += len(events)
        anonymous += sum(event.user is None for event in events)
        products.update(product for event in events for product in {line[0] for line in event.lines})
        users.update(event.user for event in events if event.user is not None)
        products, users = _bounded(products), _bounded(users)
    leading = dict(products.most_common(MOST_AFFECTED))
    names = {product.id: product.name for product in catalogue.get(ledger, list(leading)).values()}
    return {
        "events": count,
        "anonymous": anonymous,
        "products": [{"productId": key, "productName": names.get(key), "events": n} for key, n in leading.items()],
        "users": [{"userId": user, "events": n} for user, n in users.most_common(MOST_AFFECTED)],
    }


def restore(context: Context) -> Result:
    """`resent` counts the events that stay out because their ids have been used again."""
    ledger, void_id = context.ledger, context.params["jobId"]
    undone = jobs.get(ledger, void_id)
    if undone is None or (undone.started_at or undone.created_at) < context.expiry:
        raise RankdeckError(f"job {void_id} ran more than RANKDECK_KEEP_DAYS ago, and its events are gone")
    result = context.job.checkpoint or {"events": 0, "resent": 0}
    total = VoidedBatch.select().where(VoidedBatch.job_id == void_id).count(ledger)
    for done, batch in enumerate(_voided(ledger, void_id), 1):
        events = event_store.unpack(batch.events)
        first = next(event_store.by_rows(events), [])  # schema 1's rows were not sized by lines
        promoted = set(as_array(bytes(batch.promoted or b"")).tolist())  # only rows that are not cut have any
        plan = recording.Plan(ledger, first, batch.import_id, promoted, despite_blocks=True)
        with ledger.change():
            if VoidedBatch.delete().where(VoidedBatch.id == batch.id).execute(ledger):
                origin = {"job_id": void_id, "voided_at": batch.voided_at, "import_id": batch.import_id}
                _set_aside(ledger, events[len(first) :], set(), **origin)
                back, resent = recording.apply(ledger, first, batch.import_id, plan)
                result = {"events": result["events"] + len(back), "resent": result["resent"] + len(resent)}
            context.report(min(done / total, 1), result)
    return result
