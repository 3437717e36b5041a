"""Putting whole boards into Redis: draft, check, swap.

A first build, a rebuild, a new formula, a repair and a lost Redis all take this one way.
"""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from rankdeck.boards.writer import BoardWriter, Damaged
from rankdeck.errors import RankdeckError, StoreDown, log
from rankdeck.rules.periods import Board
from workers.aggregator.demand import Demand
from workers.aggregator.mirror import Mirror
from workers.aggregator.sheets import LAZY, LIVE, BoardSheet, DetailsSheet, Differences, Sheet
from workers.aggregator.tally import Tally

PATIENCE_SECONDS = 10  # a board that no reader has asked for again in this time is not built after all
JOB = "job"


class CheckFailed(RankdeckError):
    pass


class Press:
    def __init__(self, mirror: Mirror, writer: BoardWriter, demand: Demand) -> None:
        self.mirror, self.writer, self.demand = mirror, writer, demand
        self.sheets: dict[Board, BoardSheet] = {}
        self.details: DetailsSheet | None = None
        self.repairs: deque[dict[str, Any]] = deque(maxlen=10)
        self._locks: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()
        # Apart, so that neither readers of old boards nor jobs keep a live board waiting.
        self._recounts = {LIVE: asyncio.Semaphore(2), LAZY: asyncio.Semaphore(2), JOB: asyncio.Semaphore(1)}
        self._drafts = {LIVE: asyncio.Semaphore(2), LAZY: asyncio.Semaphore(2)}
        for tally in mirror.tallies.values():
            tally.unwritten.clear()

    def _lock(self, name: object) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    def _lane(self, board: Board) -> str:
        return LIVE if board in self.demand.live else LAZY

    def _unpublished(self, whole: Board, tally: Tally | None) -> list[Board]:
        boards = self.demand.of(whole)
        return [board for board in boards if board not in self.sheets or self.sheets[board].tally is not tally]

    def is_published(self, whole: Board) -> bool:
        tally = self.mirror.tallies.get(whole)
        return bool(tally and tally.scoring == self.mirror.scoring(whole) and not self._unpublished(whole, tally))

    async def publish(self, whole: Board) -> None:
        """Brings up whatever is wanted of a board and is missing or outdated."""
        async with self._lock(whole):
            await self._publish(whole, self.mirror.tallies.get(whole), self._lane(whole))

    async def _recount(self, board: Board) -> Tally:
        """For jobs, which take the board's lock only afterwards: meanwhile it can still be mended."""
        self.mirror.advance()  # to the weights and rates under which the job was asked for
        scoring = self.mirror.scoring(board.whole)
        if scoring is None:
            raise RankdeckError(f"there is no formula {board.formula!r}")
        return await self.mirror.recount(scoring)

    async def rebuild(self, board: Board) -> int:
        """Publishes a board, and the other wanted segments of its span, afresh from the ledger. Returns its size."""
        while True:
            tally = await self._recount(board)
            async with self._lock(board.whole):
                self.demand.note([board])
                await self._publish(board.whole, tally, JOB)
                if sheet := self.sheets.get(board):
                    return sheet.size

    async def audit(self, board: Board, repair: bool) -> Differences:
        """Compares what Redis has of a live board with a recount."""
        while True:
            self.demand.note([board])
            async with self._lock(board):
                await self._publish(board, self.mirror.tallies.get(board), JOB)
            truth = await self._recount(board)
            async with self._lock(board):
                sheet = self.sheets.get(board)
                if sheet is None or sheet.tally.scoring != truth.scoring:
                    continue
                try:
                    differences = await sheet.differences(truth)
                except Damaged:
                    self.write_off(sheet)
                    continue
                if differences.products and repair:
                    await self._publish(board, truth, JOB)
                return differences

    async def _publish(self, whole: Board, tally: Tally | None, lane: str) -> None:
        while (scoring := self.mirror.scoring(whole)) is not None:
            if tally is None or tally.scoring != scoring:
                async with self._recounts[lane]:
                    if lane == LAZY and self.demand.unread_for(whole) > PATIENCE_SECONDS:
                        break
                    tally = await self.mirror.recount(scoring)
            elif boards := self._unpublished(whole, tally):
                for board in boards:
                    async with self._drafts[self._lane(board)]:
                        await self._replace(board, tally)
            else:
                return
        for board in self.demand.of(whole):
            self.demand.forget(board)
        self.drop_unwanted()

    async def _replace(self, board: Board, tally: Tally) -> None:
        sheet = BoardSheet(self.writer, self.mirror, board, tally, self._lane(board))
        try:
            await sheet.flush_gently()
            if wrong := (await sheet.differences(tally)).products:
                raise CheckFailed(f"{len(wrong):,} entries of the new {board} were wrong, so the old board stays")
            if tally.scoring == self.mirror.scoring(board.whole):
                sheet.swap_in()
                if old := self.sheets.get(board):
                    old.release()
                self.sheets[board], self.mirror.tallies[board.whole] = sheet, tally
        except Damaged:
            raise CheckFailed(
                f"the new {board} was evicted or edited while it was built, so the old board stays"
            ) from None
        finally:
            if sheet.draft:
                sheet.release()
                with suppress(StoreDown):
                    self.writer.drop(sheet.draft)

    async def publish_details(self) -> None:
        async with self._lock("details"):
            if self.details:
                self.details.release()
            self.details = None
            sheet = DetailsSheet(self.writer, self.mirror)
            await sheet.flush_gently()
            sheet.swap_in()
            self.details = sheet

    def write_off(self, sheet: Sheet) -> None:
        """Stops keeping a key that someone else changed, so that it is published again."""
        if sheet is self.details:
            self.details = None
        elif isinstance(sheet, BoardSheet) and self.sheets.get(sheet.board) is sheet:
            self.sheets.pop(sheet.board).release()
        else:
            return
        log.warning("%s was evicted or edited: publishing it again", sheet.place.key)
        self.repairs.appendleft({"key": sheet.place.key, "at": self.mirror.ledger.clock()})

    def make_room(self) -> None:
        """Gives up all but the live boards."""
        for whole in self.demand.wholes:
            for board in self.demand.of(whole):
                if board not in self.demand.live:
                    self.demand.forget(board)
        self.drop_unwanted()

    def drop_unwanted(self) -> None:
        sheets, tallies = self.sheets, self.mirror.tallies
        self.demand.trim(
            lambda board: sheets[board].size if board in sheets else 0,
            lambda whole: len(tallies[whole].totals) if whole in tallies else 0,
        )
        for board, sheet in list(sheets.items()):
            sheet.lane = self._lane(board)
            if board not in self.demand:
                sheets.pop(board).release()
                self.writer.drop(*sheet.place)
        for whole in tallies.keys() - set(self.demand.wholes):
            del tallies[whole]
