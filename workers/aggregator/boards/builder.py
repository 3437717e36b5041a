"""Putting whole boards into Redis: draft, check, swap.

A first build, a rebuild, a new formula, a repair and a lost Redis all take this one way.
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
from rankdeck.boards.writer import BoardWriter, Damaged, Full
from rankdeck.errors import RankdeckError, StoreDown, log
from rankdeck.rules.scoring.boards import Board
from rankdeck.rules.scoring.scorer import Scorer
from workers.aggregator.boards.board_cache import WantedBoards
from workers.aggregator.boards.memory_pressure import DETAILS, Room
from workers.aggregator.boards.published import (
    LAZY,
    LIVE,
    PublishedBoard,
    PublishedDetails,
    PublishedKey,
    differences,
    flush_gently,
    swap_in,
)
from workers.aggregator.boards.write_batches import ENTRIES_PER_KEY
from workers.aggregator.state.follower import JournalFollower
from workers.aggregator.state.totals import RunningTotals

PATIENCE_SECONDS = 10  # a board that no reader has asked for again in this time is not built after all
JOB = "job"
ENTRIES_PER_GROUP = 10_000  # small boards are drafted, checked and swapped together, to share their round trips
NO_ROOM = "Redis has no room for a new {}: raise its maxmemory"

Queue = str | Priority  # LIVE, JOB, or any other board's priority


class CheckFailed(RankdeckError):
    pass


class Evicted(CheckFailed):
    pass


class BoardBuilder:
    """Owns the published keys of one writer's epoch."""

    def __init__(self, follower: JournalFollower, writer: BoardWriter, wanted: WantedBoards, room: Room) -> None:
        self.follower, self.writer, self.wanted, self.room = follower, writer, wanted, room
        self.published: dict[Board, PublishedBoard] = {}
        self.details: PublishedDetails | None = None
        self.repairs: deque[dict[str, Any]] = deque(maxlen=10)
        self._locks: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()
        # Apart, so that neither jobs nor the readers of a lower priority keep a board waiting.
        at_once: dict[Queue, int] = {LIVE: 1, JOB: 1, Priority.CURRENT: 2, Priority.ADJACENT: 1, Priority.PAST: 1}
        self._recounts = {queue: asyncio.Semaphore(count) for queue, count in at_once.items()}
        # One live draft at a time, since Redis must hold it beside the old board.
        self._drafts = {queue: asyncio.Semaphore(count) for queue, count in at_once.items()}
        follower.drop_watchers()

    def _lock(self, name: object) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    def _lane(self, board: Board) -> str:
        return LIVE if board in self.wanted.live else LAZY

    def _queue(self, board: Board) -> Queue:
        return LIVE if board in self.wanted.live else self.wanted.priorities[board.span]

    def _unpublished(self, whole: Board, totals: RunningTotals | None) -> list[Board]:
        key_of, boards = self.published.get, self.wanted.of(whole)
        return [b for b in boards if ((key := key_of(b)) is None or key.totals is not totals) and self.room.admits(b)]

    def is_published(self, whole: Board) -> bool:
        totals = self.follower.kept.get(whole)
        return bool(totals and totals.scoring == self.follower.scoring(whole) and not self._unpublished(whole, totals))

    def is_current(self, board: Board) -> bool:
        """Whether Redis has it, under today's weights, and it follows the journal."""
        key = self.published.get(board)
        return bool(key and key.totals.scoring == self.follower.scoring(board.whole))

    async def publish(self, whole: Board) -> None:
        """Brings up whatever is wanted of a board and is missing or outdated."""
        async with self._lock(whole):
            await self._publish(whole, self.follower.kept.get(whole), self._queue(whole))

    async def _recount(self, board: Board) -> RunningTotals:
        """For jobs, which take the board's lock only afterwards: meanwhile it can still be fixed."""
        self.follower.advance()  # to the weights and rates under which the job was asked for
        scoring = self.follower.scoring(board.whole)
        if scoring is None:
            raise RankdeckError(f"there is no formula {board.formula!r}")
        return await self.follower.recount(scoring)

    async def rebuild(self, board: Board) -> int:
        """Publishes a board, and the other wanted segments of its span, afresh from the ledger. Returns its size."""
        while self.room.admits(board):
            with closing(await self._recount(board)) as totals:
                async with self._lock(board.whole):
                    self.wanted.insist(board)
                    try:
                        await self._publish(board.whole, totals, JOB)
                    except Full:
                        raise RankdeckError(NO_ROOM.format(board)) from None
                    if key := self.published.get(board):
                        return key.size
        raise RankdeckError(NO_ROOM.format(board))

    async def published_among(self, boards: list[Board]) -> list[Board]:
        return [board for board in boards if board in self.published]

    async def audit(self, board: Board, repair: bool) -> Differences:
        """Compares what Redis has of a board with a recount. That is no reason to keep one which nobody reads."""
        while self.room.admits(board):
            if board.span.rule.live:
                self.wanted.insist(board)
            elif board not in self.wanted:
                break
            async with self._lock(board):
                await self._publish(board, self.follower.kept.get(board), JOB)
            with closing(await self._recount(board)) as truth:
                async with self._lock(board):
                    if found := await self._compare(board, truth):
                        if found.products and repair:
                            await self._publish(board, truth, JOB)
                        return found
        return Differences()

    async def _compare(self, board: Board, truth: RunningTotals) -> Differences | None:
        """None if the board went or changed its weights meanwhile."""
        key = self.published.get(board)
        if key and key.totals.scoring == truth.scoring:
            try:
                return await key.differences(truth)
            except Damaged:
                self.write_off(key)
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
        for board in self.wanted.of(whole):
            self.wanted.forget(board)
        self.drop_unwanted()

    async def _totals(self, whole: Board, scoring: Scorer, queue: Queue) -> RunningTotals | None:
        """Held, or None if the reader has given up. A job's are always summed afresh."""
        if queue != JOB and not self.follower.days_to_read(scoring):
            return self.follower.empty_totals(scoring)
        async with self._recounts[queue]:
            if isinstance(queue, Priority):
                async with self._recounts[LIVE]:  # they come first, and may spare this one most of its sum
                    if self._is_abandoned(whole):
                        return None
            return await (self.follower.recount if queue == JOB else self.follower.work_out)(scoring)

    async def sum_after_the_live(self, scoring: Scorer) -> RunningTotals:
        """For totals that need no key in Redis. They come held."""
        async with self._recounts[LIVE]:
            if not self.follower.days_to_read(scoring):
                return self.follower.empty_totals(scoring)
        return await self.follower.work_out(scoring)

    def _is_abandoned(self, whole: Board) -> bool:
        return self.wanted.unread_for(whole) > PATIENCE_SECONDS

    def _group(self, boards: list[Board], totals: RunningTotals, within_budget: bool) -> list[PublishedBoard]:
        """Drafts of as many of the boards as make a group. Others give way before these are written."""
        keys, entries, fits = list[PublishedBoard](), 0, True
        for board in (board for board in boards if board in self.wanted and self.room.admits(board)):
            keys.append(key := PublishedBoard(self.writer, self.follower, board, totals, self._lane(board)))
            fits &= not within_budget or self.wanted.reserve(board, len(key.unwritten), len(totals.totals))
            if (entries := entries + len(key.unwritten) + ENTRIES_PER_KEY) >= ENTRIES_PER_GROUP:
                break
        try:
            if not fits:
                self.drop_unwanted()
        except StoreDown:
            for key in keys:
                key.release()
            raise
        for key in keys:
            if key.board not in self.wanted:
                key.release()
        return [key for key in keys if not key.released]

    async def _replace(self, boards: list[Board], totals: RunningTotals, within_budget: bool) -> None:
        keys = self._group(boards, totals, within_budget)
        if not keys:
            return
        try:
            with self._drafting(keys):
                await flush_gently(keys)
                filled = [key for key in keys if key.size or totals.totals]
                for key, found in (await differences(filled, totals)).items():
                    if wrong := len(found.products):
                        raise CheckFailed(
                            f"{wrong:,} entries of the new {key.board} were wrong, so the old board stays"
                        )
                if totals.scoring == self.follower.scoring(boards[0].whole):
                    swap_in(keys)
        except Damaged:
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
        """Gives up the drafts that are not swapped in by its end."""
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
            if self.room.admits(DETAILS):
                key = PublishedDetails(self.writer, self.follower)
                with self._drafting([key]):
                    await key.flush_gently()
                    key.swap_in()
                    self.details = key

    def _release_details(self) -> None:
        if self.details:
            self.details.release()
        self.details = None

    def write_off(self, key: PublishedKey) -> None:
        """Stops keeping a key that someone else changed, so that it is published again."""
        if key is self.details:
            self.details = None
        elif isinstance(key, PublishedBoard) and self.published.get(key.board) is key:
            self.published.pop(key.board).release()
        else:
            return
        if not self.room.is_short:
            log.warning("%s was evicted or edited: publishing it again", key.place.key)
        self.repairs.appendleft({"key": key.place.key, "at": self.follower.ledger.clock()})

    def make_room(self) -> None:
        """Gives up all but the live boards, and whatever else `room` refuses."""
        for board in self.wanted:
            if board not in self.wanted.live:
                self.wanted.forget(board)
        if not self.room.admits(DETAILS):
            self._release_details()
        self.drop_unwanted()

    def drop_unwanted(self) -> None:
        published, kept = self.published, self.follower.kept
        self.wanted.trim(
            lambda board: published[board].size if board in published else None,
            lambda whole: len(kept[whole].totals) if whole in kept else None,
        )
        unwanted: list[str] = []
        for board, key in list(published.items()):
            if board not in self.wanted or not self.room.admits(board):
                published.pop(board).release()
                unwanted += key.place
            elif key.lane != self._lane(board):
                key.lane, key.written_at = self._lane(board), -math.inf  # its stamp must name the new lane
        self.follower.keep_only(self.wanted.wholes)
        self.writer.drop(*unwanted)
