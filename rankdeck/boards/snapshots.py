"""Snapshots of the tops of boards, for cursor pagination. They are in Redis, so that every API process has them."""

from contextlib import suppress
from hashlib import blake2b
from typing import Any

import msgspec
import zstandard
from redis.exceptions import OutOfMemoryError

from rankdeck.boards.reader import BoardSlice
from rankdeck.boards.server import FORMAT, BoardServer
from rankdeck.rules.scoring.boards import Board

KEEP_SECONDS = 600  # from when it was last read
MAX_BYTES = 32 << 20
KEY_BYTES = 500  # what Redis spends on a snapshot's keys and its place in the index


class Snapshot(msgspec.Struct, array_like=True):
    board: Board
    top: BoardSlice

    def packed(self) -> bytes:
        return zstandard.compress(msgspec.msgpack.encode(self), 1)


def unpacked(packed: bytes) -> Snapshot:
    return msgspec.msgpack.decode(zstandard.decompress(packed), type=Snapshot)


def name_of(data: bytes, secret: bytes = b"") -> str:
    return blake2b(data, digest_size=12, key=secret).hexdigest()


class SnapshotStore:
    """Raises StoreDown while Redis is down."""

    def __init__(self, server: BoardServer) -> None:
        self.server = server
        self._script = server.script("snapshot")
        self._index = f"{server.prefix}:scroll:index"

    def _key(self, name: str) -> str:
        return f"{self.server.prefix}:scroll:{FORMAT}:{name}"

    def _latest_key(self, board: Board) -> str:
        return self._key(f"latest:{name_of(msgspec.json.encode(board))}")

    def latest(self, board: Board) -> str | None:
        """Returns the name of the board's latest snapshot, if it is recent enough to be shared."""
        with self.server.connection() as client:
            name: Any = client.get(self._latest_key(board))
        return name

    def get(self, name: str) -> bytes | None:
        """Returns a snapshot, and renews its time to live."""
        with self.server.connection() as client, client.pipeline(transaction=False) as pipeline:
            pipeline.execute_command("GET", self._key(name), NEVER_DECODE=True)
            for key in (self._key(name), self._index):
                pipeline.expire(key, KEEP_SECONDS)
            return pipeline.execute()[0]

    def put(self, board: Board, name: str, packed: bytes, shared_seconds: float) -> bool:
        """Stores a snapshot as its board's latest. Returns False if Redis is full."""
        keys = [self.server.publisher, self._index, self._latest_key(board), self._key(name)]
        limits = MAX_BYTES, KEEP_SECONDS, max(round(1000 * shared_seconds), 1)
        with self.server.connection(), suppress(OutOfMemoryError):
            return bool(self._script(keys, [name, packed, len(packed) + KEY_BYTES, *limits]))
        return False
