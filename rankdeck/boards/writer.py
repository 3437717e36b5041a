"""Writes boards to Redis. Only the publisher does, and Redis rejects a step that lacks the current fencing token."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import msgspec
from redis.exceptions import OutOfMemoryError

from rankdeck.boards.server import FORMAT, BoardServer
from rankdeck.errors import StoreDown
from rankdeck.rules.scoring.boards import Board
from rankdeck.runtime.host import THIS_HOST, Host

WRONG_SIZE, WRONG_TOKEN = -1, -2


class WriterFenced(StoreDown):
    """The fencing token in Redis is not this writer's, so nothing that it wrote can be trusted."""


class RedisFull(StoreDown):
    """Redis is out of memory. The step changed nothing, so the writer can go on once memory is free."""


class KeyDamaged(Exception):
    """A key has changed since this writer wrote it: it was evicted, or edited by another client."""


class Write(NamedTuple):
    keys: list[str]  # the key, its stamp and any draft
    how: dict[str, Any]  # as write.lua reads it


class Reply(NamedTuple):
    written: list[list[Any]]  # for each write, the key's size or WRONG_SIZE, and the slice if it asked for a scan
    taken: list[list[Board]]


def instant_text(as_of: float | None) -> str:
    return "" if as_of is None else repr(as_of)


def _boards(names: Iterable[str]) -> list[Board]:
    boards = []
    for name in names:
        with suppress(msgspec.DecodeError):
            boards.append(msgspec.json.decode(name, type=Board))
    return boards


class BoardWriter:
    """One epoch of writing. After any StoreDown but RedisFull it is `lost`, and the next one publishes everything."""

    def __init__(self, server: BoardServer, database: str, host: Host = THIS_HOST) -> None:
        self.server, self.host = server, host
        self.epoch = host.token(8)
        self.lost = self.out_of_memory = False
        self.as_of = {"live": "", "lazy": ""}
        self._script = server.script("write")
        self._steps = 0
        claim: dict[Any, str] = {"epoch": self.epoch, "turn": self._fencing_token(), "database": database, "oldest": ""}
        with self._writing() as client:
            client.hset(server.publisher, mapping=claim | self.as_of)

    def _fencing_token(self, ahead: int = 0) -> str:
        return f"{self.epoch}:{self._steps + ahead}"

    @contextmanager
    def _writing(self) -> Iterator[Any]:
        with self.server.connection() as client:
            try:
                yield client
            except OutOfMemoryError:
                self.lost, self.out_of_memory = False, True
                raise RedisFull("Redis is out of memory") from None

    def send(
        self, writes: Sequence[Write], news: Mapping[str, Any] | None = None, take: Mapping[str, int] | None = None
    ) -> Reply:
        """Applies one step atomically, in one round trip.

        It writes the keys, sets the fields in `news` on the publisher's hash, and pops boards from the sets that
        readers fill. `take` gives the maximum for each set.
        """
        if self.lost:
            raise WriterFenced("the boards are being published again")
        news, take = news or {}, take or {}
        keys, placed = [self.server.publisher, *take], []
        for write in writes:
            placed.append(
                {name: value for name, value in write.how.items() if value is not None} | {"at": len(keys) + 1}
            )
            keys += write.keys
        step = {
            "token": self._fencing_token(),
            "nextToken": self._fencing_token(ahead=1),
            "epoch": self.epoch,
            "format": FORMAT,
            "writes": placed,
            "fields": [part for field in news.items() for part in field],
            "take": [{"at": at, "most": most} for at, most in enumerate(take.values(), 2)],
        }
        self.lost = True
        with self._writing():
            reply = self._script(keys, [msgspec.msgpack.encode(step)])
        if reply == WRONG_TOKEN:
            raise WriterFenced("Redis was emptied, restored or taken over by another publisher")
        self.lost = False
        self._steps += 1
        self.as_of |= {lane: news[lane] for lane in self.as_of.keys() & news.keys()}
        return Reply(reply[0], list(map(_boards, reply[1])))

    def drop(self, *keys: str) -> None:
        """Deletes keys without the fencing token, so it works in a full Redis. At worst, a key is published again."""
        if keys:
            with self.server.connection() as client:
                client.unlink(*keys)
