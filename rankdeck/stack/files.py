"""The folders, locks and notices that the local servers and their downloads share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from rankdeck.errors import RankdeckError


def cache_folder() -> Path:
    return platformdirs.user_cache_path("rankdeck")


def say(notice: str) -> None:
    print(notice, file=sys.stderr, flush=True)


def write_private(path: Path, text: str) -> None:
    """Writes a file atomically, readable only by its owner."""
    draft = path.with_name(path.name + ".draft")
    draft.touch(0o600)
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Holds a file lock that excludes other processes and threads, and is released if its holder dies."""
    from filelock import FileLock

    lock = FileLock(path)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        raise RankdeckError(f"cannot write to {path.parent}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()
