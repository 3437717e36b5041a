"""The worker's loop."""

import threading
import time
from contextlib import closing

from confluent_kafka import KafkaException

from rankdeck.errors import log
from rankdeck.ledger import folding
from rankdeck.ledger.offsets import OffsetsMoved
from rankdeck.ledger.presence import Heartbeat
from rankdeck.lifecycle import repeat
from rankdeck.stores import Stores
from workers.consumer.membership import Membership, Rejoin

FOLD_CHECK_SECONDS = 2


class Worker:
    def __init__(self, stores: Stores, stop: threading.Event) -> None:
        self.stores, self.stop = stores, stop
        self.heartbeat = Heartbeat(stores.ledger, "worker")
        self._missing: list[str] = []
        self._fold_check_at = 0.0

    def run(self) -> None:
        repeat(self._stay_in_group, self.stop, pause=0.5)
        self.heartbeat.leave()

    def _fold_if_overdue(self) -> None:
        """Folding is the aggregator's job, but the journal must not grow without end when that is away or behind."""
        if time.monotonic() >= self._fold_check_at:
            folding.fold_if_due(self.stores.ledger, folding.OVERDUE)
            self._fold_check_at = time.monotonic() + FOLD_CHECK_SECONDS

    def _stay_in_group(self) -> None:
        self.stores.ledger.head()
        self.heartbeat.beat(partitions=0)
        wanted = self.stores.settings.all_topics
        topics = self.stores.kafka.topics(wanted)
        missing = [name for name in wanted if name not in topics]
        if missing and missing != self._missing:
            log.warning("waiting for these topics to appear: %s", ", ".join(missing))
        self._missing = missing
        if not topics:
            return
        with closing(Membership(self.stores, topics)) as membership:
            try:
                while not self.stop.is_set():
                    membership.step()
                    self.heartbeat.beat(partitions=len(membership.position))
                    self._fold_if_overdue()
            except OffsetsMoved:
                log.info("the ledger's offsets have moved: dropping this batch and resuming from them")
            except (Rejoin, KafkaException) as reason:
                log.info("joining the group again: %s", reason)
