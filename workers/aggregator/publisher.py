"""The publisher, which keeps the boards in Redis in sync with the ledger.

Everything here runs on one event loop, and calls Redis without awaiting. So the code between two awaits sees the totals
and Redis at one journal position. Long work is split into steps, between which the live boards are written.
"""

import asyncio
import math
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from typing import Any

from rankdeck.boards.priority import Priority, priorities
from rankdeck.boards.reader import board_tag
from rankdeck.boards.writer import KeyDamaged, RedisFull, WriterFenced, instant_text
from rankdeck.errors import StoreDown, log
from rankdeck.ledger.journal import HistoryChanged
from rankdeck.rules.scoring.boards import Board, live_boards, upcoming
from workers.aggregator.boards.builder import BoardBuilder, CheckFailed, Evicted
from workers.aggregator.boards.coalescing import Coalescer, is_behind
from workers.aggregator.boards.memory_pressure import DETAILS, OTHERS
from workers.aggregator.boards.published import LAZY, LIVE, PublishedKey
from workers.aggregator.boards.write_batches import WriteBatch, write_batches
from workers.aggregator.health.stalls import Stalls
from workers.aggregator.health.watermark import Watermark
from workers.aggregator.shelves.publishing import COPYING, SORTING, TASKS, ShelfPublisher

LAZY_SECONDS = 0.15
REVIEW_SECONDS = 1
RETRY_SECONDS = 0.5
MAX_RETRY_SECONDS = 15  # the longest backoff for a build that keeps failing
UNCHECKED_SECONDS = {LIVE: 1, LAZY: 60}  # the longest a key goes without a write, which checks and renews it
MAX_WAITING_PAST = 4  # spans. The whole shop's others need no limit, since there are few periods and formulas.
PAST_BUSY_SECONDS = 1  # once the oldest of those has waited this long, further readers are refused at once
MAX_WAITING_COUNTRIES = 16  # spans, even empty ones. A reader of another asks again.
MAX_UNBUDGETED = 500  # over-budget boards that readers are told about


