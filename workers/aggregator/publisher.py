"""Keeps the boards in Redis equal to the ledger.

Everything here runs on one event loop, and calls Redis without awaiting. So the code between two awaits sees the
totals and Redis at one journal position, and long work is cut into steps between which the live boards are written.
"""

import asyncio
import math
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from rankdeck.boards.priority import Priority, priorities
from rankdeck.boards.reader import board_tag
from rankdeck.boards.writer import Damaged, Full, TurnLost, instant_text
from rankdeck.errors import StoreDown, log
from rankdeck.ledger.journal import HistoryChanged
from rankdeck.rules.scoring.boards import Board, live_boards, upcoming
from workers.aggregator.boards.builder import BoardBuilder, CheckFailed, Evicted
from workers.aggregator.boards.coalescing import Pace, is_behind
from workers.aggregator.boards.memory_pressure import DETAILS, OTHERS
from workers.aggregator.boards.published import LAZY, LIVE, PublishedKey
from workers.aggregator.boards.write_batches import Trip, trips
from workers.aggregator.health.stalls import Stalls
from workers.aggregator.health.watermark import Freshness
from workers.aggregator.shelves.publishing import COPYING, ORDERING, TASKS, ShelfPublisher

LAZY_SECONDS = 0.3
REVIEW_SECONDS = 1
RETRY_SECONDS = 0.5
MAX_RETRY_SECONDS = 15  # for a build that fails again and again
UNCHECKED_SECONDS = {LIVE: 1, LAZY: 60}  # the longest that a key goes without a write, which checks and keeps it
MAX_WAITING_PAST = 4  # spans. Others need no limit: there are only so many periods and formulas.
PAST_BUSY_SECONDS = 1  # for which the first of those has waited, when more readers are refused at once
MAX_UNBUDGETED = 500  # that readers are told of


