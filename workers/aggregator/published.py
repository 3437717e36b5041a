"""Redis keys that are kept equal to something in memory. Each starts as a draft that no reader sees."""

import asyncio
from collections.abc import Collection
from typing import Any

import msgspec
from peewee import chunked

from rankdeck.boards.differences import Differences
from rankdeck.boards.server import Place
from rankdeck.boards.writer import BoardWriter, Damaged
from rankdeck.rules.boards import Board
from workers.aggregator.follower import JournalFollower
from workers.aggregator.totals import RunningTotals

LIVE, LAZY = "live", "lazy"
TIME_TO_LIVE = {LIVE: 2 * 86400, LAZY: 600}
DRAFT_TIME_TO_LIVE = 60
ENTRIES_PER_STEP = 1000  # a few milliseconds of Redis's one thread


class PublishedKey:
    is_hash = False

    def __init__(self, writer: BoardWriter, place: Place, unwritten: set[str], lane: str) -> None:
        self.writer, self.place, self.lane = writer, place, lane
        self.unwritten = unwritten  # its own from here on
        self.draft: str | None = f"{writer.server.prefix}:draft:{writer.host.token(8)}"
        self.size = 0
        self.written_at = 0.0
        self.released = False

    def note(self, products: Collection[str]) -> None:
        self.unwritten.update(products)

    def members(self, products: Collection[str]) -> tuple[Collection[str], list[Any]]:
        """Those of the products that belong, and the arguments that write them."""
        raise NotImplementedError

    def write(self, products: Collection[str] = (), swap: bool = False) -> None:
        """Values are absolute, so writing one again is harmless. With no products it checks and keeps the key."""
        if self.released:  # replaced or dropped between two steps of a gentle flush
            raise Damaged
        belonging, arguments = self.members(products)
        action = "swap" if swap else "draft" if self.draft else "update"
        self.size = self.writer.step(
            [*self.place, *filter(None, [self.draft])],
            action=action,
            hash=self.is_hash,
            size=self.size,
            put=arguments,
            remove=[product for product in products if product not in belonging]
            if len(belonging) < len(products)
            else [],
            ttl=DRAFT_TIME_TO_LIVE if action == "draft" else TIME_TO_LIVE[self.lane],
            lane=self.lane,
            asOf=self.writer.as_of[self.lane],
        )
        self.unwritten.difference_update(products)
        self.written_at = self.writer.host.monotonic()

    def _steps(self) -> list[list[str]]:
        products = list(self.unwritten)
        return [products[first : first + ENTRIES_PER_STEP] for first in range(0, len(products), ENTRIES_PER_STEP)]

    def flush(self) -> None:
        for products in self._steps():
            self.write(products)
        self.unwritten.clear()  # a set keeps its largest size, and would be slow to walk

    async def flush_gently(self) -> None:
        """Writes what is out of date now, letting the live boards go first."""
        for products in self._steps():
            self.write(products)
            await asyncio.sleep(0)

    def release(self) -> None:
        self.released = True

    def swap_in(self) -> None:
        self.flush()
        self.write(swap=True)
        self.draft = None


class PublishedDetails(PublishedKey):
    """Names and prices, so that pages need no MySQL."""

    is_hash = True

    def __init__(self, writer: BoardWriter, follower: JournalFollower) -> None:
        self.products = follower.catalogue.products
        super().__init__(writer, writer.server.details, set(self.products), LIVE)
        follower.watch_details(self)

    def members(self, products: Collection[str]) -> tuple[Collection[str], list[Any]]:
        return products, [part for key in products for part in (key, msgspec.json.encode(self.products[key]).decode())]


class PublishedBoard(PublishedKey):
    def __init__(
        self, writer: BoardWriter, follower: JournalFollower, board: Board, totals: RunningTotals, lane: str
    ) -> None:
        self.catalogue, self.board, self.totals = follower.catalogue, board, totals
        super().__init__(writer, writer.server.place(board), self.catalogue.candidates(totals, board.segment), lane)
        totals.watch(board.segment, self)

    def members(self, products: Collection[str]) -> tuple[Collection[str], list[Any]]:
        scores = self.catalogue.scores(self.totals, self.board.segment, products)
        arguments: list[Any] = [None] * (2 * len(scores))
        arguments[::2], arguments[1::2] = scores.values(), scores.keys()
        return scores, arguments

    def release(self) -> None:
        super().release()
        self.totals.unwatch(self.board.segment, self)

    async def differences(self, truth: RunningTotals) -> Differences:
        """Reads the key back. Each slice is compared just after a flush, so events in flight never differ."""
        server, key, segment = self.writer.server, self.draft or self.place.key, self.board.segment
        result, seen, cursor = Differences(), set[str](), 0
        while True:
            self.flush()
            with server.reached() as client:
                scanned: Any = client.zscan(key, cursor, count=ENTRIES_PER_STEP)
            cursor, found = scanned[0], dict(scanned[1])
            result.compare(found, self.catalogue.scores(truth, segment, found))
            seen.update(found)
            await asyncio.sleep(0)
            if not cursor:
                break
        result.checked = len(seen)
        for products in chunked(self.catalogue.candidates(truth, segment) - seen, ENTRIES_PER_STEP):
            if expected := self.catalogue.scores(truth, segment, products):
                self.flush()
                with server.reached() as client:
                    scores: Any = client.zmscore(key, list(expected))
                result.compare(dict(zip(expected, scores, strict=True)), expected)
                result.checked += len(expected)
            await asyncio.sleep(0)
        return result
