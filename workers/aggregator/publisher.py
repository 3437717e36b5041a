"""Keeps the boards in Redis equal to the ledger.

Everything here runs on one event loop, and calls Redis without awaiting. So the code between two awaits sees the
totals and Redis at one journal position, and long work is cut into steps between which the live boards are written.
"""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager

from rankdeck.boards.writer import Damaged
from rankdeck.errors import StoreDown, log
from rankdeck.ledger.journal import HistoryChanged
from rankdeck.rules.boards import Board, live_boards
from workers.aggregator.builder import BoardBuilder, CheckFailed
from workers.aggregator.freshness import Freshness
from workers.aggregator.published import LAZY, LIVE, PublishedKey

LAZY_SECONDS = 0.3
REVIEW_SECONDS = 1
RETRY_SECONDS = 0.5
UNCHECKED_SECONDS = {LIVE: 1, LAZY: 60}  # the longest that a key goes without a write, which checks and keeps it
MAX_WAITING_SPANS = 50


class Publisher:
    """Lasts as long as its writer: until Redis fails, or is found not to be as it was left."""

    def __init__(self, builder: BoardBuilder, freshness: Freshness) -> None:
        self.builder, self.freshness = builder, freshness
        self.follower, self.writer, self.wanted = builder.follower, builder.writer, builder.wanted
        self._tasks: dict[object, asyncio.Task] = {}
        self._as_of: float | None = None
        self._monotonic = self.writer.host.monotonic
        self._review_at = self._follow_at = self._lazy_at = 0.0

    def close(self) -> None:
        self.writer.lost = True
        for task in self._tasks.values():
            task.cancel()
        if self.writer.out_of_memory:
            self.builder.make_room()

    def step(self) -> None:
        """Writes the live boards, and starts whatever else is due as tasks of the running loop."""
        self._follow_journal()
        if self._monotonic() >= self._review_at:
            self._review()
        for board in self.writer.take_boards(self.writer.server.asked, 200):
            self._answer(board)
        for key in filter(None, map(self.builder.published.get, self.wanted.live)):
            with self._mending(key):
                key.flush()
                self._check_if_due(key)
        self.writer.announce(LIVE, self._as_of, "position", self.follower.position.number)
        if self._monotonic() >= self._lazy_at:
            self._start(LAZY, self._write_the_rest)

    def _follow_journal(self) -> None:
        if self._monotonic() < self._follow_at:
            return
        (as_of, position), rules = self.freshness.reading, self.follower.rules
        try:
            self.follower.advance()
        except HistoryChanged:
            raise
        except StoreDown:  # the boards stay as they are, and are still looked after
            self._follow_at = self._monotonic() + RETRY_SECONDS
            return
        if self.follower.position.number >= position:
            self._as_of = as_of
        if self.follower.rules is not rules:
            self._review_at = 0

    async def _write_the_rest(self) -> None:
        as_of = self._as_of
        for key in [self.builder.details, *self.builder.published.values()]:
            if key and (key.lane == LAZY or key is self.builder.details):
                with self._mending(key):
                    await key.flush_gently()
                    self._check_if_due(key)
        self.writer.announce(LAZY, as_of)
        self._lazy_at = self._monotonic() + LAZY_SECONDS

    def _check_if_due(self, key: PublishedKey) -> None:
        if self._monotonic() - key.written_at > UNCHECKED_SECONDS[key.lane]:
            key.write()

    @contextmanager
    def _mending(self, key: PublishedKey) -> Iterator[None]:
        try:
            yield
        except Damaged:
            self.builder.write_off(key)
            self._review_at = 0

    def _answer(self, board: Board) -> None:
        """A reader found no board, or none of ours."""
        whole = board.whole
        if key := self.builder.published.get(board):
            with self._mending(key):
                key.write()
        elif self.follower.scoring(whole) and (whole in self.follower.kept or len(self._tasks) < MAX_WAITING_SPANS):
            self.wanted.note([board])
            self._start(whole, self.builder.publish, whole)

    def _review(self) -> None:
        """Rolls the live boards over, drops those that nobody wants, and starts on any that are missing or outdated."""
        self._review_at = self._monotonic() + REVIEW_SECONDS
        builder, ledger = self.builder, self.follower.ledger
        self.wanted.keep_live(live_boards(ledger.clock(), ledger.zone))
        self.wanted.note(
            board for board in self.writer.take_boards(self.writer.server.read, 10_000) if board in self.wanted
        )
        builder.drop_unwanted()
        if builder.details is None:
            self._start("details", builder.publish_details)
        for whole in self.wanted.wholes:
            if not builder.is_published(whole):
                self._start(whole, builder.publish, whole)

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
