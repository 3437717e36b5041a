"""Builds whole boards in Redis: write a draft, verify it, and swap it in.

First builds, rebuilds, new formulas, repairs and recovery from a lost Redis all take this one path.
"""

import asyncio
import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any
from weakref import WeakValueDictionary

from rankdeck.boards.differences import Differences
from rankdeck.boards.priority import Priority
from rankdeck.boards.writer import BoardWriter, KeyDamaged, RedisFull
from rankdeck.errors import RankdeckError, StoreDown, log
from rankdeck.rules.scoring.boards import Board
from rankdeck.rules.scoring.scorer import Scorer
from workers.aggregator.boards.board_cache import BoardCache
from workers.aggregator.boards.groups import PublishedGroups
from workers.aggregator.boards.memory_pressure import DETAILS, MemoryPressure
from workers.aggregator.boards.published import (
    LAZY,
    LIVE,
    PublishedBoard,
    PublishedDetails,
    PublishedKey,
    differences,
    flush_yielding,
    swap_in,
)
from workers.aggregator.boards.write_batches import ENTRIES_PER_KEY
from workers.aggregator.state.follower import JournalFollower
from workers.aggregator.state.totals import RunningTotals

ABANDONED_SECONDS = 10  # a queued build is dropped if no reader has asked for the board in this time
JOB = "job"
ENTRIES_PER_GROUP = 10_000  # small boards are drafted, checked and swapped together, to share their round trips
OUT_OF_MEMORY = "Redis has no memory for a new {}: raise its maxmemory"

Queue = str | Priority  # LIVE, JOB, or any other board's priority


class CheckFailed(RankdeckError):
    pass


class Evicted(CheckFailed):
    pass


