"""Keeps the shelves' totals summed and sorted, and publishes the copies that are due.

A copy for one category or brand is built when a reader asks, and is not maintained. So a crawler costs at most one copy
per request.
"""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from contextlib import closing, suppress
from datetime import datetime
from itertools import cycle

from rankdeck.boards.shelves import ShelfCopy, ShelfWriter
from rankdeck.rules.scoring.boards import EVERYTHING, Board, upcoming
from rankdeck.rules.shelves.arrangement import Catalogue
from rankdeck.rules.shelves.definition import Shelf, ShelfKey
from workers.aggregator.boards.builder import BoardBuilder
from workers.aggregator.boards.memory_pressure import OTHERS
from workers.aggregator.shelves.copying import CopyBuilder, NotSummed, series_of
from workers.aggregator.shelves.store import NotSynced, RankingCache

SUMMING, SORTING, COPYING = TASKS = "the shelves' sums", "the shelves' rankings", "shelves"
REVIEW_SECONDS = 0.7
SLICE_SECONDS, MAX_SLICE_SECONDS = 0.01, 0.05
VIEWS_PER_BATCH = 50
MAX_COPIES, MAX_COPIES_WHEN_SHORT = 20_000, 200  # per-category and per-brand copies in Redis


class ShelfPublisher:
    def __init__(self, builder: BoardBuilder) -> None:
        self.builder, self.follower, self.writer = builder, builder.follower, ShelfWriter(builder.writer)
        self._monotonic, self._ledger = builder.writer.host.monotonic, builder.follower.ledger
        self.store = RankingCache(self.follower, self._monotonic)
        self._catalogue = Catalogue(self.follower.catalogue.products, self.follower.catalogue.only)
        self._shown: dict[str, Shelf] = {}  # each shelf's newest version whose boards have been summed
        self._reviewed: dict[str, Shelf] | None = None
        self._review_at = -math.inf
        self._unfiltered_are_due = False

    def due(self, as_of: float | None) -> Iterator[tuple[str, Callable[[], Coroutine]]]:
        """Yields the tasks that should be running now, by name. `as_of` is the totals' watermark."""
        shelves, self.store.as_of = self.follower.shelves, as_of
        if shelves is not self._reviewed or (shelves and self._monotonic() >= self._review_at):
            self._review()
            if self._unsummed():
                yield SUMMING, self._sum
        if self.store.is_behind:
            yield SORTING, self.store.catch_up
        if shelves:
            yield COPYING, self._copy

    def _review(self) -> None:
        follower, now, zone = self.follower, self._ledger.clock(), self._ledger.zone
        self._reviewed, self._review_at = follower.shelves, self._monotonic() + REVIEW_SECONDS
        self._shown = {name: shelf for name, shelf in self._shown.items() if name in follower.shelves}
        self._unfiltered_are_due = True
        local = datetime.fromtimestamp(now, zone)
        each = [shelf.boards(EVERYTHING, local) for shelf in (*follower.shelves.values(), *self._shown.values())]
        current = list(
            dict.fromkeys([*(boards[0] for boards in each), *(board for boards in each for board in boards)])
        )
        ahead = upcoming(current, now, zone).values()
        before, series = [board.previous for board in current], set(map(series_of, current))
        self.store.last_shown = {key: board for key, board in self.store.last_shown.items() if key in series}
        follower.shelf_boards = list(dict.fromkeys([*current, *ahead, *before, *self.store.last_shown.values()]))
        self.store.keep_for(
            [follower.totals_by_board[board] for board in follower.shelf_boards if board in follower.totals_by_board]
        )
        if not follower.shelves:
            self.writer.drop_all()

    def _unsummed(self) -> Board | None:
        """Returns the most urgent board whose totals are missing, or were summed with other weights."""
        follower = self.follower
        for board in follower.shelf_boards:
            scoring, totals = follower.scoring(board), follower.totals_by_board.get(board)
            if scoring and (totals is None or totals.scoring != scoring):
                return board
        return None

    async def _sum(self) -> None:
        while (board := self._unsummed()) and (scoring := self.follower.scoring(board)):
            with closing(await self.builder.sum_after_live_boards(scoring)) as totals:
                kept = self.follower.totals_by_board.get(board)  # which the builder may have summed meanwhile
                if scoring == self.follower.scoring(board) and (kept is None or kept.scoring != scoring):
                    self.follower.keep(board, totals)
            self._review_at = -math.inf

    async def _copy(self) -> None:
        """Publishes copies until none is due. A view that is not ready is skipped, because its reader asks again.

        The two queues alternate, so that on a busy host neither starves the other. A time slice lasts as long as the
        publisher's other work took since the last one, so that this work does not starve both.
        """
        unfiltered, asked = deque[ShelfKey](), deque[ShelfKey]()
        turns, paused_at = cycle([asked, unfiltered]), self._monotonic()
        while True:
            names = self.follower.shelves if self._unfiltered_are_due else None
            unfiltered.extend([view for view in map(ShelfKey, names or ()) if view not in unfiltered])
            self._unfiltered_are_due = False
            copies, started = dict[ShelfKey, ShelfCopy](), self._monotonic()
            deadline = started + min(max(started - paused_at, SLICE_SECONDS), MAX_SLICE_SECONDS)
            while queue := next(turns) or next(turns):
                with suppress(NotSummed, NotSynced):
                    if copy := self._copy_of(view := queue.popleft()):
                        copies[view] = copy
                if self._monotonic() >= deadline:
                    break
            paused_at = self._monotonic()
            keep = MAX_COPIES if self.builder.memory.admits(OTHERS) else MAX_COPIES_WHEN_SHORT
            wanted = self.writer.send(copies, names, self._ledger.clock(), keep, VIEWS_PER_BATCH - len(asked))
            for view in wanted:
                if view not in (queue := unfiltered if view.segment == EVERYTHING else asked):
                    queue.append(view)
            if not unfiltered and not asked:
                return
            await asyncio.sleep(0)

    def _copy_of(self, view: ShelfKey) -> ShelfCopy | None:
        """Builds a view's copy. While a new version's boards are being summed, it uses the previous version."""
        if (shelf := self.follower.shelves.get(view.name)) is None:
            return None
        now = datetime.fromtimestamp(self._ledger.clock(), self._ledger.zone)
        if self._shown.get(view.name) is not shelf and all(
            board in self.follower.totals_by_board for board in shelf.boards(EVERYTHING, now)
        ):
            self._shown[view.name] = shelf
        try:
            return CopyBuilder(self.store, self._catalogue, shelf, now).make(view.segment)
        except NotSummed:
            if (shown := self._shown.get(view.name, shelf)) is shelf:
                raise
            return CopyBuilder(self.store, self._catalogue, shown, now).make(view.segment)
