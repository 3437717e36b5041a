"""The read path for boards: Redis, else MySQL, else the last good copy."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from admin.services.computed import ComputedBoard, ComputedBoards, NotReady, unknown_formula
from admin.services.read_path import LastGood, ReadPath, try_acquire
from rankdeck.boards.reader import BoardReader, BoardSlice, NotPublished, PageKey
from rankdeck.errors import StoreDown
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.merchandising import formulas
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.catalogue.products import Product
from rankdeck.rules.catalogue.variants import listed_as
from rankdeck.rules.scoring.boards import DEFAULT_FORMULA, Board
from rankdeck.rules.scoring.weights import Weights

WAIT_SECONDS = 2
# How many of the server's threads may wait, so that a crawler leaves some for boards that are ready or current.
MAX_WAITING, MAX_WAITING_COUNTRIES, MAX_WAITING_PAST = 16, 12, 8
NARROWING_SECONDS = 5  # for a live board's segment, even beyond those limits: only a busy host makes it slow
LAST_GOOD_SECONDS = 60  # the maximum age of a copy that is served while the publisher builds the board


class _Query(NamedTuple):
    """Part of a board, and how to get it from Redis and from a computed board."""

    board: Board
    read: Callable[[], BoardSlice]
    select: Callable[[ComputedBoard], BoardSlice]


class _Lookup(NamedTuple):
    extract: BoardSlice | None
    publisher_alive: bool = True
    is_past_busy: bool = False

    @property
    def is_current(self) -> bool:
        return self.extract is not None


class _BeingPublished(NotReady):
    pass


class Boards(ReadPath[_Query, _Lookup, BoardSlice]):
    """Raises NotReady or StoreDown when a board is unavailable."""

    poll_seconds = 0.025

    def __init__(self, reader: BoardReader, ledger: Ledger, computed: ComputedBoards) -> None:
        super().__init__()
        self.reader, self.ledger, self.computed = reader, ledger, computed
        self._waiting = threading.Semaphore(MAX_WAITING)
        self._waiting_countries = threading.Semaphore(MAX_WAITING_COUNTRIES)
        self._waiting_past = threading.Semaphore(MAX_WAITING_PAST)
        self._last_good = LastGood[PageKey, BoardSlice](BoardSlice)

    def page(self, board: Board, first: int, count: int) -> BoardSlice:
        key = board, first, count
        try:
            return self._last_good.put(key, self._add_details(self._read_page(*key)))
        except (NotReady, StoreDown) as error:
            max_age = LAST_GOOD_SECONDS if isinstance(error, _BeingPublished) else math.inf
            if (copy := self._last_good.get(key, max_age)) is None:
                raise
            return replace(copy, as_of=None)

    def leaders(self, board: Board, count: int) -> BoardSlice:
        """Returns the board's top entries as they are now, without details, and never from a last good copy."""
        return replace(self._read_page(board, 0, count), details=None)

    def page_if_published(self, board: Board, first: int, count: int) -> BoardSlice | None:
        """Returns a page if Redis has all of it, without waiting."""
        key = board, first, count
        try:
            return self._if_complete(key, self.breaker.call(lambda: self.reader.page(*key)))
        except (NotPublished, StoreDown):
            return None

    def pages_if_published(self, keys: list[PageKey]) -> list[BoardSlice | None]:
        """Does `page_if_published` for several pages, in one round trip."""
        if len(keys) == 1:
            return [self.page_if_published(*keys[0])]
        try:
            return list(map(self._if_complete, keys, self.breaker.call(lambda: self.reader.pages(keys))))
        except StoreDown:
            return [None] * len(keys)

    def _if_complete(self, key: PageKey, extract: BoardSlice | None) -> BoardSlice | None:
        return self._last_good.put(key, extract) if extract and extract.details is not None else None

    def _read_page(self, board: Board, first: int, count: int) -> BoardSlice:
        return self._read(
            _Query(board, lambda: self.reader.page(board, first, count), lambda whole: whole.page(first, count))
        )

    def places(self, board: Board, products: list[str]) -> BoardSlice:
        query = _Query(board, lambda: self.reader.places(board, products), lambda whole: whole.places(products))
        return self._add_details(self._read(query))

    def places_as_listed(self, board: Board, products: list[str]) -> BoardSlice:
        """Returns an entry for each product, in order. A variant gets its parent's entry, and both get details."""
        extract = self.places(board, list(dict.fromkeys(products)))
        listed = listed_as(products, details := extract.details or {})
        if listed != products:
            extract = self.places(board, list(dict.fromkeys(listed)))
        entries = {entry.product_id: entry for entry in extract.entries}
        return replace(extract, entries=[entries[key] for key in listed], details=details | (extract.details or {}))

    def preview(self, board: Board, weights: Weights, count: int) -> BoardSlice:
        with try_acquire(self._slots_for(board)) as has_slot:
            return self._add_details(self.computed.get(board, weights, WAIT_SECONDS if has_slot else 0).page(0, count))

    def details(self, products: list[str]) -> dict[str, Product]:
        try:
            return product_store.get(self.ledger, products)
        except StoreDown:
            return self.reader.details(products)

    def _add_details(self, extract: BoardSlice) -> BoardSlice:
        if extract.details is None:
            extract.details = product_store.get(self.ledger, [entry.product_id for entry in extract.entries])
        return extract

    def _slots_for(self, board: Board) -> threading.Semaphore:
        if self.computed.is_past(board):
            return self._waiting_past
        return self._waiting_countries if board.country else self._waiting

    # The steps of the read path.

    def _from_redis(self, query: _Query) -> _Lookup:
        try:
            return _Lookup(query.read())
        except NotPublished as missing:
            return _Lookup(None, missing.publisher_alive, missing.is_past_busy)

    def _check(self, query: _Query, reply: _Lookup | None) -> None:
        board = query.board
        if board.formula != DEFAULT_FORMULA:
            with suppress(StoreDown):
                if board.formula not in formulas.rules(self.ledger).formulas:
                    raise unknown_formula(board.formula)
        if reply and reply.publisher_alive and reply.is_past_busy and self.computed.is_past(board):
            raise _BeingPublished

    def _wait_slots(self, query: _Query) -> threading.Semaphore:
        return self._slots_for(query.board)

    def _deadline(self, query: _Query, reply: _Lookup | None, has_slot: bool, arrived_at: float) -> float:
        board = query.board
        is_quick = reply and reply.publisher_alive and board != board.whole and board.whole in self.reader.live()
        return time.monotonic() + (NARROWING_SECONDS if is_quick else WAIT_SECONDS if has_slot else 0)

    def _cached(self, query: _Query, reply: _Lookup | None) -> BoardSlice | None:
        return reply.extract if reply else None

    def _from_ledger(self, query: _Query, cached: BoardSlice | None, deadline: float) -> BoardSlice:
        return query.select(self.computed.get(query.board, None, deadline - time.monotonic()))

    def _fall_back(self, query: _Query, extract: BoardSlice | None) -> BoardSlice:
        """Only pages have last good copies, so `page` handles those."""
        if extract is None:
            raise _BeingPublished
        return extract
