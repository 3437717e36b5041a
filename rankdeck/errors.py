"""Errors that end a command with one line instead of a traceback."""

import logging

log = logging.getLogger("rankdeck")
log.addHandler(logging.NullHandler())


class RankdeckError(Exception):
    """Something that the user can put right. The message says what, and how."""


class StoreDown(RankdeckError):
    """MySQL, Redis or Kafka can't be used now. Long-running processes wait and try again."""


class Health:
    """Logs once when a store goes away, and once when it returns."""

    def __init__(self, store: str) -> None:
        self.store = store
        self.down = False

    def failed(self, cause: object) -> StoreDown:
        error = StoreDown(f"{self.store} is unavailable: {cause}")
        if not self.down:
            self.down = True
            log.warning("%s; waiting for it", error)
        return error

    def worked(self) -> None:
        if self.down:
            self.down = False
            log.info("%s is back", self.store)
