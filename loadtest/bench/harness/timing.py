"""Waiting and timing, for the benchmarks."""

import time
from collections.abc import Callable

DEADLINE_SECONDS = 1800


def moment_when(condition: Callable[[], object], poll_seconds: float = 0.05) -> float:
    """Polls until the condition holds, and returns the monotonic time then."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the backlog was not drained")
        time.sleep(poll_seconds)
    return time.monotonic()


def avoid_hour_change(seconds: float) -> None:
    """Waits for the next hour if it is less than `seconds` away, so that the hourly board stays the live one."""
    if (left := 3600 - time.time() % 3600) < seconds:
        time.sleep(left)
