"""Temporary servers for one run."""

import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rankdeck.stack import Stack


@contextmanager
def own_stack() -> Iterator[tuple[Stack, Path]]:
    """Yields new servers and a folder for logs. Only the folder outlives the run."""
    folder = Path(tempfile.mkdtemp(prefix="rankdeck-run-"))
    stack = Stack(folder / "home")
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a timeout cleans up too
    try:
        stack.up()
        yield stack, folder
    finally:
        signal.signal(signal.SIGTERM, before)
        stack.down()
        shutil.rmtree(stack.home, ignore_errors=True)
