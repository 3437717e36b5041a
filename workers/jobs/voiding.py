"""The jobs that void events and restore them. Both work in transactions of a few thousand events."""

from functools import partial

from rankdeck.errors import RankdeckError
from rankdeck.ledger import voiding
from rankdeck.ledger.catalogue import import_undo
from rankdeck.ledger.dedupe.layout import as_array
from rankdeck.ledger.ingest import event_packing, event_store
from rankdeck.ledger.ingest.planning import Plan, Writes
from rankdeck.ledger.mysql.models import VoidedBatch
from rankdeck.ledger.ops import jobs
from rankdeck.ledger.recording import Checkpoint, Outcome, record
from workers.jobs.context import Context, Result
from workers.jobs.selection import Selection, search


def void(context: Context) -> Result:
    ledger, selection = context.ledger, Selection(context.params["where"], context.ledger.zone)
    # Set by the first attempt, so that a retry does not void corrected events that were sent meanwhile.
    checkpoint = context.job.checkpoint or {"upTo": ledger.head().position}
    context.report(0, checkpoint)
    found = search(context, selection, checkpoint["upTo"])
    if context.params.get("dryRun"):
        return voiding.summary(ledger, (events for _, events in found)) | _void_catalogue(context)
    for batch_ids, events in found:
        if events:
            with ledger.change():  # the batches are read again, since they may have changed before the lock was taken
                context.report(0, checkpoint | {"lastBatch": max(batch_ids)})
                voiding.take(ledger, context.job.id, event_store.batches(ledger, batch_ids), selection.matches)
    return voiding.summary(ledger, voiding.taken_by(ledger, context.job.id)) | _void_catalogue(context)


def _void_catalogue(context: Context) -> Result:
    """Undoes an import's catalogue changes too, if the void selects the whole import."""
    job, where, dry_run = context.job, context.params["where"], bool(context.params.get("dryRun"))
    if where.keys() != {"importId"}:
        return {}
    heartbeat = partial(context.report, 0)
    products = import_undo.void(context.ledger, where["importId"], job.id, job.requested_by, dry_run, heartbeat)
    return {"catalogue": products}


def restore(context: Context) -> Result:
    """Restores a void's events. `resent` counts those that are skipped because their ids have been used again."""
    ledger, void_id = context.ledger, context.params["jobId"]
    undone = jobs.get(ledger, void_id)
    if undone is None or (undone.started_at or undone.created_at) < context.expiry:
        raise RankdeckError(f"job {void_id} ran more than RANKDECK_KEEP_DAYS ago, and its events are gone")
    result = context.job.checkpoint or {"events": 0, "resent": 0}
    total = VoidedBatch.select().where(VoidedBatch.job_id == void_id).count(ledger)
    for done, batch in enumerate(voiding.batches(ledger, void_id), 1):
        result = _restore_batch(context, batch, result, min(done / total, 1))
    if (where := undone.params.get("where", {})).keys() == {"importId"}:
        actor, heartbeat = context.job.requested_by, partial(context.report, 1)
        result = result | {"catalogue": import_undo.restore(ledger, where["importId"], void_id, actor, heartbeat)}
    return result


def _restore_batch(context: Context, batch: VoidedBatch, before: Result, progress: float) -> Result:
    """Restores up to one row of events, and stores the rest again: schema 1's rows were not limited by lines."""
    ledger, events, result = context.ledger, event_packing.unpack(batch.events), dict(before)
    first, _ = next(event_store.by_rows(events, ledger.host.limits.events_per_row))
    promoted = set(as_array(bytes(batch.promoted or b"")).tolist())  # only rows that need no splitting have any

    def verify() -> bool:
        return bool(VoidedBatch.delete().where(VoidedBatch.id == batch.id).execute(ledger))

    def save(writes: Writes, _: Outcome) -> None:
        origin = {"job_id": batch.job_id, "voided_at": batch.voided_at, "import_id": batch.import_id}
        voiding.store(ledger, events[len(first) :], set(), **origin)
        result["events"] += len(writes.fresh)
        result["resent"] += len(writes.repeated)
        context.report(progress, result)

    plan = Plan(ledger, first, batch.import_id, promoted, restoring=True)
    record(ledger, first, plan=plan, checkpoint=Checkpoint(verify, save))
    return result
