"""The connection to Redis, and the names of the keys."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import redis
from redis.commands.core import Script

from rankdeck.boards import client as connections
from rankdeck.errors import Health, RankdeckError
from rankdeck.redis_url import CLUSTER, parse_redis_url
from rankdeck.rules.scoring.boards import DEFAULT_FORMULA, EVERYTHING, Board

FORMAT = 3  # of boards and details, kept in their stamps. Raise it when they change, and they are built again.


class Place(NamedTuple):
    """A board or the product details, and the stamp that says how large it is when whole."""

    key: str
    stamp: str


def _in_one_slot(prefix: str) -> str:
    """A cluster keeps keys together, as scripts need them, if they share what stands between their first braces."""
    if re.match(r"[^{]*\{[^}]+\}", prefix):
        return prefix
    if "{" in prefix or "}" in prefix:
        raise RankdeckError("RANKDECK_REDIS_PREFIX: in a cluster, braces must enclose a name, as in {ranking}")
    return f"{{{prefix}}}"


class BoardServer:
    def __init__(self, url: str, prefix: str) -> None:
        try:
            self.url = parse_redis_url(url)
            prefix = _in_one_slot(prefix) if self.url.kind == CLUSTER else prefix
            self.redis, self.primary = connections.new_client(self.url, prefix)
        except (ValueError, TypeError, redis.RedisError) as error:
            raise RankdeckError(f"RANKDECK_REDIS_URL: {error}") from None
        self.health = Health("Redis")
        self.prefix = prefix
        self.publisher = f"{prefix}:publisher"  # hash: whose turn it is to write, and how fresh the boards are
        self.asked = f"{prefix}:asked"  # set: boards that a reader missed
        self.read = f"{prefix}:read"  # set: boards read since the publisher last looked
        self.details = self._place("products")

    def _place(self, name: str) -> Place:
        return Place(f"{self.prefix}:{name}", f"{self.prefix}:stamp:{name}")

    def place(self, board: Board) -> Place:
        span = board.span
        day = span.first.isoformat().replace("-", "")
        if (span.period, board.formula, board.segment) == ("daily", DEFAULT_FORMULA, EVERYTHING):
            return self._place(f"all:{day}")
        start = f"{day}{span.hour:02}" if span.rule.by_hour else day
        start += f"+{span.length}" if span.length else ""
        segment = [quote(name, safe="") for name in board.segment] if board.segment != EVERYTHING else []
        return self._place(":".join(["board", board.formula, span.period, start, *segment]))

    def script(self, name: str) -> Script:
        return self.redis.register_script(Path(__file__).with_name(f"{name}.lua").read_text(encoding="utf-8"))

    @contextmanager
    def reached(self) -> Iterator[redis.Redis]:
        """Raises whatever goes wrong inside as StoreDown."""
        try:
            yield self.redis
        except redis.RedisError as error:
            self.primary.doubt()
            # redis-py cuts off the word that it knows, and of MOVED leaves only a number and an address.
            code = error.status_code or ""
            raise self.health.failed(error if code in str(error) else f"{code} {error}") from None
        self.health.worked()

    def foreign_key(self, database: str) -> str | None:
        """A key under the prefix, unless the prefix is unused or this database's."""
        with self.reached() as client:
            if client.type(self.publisher) == "hash" and client.hget(self.publisher, "database") == database:
                return None
            return next(iter(client.scan_iter(f"{self.prefix}:*", count=5000)), None)

    def reserve_prefix(self, database: str) -> None:
        if key := self.foreign_key(database):
            raise RankdeckError(
                f"another program keeps Redis keys such as {key!r}: choose another RANKDECK_REDIS_PREFIX"
            )
        with self.reached() as client:
            client.hset(self.publisher, "database", database)
