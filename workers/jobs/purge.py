"""The job that deletes what is no longer kept, in steps short enough for ingestion to go on."""

from collections.abc import Callable

from rankdeck.ledger import event_store, jobs, journal, presence, samples
from workers.jobs.context import Context, Result


def purge(context: Context) -> Result:
    ledger, expiry = context.ledger, context.expiry
    steps: dict[str, Callable[[], int]] = {
        "eventBatches": lambda: event_store.purge_step(ledger, expiry),
        "journalEntries": lambda: journal.purge_step(ledger),
        "scheduledJobs": lambda: jobs.purge_step(ledger, expiry),
    }
    deleted = dict.fromkeys(steps, 0)
    for done, (name, step) in enumerate(steps.items()):
        while count := step():
            deleted[name] += count
            context.report(done / len(steps))
    samples.purge(ledger)
    presence.purge(ledger)
    return deleted
