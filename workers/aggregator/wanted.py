"""Which boards are worth keeping in Redis."""

import time
from collections.abc import Callable, Iterable

from rankdeck.host import Clock
from rankdeck.rules.boards import Board

IDLE_SECONDS = 600
JUST_READ_SECONDS = 3  # such a board stays even over budget, or one larger than the budget could never be served
MAX_BOARDS = 5000
MAX_SPANS = 200


class WantedBoards:
    """The live boards always; others while they are read, least recently read going first."""

    def __init__(self, budget: int, monotonic: Clock = time.monotonic) -> None:
        self.budget, self._monotonic = budget, monotonic
        self.live: list[Board] = []
        self._read_at: dict[Board, float] = {}  # oldest first
        self._narrowings: dict[Board, set[Board]] = {}

    def note(self, boards: Iterable[Board]) -> None:
        for board in boards:
            self._read_at.pop(board, None)
            self._read_at[board] = self._monotonic()
            self._narrowings.setdefault(board.whole, set()).add(board)

    def keep_live(self, boards: list[Board]) -> None:
        self.live = boards
        self.note(boards)

    def forget(self, board: Board) -> None:
        if self._read_at.pop(board, None) is not None:
            self._narrowings[board.whole].discard(board)
            if not self._narrowings[board.whole]:
                del self._narrowings[board.whole]

    def __contains__(self, board: Board) -> bool:
        return board in self._read_at

    @property
    def wholes(self) -> list[Board]:
        return list(dict.fromkeys([*self.live, *self._narrowings]))

    def of(self, whole: Board) -> list[Board]:
        """The wanted boards that are this one or narrow it."""
        return sorted(self._narrowings.get(whole, ()), key=lambda board: board.segment)

    def unread_for(self, whole: Board) -> float:
        return self._monotonic() - max((self._read_at[board] for board in self._narrowings.get(whole, ())), default=0)

    def trim(self, entries: Callable[[Board], int], totalled: Callable[[Board], int]) -> None:
        """Forgets the idle boards, and those over budget. A span costs its entries in Redis, or at least its totals."""
        now, used, kept = self._monotonic(), 0, 0
        spent: dict[Board, int] = {}
        for board, read_at in reversed(list(self._read_at.items())):
            if board in self.live:
                continue
            whole = board.whole
            least = 0 if whole in self.live else totalled(whole)
            before = max(spent[whole], least) if whole in spent else 0
            spent[whole] = spent.get(whole, 0) + entries(board)
            used += max(spent[whole], least) - before
            kept += 1
            too_many = kept > MAX_BOARDS or len(spent) > MAX_SPANS
            if now - read_at > (JUST_READ_SECONDS if used > self.budget or too_many else IDLE_SECONDS):
                self.forget(board)
