"""Write coalescing: how long counts may accumulate before the boards are updated."""

import math
from collections import deque

from rankdeck.runtime.host import Clock
from rankdeck.runtime.limits import Limits

WINDOW_SECONDS = 4
MAX_DELAY_SECONDS = 60
LAST_BATCH_SECONDS = 2  # a backlog's last counts arrive within this time after the lag has dropped


def is_behind(lag: int | None, limits: Limits) -> bool:
    return (lag or 0) > limits.backlog_messages


class Coalescer:
    """Delays writes during a backlog, when the boards are behind anyway and the same products keep changing.

    The faster counts arrive, the less often they are written. An import or a void causes no delay, because the workers
    keep up beside them.
    """

    def __init__(self, monotonic: Clock, limits: Limits) -> None:
        self._monotonic, self._limits = monotonic, limits
        self._arrivals: deque[tuple[float, int]] = deque()
        self._delayed_since: float | None = None
        self._behind_at = -math.inf

    def on_change(self, rows: int) -> None:
        now = self._monotonic()
        if rows:
            self._arrivals.append((now, rows))
        while self._arrivals and self._arrivals[0][0] < now - WINDOW_SECONDS:
            self._arrivals.popleft()

    def is_due(self, lag: int | None, is_writing: bool = False) -> bool:
        """Returns whether to write the accumulated counts now, and if so restarts the delay. `lag` is in messages.

        Counts wait until the previous write has finished, or the boards might never catch up. A backlog's last ones
        don't.
        """
        now, limits = self._monotonic(), self._limits
        if is_behind(lag, limits):
            self._behind_at = now
            if is_writing:
                return False
            if self._delayed_since is None:
                self._delayed_since = now
            rate = sum(rows for _, rows in self._arrivals) / WINDOW_SECONDS
            allowed = min(
                rate / limits.rows_per_second_of_delay,
                ((lag or 0) - limits.backlog_tail_messages) / limits.messages_per_second_of_delay,
                MAX_DELAY_SECONDS,
            )
            if now - self._delayed_since < allowed:
                return False
        self._delayed_since = None
        return not is_writing or now - self._behind_at < LAST_BATCH_SECONDS
