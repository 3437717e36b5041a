"""Reads boards from Redis, in one round trip per page."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from zlib import crc32

import msgspec
from redis.exceptions import NoScriptError

from rankdeck.boards.server import FORMAT, BoardServer
from rankdeck.rules.catalogue.products import Product
from rankdeck.rules.scoring.boards import Board
from rankdeck.runtime.caches import Cache

PageKey = tuple[Board, int, int]  # the board, the offset from 0, and the number of entries
Address = tuple[list[bytes], dict[str, str]]  # a board's keys, and its names
ADDRESS_BYTES = 8 << 20


class Entry(msgspec.Struct, array_like=True, gc=False):
    product_id: str
    rank: int | None
    score: float | None
    previous_rank: int | None = None


class BoardSlice(msgspec.Struct):
    """Part of a board."""

    entries: list[Entry]
    total: int
    as_of: float | None
    details: dict[str, Product] | None  # None if they must come from the ledger
    previous_ready: bool = False  # whether the previous board was there, so that no previous rank means unranked


class NotPublished(Exception):
    """Redis has no complete copy of the board. If a publisher is alive, it has been asked for one."""

    def __init__(self, publisher_alive: bool, is_past_busy: bool = False) -> None:
        self.publisher_alive = publisher_alive
        self.is_past_busy = is_past_busy  # the publisher has no capacity for another past board now


def board_tag(board: Board) -> str:
    """Returns the short hash by which the publisher lists a board that is too large for its budget."""
    return f"{crc32(msgspec.json.encode(board)):08x}"


_decode_product = msgspec.json.Decoder(Product).decode
_decode_products = msgspec.json.Decoder(list[Product | None]).decode
_decode_entries = msgspec.json.Decoder(list[Entry], strict=False).decode  # Redis gives scores as text


def _by_id(details: Any) -> dict[str, Product]:
    return {product.id: product for product in map(_decode_product, filter(None, details))}


def _page_request(first: int, count: int) -> dict[str, Any]:
    return {"first": min(first, 2**40), "count": count}


class BoardReader:
    def __init__(self, server: BoardServer, live: Callable[[], list[Board]] = list) -> None:
        self.server, self.live = server, live
        self._script = server.script("read")
        self._addresses = Cache[Board, Address](ADDRESS_BYTES, lambda address: len(msgspec.msgpack.encode(address)))

    def page(self, board: Board, first: int, count: int) -> BoardSlice:
        return self._read(board, _page_request(first, count))

    def pages(self, keys: list[PageKey]) -> list[BoardSlice | None]:
        """Reads several pages in one round trip. A page is None if its board is not published."""
        with self.server.connection() as client, client.pipeline(transaction=False) as pipeline:
            for board, first, count in keys:
                pipeline.execute_command(*self._command(board, _page_request(first, count)))
            try:
                replies = pipeline.execute()
            except NoScriptError:
                client.script_load(self._script.script)
                return [None] * len(keys)
        extracts: list[BoardSlice | None] = [None] * len(keys)
        for number, reply in enumerate(replies):
            with suppress(NotPublished):
                extracts[number] = self._extract(keys[number][0], reply)
        return extracts

    def places(self, board: Board, products: list[str]) -> BoardSlice:
        return self._read(board, {"products": products})

    def details(self, products: list[str]) -> dict[str, Product]:
        with self.server.connection() as client:
            return _by_id(client.hmget(self.server.details.key, products))

    def as_of(self) -> float | None:
        """Returns the watermark of the live board that is furthest behind."""
        with self.server.connection() as client:
            instant: Any = client.hget(self.server.publisher, "oldest")
        return float(instant) if instant else None

    def _build_address(self, board: Board) -> Address:
        server = self.server
        keys = [server.publisher, server.asked, server.read, *server.place(board), *server.place(board.previous)]
        names = {"board": msgspec.json.encode(board), "previous": msgspec.json.encode(board.previous)}
        return [key.encode() for key in (*keys, *server.details)], {name: text.decode() for name, text in names.items()}

    def _command(self, board: Board, request: dict[str, Any]) -> tuple[object, ...]:
        if (address := self._addresses.get(board)) is None:
            self._addresses.put(board, address := self._build_address(board))
        keys, names = address
        return (
            "EVALSHA",
            self._script.sha,
            len(keys),
            *keys,
            msgspec.msgpack.encode(names | request | {"format": FORMAT}),
        )

    def _read(self, board: Board, request: dict[str, Any]) -> BoardSlice:
        command = self._command(board, request)
        with self.server.connection() as client:
            try:
                reply = client.execute_command(*command)
            except NoScriptError:
                client.script_load(self._script.script)
                reply = client.execute_command(*command)
        return self._extract(board, reply)

    def _extract(self, board: Board, reply: list[Any]) -> BoardSlice:
        if len(reply) == 3:
            is_coming, unbudgeted, is_past_busy = reply
            raise NotPublished(bool(is_coming) and board_tag(board) not in unbudgeted, is_past_busy == "1")
        alive, is_maintained, total, as_of, rows, details, previous = reply
        # An earlier publisher's board may be minutes behind. Only live ones are served, since they are soon replaced.
        if alive and not is_maintained and board not in self.live():
            raise NotPublished(publisher_alive=True)
        products = None if details is None else {each.id: each for each in _decode_products(details) if each}
        return BoardSlice(_decode_entries(rows), total, float(as_of) if as_of else None, products, bool(previous))
