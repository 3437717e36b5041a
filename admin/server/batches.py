"""One thread that serves waiting requests together.

A round trip to Redis, and each switch between threads, cost more than a page does. So a crowd shares them.
"""

from collections.abc import Awaitable, Callable
from queue import SimpleQueue
from typing import Generic, TypeVar

from admin.server.event_loop import move
from rankdeck.errors import log
from rankdeck.runtime.lifecycle import in_background

MAX_BATCH = 64

Question = TypeVar("Question")
Result = TypeVar("Result")


class Batches(Generic[Question, Result]):
    """A lone request waits for no other. Those of a batch that fails get None."""

    def __init__(self, work: Callable[[list[Question]], list[Result | None]]) -> None:
        self._work = work
        self._waiting: SimpleQueue[tuple[Question, Callable[[Result | None], None]]] = SimpleQueue()
        in_background(self._serve)

    def ask(self, question: Question) -> Awaitable[Result | None]:
        """The request goes on in the batches' thread, and must leave it before it waits for anything."""
        return move(lambda resume: self._waiting.put((question, resume)))

    def _serve(self) -> None:
        while True:
            batch = [self._waiting.get()]
            while len(batch) < MAX_BATCH and not self._waiting.empty():
                batch.append(self._waiting.get())
            try:
                results = self._work([question for question, _ in batch])
            except Exception:
                log.exception("a batch of requests failed")
                results = [None] * len(batch)
            for (_, resume), result in zip(batch, results, strict=True):
                resume(result)
