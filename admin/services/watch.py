"""Suspects and other warnings. They are worked out on one thread, and shared for a few seconds."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from rankdeck.errors import RankdeckError
from rankdeck.ledger import suspects
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.suspects import Suspect

REST_SECONDS = 2
REST_FACTOR = 20  # or this many times what it took,
LONGEST_REST_SECONDS = 20  # up to this
OUTDATED_SECONDS = 45


class Watched(NamedTuple):
    suspects: list[Suspect]
    nameless_views: tuple[str, str] | None


class Watch:
    def __init__(self, ledger: Ledger, leaders: Callable[[int], list[str]]) -> None:
        self._ledger, self._leaders = ledger, leaders
        self._thread, self._lock = ThreadPoolExecutor(1, "watch"), threading.Lock()
        self._looking: Future[Watched] | None = None
        self._last: tuple[float, Watched] | None = None
        self._rest_until = 0.0

    def refresh(self) -> Future[Watched]:
        with self._lock:
            if not self._looking or (self._looking.done() and time.monotonic() >= self._rest_until):
                self._looking = self._thread.submit(self._look)
            return self._looking

    def get(self, seconds: float) -> Watched | None:
        """Waits so long for a new look, and then gives the last, unless that is outdated."""
        try:
            return self.refresh().result(seconds)
        except (TimeoutError, RankdeckError):
            last = self._last
            return last[1] if last and time.monotonic() - last[0] < OUTDATED_SECONDS else None

    def _look(self) -> Watched:
        started = time.monotonic()
        try:
            watched = Watched(suspects.find(self._ledger, self._leaders), suspects.nameless_views(self._ledger))
        finally:
            rest = REST_FACTOR * (time.monotonic() - started)
            self._rest_until = time.monotonic() + min(max(rest, REST_SECONDS), LONGEST_REST_SECONDS)
        self._last = started, watched
        return watched
