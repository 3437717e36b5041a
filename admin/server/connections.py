"""Limits on the API's connections that the operating system enforces."""

import resource
import socket
from typing import Any

import psutil

from rankdeck.errors import log
from rankdeck.runtime.lifecycle import wait_until

LISTEN_SECONDS = 2
OTHER_FILES = 256  # for the stores' connections, which clients must not crowd out


def raise_file_limit(connections: int) -> int:
    """Raises the limit on open files, often just 1,024, and returns how many of the connections fit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = connections + OTHER_FILES
    allowed = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
        except (ValueError, OSError):  # macOS has a lower limit than the one that it reports
            allowed = soft
    if allowed < needed:
        connections = min(connections, max(allowed - OTHER_FILES, allowed // 2))
        log.warning(
            "only %d connections fit in %d open files: raise `ulimit -Hn` to %d, or lower RANKDECK_API_CONNECTIONS",
            *(connections, allowed, needed),
        )
    return connections


def drop_stalled_readers(seconds: int) -> None:
    """Sets TCP_USER_TIMEOUT on the listening socket, which connections inherit. Granian has no write timeout."""
    if hasattr(socket, "TCP_USER_TIMEOUT") and wait_until(lambda: bool(_listeners()), LISTEN_SECONDS):
        for each in _listeners():
            with socket.fromfd(each.fd, each.family, each.type) as listener:
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, seconds * 1000)


def _listeners() -> list[Any]:
    return [each for each in psutil.Process().net_connections("tcp") if each.status == psutil.CONN_LISTEN]
