"""Which boards are worth keeping in Redis."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import attrgetter

from rankdeck.host import Clock
from rankdeck.rules.boards import Board

IDLE_SECONDS = 600
JUST_READ_SECONDS = 3  # such a board stays even over budget, or one larger than the budget could never be served
MAX_BOARDS = 5000
MAX_SPANS = 200
REGULAR_SECONDS = 5  # a board that is read again this long after its first read has readers, and not just a crawler


class WantedBoards:
    """The live boards always; others while they are read, and their successors just before a period turns."""

    def __init__(self, budget: int, monotonic: Clock = time.monotonic) -> None:
        self.budget, self._monotonic = budget, monotonic
        self.live: list[Board] = []
        self._read_at: dict[Board, float] = {}  # oldest first
        self._first_read_at: dict[Board, float] = {}
        self._ahead: set[Board] = set()
        self._narrowings: dict[Board, set[Board]] = {}

    def note(self, boards: Iterable[Board]) -> None:
        for board in boards:
            self._read_at.pop(board, None)
            self._read_at[board] = self._monotonic()
            self._first_read_at.setdefault(board, self._read_at[board])
            self._narrowings.setdefault(board.whole, set()).add(board)

    def keep_live(self, boards: list[Board]) -> None:
        self.live = boards
        self.note(boards)

    def keep_ahead(self, successors: Mapping[Board, Board]) -> None:
        """Each successor stays for as long as the board that it will replace, and outside the budget."""
        self._ahead = set(successors.values())
        self.note(successors.values())
        for board, successor in successors.items():
            self._first_read_at[successor] = self._first_read_at[board]

    def forget(self, board: Board) -> None:
        if self._read_at.pop(board, None) is not None:
            del self._first_read_at[board]
            self._narrowings[board.whole].discard(board)
            if not self._narrowings[board.whole]:
                del self._narrowings[board.whole]

    def __contains__(self, board: Board) -> bool:
        return board in self._read_at

    def __iter__(self) -> Iterator[Board]:
        return iter(list(self._read_at))

    @property
    def wholes(self) -> list[Board]:
        return list(dict.fromkeys([*self.live, *self._narrowings]))

    def of(self, whole: Board) -> list[Board]:
        """The wanted boards that are this one or narrow it."""
        return sorted(self._narrowings.get(whole, ()), key=attrgetter("segment"))

    def unread_for(self, whole: Board) -> float:
        return self._monotonic() - max((self._read_at[board] for board in self._narrowings.get(whole, ())), default=0)

    def _is_regular(self, board: Board) -> bool:
        return self._read_at[board] - self._first_read_at[board] >= REGULAR_SECONDS

    def trim(self, entries: Callable[[Board], int], totalled: Callable[[Board], int | None]) -> None:
        """Forgets the idle boards, and those over a limit: first those read once, then the least recently read.

        A span costs its entries in Redis, or at least its totals, which are None until it is summed. Empty boards are
        counted apart from the others, and a span so large that the budget bounds its like is not counted at all.
        """
        now, live, used = self._monotonic(), set(self.live), 0
        spent: dict[Board, int] = {}
        boards = Counter[bool]()  # by whether they are empty, as are the spans
        spans: dict[bool, set[Board]] = {False: set(), True: set()}
        for board in reversed(sorted(self._read_at, key=self._is_regular)):  # noqa: C413 (ties must be reversed too)
            if board in live or board in self._ahead:
                continue
            whole, size = board.whole, entries(board)
            least = totalled(whole)
            over = False
            if least is not None:
                is_small = least * MAX_SPANS < self.budget and whole not in live
                floor = 0 if whole in live else least
                cost = max(spent.get(whole, 0) + size, floor) - (max(spent[whole], floor) if whole in spent else 0)
                over = (
                    (cost > 0 and used + cost > self.budget)
                    or boards[not size] >= MAX_BOARDS
                    or (is_small and whole not in spans[not least] and len(spans[not least]) >= MAX_SPANS)
                )
            if now - self._read_at[board] > (JUST_READ_SECONDS if over else IDLE_SECONDS):
                self.forget(board)
            elif least is not None:
                used, spent[whole] = used + cost, spent.get(whole, 0) + size
                boards[not size] += 1
                if is_small:
                    spans[not least].add(whole)
