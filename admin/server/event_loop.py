"""The API's event loop. A request enters it only to wait, since waking it costs more than serving a cached page."""

import asyncio
import types
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Executor
from contextvars import Context
from functools import partial
from typing import Any, TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")
HandOver = Callable[[Callable[..., None]], object]  # receives the callback that resumes the request


class EagerLoop(asyncio.SelectorEventLoop):
    """Starts a request on the calling thread. After `await asyncio.sleep(0)`, the request continues as a task."""

    def call_soon_threadsafe(
        self, callback: Callable[[*Arguments], object], *args: *Arguments, context: Context | None = None
    ) -> Any:
        if args and type(request := args[0]) is types.CoroutineType:
            return _advance(request, (super().call_soon_threadsafe, callback, args, context))
        return super().call_soon_threadsafe(callback, *args, context=context)


def _advance(request: Coroutine[HandOver | None, Any, Any], scheduling: tuple, result: object = None) -> None:
    try:
        hand_over = request.send(result)
    except StopIteration:
        return
    if hand_over:
        hand_over(partial(_advance, request, scheduling))
    else:
        to_loop, callback, args, context = scheduling
        to_loop(callback, *args, context=context)


@types.coroutine
def switch_thread(hand_over: HandOver) -> Generator[HandOver, Any, Any]:
    """Suspends a request that is not on the loop yet. It continues on the thread that resumes it, with its value."""
    return (yield hand_over)


async def run_in_thread(threads: Executor, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """Runs `work` on the executor. A request that is not on the loop yet moves to that thread, and stays there."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        loop = None
    if loop:
        return await loop.run_in_executor(threads, work, *arguments)
    await switch_thread(threads.submit)
    return work(*arguments)
