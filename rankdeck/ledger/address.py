"""From a mysql:// URL to PyMySQL's arguments."""

from typing import Any
from urllib.parse import unquote, urlsplit

LOOPBACK = ("127.0.0.1", "::1", "localhost")


def connection_arguments(url: str) -> dict[str, Any]:
    parts = urlsplit(url)
    return {
        "host": parts.hostname,
        "port": parts.port or 3306,
        "user": unquote(parts.username or ""),
        "password": unquote(parts.password or "").encode(),
        "database": parts.path.lstrip("/"),
        # TLS costs each connection about 100 ms, and protects nothing on loopback.
        "ssl_disabled": parts.hostname in LOOPBACK,
    }
