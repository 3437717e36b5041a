"""Voided events, which are stored under their job until they are restored or expire."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from rankdeck.ledger import recording
from rankdeck.ledger.catalogue import import_undo, product_store
from rankdeck.ledger.ingest import event_packing, event_store
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import EventBatch, Job, VoidedBatch
from rankdeck.ledger.ops import audit, jobs
from rankdeck.rules.counting.orders import as_sent
from rankdeck.rules.events import Event

MAX_AFFECTED_SHOWN = 10
MAX_COUNTED_USERS = 200_000  # and products


def take(ledger: Ledger, job_id: int, batches: Iterable[EventBatch], should_remove: Callable[[Event], bool]) -> None:
    """Voids the selected events. Call it under the ledger's lock, with batches that were read under it."""
    removing, promoted = recording.take_back(ledger, batches, should_remove)
    taken: dict[int | None, list[Event]] = defaultdict(list)
    for batch, event in removing:
        taken[batch.import_id].append(as_sent(event))
    for import_id, events in taken.items():
        store(ledger, events, promoted, job_id=job_id, voided_at=ledger.clock(), import_id=import_id)


def store(ledger: Ledger, events: list[Event], promoted: set[bytes], **origin: object) -> None:
    for some, _ in event_store.by_rows(events, ledger.host.limits.events_per_row):
        keys = b"".join([event.key for event in some if event.key in promoted])
        ledger.defer(VoidedBatch.insert(**origin, events=event_packing.pack(some), promoted=keys))


def batches(ledger: Ledger, job_id: int | None = None) -> Iterator[VoidedBatch]:
    """Yields one job's voided batches, or all of them."""
    chosen = VoidedBatch.select() if job_id is None else VoidedBatch.select().where(VoidedBatch.job_id == job_id)
    after = 0
    while batch := chosen.where(VoidedBatch.id > after).order_by(VoidedBatch.id).first(ledger):
        yield batch
        after = batch.id


def taken_by(ledger: Ledger, job_id: int | None = None) -> Iterator[list[Event]]:
    return (event_packing.unpack(batch.events) for batch in batches(ledger, job_id))


def _bounded(counts: Counter[str]) -> Counter[str]:
    """Bounds a counter's size, by dropping the keys with the fewest events so far."""
    return counts if len(counts) <= MAX_COUNTED_USERS else Counter(dict(counts.most_common(MAX_COUNTED_USERS // 4)))


def summary(ledger: Ledger, groups: Iterable[list[Event]]) -> dict[str, Any]:
    count, anonymous, products, users = 0, 0, Counter[str](), Counter[str]()
    for events in groups:
        count += len(events)
        anonymous += sum(event.user is None for event in events)
        products.update(product for event in events for product in {line[0] for line in event.lines})
        users.update(event.user for event in events if event.user is not None)
        products, users = _bounded(products), _bounded(users)
    leading = dict(products.most_common(MAX_AFFECTED_SHOWN))
    names = {product.id: product.name for product in product_store.get(ledger, list(leading)).values()}
    return {
        "events": count,
        "anonymous": anonymous,
        "products": [{"productId": key, "productName": names.get(key), "events": n} for key, n in leading.items()],
        "users": [{"userId": user, "events": n} for user, n in users.most_common(MAX_AFFECTED_SHOWN)],
    }


def void_import(ledger: Ledger, import_id: int, actor: str) -> int:
    """Voids an import in this process. Returns the id of a job that `restore` can undo.

    The job is marked as failed until the end, so that no aggregator claims it.
    """
    params, now = {"where": {"importId": import_id}}, ledger.clock()
    with ledger.change():
        times = {"created_at": now, "started_at": now, "finished_at": now}
        failed = {"state": jobs.FAILED, "error": "the import that runs it has not finished it"}
        job_id = Job.insert(kind="void", params=params, requested_by=actor, **times, **failed).execute(ledger)
        audit.note(ledger, actor, "void", f"job {job_id}", after=params)
    while True:
        with ledger.change():
            if not (some := event_store.some_batches(ledger, EventBatch.import_id == import_id)):
                break
            take(ledger, job_id, some, lambda event: True)
    undone = {"catalogue": import_undo.void(ledger, import_id, job_id, actor)}
    ending = {"result": summary(ledger, taken_by(ledger, job_id)) | undone, "finished_at": ledger.clock()}
    Job.update(state=jobs.SUCCEEDED, progress=1, error=None, **ending).where(Job.id == job_id).execute(ledger)
    return job_id
