"""Reading boards, in one round trip a page."""

from functools import lru_cache
from typing import Any

import msgspec

from rankdeck.boards.server import BoardServer
from rankdeck.rules.periods import Board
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


class BoardReader:
    def __init__(self, server: BoardServer) -> None:
        self.server = server
        self._script = server.script("read")
        self._address = lru_cache(maxsize=4096)(self._work_out_address)

    def page(self, board: Board, first: int, count: int) -> Extract:
        return self._read(board, {"first": min(first, 2**40), "count": count})

    def places(self, board: Board, products: list[str]) -> Extract:
        return self._read(board, {"products": products})

    def as_of(self) -> float | None:
        """Of the live boards."""
        with self.server.reached() as client:
            instant: Any = client.hget(self.server.publisher, "live")
        return float(instant) if instant else None

    def _work_out_address(self, board: Board) -> tuple[list[str], dict[str, str]]:
        server = self.server
        keys = [server.publisher, server.asked, server.read, *server.place(board), *server.place(board.previous)]
        names = {"board": msgspec.json.encode(board), "previous": msgspec.json.encode(board.previous)}
        return [*keys, *server.details], {name: text.decode() for name, text in names.items()}

    def _read(self, board: Board, request: dict[str, Any]) -> Extract:
        keys, names = self._address(board)
        with self.server.reached():
            reply = self._script(keys, [msgspec.msgpack.encode(names | request)])
        if len(reply) == 1:
            raise NotPublished(bool(reply[0]))
        _, total, as_of, rows, details = reply
        entries = [
            Entry(product, None if rank is None else rank + 1, score and float(score), None if was is None else was + 1)
            for product, rank, score, was in rows
        ]
        products = None if details is None else {p.id: p for p in map(_decode_product, filter(None, details))}
        return Extract(entries, total, float(as_of) if as_of else None, products)
