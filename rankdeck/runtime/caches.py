"""Caches that are bounded in bytes, and safe to share between threads."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from operator import itemgetter
from typing import Generic, NamedTuple, TypeVar

import msgspec
from cachetools import FIFOCache

ENTRY_BYTES = 1000  # for the objects around a key and its value

Key = TypeVar("Key")
Value = TypeVar("Value")


class Cache(Generic[Key, Value]):
    """A FIFO cache. A value over the bound is cached alone, or it could never be served.

    `size` returns a value's bytes. Keys count too, since requests choose them, and msgspec must be able to encode them.
    """

    def __init__(self, max_bytes: int, size: Callable[[Value], int]) -> None:
        self._entries = FIFOCache[Key, tuple[Value, int]](max_bytes, getsizeof=itemgetter(1))
        self._max_bytes, self._size = max_bytes, size
        self._lock = threading.Lock()

    def get(self, key: Key) -> Value | None:
        try:
            return self._entries[key][0]  # without the lock, since reading a FIFOCache changes nothing
        except KeyError:
            return None

    def put(self, key: Key, value: Value) -> None:
        size = min(ENTRY_BYTES + len(msgspec.json.encode(key)) + self._size(value), self._max_bytes)
        with self._lock:
            self._entries[key] = value, size

    def discard(self, key: Key) -> None:
        with self._lock:
            self._entries.pop(key, None)

    def discard_if(self, condition: Callable[[Key, Value], bool]) -> None:
        with self._lock:
            for key in [key for key, (value, _) in self._entries.items() if condition(key, value)]:
                del self._entries[key]


class _Result(NamedTuple, Generic[Value]):
    value: Value
    finished_at: float
    usable_until: float


class ComputingCache(Generic[Key, Value]):
    """Computes each value once for all concurrent callers (single flight), on its own threads. Failures are not cached.

    `reuse` returns a value's time to live, given the seconds that it took to compute. The value is retained for at
    least `keep` seconds, for callers that accept a stale one. A cache of one value needs no `size`.
    """

    def __init__(
        self,
        compute: Callable[[Key], Value],
        reuse: Callable[[float], float],
        *,
        keep: float = 0,
        max_bytes: int = 1,
        size: Callable[[Value], int] = lambda _: 0,
        threads: int = 1,
        max_pending: int = 1,
    ) -> None:
        self._compute, self._reuse, self._keep, self._max_pending = compute, reuse, keep, max_pending
        self._results = Cache[Key, _Result[Value]](max_bytes, lambda result: size(result.value))
        self._pending: dict[Key, Future[Value]] = {}
        self._threads, self._lock = ThreadPoolExecutor(threads), threading.Lock()

    def get(self, key: Key, seconds: float | None, max_age: float = 0) -> Value:
        """Raises TimeoutError after `seconds`, while the work continues, or at once if too many keys are pending."""
        with self._lock:
            now = time.monotonic()
            self._results.discard_if(lambda _, old: now > max(old.usable_until, old.finished_at + self._keep))
            if (result := self._results.get(key)) and now < max(result.usable_until, result.finished_at + max_age):
                return result.value
            if key not in self._pending:
                if len(self._pending) >= self._max_pending:
                    raise TimeoutError
                self._pending[key] = self._threads.submit(self._run, key)
            future = self._pending[key]
        return future.result(seconds)

    def last(self, key: Key) -> Value | None:
        """Returns the latest value, if it is younger than `keep`."""
        result = self._results.get(key)
        return result.value if result and time.monotonic() < result.finished_at + self._keep else None

    def is_pending(self, key: Key) -> bool:
        return key in self._pending

    def _run(self, key: Key) -> Value:
        started = time.monotonic()
        try:
            value, now = self._compute(key), time.monotonic()
            self._results.put(key, _Result(value, now, now + self._reuse(now - started)))
            return value
        finally:
            with self._lock:
                del self._pending[key]
