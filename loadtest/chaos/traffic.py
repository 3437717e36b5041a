"""Traffic whose every message has a known outcome, though Kafka dies under the producer."""

import json
import random
import threading
from collections import Counter
from datetime import timedelta
from typing import Any

from confluent_kafka import Producer

from loadtest.installation import Installation
from loadtest.recount import Act
from loadtest.workload import Workload

PRODUCTS = 400
MESSAGES_PER_BURST = 60
BURST_SECONDS = 0.1
BAD_MESSAGES = (b"{", b"\xff", b'{"eventType":"TELEPORTED"}', b'{"eventType":"order","productId":1,"quantity":0}')
IGNORED_MESSAGE = json.dumps({"type": "ORDER_COMPLETED"}).encode()


class Traffic:
    def __init__(self, shop: Installation, seed: int) -> None:
        self.shop, self.random, self.workload = shop, random.Random(seed), Workload(seed, PRODUCTS)
        self.acts: list[Act] = []
        self._resendable: list[Act] = []  # not the bots': once voided, theirs would be no duplicates
        self.outcomes: Counter[str] = Counter()
        self._failures: list[Any] = []
        # An idempotent producer that never gives up writes each message once, across the broker's restarts.
        self._producer = shop.stores.kafka.client(Producer, {"enable.idempotence": True, "delivery.timeout.ms": 0})
        self._lock = threading.Lock()

    def send(self, acts: list[Act], counted: bool = True) -> None:
        with self._lock:
            self.acts += acts if counted else []
        self._produce("applied", [act.message() for act in acts])

    def _produce(self, outcome: str, messages: list[bytes]) -> None:
        with self._lock:
            self.outcomes[outcome] += len(messages)
            for message in messages:
                key = str(self.random.random())
                self._producer.produce(self.shop.topic, message, key, on_delivery=self._delivered)
        self._producer.poll(0)

    def _delivered(self, error: Any, _: Any) -> None:
        if error:
            self._failures.append(error)

    def burst(self) -> None:
        """New events, a sixth of them up to six weeks late, with resends and bad messages."""
        now = self.shop.now
        late = self.workload.acts(MESSAGES_PER_BURST // 6, now - timedelta(hours=1), days=42)
        acts = self.workload.acts(MESSAGES_PER_BURST, now) + late
        self.send(acts)
        self._resendable += acts
        self._produce("duplicate", [act.message() for act in self.random.choices(self._resendable, k=3)])
        self._produce("rejected", [self.random.choice(BAD_MESSAGES)])
        self._produce("ignored", [IGNORED_MESSAGE])

    def flush(self) -> None:
        if self._producer.flush(120) or self._failures:
            raise RuntimeError(f"the run is void, because Kafka did not take every message: {self._failures[:1]}")
