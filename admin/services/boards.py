"""Where a page comes from: Redis; failing that, the ledger; failing that, the last good copy."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from admin.services.computed import ComputedBoard, ComputedBoards, NotReady, unknown_formula
from rankdeck.boards.reader import BoardReader, Extract, NotPublished, PageKey
from rankdeck.errors import StoreDown
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.merchandising import formulas
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.catalogue.products import Product
from rankdeck.rules.catalogue.variants import listed_as
from rankdeck.rules.scoring.boards import DEFAULT_FORMULA, Board
from rankdeck.rules.scoring.weights import Weights
from rankdeck.runtime.caches import Cache

WAIT_SECONDS = 2
POLL_SECONDS = 0.025
POLL_BACK_OFF = 1.3  # waiting readers would otherwise take the processor from the publisher
# Of the server's threads, so that a crawler leaves some for boards that are ready, and for current ones to be built.
MAX_WAITING, MAX_WAITING_PAST = 16, 8
NARROWING_SECONDS = WAIT_SECONDS  # beyond those numbers, for a segment of a live board, which needs no summing
REDIS_RETRY_SECONDS = 1
STALE_SECONDS = 60
LAST_GOOD_BYTES = 32 << 20
LAST_GOOD_SECONDS = 60  # how old a copy may stand in while the publisher builds the board

Read = TypeVar("Read")


class Boards:
    """Raises NotReady or StoreDown when a board can't be had."""

    def __init__(self, reader: BoardReader, ledger: Ledger, computed: ComputedBoards) -> None:
        self.reader, self.ledger, self.computed = reader, ledger, computed
        self._waiting = threading.Semaphore(MAX_WAITING)
        self._waiting_past = threading.Semaphore(MAX_WAITING_PAST)
        self._skip_redis_until = 0.0
        self._last_good = Cache[PageKey, bytes](LAST_GOOD_BYTES, len)  # encoded, which gives their sizes

    def page(self, board: Board, first: int, count: int) -> Extract:
        key = board, first, count
        try:
            extract = self._extract(board, lambda: self.reader.page(*key), lambda whole: whole.page(first, count))
            self._add_details(extract)
        except (NotReady, StoreDown) as error:
            if (packed := self._last_good.get(key)) is None:
                raise
            kept_at, copy = msgspec.msgpack.decode(packed, type=tuple[float, Extract])
            if isinstance(error, _BeingPublished) and time.monotonic() - kept_at > LAST_GOOD_SECONDS:
                raise
            return replace(copy, as_of=None)
        return self._remember(key, extract)

    def leaders(self, board: Board, count: int) -> Extract:
        """As the board is now, never a last good copy, and without details."""
        extract = self._extract(board, lambda: self.reader.page(board, 0, count), lambda whole: whole.page(0, count))
        return replace(extract, details=None)

    def page_if_published(self, board: Board, first: int, count: int) -> Extract | None:
        """From Redis alone, with no waiting."""
        key = board, first, count
        extract, _ = self._from_redis(lambda: self.reader.page(*key))
        return self._remember(key, extract) if extract and extract.details is not None else None

    def pages_if_published(self, keys: list[PageKey]) -> list[Extract | None]:
        """The same for several, in one round trip."""
        if len(keys) == 1:
            return [self.page_if_published(*keys[0])]
        extracts, _ = self._from_redis(lambda: self.reader.pages(keys))
        return [
            self._remember(key, extract) if extract and extract.details is not None else None
            for key, extract in zip(keys, extracts or [None] * len(keys), strict=True)
        ]

    def _remember(self, key: PageKey, extract: Extract) -> Extract:
        self._last_good.put(key, msgspec.msgpack.encode((time.monotonic(), extract)))
        return extract

    def places(self, board: Board, products: list[str]) -> Extract:
        extract = self._extract(
            board, lambda: self.reader.places(board, products), lambda whole: whole.places(products)
        )
        return self._add_details(extract)

    def places_as_listed(self, board: Board, products: list[str]) -> Extract:
        """An entry for each, in their order. A variant's is its parent's, and the details are of both."""
        extract = self.places(board, list(dict.fromkeys(products)))
        listed = listed_as(products, details := extract.details or {})
        if listed != products:
            extract = self.places(board, list(dict.fromkeys(listed)))
        entries = {entry.product_id: entry for entry in extract.entries}
        return replace(extract, entries=[entries[key] for key in listed], details=details | (extract.details or {}))

    def preview(self, board: Board, weights: Weights, count: int) -> Extract:
        with self._turn_to_wait(board) as seconds:
            return self._add_details(self.computed.get(board, weights, seconds).page(0, count))

    def details(self, products: list[str]) -> dict[str, Product]:
        try:
            return product_store.get(self.ledger, products)
        except StoreDown:
            return self.reader.details(products)

    def _add_details(self, extract: Extract) -> Extract:
        if extract.details is None:
            extract.details = product_store.get(self.ledger, [entry.product_id for entry in extract.entries])
        return extract

    @contextmanager
    def _turn_to_wait(self, board: Board, seconds_in_a_crowd: float = 0) -> Iterator[float]:
        turns = self._waiting_past if self.computed.is_past(board) else self._waiting
        may_wait = turns.acquire(blocking=False)
        try:
            yield WAIT_SECONDS if may_wait else seconds_in_a_crowd
        finally:
            if may_wait:
                turns.release()

    def _extract(self, board: Board, read: Callable[[], Extract], cut: Callable[[ComputedBoard], Extract]) -> Extract:
        extract, coming = self._from_redis(read)
        if extract:
            return extract
        if board.formula != DEFAULT_FORMULA:
            with suppress(StoreDown):
                if board.formula not in formulas.rules(self.ledger).formulas:
                    raise unknown_formula(board.formula)
        if coming and coming.is_past_busy and self.computed.is_past(board):
            raise _BeingPublished
        is_quick = coming and board != board.whole and board.whole in self.reader.live()
        with self._turn_to_wait(board, NARROWING_SECONDS if is_quick else 0) as seconds:
            deadline, pause = time.monotonic() + seconds, POLL_SECONDS
            while coming:
                if (left := deadline - time.monotonic()) <= 0:
                    raise _BeingPublished
                time.sleep(min(pause, left))
                pause *= POLL_BACK_OFF
                extract, coming = self._from_redis(read)
            return extract or cut(self.computed.get(board, None, deadline - time.monotonic()))

    def _from_redis(self, read: Callable[[], Read]) -> tuple[Read | None, NotPublished | None]:
        """What Redis has; or else its reply, if a publisher is going to put it there."""
        try:
            with self.redis_unless_away():
                return read(), None
        except NotPublished as missing:
            return None, missing if missing.publisher_alive else None
        except StoreDown:
            return None, None

    @contextmanager
    def redis_unless_away(self) -> Iterator[None]:
        """For a moment after Redis has failed, raises StoreDown without waiting for it again."""
        if time.monotonic() < self._skip_redis_until:
            raise StoreDown("Redis is unavailable")
        try:
            yield
        except StoreDown:
            self._skip_redis_until = time.monotonic() + REDIS_RETRY_SECONDS
            raise


class _BeingPublished(NotReady):
    pass
