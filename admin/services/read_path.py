"""The read path of boards and shelves: Redis, then a wait for the publisher, then MySQL or the last good copy."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, Protocol, TypeVar

import msgspec

from rankdeck.errors import StoreDown
from rankdeck.runtime.caches import Cache

REDIS_RETRY_SECONDS = 1
BACKOFF_FACTOR = 1.3  # or polling readers would take the processor from the publisher
STALE_SECONDS = 60
LAST_GOOD_BYTES = 32 << 20


class Lookup(Protocol):
    """What Redis replied."""

    @property
    def is_current(self) -> bool:
        """Whether it has a copy that can be served as it is."""

    @property
    def publisher_alive(self) -> bool:
        """Whether a publisher will write one."""


Key = TypeVar("Key")
Value = TypeVar("Value")
Reply = TypeVar("Reply", bound=Lookup)


def backoff(deadline: float, pause: float, max_pause: float = math.inf) -> Iterator[float]:
    """Yields the growing pauses between polls, in seconds, until the deadline on the monotonic clock."""
    while (left := deadline - time.monotonic()) > 0:
        yield min(pause, left)
        pause = min(pause * BACKOFF_FACTOR, max_pause)


@contextmanager
def try_acquire(slots: threading.Semaphore) -> Iterator[bool]:
    """Holds a slot if one is free, and yields whether it does."""
    acquired = slots.acquire(blocking=False)
    try:
        yield acquired
    finally:
        if acquired:
            slots.release()


class CircuitBreaker:
    """Skips Redis for a moment after it has failed, so that not every request waits for its timeout."""

    def __init__(self) -> None:
        self._open_until = 0.0

    def call(self, command: Callable[[], Value]) -> Value:
        """Raises StoreDown if Redis fails or is being skipped."""
        if time.monotonic() < self._open_until:
            raise StoreDown("Redis is unavailable")
        try:
            return command()
        except StoreDown:
            self._open_until = time.monotonic() + REDIS_RETRY_SECONDS
            raise


class LastGood(Generic[Key, Value]):
    """The latest value served for each key. Values are stored encoded, which gives their sizes."""

    def __init__(self, kind: type[Value]) -> None:
        self._decode = msgspec.msgpack.Decoder(kind).decode
        self._cache = Cache[Key, tuple[float, bytes]](LAST_GOOD_BYTES, lambda entry: len(entry[1]))

    def __contains__(self, key: Key) -> bool:
        return self._cache.get(key) is not None

    def get(self, key: Key, max_age: float = math.inf) -> Value | None:
        entry = self._cache.get(key)
        return self._decode(entry[1]) if entry and time.monotonic() - entry[0] <= max_age else None

    def put(self, key: Key, value: Value) -> Value:
        self._cache.put(key, (time.monotonic(), msgspec.msgpack.encode(value)))
        return value

    def discard_if(self, condition: Callable[[Key], bool]) -> None:
        self._cache.discard_if(lambda key, _: condition(key))


class ReadPath(ABC, Generic[Key, Reply, Value]):
    """`_read` is the order of the steps. A subclass says what each step means for boards, or for shelves.

    A reply is None while Redis is down.
    """

    poll_seconds: float
    max_poll_seconds = math.inf

    def __init__(self) -> None:
        self.breaker = CircuitBreaker()

    def _read(self, key: Key, waited: float = 0) -> Value:
        """`waited` is how many seconds the request has already spent in the server's waiting room."""
        arrived_at, reply = time.monotonic() - waited, self._try_redis(key)
        if reply and reply.is_current and (value := self._cached(key, reply)):
            return value
        self._check(key, reply)
        with try_acquire(self._wait_slots(key)) as has_slot:
            deadline = self._deadline(key, reply, has_slot, arrived_at)
            reply = self._wait_for_publisher(key, reply, deadline)
            value = self._cached(key, reply)
            if value and reply and reply.is_current:
                return value
            if not (reply and reply.publisher_alive):
                value = self._from_ledger(key, value, deadline)
        return self._fall_back(key, value)

    def _try_redis(self, key: Key) -> Reply | None:
        try:
            return self.breaker.call(lambda: self._from_redis(key))
        except StoreDown:
            return None

    def _wait_for_publisher(self, key: Key, reply: Reply | None, deadline: float) -> Reply | None:
        for pause in backoff(deadline, self.poll_seconds, self.max_poll_seconds):
            if not (reply and reply.publisher_alive) or reply.is_current:
                break
            time.sleep(pause)
            reply = self._try_redis(key)
        return reply

    @abstractmethod
    def _from_redis(self, key: Key) -> Reply:
        """Reads Redis, which also asks the publisher for whatever is missing or due."""

    @abstractmethod
    def _check(self, key: Key, reply: Reply | None) -> None:
        """Raises if there is no point in waiting, as for a name that does not exist."""

    @abstractmethod
    def _wait_slots(self, key: Key) -> threading.Semaphore:
        """Returns the semaphore that limits how many of the server's threads wait for such keys."""

    @abstractmethod
    def _deadline(self, key: Key, reply: Reply | None, has_slot: bool, arrived_at: float) -> float:
        """Returns until when the request may wait, for the publisher and MySQL together."""

    @abstractmethod
    def _cached(self, key: Key, reply: Reply | None) -> Value | None:
        """Returns the best value that needs no computing, which may be out of date."""

    @abstractmethod
    def _from_ledger(self, key: Key, cached: Value | None, deadline: float) -> Value | None:
        """Computes the value from MySQL, since no publisher will."""

    @abstractmethod
    def _fall_back(self, key: Key, value: Value | None) -> Value:
        """Returns what to serve, or raises, when Redis has no current copy."""
