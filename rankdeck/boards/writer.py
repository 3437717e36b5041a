"""Writing boards. Only the publisher does, and Redis refuses each of its steps unless it follows the one before."""

from contextlib import suppress
from typing import Any

import msgspec
from redis.exceptions import OutOfMemoryError

from rankdeck.boards.server import FORMAT, BoardServer
from rankdeck.errors import StoreDown
from rankdeck.host import THIS_HOST, Host
from rankdeck.rules.boards import Board

WRONG_SIZE, WRONG_TURN = -1, -2


class TurnLost(StoreDown):
    """Redis is not as this writer left it, so nothing that it wrote can be trusted."""


class Damaged(Exception):
    """One key is not as this writer left it: evicted, or edited by someone else."""


class BoardWriter:
    """One epoch of writing. After any StoreDown it is `lost`, and a new one must publish everything again."""

    def __init__(self, server: BoardServer, database: str, host: Host = THIS_HOST) -> None:
        self.server, self.host = server, host
        self.epoch = host.token(8)
        self.lost = self.out_of_memory = False
        self.as_of = {"live": "", "lazy": ""}
        self._script = server.script("write")
        self._steps = 0
        claim: dict[Any, str] = {"epoch": self.epoch, "turn": self._turn, "database": database, **self.as_of}
        with server.reached() as client:
            client.hset(server.publisher, mapping=claim)

    @property
    def _turn(self) -> str:
        return f"{self.epoch}:{self._steps}"

    def step(self, keys: list[str], **step: Any) -> int:
        """Runs write.lua, and returns the size of the key that it wrote."""
        if self.lost:
            raise TurnLost("the boards are being published again")
        turn = self._turn
        self._steps += 1
        step = {name: value for name, value in step.items() if value not in (None, [])}
        packed = msgspec.msgpack.encode(
            {"turn": turn, "nextTurn": self._turn, "epoch": self.epoch, "format": FORMAT, **step}
        )
        self.lost = True
        with self.server.reached():
            try:
                size = self._script([self.server.publisher, *keys], [packed])
            except OutOfMemoryError:
                self.out_of_memory = True
                raise
        if size == WRONG_TURN:
            raise TurnLost("Redis was emptied, restored or taken over by another publisher")
        self.lost = False
        if size == WRONG_SIZE:
            raise Damaged
        return size

    def announce(self, lane: str, as_of: float | None, *other_fields: object) -> None:
        """Tells readers that the boards of a lane hold everything from before an instant."""
        self.as_of[lane] = "" if as_of is None else repr(as_of)
        self.step([], fields=[lane, self.as_of[lane], *other_fields])

    def drop(self, *keys: str) -> None:
        """Out of turn, so that it works in a Redis that is full. At worst, a key that goes is published again."""
        with self.server.reached() as client:
            client.unlink(*keys)

    def take_boards(self, key: str, most: int) -> list[Board]:
        """Empties the set of boards that readers have asked for, or have read."""
        with self.server.reached() as client:
            names: Any = client.spop(key, most)
        boards = []
        for name in names:
            with suppress(msgspec.DecodeError):
                boards.append(msgspec.json.decode(name, type=Board))
        return boards
