"""The worker's loop."""

import threading
from contextlib import closing

from confluent_kafka import KafkaException

from rankdeck.errors import log
from rankdeck.ledger.offsets import OffsetsMoved
from rankdeck.ledger.presence import Heartbeat
from rankdeck.lifecycle import repeat
from rankdeck.stores import Stores
from workers.consumer.membership import Membership, Rejoin


class Worker:
    def __init__(self, stores: Stores, stop: threading.Event) -> None:
        self.stores, self.stop = stores, stop
        self.heartbeat = Heartbeat(stores.ledger, "worker")
        self._missing: list[str] = []

    def run(self) -> None:
        repeat(self._stay_in_group, self.stop, pause=0.5)
        self.heartbeat.leave()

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
            except OffsetsMoved:
                log.info("the ledger's offsets have moved: dropping this batch and resuming from them")
            except (Rejoin, KafkaException) as reason:
                log.info("joining the group again: %s", reason)
