"""Putting whole boards into Redis: draft, check, swap.

A first build, a rebuild, a new formula, a repair and a lost Redis all take this one way.
"""

import asyncio
from collections import deque
from contextlib import ExitStack, closing, suppress
from typing import Any
from weakref import WeakValueDictionary

from rankdeck.boards.differences import Differences
from rankdeck.boards.writer import BoardWriter, Damaged
from rankdeck.errors import RankdeckError, StoreDown, log
from rankdeck.rules.boards import Board
from workers.aggregator.follower import JournalFollower
from workers.aggregator.published import LAZY, LIVE, PublishedBoard, PublishedDetails, PublishedKey
from workers.aggregator.totals import RunningTotals
from workers.aggregator.wanted import WantedBoards

PATIENCE_SECONDS = 10  # a board that no reader has asked for again in this time is not built after all
JOB = "job"


class CheckFailed(RankdeckError):
    pass


class BoardBuilder:
    """Owns the published keys of one writer's epoch."""

    def __init__(self, follower: JournalFollower, writer: BoardWriter, wanted: WantedBoards) -> None:
        self.follower, self.writer, self.wanted = follower, writer, wanted
        self.published: dict[Board, PublishedBoard] = {}
        self.details: PublishedDetails | None = None
        self.repairs: deque[dict[str, Any]] = deque(maxlen=10)
        self._locks: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()
        # Apart, so that neither readers of old boards nor jobs keep a live board waiting.
        self._recounts = {LIVE: asyncio.Semaphore(2), LAZY: asyncio.Semaphore(2), JOB: asyncio.Semaphore(1)}
        self._drafts = {LIVE: asyncio.Semaphore(2), LAZY: asyncio.Semaphore(2)}
        follower.drop_watchers()

    def _lock(self, name: object) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    def _lane(self, board: Board) -> str:
        return LIVE if board in self.wanted.live else LAZY

    def _unpublished(self, whole: Board, totals: RunningTotals | None) -> list[Board]:
        boards = self.wanted.of(whole)
        return [board for board in boards if board not in self.published or self.published[board].totals is not totals]

    def is_published(self, whole: Board) -> bool:
        totals = self.follower.kept.get(whole)
        return bool(totals and totals.scoring == self.follower.scoring(whole) and not self._unpublished(whole, totals))

    async def publish(self, whole: Board) -> None:
        """Brings up whatever is wanted of a board and is missing or outdated."""
        async with self._lock(whole):
            await self._publish(whole, self.follower.kept.get(whole), self._lane(whole))

    async def _recount(self, board: Board) -> RunningTotals:
        """For jobs, which take the board's lock only afterwards: meanwhile it can still be mended."""
        self.follower.advance()  # to the weights and rates under which the job was asked for
        scoring = self.follower.scoring(board.whole)
        if scoring is None:
            raise RankdeckError(f"there is no formula {board.formula!r}")
        return await self.follower.recount(scoring)

    async def rebuild(self, board: Board) -> int:
        """Publishes a board, and the other wanted segments of its span, afresh from the ledger. Returns its size."""
        while True:
            with closing(await self._recount(board)) as totals:
                async with self._lock(board.whole):
                    self.wanted.note([board])
                    await self._publish(board.whole, totals, JOB)
                    if key := self.published.get(board):
                        return key.size

    async def audit(self, board: Board, repair: bool) -> Differences:
        """Compares what Redis has of a live board with a recount."""
        while True:
            self.wanted.note([board])
            async with self._lock(board):
                await self._publish(board, self.follower.kept.get(board), JOB)
            with closing(await self._recount(board)) as truth:
                async with self._lock(board):
                    if differences := await self._compare(board, truth):
                        if differences.products and repair:
                            await self._publish(board, truth, JOB)
                        return differences

    async def _compare(self, board: Board, truth: RunningTotals) -> Differences | None:
        """None if the board went or changed its weights meanwhile."""
        key = self.published.get(board)
        if key and key.totals.scoring == truth.scoring:
            try:
                return await key.differences(truth)
            except Damaged:
                self.write_off(key)
        return None

    async def _publish(self, whole: Board, totals: RunningTotals | None, lane: str) -> None:
        with ExitStack() as holds:
            if totals:
                holds.enter_context(closing(totals.hold()))
            while (scoring := self.follower.scoring(whole)) is not None:
                if totals is None or totals.scoring != scoring:
                    async with self._recounts[lane]:
                        if lane == LAZY and self.wanted.unread_for(whole) > PATIENCE_SECONDS:
                            break
                        totals = holds.enter_context(closing(await self.follower.recount(scoring)))
                elif boards := self._unpublished(whole, totals):
                    for board in boards:
                        async with self._drafts[self._lane(board)]:
                            await self._replace(board, totals)
                else:
                    return
        for board in self.wanted.of(whole):
            self.wanted.forget(board)
        self.drop_unwanted()

    async def _replace(self, board: Board, totals: RunningTotals) -> None:
        key = PublishedBoard(self.writer, self.follower, board, totals, self._lane(board))
        try:
            await key.flush_gently()
            if wrong := (await key.differences(totals)).products:
                raise CheckFailed(f"{len(wrong):,} entries of the new {board} were wrong, so the old board stays")
            if totals.scoring == self.follower.scoring(board.whole):
                key.swap_in()
                if old := self.published.get(board):
                    old.release()
                self.published[board] = key
                self.follower.keep(board.whole, totals)
        except Damaged:
            raise CheckFailed(
                f"the new {board} was evicted or edited while it was built, so the old board stays"
            ) from None
        finally:
            if key.draft:
                key.release()
                with suppress(StoreDown):
                    self.writer.drop(key.draft)

    async def publish_details(self) -> None:
        async with self._lock("details"):
            if self.details:
                self.details.release()
            self.details = None
            key = PublishedDetails(self.writer, self.follower)
            await key.flush_gently()
            key.swap_in()
            self.details = key

    def write_off(self, key: PublishedKey) -> None:
        """Stops keeping a key that someone else changed, so that it is published again."""
        if key is self.details:
            self.details = None
        elif isinstance(key, PublishedBoard) and self.published.get(key.board) is key:
            self.published.pop(key.board).release()
        else:
            return
        log.warning("%s was evicted or edited: publishing it again", key.place.key)
        self.repairs.appendleft({"key": key.place.key, "at": self.follower.ledger.clock()})

    def make_room(self) -> None:
        """Gives up all but the live boards."""
        for whole in self.wanted.wholes:
            for board in self.wanted.of(whole):
                if board not in self.wanted.live:
                    self.wanted.forget(board)
        self.drop_unwanted()

    def drop_unwanted(self) -> None:
        published, kept = self.published, self.follower.kept
        self.wanted.trim(
            lambda board: published[board].size if board in published else 0,
            lambda whole: len(kept[whole].totals) if whole in kept else 0,
        )
        for board, key in list(published.items()):
            key.lane = self._lane(board)
            if board not in self.wanted:
                published.pop(board).release()
                self.writer.drop(*key.place)
        self.follower.keep_only(self.wanted.wholes)
