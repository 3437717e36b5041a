"""Interrupts the wait on a connection that has stopped responding, as connections to a failed primary do.

PyMySQL has one timeout for a connection's whole life, which must allow for the longest query.
"""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from rankdeck.runtime.lifecycle import in_background

CHECK_SECONDS = 0.5


class _Wait(NamedTuple):
    deadline: float | None
    group: object


_waits: dict[socket.socket, _Wait] = {}
_starting = threading.Lock()
_watching_process = 0


@contextmanager
def timeout_after(seconds: float | None, sock: socket.socket, group: object) -> Iterator[None]:
    """Shuts the socket down after `seconds`.

    A wait without a limit ends when another in its group, and so to the same server, times out.
    """
    _start_watching()
    _waits[sock] = _Wait(seconds and time.monotonic() + seconds, group)
    try:
        yield
    finally:
        _waits.pop(sock, None)


def _start_watching() -> None:
    global _watching_process
    if _watching_process != os.getpid():  # threads don't outlive a fork
        with _starting:
            if _watching_process != os.getpid():
                _watching_process = os.getpid()
                in_background(_watch)


def _watch() -> None:
    while True:
        time.sleep(CHECK_SECONDS)
        _cut_overdue()


def _cut_overdue() -> None:
    waits, now = _waits.copy(), time.monotonic()
    silent = [wait.group for wait in waits.values() if wait.deadline and wait.deadline < now]
    for sock, wait in waits.items():
        if (wait.deadline or 0) < now and any(group is wait.group for group in silent):
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
