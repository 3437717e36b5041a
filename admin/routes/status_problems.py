"""What is wrong, the likeliest cause of the rest first, and what to do."""

from collections.abc import Iterator

from admin.routes.status_answer import Status
from admin.services.status import Findings
from rankdeck.ledger import jobs
from rankdeck.troubles import Trouble

LAGGING_SECONDS = 10
EFFECTS = {
    "mysql": "MySQL is down: boards stand still, and events wait in Kafka",
    "kafka": "Kafka is down: no new events arrive",
    "redis": "Redis is down: rankings come from MySQL until it returns",
}


def problems(status: Status, found: Findings) -> list[Trouble]:
    down = [Trouble(f"{store}-down", effect) for store, effect in EFFECTS.items() if status.stores[store] == "down"]
    reported = found.ledger.troubles if found.ledger else []
    return list(dict.fromkeys([*down, *reported, *_of_processes(status), *_of_upkeep(status)]))


def _of_processes(status: Status) -> Iterator[Trouble]:
    if status.processes is not None:
        running = {process.role for process in status.processes if process.alive}
        if "worker" not in running:
            yield Trouble("no-worker", "No worker is running, so events wait in Kafka: start `rankdeck worker`")
        elif any((partition.lag_seconds or 0) > LAGGING_SECONDS for partition in status.partitions or []):
            yield Trouble("lagging", f"The workers are {status.lag:,} messages behind")
        if "aggregator" not in running:
            yield Trouble(
                "no-aggregator", "No aggregator is running, so boards and jobs stand still: start `rankdeck aggregator`"
            )


def _of_upkeep(status: Status) -> Iterator[Trouble]:
    if status.missing_topics:
        topics = ", ".join(status.missing_topics)
        yield Trouble("missing-topic", f"Kafka lacks {topics}: create it, or change RANKDECK_TOPICS")
    if status.drift and status.drift.drifted and not status.drift.repaired:
        entries = f"{status.drift.drifted:,} entries"
        yield Trouble("drift", f"{entries} in Redis differed from the ledger: run `rankdeck drift --repair`")
    for run in status.schedule:
        if run.last_state == jobs.FAILED:
            yield Trouble("job-failed", f"The last {run.kind} job failed: see `rankdeck jobs`")
