"""One aggregator's term as the leader: the publisher's event loop, and the job runners."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

from rankdeck.boards.writer import BoardWriter, RedisFull, WriterFenced
from rankdeck.errors import StoreDown, log
from rankdeck.ledger.journal import HistoryChanged
from rankdeck.ledger.ops.heartbeats import Lease
from rankdeck.rules.scoring.boards import live_boards
from rankdeck.runtime.lifecycle import in_background, repeat
from rankdeck.runtime.problems import Problem
from rankdeck.stores import Stores
from workers.aggregator.boards.board_cache import BoardCache
from workers.aggregator.boards.builder import BoardBuilder
from workers.aggregator.boards.memory_pressure import MemoryPressure
from workers.aggregator.health.stalls import Stalls
from workers.aggregator.health.watermark import Watermark
from workers.aggregator.publisher import Publisher
from workers.aggregator.state.follower import JournalFollower
from workers.jobs.runner import LANES, POLL_SECONDS, JobRunner

TICK_SECONDS = 0.04
RETRY_SECONDS = 0.25
SUMMING_THREADS = 8  # enough for all of the builder's queues and the shelves, so that none waits for another

Result = TypeVar("Result")


class LeaderSession:
    """Either call `start` to run it on its own threads, or call `step` and each runner's `step` in turn."""

    def __init__(self, stores: Stores, lease: Lease, watermark: Watermark, is_busy: Callable[[], bool] = bool) -> None:
        self.stores, self.lease, self.watermark = stores, lease, watermark
        self.ended = threading.Event()
        self.runners = [JobRunner(stores, lease.token, lane, self.on_publisher, self.ended, is_busy) for lane in LANES]
        # When the last step ended, well or not. None while the catalogue is being loaded, which may take long.
        self.stepped_at: float | None = None
        self.threads: list[threading.Thread] = []
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(SUMMING_THREADS))
        self._cache = BoardCache(stores.settings.board_budget, stores.host.monotonic)
        self._memory = MemoryPressure(stores.boards, self._cache, stores.host.monotonic)
        self._stalls = Stalls(stores.host.monotonic)
        self._follower: JournalFollower | None = None  # replaced when the ledger's history changes
        self._publisher: Publisher | None = None  # replaced when Redis fails

    @property
    def builder(self) -> BoardBuilder | None:
        publisher = self._publisher
        return publisher.builder if publisher else None

    @property
    def problems(self) -> list[Problem]:
        """Why boards are not updating. It is computed on demand, so it is right even while a step is stuck."""
        return [*self._memory.problems, *self._stalls.problems, *self._cache.problems]

    def start(self) -> None:
        self.threads = [threading.Thread(target=self._publish_until_ended, daemon=True)]
        self.threads[0].start()
        self.threads += [in_background(repeat, each.run_waiting, self.ended, POLL_SECONDS) for each in self.runners]

    def _publish_until_ended(self) -> None:
        try:
            repeat(self.step, self.ended)
        finally:
            self._close()

    def end(self) -> None:
        self.ended.set()
        if not self.threads:
            self._close()

    def _close(self) -> None:
        with suppress(StoreDown):
            self._drop_publisher()
        self._loop.close()

    def step(self) -> None:
        """Runs one tick of the publisher, and one iteration of its tasks."""
        try:
            self._loop.run_until_complete(self._tick())
        except Exception as reason:
            if isinstance(reason, HistoryChanged) or not isinstance(reason, StoreDown):
                self._follower = None
            if not isinstance(reason, WriterFenced | HistoryChanged):
                self._stalls.failed(reason)
            self._drop_publisher()
            if isinstance(reason, HistoryChanged):
                log.warning("the ledger's history has changed: building every board again")
            elif isinstance(reason, WriterFenced):
                if not self.stores.boards.health.down:  # which has been logged
                    log.warning("%s", reason)
            elif isinstance(reason, RedisFull):  # too full even to store the fencing token
                with suppress(StoreDown):
                    if self._memory.shed_more():
                        self._memory.delete_shed_keys()
            elif not isinstance(reason, StoreDown):
                raise
            self.ended.wait(self._pause(RETRY_SECONDS))
        finally:
            self.stepped_at = self.stores.host.monotonic()

    def _pause(self, seconds: float) -> float:
        return seconds if self.threads else 0

    async def _tick(self) -> None:
        ledger = self.stores.ledger
        if not self._publisher:
            self._cache.keep_live(live_boards(ledger.clock(), ledger.zone))
            self._stalls.on_change(self._cache.live)
        if not self._follower:
            self.stepped_at = None
            self._follower = JournalFollower(ledger, self.stores.settings.catalogue_only, self._offload)
            self.stepped_at = self.stores.host.monotonic()
        if not self._publisher:
            self._follower.advance()
            # An aggregator that was frozen learns here that it was replaced, before it can take Redis back.
            if not self.lease.hold():
                raise StoreDown("another aggregator leads")
            writer = BoardWriter(self.stores.boards, ledger.database, self.stores.host)
            builder = BoardBuilder(self._follower, writer, self._cache, self._memory)
            self._publisher = Publisher(builder, self.watermark, self._stalls)
        self._publisher.step()
        await asyncio.sleep(0 if self._publisher.is_busy else self._pause(TICK_SECONDS))

    async def _offload(self, work: Callable[..., Result], *arguments: object) -> Result:
        if self.threads:
            return await asyncio.to_thread(work, *arguments)
        result = work(*arguments)
        await asyncio.sleep(0)  # as on a thread, the journal may move on before the result is used
        return result

    def _drop_publisher(self) -> None:
        publisher, self._publisher = self._publisher, None
        try:
            if publisher:
                publisher.close()
        finally:
            if tasks := asyncio.all_tasks(self._loop):
                for task in tasks:
                    task.cancel()
                self._loop.run_until_complete(asyncio.wait(tasks))

    def on_publisher(self, work: Callable[[BoardBuilder], Coroutine[Any, Any, Result]]) -> Result:
        """Runs part of a job on the publisher's loop and waits for it. Raises StoreDown if the publisher ends first."""
        if builder := self.builder:
            coroutine = work(builder)
            try:
                future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
            except RuntimeError:  # the loop was closed just now
                coroutine.close()
            else:
                while not future.done() and self.builder is builder and not self.ended.is_set():
                    wait([future], POLL_SECONDS) if self.threads else self.step()
                if future.done() and not future.cancelled():
                    return future.result()
                with suppress(RuntimeError):
                    future.cancel()
        raise StoreDown("the publisher is not running")