class BoardBuilder:
    """Owns the keys that were published in one writer's epoch."""

    def __init__(
        self, follower: JournalFollower, writer: BoardWriter, cache: BoardCache, memory: MemoryPressure
    ) -> None:
        self.follower, self.writer, self.cache, self.memory = follower, writer, cache, memory
        self.published: dict[Board, PublishedBoard] = {}
        self.details: PublishedDetails | None = None
        self.repairs: deque[dict[str, Any]] = deque(maxlen=10)
        self._locks: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()
        # Separate queues, so that neither jobs nor lower-priority readers keep a board waiting.
        concurrency: dict[Queue, int] = {**dict.fromkeys([LIVE, JOB, *Priority], 1), Priority.CURRENT: 2}
        self._recounts = {queue: asyncio.Semaphore(count) for queue, count in concurrency.items()}
        # One live draft at a time, since Redis must hold it beside the old board.
        self._drafts = {queue: asyncio.Semaphore(count) for queue, count in concurrency.items()}
        follower.drop_watchers()

    def _lock(self, name: object) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    def _lane(self, board: Board) -> str:
        return LIVE if board in self.cache.live else LAZY

    def _queue(self, board: Board) -> Queue:
        return LIVE if board in self.cache.live else self.cache.priorities.of(board)

    def _unpublished(self, whole: Board, totals: RunningTotals | None) -> list[Board]:
        key_of, boards = self.published.get, self.cache.of(whole)
        return [b for b in boards if ((key := key_of(b)) is None or key.totals is not totals) and self.memory.admits(b)]

    def is_published(self, whole: Board) -> bool:
        totals = self.follower.totals_by_board.get(whole)
        return bool(totals and totals.scoring == self.follower.scoring(whole) and not self._unpublished(whole, totals))

    def is_current(self, board: Board) -> bool:
        """Returns whether the board is in Redis under the current weights, and follows the journal."""
        key = self.published.get(board)
        return bool(key and key.totals.scoring == self.follower.scoring(board.whole))

    async def publish(self, whole: Board) -> None:
        """Publishes a board and its cached segments, where they are missing or outdated."""
        async with self._lock(whole):
            await self._publish(whole, self.follower.totals_by_board.get(whole), self._queue(whole))

    async def _recount(self, board: Board) -> RunningTotals:
        """Sums a board for a job. The job takes the board's lock only afterwards, so repairs can run meanwhile."""
        self.follower.advance()  # to see the weights and rates under which the job was requested
        scoring = self.follower.scoring(board.whole)
        if scoring is None:
            raise RankdeckError(f"there is no formula {board.formula!r}")
        return await self.follower.recount(scoring)

    async def rebuild(self, board: Board) -> int:
        """Rebuilds a board, and the other cached segments of its span, from the ledger. Returns its size."""
        while self.memory.admits(board):
            with closing(await self._recount(board)) as totals:
                async with self._lock(board.whole):
                    self.cache.force_admit(board)
                    try:
                        await self._publish(board.whole, totals, JOB)
                    except RedisFull:
                        raise RankdeckError(OUT_OF_MEMORY.format(board)) from None
                    if key := self.published.get(board):
                        return key.size
        raise RankdeckError(OUT_OF_MEMORY.format(board))

    async def published_among(self, boards: list[Board]) -> list[Board]:
        return [board for board in boards if board in self.published]

    async def published_countries(self) -> list[Board]:
        """Returns the countries' current boards that are in use, without their segments."""
        current = (board for board in self.published if self.cache.priorities[board.span] == Priority.CURRENT)
        return [board for board in current if board.country and board == board.whole]

    async def audit(self, board: Board, repair: bool) -> Differences:
        """Compares a board in Redis with a recount. The check does not keep an unread board in the cache."""
        while self.memory.admits(board):
            if board.span.rule.live and not board.country:
                self.cache.force_admit(board)
            elif board not in self.cache:
                break
            async with self._lock(board):
                await self._publish(board, self.follower.totals_by_board.get(board), JOB)
            with closing(await self._recount(board)) as truth:
                if found := await self._compare(board, truth):  # without the lock, which a category's build needs
                    if found.products and repair:
                        async with self._lock(board):
                            await self._publish(board, truth, JOB)
                    return found
        return Differences()

    async def _compare(self, board: Board, truth: RunningTotals) -> Differences | None:
        """Returns the differences, or None if the board was evicted or its weights changed meanwhile."""
        key = self.published.get(board)
        if key and key.totals.scoring == truth.scoring:
            try:
                found = await key.differences(truth)
                return None if key.released else found
            except KeyDamaged:
                self.invalidate(key)
        return None

    async def _publish(self, whole: Board, totals: RunningTotals | None, queue: Queue) -> None:
        with ExitStack() as holds:
            if totals:
                holds.enter_context(closing(totals.hold()))
            while (scoring := self.follower.scoring(whole)) is not None:
                if totals is None or totals.scoring != scoring:
                    if (totals := await self._totals(whole, scoring, queue)) is None:
                        break
                    holds.enter_context(closing(totals))
                elif boards := self._unpublished(whole, totals):
                    drafting = self._queue(boards[0])  # a live board is the first of its span, and goes alone
                    async with self._drafts[drafting]:
                        await self._replace(boards[:1] if drafting == LIVE else boards, totals, queue != JOB)
                else:
                    return
        for board in self.cache.of(whole):
            self.cache.forget(board)
        self.evict()

    async def _totals(self, whole: Board, scoring: Scorer, queue: Queue) -> RunningTotals | None:
        """Returns retained totals, or None if the reader has given up.

        For a job they are always summed from scratch.
        """
        if queue != JOB and not self.follower.days_to_read(scoring):
            return self.follower.empty_totals(scoring)
        async with self._recounts[queue]:
            if isinstance(queue, Priority):
                async with self._recounts[LIVE]:  # live boards go first, and may save this one most of its sum
                    if self._is_abandoned(whole):
                        return None
            return await (self.follower.recount if queue == JOB else self.follower.derive_or_recount)(scoring)

    async def sum_after_live_boards(self, scoring: Scorer) -> RunningTotals:
        """Sums totals that need no key in Redis, after the live boards. The caller must close them."""
        async with self._recounts[LIVE]:
            if not self.follower.days_to_read(scoring):
                return self.follower.empty_totals(scoring)
        return await self.follower.derive_or_recount(scoring)

    def _is_abandoned(self, whole: Board) -> bool:
        return self.cache.unread_for(whole) > ABANDONED_SECONDS

    def _group(self, boards: list[Board], totals: RunningTotals, within_budget: bool) -> list[PublishedBoard]:
        """Creates drafts for one group of boards.

        If they don't fit the budget, it evicts others before they are written.
        """
        keys, entries, fits = list[PublishedBoard](), 0, True
        for board in (board for board in boards if board in self.cache and self.memory.admits(board)):
            kind = PublishedGroups if board.by else PublishedBoard
            keys.append(key := kind(self.writer, self.follower, board, totals, self._lane(board)))
            fits &= not within_budget or self.cache.reserve(board, key.cost, len(totals.totals))
            if (entries := entries + key.cost + ENTRIES_PER_KEY) >= ENTRIES_PER_GROUP:
                break
        try:
            if not fits:
                self.evict()
        except StoreDown:
            for key in keys:
                key.release()
            raise
        for key in keys:
            if key.board not in self.cache:
                key.release()
        return [key for key in keys if not key.released]

    async def _replace(self, boards: list[Board], totals: RunningTotals, within_budget: bool) -> None:
        keys = self._group(boards, totals, within_budget)
        if not keys:
            return
        try:
            with self._drafting(keys):
                for key in keys:
                    await key.prepare()
                await flush_yielding(keys)
                filled = [key for key in keys if key.size or totals.totals]
                for key, found in (await differences(filled, totals)).items():
                    if wrong := len(found.products):
                        raise CheckFailed(
                            f"{wrong:,} entries of the new {key.board} were wrong, so the old board stays"
                        )
                if totals.scoring == self.follower.scoring(boards[0].whole):
                    swap_in(keys)
        except KeyDamaged:
            raise Evicted(
                f"the new {boards[0]} was evicted or edited while it was built, so the old board stays"
            ) from None
        finally:
            for key in keys:
                if not key.draft:
                    if old := self.published.get(key.board):
                        old.release()
                    self.published[key.board] = key
                    self.follower.keep(key.board.whole, totals)

    @contextmanager
    def _drafting(self, keys: Sequence[PublishedKey]) -> Iterator[None]:
        """Deletes the drafts that have not been swapped in when the block ends."""
        try:
            yield
        finally:
            drafts = [key.draft for key in keys if key.draft]
            for key in keys:
                if key.draft:
                    key.release()
            with suppress(StoreDown):
                self.writer.drop(*drafts)

    async def publish_details(self) -> None:
        async with self._lock(DETAILS):
            self._release_details()
            if self.memory.admits(DETAILS):
                key = PublishedDetails(self.writer, self.follower)
                with self._drafting([key]):
                    await key.flush_yielding()
                    key.swap_in()
                    self.details = key

    def _release_details(self) -> None:
        if self.details:
            self.details.release()
        self.details = None

    def invalidate(self, key: PublishedKey) -> None:
        """Drops a key that someone else changed, so that it is published again."""
        if key is self.details:
            self.details = None
        elif isinstance(key, PublishedBoard) and self.published.get(key.board) is key:
            self.published.pop(key.board).release()
        else:
            return
        if not self.memory.is_active:
            log.warning("%s was evicted or edited: publishing it again", key.place.key)
        self.repairs.appendleft({"key": key.place.key, "at": self.follower.ledger.clock()})

    def evict_for_memory(self) -> None:
        """Evicts all but the live boards, and whatever else memory pressure has shed."""
        for board in self.cache:
            if board not in self.cache.live:
                self.cache.forget(board)
        if not self.memory.admits(DETAILS):
            self._release_details()
        self.evict()

    def evict(self) -> None:
        published, kept = self.published, self.follower.totals_by_board
        self.cache.trim(
            lambda board: published[board].cost if board in published else None,
            lambda whole: len(kept[whole].totals) if whole in kept else None,
        )
        evicted: list[str] = []
        for board, key in list(published.items()):
            if board not in self.cache or not self.memory.admits(board):
                published.pop(board).release()
                evicted += key.place
            elif key.lane != self._lane(board):
                key.lane, key.written_at = self._lane(board), -math.inf  # its stamp must name the new lane
        self.follower.keep_only(self.cache.wholes)
        self.writer.drop(*evicted)
