"""Reports which live boards are stalled, and why."""

from collections.abc import Collection

from rankdeck.errors import StoreDown, log
from rankdeck.rules.scoring.boards import Board
from rankdeck.runtime.host import Clock
from rankdeck.runtime.problems import Problem
from workers.aggregator.boards.builder import CheckFailed

FAILING_SECONDS = 3  # how long a board may be stalled after a failure, which a retry often fixes
BUILDING_SECONDS = 30


class Stalls:
    """Outlives the publishers, which a failing Redis may end immediately.

    `problems` is safe to read from any thread.
    """

    def __init__(self, monotonic: Clock) -> None:
        self._monotonic = monotonic
        self._moved_at: dict[Board, float] = {}
        self._failures: dict[Board, Problem] = {}  # each board's last failure since it was updated
        self._logged = False

    def on_change(self, live: Collection[Board], moving: Collection[Board] = ()) -> None:
        now = self._monotonic()
        self._moved_at = {board: now if board in moving else self._moved_at.get(board, now) for board in live}
        self._failures = {board: why for board, why in self._failures.items() if board in live and board not in moving}
        slow = [problem for problem in self.problems if problem.code == "board-building"]
        if slow and not self._logged:  # a failure is logged where it happens
            log.warning("%s", slow[0].text)
        self._logged = bool(slow)

    def failed(self, error: Exception, board: Board | None = None) -> None:
        """Records the error that is stalling one board, or all of them."""
        if isinstance(error, StoreDown):
            why = Problem("publisher-blocked", f"{error}. Fix that, and they resume by themselves")
        elif isinstance(error, CheckFailed):
            remedy = "Stop whatever else changes Rankdeck's keys, and set Redis's maxmemory-policy to noeviction"
            why = Problem("board-check-failed", f"{error}. {remedy}")
        else:
            why = Problem("publisher-error", f"{error!r}. See the aggregator's log, and restart it")
        self._failures = self._failures | dict.fromkeys([board] if board else self._moved_at, why)

    @property
    def problems(self) -> list[Problem]:
        now, failures = self._monotonic(), self._failures
        building = Problem(
            "board-building",
            f"the build has taken over {BUILDING_SECONDS} s. If it does not end, look at MySQL's load and buffer pool",
        )
        stalled: dict[Problem, list[str]] = {}
        for board, moved_at in self._moved_at.items():
            if now - moved_at > (FAILING_SECONDS if board in failures else BUILDING_SECONDS):
                stalled.setdefault(failures.get(board, building), []).append(str(board))
        return [
            Problem(why.code, f"Live boards are stalled ({', '.join(boards)}): {why.text}")
            for why, boards in stalled.items()
        ]
