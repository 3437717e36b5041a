"""Errors that end a command with one line instead of a traceback."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("rankdeck")
log.addHandler(logging.NullHandler())


class RankdeckError(Exception):
    """Something that the user can put right. The message says what, and how."""


class StoreDown(RankdeckError):
    """MySQL, Redis or Kafka can't be used now. Long-running processes wait and try again."""

    code = 0  # the server's number for the error, if it gave one


class Health:
    """Logs once when a store goes away, and once when it returns."""

    def __init__(self, store: str) -> None:
        self.store = store
        self.down = False
        self._probing = threading.Lock()

    @contextmanager
    def one_at_a_time(self) -> Iterator[None]:
        """While the store is down, one thread tries it and the rest are refused at once, lest all hang."""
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
        if not self.down:
            self.down = True
            log.warning("%s; waiting for it", error)
        return error

    def worked(self) -> None:
        if self.down:
            self.down = False
            log.info("%s is back", self.store)
