"""The worker's loop."""

import threading
from dataclasses import dataclass

from confluent_kafka import KafkaException

from rankdeck.errors import StoreDown, log
from rankdeck.kafka.client import partition_name
from rankdeck.ledger.counts import folding
from rankdeck.ledger.dedupe import compaction
from rankdeck.ledger.ingest.offsets import OffsetsMoved
from rankdeck.ledger.ops.heartbeats import Heartbeat
from rankdeck.ledger.ops.shop import ShopChanged
from rankdeck.runtime.lifecycle import repeat
from rankdeck.runtime.problems import WAITING_FOR_ZONE, Problem
from rankdeck.stores import Stores
from workers.consumer.membership import Membership, Rejoin

FOLD_CHECK_SECONDS = 2
REJOIN_SECONDS = 0.5
SETBACK_SECONDS = 10  # of continuous failure, before it is reported as a problem
RECOVERY_SECONDS = 4


@dataclass
class FailureStreak:
    """Consecutive failed sessions in the consumer group."""

    reason: str
    began: float
    latest: float


def _with_remedy(reason: str) -> str:
    reason = reason.rstrip(".")
    if "Schema Registry" in reason:
        return f"{reason}. The messages wait in Kafka; check the registry and RANKDECK_SCHEMA_REGISTRY_URL"
    if "authoriz" in reason.lower():
        return f"{reason}. Allow Rankdeck's user Read on its topics and its group"
    return f"{reason}. Run `rankdeck doctor` on the worker's host, and see the brokers' logs"


class Worker:
    def __init__(self, stores: Stores, stop: threading.Event) -> None:
        self.stores, self.stop = stores, stop
        self.heartbeat = Heartbeat(stores.ledger, "worker")
        self._missing: list[str] = []
        self._fold_check_at = 0.0
        self._membership: Membership | None = None
        self._failures: FailureStreak | None = None
        self._on_threads = False

    def run(self) -> None:
        self._on_threads = True
        try:
            repeat(self._stay_in_group, self.stop, REJOIN_SECONDS)
        finally:
            self.leave_group()
        self.heartbeat.leave()

    def _stay_in_group(self) -> None:
        while self.step() and not self.stop.is_set():
            pass

    def step(self) -> bool:
        """Reads and commits one batch, joining the group first if necessary. Returns whether it is in the group."""
        try:
            self._membership = self._membership or self._join()
            if self._membership:
                self._membership.step()
                if self._failures and self.stores.host.monotonic() > self._failures.latest + RECOVERY_SECONDS:
                    self._failures = None
                self._beat(len(self._membership.position))
                self._maintain_if_overdue()
        except Exception as reason:
            self.leave_group()
            if isinstance(reason, OffsetsMoved):
                log.info("the ledger's offsets have moved: dropping this batch and resuming from them")
            elif isinstance(reason, ShopChanged):
                log.info("%s: reading this batch again", reason)
            elif isinstance(reason, Rejoin | KafkaException):
                if self._record_failure(str(reason)):
                    log.info("joining the group again: %s", reason)
            else:
                if isinstance(reason, StoreDown) and self.stores.kafka.health.down:
                    self._record_failure(str(reason))
                raise
        return self._membership is not None

    def _beat(self, partitions: int) -> None:
        self.heartbeat.beat(partitions=partitions, problems=self._problems())

    def _record_failure(self, reason: str) -> bool:
        """Records a failure, and returns whether its reason differs from the last one's."""
        before, now = self._failures, self.stores.host.monotonic()
        self._failures = FailureStreak(reason, before.began if before else now, now)
        return before is None or before.reason != reason

    def _problems(self) -> list[Problem]:
        problems = [] if self.stores.ledger.shop.timezone else [WAITING_FOR_ZONE]
        if (failures := self._failures) and failures.latest - failures.began >= SETBACK_SECONDS:
            text = f"A worker is running but reads nothing: {_with_remedy(failures.reason)}"
            problems.append(Problem("worker-blocked", text))
        if self._membership and (read_errors := self._membership.read_errors):
            partition, reason = min(read_errors.items())
            others = f" and {len(read_errors) - 1} more" * (len(read_errors) > 1)
            text = f"A worker can't read {partition_name(partition)}{others}: {_with_remedy(reason)}"
            problems.append(Problem("worker-blocked", text))
        return problems

    def leave_group(self) -> None:
        membership, self._membership = self._membership, None
        if membership:
            membership.close()

    def _maintain_if_overdue(self) -> None:
        """Folds and compacts if that is overdue.

        It is the aggregator's job, but the aggregator may be down or behind.
        """
        if self.stores.host.monotonic() >= self._fold_check_at:
            folding.fold_if_due(self.stores.ledger, folding.OVERDUE)
            compaction.compact_if_overdue(self.stores.ledger)
            self._fold_check_at = self.stores.host.monotonic() + FOLD_CHECK_SECONDS

    def _join(self) -> Membership | None:
        self.stores.ledger.head()
        self._beat(0)
        if not self.stores.ledger.shop.timezone:
            return None
        wanted = self.stores.settings.all_topics
        topics = self.stores.kafka.topics(wanted)
        missing = [name for name in wanted if name not in topics]
        if missing and missing != self._missing:
            log.warning("waiting for these topics to appear: %s", ", ".join(missing))
        self._missing = missing
        return Membership(self.stores, topics, overlap=self._on_threads) if topics else None
