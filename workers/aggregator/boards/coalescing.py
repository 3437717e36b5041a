"""How long counts may gather before they are written."""

import math
from collections import deque

from rankdeck.runtime.host import Clock
from rankdeck.runtime.limits import Limits

WINDOW_SECONDS = 4
MAX_HELD_SECONDS = 20
LAST_BATCH_SECONDS = 2  # by when a backlog's last counts have come, once it no longer shows as one


def is_behind(lag: int | None, limits: Limits) -> bool:
    return (lag or 0) > limits.backlog_messages


class Pace:
    """While the workers drain a backlog the boards are behind anyway, and the same products change again and again.

    So the faster counts come, the less often they are written. An import or a void holds nothing back: beside those,
    the workers keep up.
    """

    def __init__(self, monotonic: Clock, limits: Limits) -> None:
        self._monotonic, self._limits = monotonic, limits
        self._arrivals: deque[tuple[float, int]] = deque()
        self._held_since: float | None = None
        self._behind_at = -math.inf

    def note(self, rows: int) -> None:
        now = self._monotonic()
        if rows:
            self._arrivals.append((now, rows))
        while self._arrivals and self._arrivals[0][0] < now - WINDOW_SECONDS:
            self._arrivals.popleft()

    def is_due(self, lag: int | None, is_writing: bool = False) -> bool:
        """`lag` is how many messages the workers are behind. Having said yes, it starts to count anew.

        Counts wait until those before them are written, or the boards might never be level. A backlog's last don't.
        """
        now, limits = self._monotonic(), self._limits
        if is_behind(lag, limits):
            self._behind_at = now
            if is_writing:
                return False
            if self._held_since is None:
                self._held_since = now
            rate = sum(rows for _, rows in self._arrivals) / WINDOW_SECONDS
            allowed = min(
                rate / limits.rows_per_second_of_delay,
                ((lag or 0) - limits.backlog_tail_messages) / limits.messages_per_second_of_delay,
                MAX_HELD_SECONDS,
            )
            if now - self._held_since < allowed:
                return False
        self._held_since = None
        return not is_writing or now - self._behind_at < LAST_BATCH_SECONDS
