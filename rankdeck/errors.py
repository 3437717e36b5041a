"""Errors that end a command with one line instead of a traceback."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

RECOVERY_SECONDS = 5
NO_TIMEZONE = (
    "the shop has no time zone, so nothing is counted yet: set RANKDECK_TIMEZONE,"
    " or run `rankdeck shop set timezone=Europe/London` with the shop's"
)

log = logging.getLogger("rankdeck")
log.addHandler(logging.NullHandler())


class RankdeckError(Exception):
    """An error that the user can fix. The message says what is wrong and how to fix it."""


class StoreDown(RankdeckError):
    """MySQL, Redis or Kafka can't be used now. Long-running processes wait and try again."""

    store = ""  # the store's name, if the store itself failed
    code = 0  # the server's number for the error, if it gave one


class NoTimezone(StoreDown):
    """The shop has no time zone, so nothing can be counted. Long-running processes wait, as in an outage."""

    def __init__(self) -> None:
        super().__init__(NO_TIMEZONE)


class Health:
    """Tracks a store's availability, and logs once when an outage starts and once when it has ended.

    A store that is read-only or full serves some calls between those that it rejects. That counts as one outage.
    """

    def __init__(self, store: str) -> None:
        self.store = store
        self.down = False
        self._failed_at: float | None = None  # within an outage that was logged
        self._answered = False  # since the last failure. Clearing `down` while this is False forces another log line.
        self._probing = threading.Lock()

    @contextmanager
    def one_at_a_time(self) -> Iterator[None]:
        """Acts as a circuit breaker: while the store is down, one thread probes it and the others fail fast."""
        if not self.down:
            yield
        elif not self._probing.acquire(blocking=False):
            raise StoreDown(f"{self.store} is unavailable")
        else:
            try:
                yield
            finally:
                self._probing.release()

    def failed(self, cause: object, code: int = 0) -> StoreDown:
        error = StoreDown(f"{self.store} is unavailable: {cause}")
        error.code = code
        error.store = self.store
        if self._failed_at is None or not (self.down or self._answered):
            log.warning("%s; waiting for it", error)
        self.down, self._answered, self._failed_at = True, False, time.monotonic()
        return error

    def worked(self) -> None:
        self.down, self._answered = False, True
        if (failed_at := self._failed_at) and time.monotonic() - failed_at > RECOVERY_SECONDS:
            self._failed_at = None
            log.info("%s is back", self.store)
