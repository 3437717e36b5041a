"""Asynchronous access to the API: requests run in threads, and Textual workers await them."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from textual.dom import DOMNode

from console.client import Client, Reply, Unreachable, is_transient
from rankdeck.errors import RankdeckError

Value = TypeVar("Value")
Json = dict[str, Any]


async def in_thread(work: Callable[[], Value]) -> Value:
    """Runs `work` in a daemon thread. An executor's threads would block exit while a request hangs."""
    future: Future[Value] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


class Remote:
    def __init__(self, client: Client) -> None:
        self.client = client

    async def call(self, method: str, path: str, body: object = None, **query: Any) -> Reply:
        return await in_thread(partial(self.client.call, method, path, body, **query))

    async def get(self, path: str, **query: Any) -> Reply:
        return await self.call("GET", path, **query)


def error_message(error: RankdeckError) -> str:
    """Returns the message that a panel shows when its request failed."""
    if isinstance(error, Unreachable):
        return "The API is unreachable. This fills in when it answers."
    words = str(error).partition(": try again")[0].rstrip(".")
    return f"{words[:1].upper()}{words[1:]}.{' Trying again…' * is_transient(error)}"


class Poller:
    """A worker that fetches repeatedly, one request at a time."""

    interval_scale = 1.0  # tests and the benchmark shorten every interval

    def __init__(
        self,
        node: DOMNode,
        fetch: Callable[[], Awaitable[object]],
        failed: Callable[[RankdeckError], object] = lambda _: None,
        seconds: float = 1,
    ) -> None:
        self.node, self.fetch, self.failed, self.seconds = node, fetch, failed, seconds
        self.rounds = 0
        self._group = f"poller-{id(self)}"

    def start(self, delay: float = 0) -> None:
        """Starts polling and cancels any request in flight, so stale responses never show. `delay` debounces."""
        run: Callable[[], Any] = partial(self._run, delay)
        self.node.run_worker(run, group=self._group, exclusive=True)

    def stop(self) -> None:
        self.node.workers.cancel_group(self.node, self._group)

    async def _run(self, delay: float) -> None:
        await asyncio.sleep(delay)
        while True:
            seconds = self.seconds
            try:
                await self.fetch()
            except RankdeckError as error:
                self.failed(error)
                seconds = min(seconds, 1)
            self.rounds += 1
            seconds *= self.interval_scale
            await asyncio.sleep(seconds - time.monotonic() % seconds)  # aligned, so that pollers share a repaint