class Publisher:
    """Lasts as long as its writer: until Redis fails, or is found not to be as it was left."""

    def __init__(self, builder: BoardBuilder, freshness: Freshness, stalls: Stalls) -> None:
        self.builder, self.freshness = builder, freshness
        self.follower, self.writer, self.wanted = builder.follower, builder.writer, builder.wanted
        self._monotonic, self._limits = self.writer.host.monotonic, self.writer.host.limits
        self.room, self.stalls = builder.room, stalls
        self.shelves = ShelfPublisher(builder)
        self.is_busy = False  # the live boards have more to write than one step took
        self._pace = Pace(self._monotonic, self._limits)
        self._tasks: dict[object, asyncio.Task] = {}
        self._past_started_at: dict[Board, float] = {}  # of the tasks that build past spans
        self._unbudgeted = ""
        self._retries: dict[object, tuple[float, float]] = {}  # of failed work: when, and after what pause
        self._doubted: set[PublishedKey] = set()
        self._is_following = True
        # Everything from before these instants is read from the journal; is in the totals; is in each lane's keys.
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
        """Writes the live boards, and starts whatever else is due as tasks of the running loop.

        That is one round trip to MySQL and one to Redis. Shelves take another.
        """
        self._follow_journal()
        if self._monotonic() >= self._review_at:
            self._review()
        try:
            self._write_live()
        except Full as error:
            self.is_busy = False
            self.stalls.failed(error)
        if self.writer.out_of_memory:
            self._make_room()
        if self._monotonic() >= self._lazy_at:
            self._start(LAZY, self._write_the_rest)
        for name, work in self.shelves.due(self._as_of):
            self._start(name, work)

    def _follow_journal(self) -> None:
        if self._monotonic() < self._follow_at:
            return
        (as_of, position), rules = self.freshness.reading, self.follower.rules
        try:
            self._pace.note(rows := self.follower.read())
            if rows and is_behind(self.freshness.lag, self._limits):
                self.freshness.update_lag()
            self._is_following = True
            if self.follower.position.number >= position:
                self._read_as_of = as_of
        except HistoryChanged:
            raise
        except StoreDown as error:  # the boards stay as they are, and are still looked after
            self._follow_at, self._is_following = self._monotonic() + RETRY_SECONDS, False
            self.stalls.failed(error)
        if self._pace.is_due(self.freshness.lag, self.is_busy):
            self.follower.settle()
            self._as_of, self._position = self._read_as_of, self.follower.position.number
        if self.follower.rules is not rules:
            self._retries.clear()
            self._review_at = -math.inf

    def _write_live(self) -> None:
        """With them go any board's urgent products, the news and the readers' wishes."""
        published, server = self.builder.published, self.writer.server
        live = [published[board] for board in self.wanted.live if board in published]
        trip = Trip[PublishedKey](self.writer)
        for key in dict.fromkeys(key for key in [*live, *published.values()] if key.urgent):
            if trip.room > 0:
                trip.add(key, key.urgent)
        trip.room = self._limits.live_entries_per_step
        for key in live:
            if key.unwritten or self._is_unchecked(key):
                trip.add(key, key.unwritten)
        while self._doubted:
            trip.add(self._doubted.pop())
        is_level = all(map(trip.completes, live))
        written_as_of = self._as_of if is_level else self._written_as_of[LIVE]

        asked, read = trip.send(self._news(written_as_of, is_level), {server.asked: 1000, server.read: 1000})
        self.is_busy, self._written_as_of[LIVE] = not is_level, written_as_of
        self._fix(trip.damaged)
        self.wanted.note(board for board in read if board in self.wanted)
        for board in asked:
            self._answer(board)
        moving = list(filter(self.builder.is_current, self.wanted.live)) if self._is_following else []
        self.stalls.note(list(filter(self.room.admits, self.wanted.live)), moving)

    def _news(self, as_of: float | None, is_level: bool) -> dict[str, Any]:
        """A lane's instant holds for the keys that follow the journal, and `oldest` for every live board."""
        self._stopped_as_of = {
            board: self._stopped_as_of.get(board, self._written_as_of[LIVE])
            for board in self.wanted.live
            if not self.builder.is_current(board)
        }
        instants = [as_of, *self._stopped_as_of.values()]
        news: dict[str, Any] = {
            LIVE: instant_text(as_of),
            LAZY: instant_text(self._written_as_of[LAZY]),
            "oldest": instant_text(None if None in instants else min(filter(None, instants))),
            "full": int(not self.room.admits(OTHERS)),
            "unbudgeted": self._unbudgeted,
            "pastBusy": int(self._is_past_busy()),
        }
        return news | {"position": self._position} if is_level and not self._stopped_as_of else news

    def _is_past_busy(self) -> bool:
        started_at = self._past_started_at.values()
        is_slow = len(started_at) >= MAX_WAITING_PAST and self._monotonic() - min(started_at) > PAST_BUSY_SECONDS
        return is_slow or self.wanted.is_past_full

    async def _write_the_rest(self) -> None:
        as_of, builder = self._as_of, self.builder
        lazy = [key for key in builder.published.values() if key.lane == LAZY]
        lazy.sort(key=lambda key: self.wanted.priorities[key.board.span])
        keys: list[PublishedKey] = [*filter(None, [builder.details]), *lazy]
        self._lazy_at = self._monotonic() + LAZY_SECONDS
        for trip in trips(self.writer, (key for key in keys if key.unwritten or self._is_unchecked(key))):
            trip.send()
            self._fix(trip.damaged)
            await asyncio.sleep(0)
        self._written_as_of[LAZY] = as_of

    def _is_unchecked(self, key: PublishedKey) -> bool:
        return self._monotonic() - key.written_at > UNCHECKED_SECONDS[key.lane]

    def _fix(self, damaged: list[PublishedKey]) -> None:
        if any(key.lane == LIVE and not key.released for key in damaged):
            self._look_for_eviction()
        for key in damaged:
            self.builder.write_off(key)
            self._review_at = -math.inf

    def _look_for_eviction(self) -> None:
        self.writer.out_of_memory |= self.room.is_evicting()

    def _make_room(self) -> None:
        was_exhausted, self.writer.out_of_memory = self.room.is_exhausted, False
        for task in self._tasks.values():
            task.cancel()
        if self.room.refuse_more():
            self.builder.make_room()
            self.room.clear_out()
            self.shelves.writer.drop_narrowed()
            first = self.wanted.live[0]
            if was_exhausted and not self.builder.is_current(first):  # its old copy is all that is left to give
                self.writer.drop(*self.writer.server.place(first))
        self._review_at = self._monotonic() + RETRY_SECONDS

    def _answer(self, board: Board) -> None:
        """A reader found no board, or none of ours."""
        if key := self.builder.published.get(board):
            self._doubted.add(key)
        elif self.room.admits(board) and self._has_time_for(board):
            self.wanted.note([board])
            if board in self.wanted and board not in self.wanted.live:  # the review starts those, in their order
                self._start(board.whole, self.builder.publish, board.whole)

    def _has_time_for(self, board: Board) -> bool:
        if (scoring := self.follower.scoring(board.whole)) is None:
            return False
        if self.wanted.priorities[board.span] != Priority.PAST or self.wanted.is_known(board):
            return True
        is_cheap = board.whole in self.follower.kept or not self.follower.days_to_read(scoring)
        return is_cheap or len(self._past_started_at) < MAX_WAITING_PAST

    def _review(self) -> None:
        """Rolls the live boards over, drops those that nobody wants, and starts on any that are missing or outdated."""
        self._review_at = self._monotonic() + REVIEW_SECONDS
        builder, ledger, now = self.builder, self.follower.ledger, self.follower.ledger.clock()
        self.wanted.priorities = priorities(now, ledger.zone)
        self.wanted.keep_live(live_boards(now, ledger.zone))
        self.wanted.keep_ahead(upcoming(self.wanted, now, ledger.zone))
        lacks_details = builder.details is None and self.room.admits(DETAILS)
        if not lacks_details and all(map(builder.is_current, filter(self.room.admits, self.wanted.live))):
            self.room.try_more()
        builder.drop_unwanted()
        self._unbudgeted = " ".join(map(board_tag, self.wanted.unbudgeted[:MAX_UNBUDGETED]))
        wholes = self.wanted.wholes
        names = DETAILS, LAZY, *TASKS, *wholes
        self._retries = {name: retry for name, retry in self._retries.items() if name in names}
        if not self._tasks.keys() - {LAZY, COPYING, ORDERING}:
            self.follower.forget_days_read()
        for whole in wholes:
            if self.room.admits(whole) and not builder.is_published(whole):
                self._start(whole, builder.publish, whole)
        if builder.details is None and self.room.admits(DETAILS):
            self._start(DETAILS, builder.publish_details)

    def _start(self, name: object, work: Callable[..., Coroutine], *arguments: object) -> None:
        """Runs work in the background, unless the same is running. If it fails, a later review starts it again."""

        async def attempt() -> None:
            try:
                await work(*arguments)
                self._retries.pop(name, None)
            except (Damaged, TurnLost):
                pass
            except Exception as error:
                self._failed(name, error)

        if name not in self._tasks and (name not in self._retries or self._monotonic() >= self._retries[name][0]):
            self._tasks[name] = asyncio.create_task(attempt())
            self._tasks[name].add_done_callback(lambda _: self._ended(name))
            if isinstance(name, Board) and self.wanted.priorities[name.span] == Priority.PAST:
                self._past_started_at[name] = self._monotonic()

    def _ended(self, name: Any) -> None:
        del self._tasks[name]
        self._past_started_at.pop(name, None)

    def _failed(self, name: object, error: Exception) -> None:
        if self.writer.lost:
            self.stalls.failed(error)
        elif isinstance(name, Board) and name in self.wanted.live:
            self.stalls.failed(error, name)
            if isinstance(error, Evicted):
                with suppress(StoreDown):
                    self._look_for_eviction()
        if isinstance(error, StoreDown):
            return
        if name not in self._retries:
            log.error("publishing %s failed: %s", name, error, exc_info=not isinstance(error, CheckFailed))
        pause = min(2 * self._retries[name][1], MAX_RETRY_SECONDS) if name in self._retries else RETRY_SECONDS
        self._retries[name] = self._monotonic() + pause, pause
