"""Keeps the boards in Redis equal to the ledger.

Everything here runs on one event loop, and calls Redis without awaiting. So the code between two awaits sees the
tallies and Redis at one journal position, and long work is cut into steps between which the live boards are written.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager

from rankdeck.boards.writer import Damaged
from rankdeck.errors import StoreDown, log
from rankdeck.ledger.journal import HistoryChanged
from rankdeck.rules.periods import Board, live_boards
from workers.aggregator.freshness import Freshness
from workers.aggregator.press import CheckFailed, Press
from workers.aggregator.sheets import LAZY, LIVE, Sheet

TICK_SECONDS = 0.04
LAZY_SECONDS = 0.3
REVIEW_SECONDS = 1
RETRY_SECONDS = 0.5
UNCHECKED_SECONDS = {LIVE: 1, LAZY: 60}  # the longest that a key goes without a write, which checks and keeps it
MAX_WAITING_SPANS = 50


class Publisher:
    """Lasts as long as its writer: until Redis fails, or is found not to be as it was left."""

    def __init__(self, press: Press, freshness: Freshness) -> None:
        self.press, self.freshness = press, freshness
        self.mirror, self.writer, self.demand = press.mirror, press.writer, press.demand
        self._tasks: dict[object, asyncio.Task] = {}
        self._as_of: float | None = None
        self._review_at = self._follow_at = 0.0

    async def run(self, stopped: Callable[[], bool]) -> None:
        try:
            while not stopped():
                self._tick()
                await asyncio.sleep(TICK_SECONDS)
        finally:
            self.writer.lost = True
            for task in self._tasks.values():
                task.cancel()
            if self.writer.out_of_memory:
                self.press.make_room()

    def _tick(self) -> None:
        self._follow_journal()
        if time.monotonic() >= self._review_at:
            self._review()
        for board in self.writer.take_boards(self.writer.server.asked, 200):
            self._answer(board)
        for sheet in filter(None, map(self.press.sheets.get, self.demand.live)):
            with self._mending(sheet):
                sheet.flush()
                self._check_if_due(sheet)
        self.writer.announce(LIVE, self._as_of, "position", self.mirror.position.number)
        self._start(LAZY, self._write_the_rest)

    def _follow_journal(self) -> None:
        if time.monotonic() < self._follow_at:
            return
        (as_of, position), rules = self.freshness.reading, self.mirror.rules
        try:
            self.mirror.advance()
        except HistoryChanged:
            raise
        except StoreDown:  # the boards stay as they are, and are still looked after
            self._follow_at = time.monotonic() + RETRY_SECONDS
            return
        if self.mirror.position.number >= position:
            self._as_of = as_of
        if self.mirror.rules is not rules:
            self._review_at = 0

    async def _write_the_rest(self) -> None:
        as_of = self._as_of
        for sheet in [self.press.details, *self.press.sheets.values()]:
            if sheet and (sheet.lane == LAZY or sheet is self.press.details):
                with self._mending(sheet):
                    await sheet.flush_gently()
                    self._check_if_due(sheet)
        self.writer.announce(LAZY, as_of)
        await asyncio.sleep(LAZY_SECONDS)

    def _check_if_due(self, sheet: Sheet) -> None:
        if time.monotonic() - sheet.written_at > UNCHECKED_SECONDS[sheet.lane]:
            sheet.write()

    @contextmanager
    def _mending(self, sheet: Sheet) -> Iterator[None]:
        try:
            yield
        except Damaged:
            self.press.write_off(sheet)
            self._review_at = 0

    def _answer(self, board: Board) -> None:
        """A reader found no board, or none of ours."""
        whole = board.whole
        if sheet := self.press.sheets.get(board):
            with self._mending(sheet):
                sheet.write()
        elif self.mirror.scoring(whole) and (whole in self.mirror.tallies or len(self._tasks) < MAX_WAITING_SPANS):
            self.demand.note([board])
            self._start(whole, self.press.publish, whole)

    def _review(self) -> None:
        """Rolls the live boards over, drops those that nobody wants, and starts on any that are missing or outdated."""
        self._review_at = time.monotonic() + REVIEW_SECONDS
        press, ledger = self.press, self.mirror.ledger
        self.demand.keep_live(live_boards(ledger.clock(), ledger.zone))
        self.demand.note(
            board for board in self.writer.take_boards(self.writer.server.read, 10_000) if board in self.demand
        )
        press.drop_unwanted()
        if press.details is None:
            self._start("details", press.publish_details)
        for whole in self.demand.wholes:
            if not press.is_published(whole):
                self._start(whole, press.publish, whole)

    def _start(self, name: object, work: Callable[..., Coroutine], *arguments: object) -> None:
        """Runs work in the background, unless the same is running. If it fails, the next review starts it again."""

        async def attempt() -> None:
            try:
                await work(*arguments)
            except (StoreDown, Damaged):
                pass
            except CheckFailed as error:
                log.error("%s", error)
            except Exception:
                log.exception("publishing %s failed", name)
            finally:
                del self._tasks[name]

        if name not in self._tasks:
            self._tasks[name] = asyncio.create_task(attempt())
