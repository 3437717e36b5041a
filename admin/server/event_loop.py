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
HandOver = Callable[[Callable[..., None]], object]  # is given what resumes the request


class EagerLoop(asyncio.SelectorEventLoop):
    """Starts a request on the thread that hands it over. After `await asyncio.sleep(0)`, it goes on as a task."""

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
def move(hand_over: HandOver) -> Generator[HandOver, Any, Any]:
    """For a request that is not on the loop yet. It goes on in the thread that resumes it, with what that passes."""
    return (yield hand_over)


async def on_a_thread(threads: Executor, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """A request that is not on the loop yet moves to that thread, and stays there."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        loop = None
    if loop:
        return await loop.run_in_executor(threads, work, *arguments)
    await move(threads.submit)
    return work(*arguments)