class Publisher:
    """Lives as long as its writer: until Redis fails, or the writer's fencing token is no longer the stored one."""

    def __init__(self, builder: BoardBuilder, watermark: Watermark, stalls: Stalls) -> None:
        self.builder, self.watermark = builder, watermark
        self.follower, self.writer, self.cache = builder.follower, builder.writer, builder.cache
        self._monotonic, self._limits = self.writer.host.monotonic, self.writer.host.limits
        self.memory, self.stalls = builder.memory, stalls
        self.shelves = ShelfPublisher(builder)
        self.is_busy = False  # the live boards have more pending changes than one step wrote
        self._coalescer = Coalescer(self._monotonic, self._limits)
        self._tasks: dict[object, asyncio.Task] = {}
        self._past_started_at: dict[Board, float] = {}  # of the tasks that build past spans
        self._country_tasks: set[Board] = set()  # the names of those that build countries' spans
        self._unbudgeted = ""
        self._retries: dict[object, tuple[float, float]] = {}  # for failed work: when to retry, and the current backoff
        self._to_check: set[PublishedKey] = set()
        self._is_following = True
        # Watermarks: of what was read from the journal, of the totals, and of each lane's keys.
        self._read_as_of: float | None = None
        self._as_of: float | None = None
        self._written_as_of: dict[str, float | None] = {LIVE: None, LAZY: None}
        self._position = 0  # of the journal, in the totals
        self._stopped_as_of: dict[Board, float | None] = {}  # the live boards that are missing or outdated
        self._review_at = self._follow_at = self._lazy_at = -math.inf

    def close(self) -> None:
        self.writer.lost = True
        for task in self._tasks.values():
            task.cancel()

    def step(self) -> None:
        """Writes the live boards, and starts any other due work as tasks on the running loop.

        It takes one round trip to MySQL and one to Redis. Shelves take another.
        """
        self._follow_journal()
        if self._monotonic() >= self._review_at:
            self._review()
        try:
            self._write_live()
        except RedisFull as error:
            self.is_busy = False
            self.stalls.failed(error)
        if self.writer.out_of_memory:
            self._shed_load()
        if self._monotonic() >= self._lazy_at:
            self._start(LAZY, self._write_lazy)
        for name, work in self.shelves.due(self._as_of):
            self._start(name, work)

    def _follow_journal(self) -> None:
        if self._monotonic() < self._follow_at:
            return
        (as_of, position), rules = self.watermark.reading, self.follower.rules
        try:
            self._coalescer.on_change(rows := self.follower.read())
            if rows and is_behind(self.watermark.lag, self._limits):
                self.watermark.update_lag()
            self._is_following = True
            if self.follower.position.number >= position:
                self._read_as_of = as_of
        except HistoryChanged:
            raise
        except StoreDown as error:  # the boards keep their contents, and are still checked and renewed
            self._follow_at, self._is_following = self._monotonic() + RETRY_SECONDS, False
            self.stalls.failed(error)
        if self._coalescer.is_due(self.watermark.lag, self.is_busy):
            self.follower.apply_counts()
            self._as_of, self._position = self._read_as_of, self.follower.position.number
        if self.follower.rules is not rules:
            self._retries.clear()
            self._review_at = -math.inf

    def _write_live(self) -> None:
        """Writes the live boards, all urgent products and the publisher's status, and pops readers' requests."""
        published, server = self.builder.published, self.writer.server
        live = [published[board] for board in self.cache.live if board in published]
        batch = WriteBatch[PublishedKey](self.writer)
        for key in dict.fromkeys(key for key in [*live, *published.values()] if key.urgent):
            if batch.capacity > 0:
                batch.add(key, key.urgent)
        batch.capacity = self._limits.live_entries_per_step
        for key in live:
            if key.pending or self._is_unchecked(key):
                batch.add(key, key.pending)
        while self._to_check:
            batch.add(self._to_check.pop())
        is_synced = all(map(batch.completes, live))
        written_as_of = self._as_of if is_synced else self._written_as_of[LIVE]

        asked, read = batch.send(self._status(written_as_of, is_synced), {server.asked: 1000, server.read: 1000})
        self.is_busy, self._written_as_of[LIVE] = not is_synced, written_as_of
        self._fix(batch.damaged)
        self.cache.on_change(board for board in read if board in self.cache)
        for board in asked:
            self._handle_miss(board)
        moving = list(filter(self.builder.is_current, self.cache.live)) if self._is_following else []
        self.stalls.on_change(list(filter(self.memory.admits, self.cache.live)), moving)

    def _status(self, as_of: float | None, is_synced: bool) -> dict[str, Any]:
        """Returns the status to publish.

        A lane's watermark covers its up-to-date keys, and `oldest` all live boards.
        """
        self._stopped_as_of = {
            board: self._stopped_as_of.get(board, self._written_as_of[LIVE])
            for board in self.cache.live
            if not self.builder.is_current(board)
        }
        instants = [as_of, *self._stopped_as_of.values()]
        news: dict[str, Any] = {
            LIVE: instant_text(as_of),
            LAZY: instant_text(self._written_as_of[LAZY]),
            "oldest": instant_text(None if None in instants else min(filter(None, instants))),
            "full": int(not self.memory.admits(OTHERS)),
            "unbudgeted": self._unbudgeted,
            "pastBusy": int(self._is_past_busy()),
        }
        return news | {"position": self._position} if is_synced and not self._stopped_as_of else news

    def _is_past_busy(self) -> bool:
        started_at = self._past_started_at.values()
        is_slow = len(started_at) >= MAX_WAITING_PAST and self._monotonic() - min(started_at) > PAST_BUSY_SECONDS
        return is_slow or self.cache.is_past_full

    async def _write_lazy(self) -> None:
        as_of, builder = self._as_of, self.builder
        lazy = [key for key in builder.published.values() if key.lane == LAZY]
        lazy.sort(key=lambda key: self.cache.priorities.of(key.board))
        keys: list[PublishedKey] = [*filter(None, [builder.details]), *lazy]
        self._lazy_at = self._monotonic() + LAZY_SECONDS
        await self._write_pending(keys)
        if groups := [key for key in lazy if key.board.by]:
            for key in groups:
                await key.prepare()
            await self._write_pending(groups)
        self._written_as_of[LAZY] = as_of

    async def _write_pending(self, keys: Iterable[PublishedKey]) -> None:
        for batch in write_batches(self.writer, (key for key in keys if key.pending or self._is_unchecked(key))):
            batch.send()
            self._fix(batch.damaged)
            await asyncio.sleep(0)

    def _is_unchecked(self, key: PublishedKey) -> bool:
        return self._monotonic() - key.written_at > UNCHECKED_SECONDS[key.lane]

    def _fix(self, damaged: list[PublishedKey]) -> None:
        if any(key.lane == LIVE and not key.released for key in damaged):
            self._look_for_eviction()
        for key in damaged:
            self.builder.invalidate(key)
            self._review_at = -math.inf

    def _look_for_eviction(self) -> None:
        self.writer.out_of_memory |= self.memory.is_evicting()

    def _shed_load(self) -> None:
        was_exhausted, self.writer.out_of_memory = self.memory.is_exhausted, False
        for task in self._tasks.values():
            task.cancel()
        if self.memory.shed_more():
            self.builder.evict_for_memory()
            self.memory.delete_shed_keys()
            self.shelves.writer.drop_narrowed()
            first = self.cache.live[0]
            if was_exhausted and not self.builder.is_current(first):  # its old copy is all that is left to give
                self.writer.drop(*self.writer.server.place(first))
        self._review_at = self._monotonic() + RETRY_SECONDS

    def _handle_miss(self, board: Board) -> None:
        """Handles a reader's cache miss: it found no board, or one from another publisher."""
        if key := self.builder.published.get(board):
            self._to_check.add(key)
        elif self.memory.admits(board) and self._has_time_for(board):
            self.cache.on_change([board])
            if board in self.cache and board not in self.cache.live:  # the review starts those, in their order
                self._start(board.whole, self.builder.publish, board.whole)

    def _has_time_for(self, board: Board) -> bool:
        if (scoring := self.follower.scoring(board.whole)) is None:
            return False
        if self.cache.is_known(board):
            return True
        if board.country and board.whole not in self._tasks and len(self._country_tasks) >= MAX_WAITING_COUNTRIES:
            return False
        if self.cache.priorities[board.span] != Priority.PAST:
            return True
        is_cheap = board.whole in self.follower.totals_by_board or not self.follower.days_to_read(scoring)
        return is_cheap or len(self._past_started_at) < MAX_WAITING_PAST

    def _review(self) -> None:
        """Rolls the live boards over, evicts unread boards, and starts building those that are missing or outdated."""
        self._review_at = self._monotonic() + REVIEW_SECONDS
        builder, ledger, now = self.builder, self.follower.ledger, self.follower.ledger.clock()
        self.cache.priorities = priorities(now, ledger.zone)
        self.cache.keep_live(live_boards(now, ledger.zone))
        self.cache.keep_ahead(upcoming(self.cache, now, ledger.zone))
        lacks_details = builder.details is None and self.memory.admits(DETAILS)
        if not lacks_details and all(map(builder.is_current, filter(self.memory.admits, self.cache.live))):
            self.memory.retry_shed()
        builder.evict()
        self._unbudgeted = " ".join(map(board_tag, self.cache.unbudgeted[:MAX_UNBUDGETED]))
        wholes = self.cache.wholes
        names = DETAILS, LAZY, *TASKS, *wholes
        self._retries = {name: retry for name, retry in self._retries.items() if name in names}
        if not self._tasks.keys() - {LAZY, COPYING, SORTING}:
            self.follower.clear_day_cache()
        for whole in wholes:
            if self.memory.admits(whole) and not builder.is_published(whole):
                self._start(whole, builder.publish, whole)
        if builder.details is None and self.memory.admits(DETAILS):
            self._start(DETAILS, builder.publish_details)

    def _start(self, name: object, work: Callable[..., Coroutine], *arguments: object) -> None:
        """Runs work as a task, unless one of that name is running. If it fails, a later review retries it."""

        async def attempt() -> None:
            try:
                await work(*arguments)
                self._retries.pop(name, None)
            except (KeyDamaged, WriterFenced):
                pass
            except Exception as error:
                self._failed(name, error)

        if name not in self._tasks and (name not in self._retries or self._monotonic() >= self._retries[name][0]):
            self._tasks[name] = asyncio.create_task(attempt())
            self._tasks[name].add_done_callback(lambda _: self._ended(name))
            if isinstance(name, Board) and self.cache.priorities[name.span] == Priority.PAST:
                self._past_started_at[name] = self._monotonic()
            if isinstance(name, Board) and name.country:
                self._country_tasks.add(name)

    def _ended(self, name: Any) -> None:
        del self._tasks[name]
        self._past_started_at.pop(name, None)
        self._country_tasks.discard(name)

    def _failed(self, name: object, error: Exception) -> None:
        if self.writer.lost:
            self.stalls.failed(error)
        elif isinstance(name, Board) and name in self.cache.live:
            self.stalls.failed(error, name)
            if isinstance(error, Evicted):
                with suppress(StoreDown):
                    self._look_for_eviction()
        if isinstance(error, StoreDown):
            return
        if name not in self._retries:
            log.error("publishing %s failed: %s", name, error, exc_info=not isinstance(error, CheckFailed))
        backoff = min(2 * self._retries[name][1], MAX_RETRY_SECONDS) if name in self._retries else RETRY_SECONDS
        self._retries[name] = self._monotonic() + backoff, backoff
