"""A Redis client whose connections follow the primary."""

import math
import time
from pathlib import Path
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from rankdeck.boards.primary import Primary, SentinelPrimary, SlotPrimary
from rankdeck.redis_url import CLUSTER, SENTINEL, RedisUrl

TIMEOUT = 2.0
# A replaced server may keep replying, even as a primary, and no reply reveals that. So connections are short-lived.
CONNECTION_SECONDS = 10
FILE_PARAMETERS = ("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile")
OPTIONS = {
    "protocol": 2,
    "decode_responses": True,
    "encoding_errors": "replace",
    "retry": Retry(NoBackoff(), 0),  # a write that timed out may have happened
    "driver_info": None,  # CLIENT SETINFO would need one more ACL permission
}


class FollowingConnection(redis.Connection):
    def __init__(self, primary: Primary, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.primary, self.opened_at = primary, -math.inf

    def connect(self) -> None:
        """Reconnects if the primary may have changed. The pool calls this at each checkout, never during a command."""
        now = time.monotonic()
        if not self.is_connected or self.opened_at <= max(self.primary.invalidated_at, now - CONNECTION_SECONDS):
            self.disconnect()
            self.host, self.port = self.primary.locate()
            self.opened_at = now
            super().connect()


class FollowingTlsConnection(FollowingConnection, redis.SSLConnection):
    pass


def new_client(url: RedisUrl, key: str) -> tuple[redis.Redis, Primary]:
    """Returns a client for the server that holds `key`. It validates the URL now, without connecting."""
    arguments = OPTIONS | parse_url(url.plain)
    tls = "connection_class" in arguments
    if not tls and any(name.startswith("ssl") for name in arguments):
        raise ValueError("TLS and its parameters need rediss://")
    for name in FILE_PARAMETERS:
        if name in arguments and not Path(arguments[name]).exists():
            raise ValueError(f"{name}: there is no {arguments[name]!r}")

    primary = Primary(url.nodes[0])
    if url.kind == SENTINEL:
        login = {name: arguments.pop(f"sentinel_{name}", None) for name in ("username", "password")}
        primary = SentinelPrimary(url.nodes, arguments | login | {"db": 0}, url.service)
    elif url.kind == CLUSTER:
        primary = SlotPrimary(url.nodes, arguments, key)

    arguments = {"socket_timeout": TIMEOUT, "socket_connect_timeout": TIMEOUT} | arguments
    arguments |= {"connection_class": FollowingTlsConnection if tls else FollowingConnection, "primary": primary}
    pool = redis.ConnectionPool(**arguments)
    pool.connection_class(**pool.connection_kwargs)
    return redis.Redis.from_pool(pool), primary
