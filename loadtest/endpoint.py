"""A loopback TCP proxy whose connections can be made unresponsive, as after a failover."""

import socket
from contextlib import suppress
from typing import Self

from rankdeck.runtime.lifecycle import in_background


class Endpoint:
    def __init__(self, server_port: int) -> None:
        self.server_port = server_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._upstream: dict[socket.socket, socket.socket] = {}  # by the client's end
        self._silent: list[socket.socket] = []
        in_background(self._accept)

    def silence(self) -> None:
        """Closes the server side of the current connections without telling their clients. New connections work."""
        for client in list(self._upstream):
            if server := self._upstream.pop(client, None):
                self._silent.append(client)
                _shut(server)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                try:
                    server = self._upstream[client] = socket.create_connection(("127.0.0.1", self.server_port))
                except OSError:
                    client.close()
                    continue
                for source, sink in ((client, server), (server, client)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    in_background(self._forward, client, source, sink)

    def _forward(self, client: socket.socket, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and client in self._upstream:
                sink.sendall(data)
        if self._upstream.pop(client, None):
            _shut(source, sink)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.silence()
        _shut(self._listener, *self._silent)


def _shut(*ends: socket.socket) -> None:
    for end in ends:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
