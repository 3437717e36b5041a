"""Reading boards, in one round trip a page."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec

from rankdeck.boards.server import FORMAT, BoardServer
from rankdeck.rules.boards import Board
from rankdeck.rules.products import Product


class Entry(msgspec.Struct, gc=False):
    product_id: str
    rank: int | None
    score: float | None
    previous_rank: int | None = None


class Extract(msgspec.Struct):
    """Part of a board."""

    entries: list[Entry]
    total: int
    as_of: float | None
    details: dict[str, Product] | None  # None if they must come from the ledger


class NotPublished(Exception):
    """Redis has no whole copy. A publisher that is alive has been asked for one."""

    def __init__(self, publisher_alive: bool) -> None:
        self.publisher_alive = publisher_alive


_decode_product = msgspec.json.Decoder(Product).decode


def _by_id(details: Any) -> dict[str, Product]:
    return {product.id: product for product in map(_decode_product, filter(None, details))}


class BoardReader:
    def __init__(self, server: BoardServer, live: Callable[[], list[Board]] = list) -> None:
        self.server, self.live = server, live
        self._script = server.script("read")
        self._address = lru_cache(maxsize=4096)(self._work_out_address)

    def page(self, board: Board, first: int, count: int) -> Extract:
        return self._read(board, {"first": min(first, 2**40), "count": count})

    def places(self, board: Board, products: list[str]) -> Extract:
        return self._read(board, {"products": products})

    def details(self, products: list[str]) -> dict[str, Product]:
        with self.server.reached() as client:
            return _by_id(client.hmget(self.server.details.key, products))

    def as_of(self) -> float | None:
        """Of the live board that is furthest behind."""
        with self.server.reached() as client:
            instant: Any = client.hget(self.server.publisher, "oldest")
        return float(instant) if instant else None

    def _work_out_address(self, board: Board) -> tuple[list[str], dict[str, str]]:
        server = self.server
        keys = [server.publisher, server.asked, server.read, *server.place(board), *server.place(board.previous)]
        names = {"board": msgspec.json.encode(board), "previous": msgspec.json.encode(board.previous)}
        return [*keys, *server.details], {name: text.decode() for name, text in names.items()}

    def _read(self, board: Board, request: dict[str, Any]) -> Extract:
        keys, names = self._address(board)
        with self.server.reached():
            reply = self._script(keys, [msgspec.msgpack.encode(names | request | {"format": FORMAT})])
        if len(reply) == 1:
            raise NotPublished(bool(reply[0]))
        alive, followed, total, as_of, rows, details = reply
        # What an earlier publisher left may be minutes behind. Only a live board is so soon replaced that it may serve.
        if alive and not followed and board not in self.live():
            raise NotPublished(publisher_alive=True)
        entries = [
            Entry(product, None if rank is None else rank + 1, score and float(score), None if was is None else was + 1)
            for product, rank, score, was in rows
        ]
        products = None if details is None else _by_id(details)
        return Extract(entries, total, float(as_of) if as_of else None, products)
