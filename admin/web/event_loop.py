"""The API's event loop, which a request reaches only if it must wait. Waking it costs more than a cached page does."""

import asyncio
import types
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Executor
from contextvars import Context
from functools import partial
from typing import Any, TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


class EagerLoop(asyncio.SelectorEventLoop):
    """Starts a request on the thread that hands it over. After `await asyncio.sleep(0)`, it goes on as a task."""

    def call_soon_threadsafe(
        self, callback: Callable[[*Arguments], object], *args: *Arguments, context: Context | None = None
    ) -> Any:
        to_loop: Callable[..., asyncio.Handle] = super().call_soon_threadsafe
        schedule = partial(to_loop, callback, *args, context=context)
        if args and isinstance(request := args[0], types.CoroutineType):
            return _advance(request, schedule)
        return schedule()


def _advance(request: Coroutine[Executor | None, None, Any], schedule: Callable[[], object]) -> None:
    try:
        threads = request.send(None)
    except StopIteration:
        return
    if threads:
        threads.submit(_advance, request, schedule)
    else:
        schedule()


@types.coroutine
def _move_to(threads: Executor) -> Generator[Executor, None, None]:
    yield threads


async def on_a_thread(threads: Executor, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """A request that is not on the loop yet moves to that thread, and stays there."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        loop = None
    if loop:
        return await loop.run_in_executor(threads, work, *arguments)
    await _move_to(threads)
    return work(*arguments)
