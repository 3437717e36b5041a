"""The job that deletes expired data, in steps short enough for ingestion to continue."""

from collections.abc import Callable

from rankdeck.ledger import journal
from rankdeck.ledger.abuse import suspect_signals
from rankdeck.ledger.dedupe import compaction
from rankdeck.ledger.ingest import event_expiry, expired_sales
from rankdeck.ledger.ops import audit, dead_letters, heartbeats, jobs, pipeline_samples, uploads
from rankdeck.ledger.results import retention
from workers.jobs.context import Context, Result

REWRITE_STEPS = 20


def purge(context: Context) -> Result:
    """Deletes expired data. `beforeUpgrade` also applies the limits to schema 1's dead letters and audit entries."""
    ledger, now, expiry = context.ledger, context.trusted_time, context.expiry
    order_days = context.stores.settings.order_days
    orders_expiry = min(expiry, now - order_days * 86400) if order_days else None
    if context.params.get("beforeUpgrade"):
        while dead_letters.apply_limits_to_old_step(ledger) or audit.apply_limits_to_old_step(ledger):
            context.report(0)
    steps: dict[str, Callable[[], int]] = {
        "eventBatches": lambda: event_expiry.purge_step(ledger, expiry, orders_expiry),
        "journalEntries": lambda: journal.purge_step(ledger),
        "scheduledJobs": lambda: jobs.purge_step(ledger, expiry),
        "deadLetters": lambda: dead_letters.purge_step(ledger, now),
        "auditEntries": lambda: audit.purge_step(ledger, now),
    }
    deleted = dict.fromkeys(steps, 0)
    for done, (name, step) in enumerate(steps.items()):
        while count := step():
            deleted[name] += count
            context.report(done / len(steps), deleted)
    for _ in range(REWRITE_STEPS):  # the aggregator finishes any compaction that this starts
        if not compaction.step(ledger, rewrite=True):
            break
    while suspect_signals.purge_step(ledger, now) or uploads.purge_step(ledger, now):
        context.report(1)
    while expired_sales.purge_step(ledger, now, orders_expiry):
        context.report(1)
    for _ in retention.purge(ledger, expiry, orders_expiry):
        context.report(1)
    event_expiry.reset_future_timestamps(ledger)
    pipeline_samples.purge(ledger)
    heartbeats.purge(ledger)
    return deleted
