"""Requests per second from one API process."""

import re
import selectors
import socket
import time
from collections.abc import Iterator
from itertools import count, repeat

CONNECTIONS = 16
CONTENT_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


def hot_page() -> Iterator[str]:
    return repeat("/api/v1/rankings")


def uncached_pages(pages: int) -> Iterator[str]:
    return (f"/api/v1/rankings?page={number * 7919 % pages + 1}&_={number}" for number in count())


def requests_per_second(bind: str, paths: Iterator[str], seconds: float) -> float:
    """Measures the request rate with raw sockets. An HTTP library would use more of the shared CPU than the server."""
    host, _, port = bind.rpartition(":")
    connections = [socket.create_connection((host, int(port))) for _ in range(CONNECTIONS)]
    answered, started = 0, time.monotonic()

    def ask(connection: socket.socket) -> None:
        connection.send(f"GET {next(paths)} HTTP/1.1\r\nHost: {bind}\r\n\r\n".encode())

    with selectors.DefaultSelector() as selector:
        for connection in connections:
            selector.register(connection, selectors.EVENT_READ, (connection, bytearray()))
            ask(connection)
        while (elapsed := time.monotonic() - started) < seconds:
            for key, _ in selector.select(1):
                connection, received = key.data
                received += connection.recv(1 << 16)
                body, length = received.find(b"\r\n\r\n") + 4, CONTENT_LENGTH.search(received, 0, 1000)
                if body > 3 and length and len(received) - body == int(length[1]):
                    assert received.startswith(b"HTTP/1.1 200") and int(length[1]) > 2000, bytes(received[:400])
                    received.clear()
                    answered += 1
                    ask(connection)
    for connection in connections:
        connection.close()
    return answered / elapsed
