"""Exports the status as Prometheus metrics. They come from the stores, so every API process reports the same."""

from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from admin.status.models import Status
from rankdeck.ledger.ops import jobs, pipeline_samples


def _family(name: str, description: str, values: Any, *labels: str) -> Metric:
    """Builds a metric from a number, or from a mapping of label values to numbers. Unknown values are omitted."""
    family = (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
        f"rankdeck_{name}", description, labels=labels
    )
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        if value is not None:
            family.add_metric([key] if isinstance(key, str) else list(map(str, key)), value)
    return family


class PipelineCollector:
    def __init__(self, status: Status) -> None:
        self.status = status

    def collect(self) -> Iterator[Metric]:
        status = self.status
        events, drift = status.events or {}, status.drift
        partitions = {(row.topic, row.partition): row for row in status.partitions or []}
        alive = [process.role for process in status.processes or [] if process.alive]
        running = {role: alive.count(role) for role in ("worker", "aggregator") if status.processes is not None}
        failed = {run.kind: run.last_state == jobs.FAILED for run in status.schedule if run.last_state}

        yield _family("store_up", "Whether a store answers.", {k: v == "up" for k, v in status.stores.items()}, "store")
        yield _family(
            "problem", "1 for each problem that status names.", dict.fromkeys(status.problem_codes, 1), "code"
        )
        yield _family(
            "messages_total", "Messages by outcome.", {k: events.get(k) for k in pipeline_samples.OUTCOMES}, "outcome"
        )
        yield _family("unpriced_total", "Applied orders and refunds without a price.", events.get("unpriced"))
        yield _family(
            "deleted_unread_total", "Messages that Kafka deleted before they were read.", status.deleted_unread
        )
        lags, delays = ({key: getattr(row, name) for key, row in partitions.items()} for name in ("lag", "lag_seconds"))
        yield _family("lag_messages", "Messages not yet in the ledger.", lags, "topic", "partition")
        yield _family("lag_seconds", "Age of the oldest unread message.", delays, "topic", "partition")
        yield _family("board_age_seconds", "Time since asOf.", status.age_seconds)
        yield _family("stale", "Whether asOf is unknown or over 60 s ago.", status.stale)
        yield _family("board_entries", "Entries of all boards in Redis.", status.boards and status.boards.entries)
        yield _family("processes", "Processes with a recent heartbeat.", running, "role")
        yield _family("dead_letters", "Dead letters kept.", status.dead_letters)
        yield _family(
            "dead_letters_dropped_total", "Dead letters dropped by the age or count limit.", status.dead_letters_dropped
        )
        yield _family("drifted_entries", "Entries that differed at the last drift check.", drift and drift.drifted)
        yield _family(
            "drift_check_timestamp_seconds", "When the last drift check ended.", drift and drift.at.timestamp()
        )
        yield _family("suspects", "Today's suspects.", status.suspects or {}, "kind")
        yield _family("jobs", "Unfinished jobs.", status.jobs or {}, "state")
        yield _family("last_job_failed", "Whether a scheduled kind's last run failed.", failed, "kind")
