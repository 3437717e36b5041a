"""One aggregator's time as the leader: the publisher's thread, and the jobs' threads."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, TypeVar

from rankdeck.boards.writer import BoardWriter, TurnLost
from rankdeck.errors import StoreDown, log
from rankdeck.ledger.journal import HistoryChanged
from rankdeck.ledger.presence import Lease
from rankdeck.lifecycle import in_background, repeat
from rankdeck.stores import Stores
from workers.aggregator.demand import Demand
from workers.aggregator.freshness import Freshness
from workers.aggregator.mirror import Mirror
from workers.aggregator.press import Press
from workers.aggregator.publisher import RETRY_SECONDS, Publisher
from workers.jobs.runner import LANES, POLL_SECONDS, JobRunner

Result = TypeVar("Result")


class Term:
    def __init__(self, stores: Stores, lease: Lease, freshness: Freshness) -> None:
        self.stores, self.lease, self.freshness = stores, lease, freshness
        self.ended = threading.Event()
        self.press: Press | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._demand = Demand(stores.settings.board_budget)
        runners = [JobRunner(stores, lease.token, lane, self.at_press, self.ended) for lane in LANES]
        self.threads = [
            in_background(repeat, lambda: asyncio.run(self._publish()), self.ended),
            *(in_background(repeat, runner.run_waiting, self.ended, POLL_SECONDS) for runner in runners),
        ]

    async def _publish(self) -> None:
        """Follows one history of the ledger, through any number of Redis's failures."""
        self._loop = asyncio.get_running_loop()
        ledger = self.stores.ledger
        mirror = Mirror(ledger, self.stores.settings.catalogue_only)
        while not self.ended.is_set():
            try:
                mirror.advance()
                # An aggregator that was frozen learns here that it was replaced, before it can take Redis back.
                if self.lease.hold():
                    self.press = Press(mirror, BoardWriter(self.stores.boards, ledger.database), self._demand)
                    await Publisher(self.press, self.freshness).run(self.ended.is_set)
            except HistoryChanged:
                log.warning("the ledger's history has changed: building every board again")
                return
            except TurnLost as reason:
                log.warning("%s", reason)
            except StoreDown:
                pass
            finally:
                self.press = None
            await asyncio.sleep(RETRY_SECONDS / 2)

    def at_press(self, work: Callable[[Press], Coroutine[Any, Any, Result]]) -> Result:
        """Runs a job's step in the publisher's thread, and waits for it."""
        press, loop = self.press, self._loop
        if press and loop:
            with suppress(CancelledError):
                return asyncio.run_coroutine_threadsafe(work(press), loop).result()
        raise StoreDown("the publisher is not running")
