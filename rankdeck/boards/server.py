"""The connection to Redis, and the names of the keys."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.commands.core import Script
from redis.retry import Retry

from rankdeck.errors import Health, RankdeckError
from rankdeck.rules.boards import DEFAULT_FORMULA, EVERYTHING, Board

TIMEOUT = 2.0
FORMAT = 1  # of boards and details, kept in their stamps. Raise it when they change, and they are built again.
FILE_PARAMETERS = ("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile")


class Place(NamedTuple):
    """A board or the product details, and the stamp that says how large it is when whole."""

    key: str
    stamp: str


def _client(url: str) -> redis.Redis:
    """Finds the URL's mistakes now, without connecting."""
    parts = urlsplit(url)
    if "@" in parts.path + parts.query:  # a password cut short: its pieces would show in errors, as a host or a name
        raise ValueError("special characters in the password and the parameters must be percent-encoded")
    if not re.fullmatch(r"/?\d*/?", parts.path):
        raise ValueError("the database must be a number, as in redis://host:6379/0")
    # No retries: a write that timed out may have happened.
    options = {"socket_timeout": TIMEOUT, "socket_connect_timeout": TIMEOUT, "retry": Retry(NoBackoff(), 0)}
    # No driver_info: announcing the library would take one more right.
    client = redis.Redis.from_url(
        url, protocol=2, decode_responses=True, encoding_errors="replace", driver_info=None, **options
    )
    arguments = client.connection_pool.connection_kwargs
    if parts.scheme == "redis" and any(name.startswith("ssl") for name in arguments):
        raise ValueError("TLS and its parameters need rediss://")
    client.connection_pool.connection_class(**arguments)
    for name in FILE_PARAMETERS:
        if name in arguments and not Path(arguments[name]).exists():
            raise ValueError(f"{name}: there is no {arguments[name]!r}")
    return client


class BoardServer:
    def __init__(self, url: str, prefix: str) -> None:
        try:
            self.redis = _client(url)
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
            raise self.health.failed(error) from None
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
