"""Which boards are worth keeping in Redis, and which of those fit the budget."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from operator import attrgetter

from rankdeck.boards.priority import Priorities, Priority
from rankdeck.rules.scoring.boards import Board
from rankdeck.runtime.host import Clock
from rankdeck.runtime.problems import Problem

IDLE_SECONDS = 600
JUST_READ_SECONDS = 3
DEFERRED_SECONDS = 60  # for which an unread board's cost is remembered, once it does not fit
MAX_BOARDS = 5000
MAX_SPANS = 200
REGULAR_SECONDS = 5  # a board that is read again this long after its first read has readers, and not just a crawler


@dataclass
class _Demand:
    first_read_at: float
    read_at: float
    size: int = 0  # in Redis, as last known
    totals: int | None = None  # of its span, as last known. None until that is summed.
    is_deferred: bool = False


class WantedBoards:
    """The live boards always; others while they are read, and their successors just before a period turns.

    A board that is read and does not fit the budget is deferred: it is not among these, but its cost is remembered,
    so that it is not built again until it fits.
    """

    def __init__(self, budget: int, monotonic: Clock = time.monotonic) -> None:
        self.budget, self._monotonic = budget, monotonic
        self.live: list[Board] = []
        self.priorities = Priorities()
        self.unbudgeted: list[Board] = []  # the deferred ones for which no past board could make room
        self.is_past_full = False  # past boards are deferred because other past ones are being read
        self._used = 0
        self._demand: dict[Board, _Demand] = {}  # the least recently read first
        self._narrowings: dict[Board, set[Board]] = {}  # without the deferred

    def note(self, boards: Iterable[Board]) -> None:
        now = self._monotonic()
        for board in boards:
            demand = self._demand[board] = self._demand.pop(board) if board in self._demand else _Demand(now, now)
            demand.read_at = now
            if not demand.is_deferred:
                self._admit(board)

    def insist(self, board: Board) -> None:
        """Notes it as if it were new, so that it is built even if it has been deferred."""
        if board not in self:
            self.forget(board)
        self.note([board])

    def keep_live(self, boards: list[Board]) -> None:
        self.live = boards
        for board in boards:
            self.insist(board)

    def keep_ahead(self, successors: Mapping[Board, Board]) -> None:
        """Each successor stays for as long as the board that it will replace."""
        self.note(successors.values())
        for board, successor in successors.items():
            self._demand[successor].first_read_at = self._demand[board].first_read_at

    def forget(self, board: Board) -> None:
        if board in self:
            self._defer(board)
        self._demand.pop(board, None)

    def _admit(self, board: Board) -> None:
        self._demand[board].is_deferred = False
        self._narrowings.setdefault(board.whole, set()).add(board)

    def _defer(self, board: Board) -> None:
        self._demand[board].is_deferred = True
        self._narrowings[board.whole].discard(board)
        if not self._narrowings[board.whole]:
            del self._narrowings[board.whole]

    def __contains__(self, board: Board) -> bool:
        return board in self._demand and not self._demand[board].is_deferred

    def __iter__(self) -> Iterator[Board]:
        return iter([board for board, demand in self._demand.items() if not demand.is_deferred])

    def is_known(self, board: Board) -> bool:
        """Deferred or not."""
        return board in self._demand

    @property
    def wholes(self) -> list[Board]:
        return list(dict.fromkeys([*self.live, *self._narrowings]))

    def of(self, whole: Board) -> list[Board]:
        """The wanted boards that are this one or narrow it."""
        return sorted(self._narrowings.get(whole, ()), key=attrgetter("segment"))

    def unread_for(self, whole: Board) -> float:
        read_at = (self._demand[board].read_at for board in self._narrowings.get(whole, ()))
        return self._monotonic() - max(read_at, default=0)

    def reserve(self, board: Board, size: int, totals: int) -> bool:
        """Before a board is written. False if it may not fit, which `trim` then settles."""
        if board in self.live:
            return True
        demand = self._demand[board]
        floor = totals if demand.totals is None and board.whole not in self.live else 0
        self._used += max(size - demand.size, floor, 0)
        demand.size, demand.totals = size, totals
        return self._used <= self.budget

    def _ranked(self, now: float) -> list[Board]:
        """By priority; then those just read, those that are there already, those with regular readers, the latest."""

        def rank(board: Board) -> tuple[Priority, bool, bool, bool]:
            demand = self._demand[board]
            is_regular = demand.read_at - demand.first_read_at >= REGULAR_SECONDS
            return (
                self.priorities[board.span],
                now - demand.read_at > JUST_READ_SECONDS,
                demand.is_deferred,
                not is_regular,
            )

        live = set(self.live)
        return sorted((board for board in reversed(self._demand) if board not in live), key=rank)

    def trim(self, entries: Callable[[Board], int | None], totalled: Callable[[Board], int | None]) -> None:
        """Forgets the idle boards, and lets in as many of the others as fit. The callbacks give None where unknown.

        A span costs its entries in Redis, or at least its totals. Empty boards are counted apart from the others, and
        a span so large that the budget bounds its like is not counted at all.
        """
        now, live, used, used_by_current = self._monotonic(), set(self.live), 0, 0
        spent: dict[Board, int] = {}
        boards = Counter[bool]()  # by whether they are empty, as are the spans
        spans: dict[bool, set[Board]] = {False: set(), True: set()}
        unbudgeted, is_past_full = [], False
        for board in self._ranked(now):
            demand, whole, is_past = self._demand[board], board.whole, self.priorities[board.span] == Priority.PAST
            size = demand.size = demand.size if (known := entries(board)) is None else known
            least = demand.totals = demand.totals if (known := totalled(whole)) is None else known
            unread = now - demand.read_at
            is_just_read = unread <= JUST_READ_SECONDS
            if unread > (DEFERRED_SECONDS if demand.is_deferred else IDLE_SECONDS):
                self.forget(board)
                continue
            if least is None:
                continue
            is_small = least * MAX_SPANS < self.budget and whole not in live
            floor = 0 if whole in live else least
            cost = max(spent.get(whole, 0) + size, floor) - (max(spent[whole], floor) if whole in spent else 0)
            is_over = cost > 0 and used + cost > self.budget
            is_one_too_many = boards[not size] >= MAX_BOARDS or (
                is_small and whole not in spans[not least] and len(spans[not least]) >= MAX_SPANS
            )
            if not is_just_read and not demand.is_deferred and (is_over or is_one_too_many):
                self.forget(board)
            elif is_over:
                if not demand.is_deferred:
                    self._defer(board)
                if used_by_current + cost > self.budget:
                    unbudgeted.append(board)
                else:
                    is_past_full |= is_just_read
            elif is_just_read or not demand.is_deferred:
                self._admit(board)
                used, spent[whole] = used + cost, spent.get(whole, 0) + size
                used_by_current += 0 if is_past else cost
                boards[not size] += 1
                if is_small:
                    spans[not least].add(whole)
        self._used, self.unbudgeted, self.is_past_full = used, unbudgeted, is_past_full

    @property
    def problems(self) -> list[Problem]:
        """Any thread may read them."""
        current = [str(board) for board in self.unbudgeted if self.priorities[board.span] == Priority.CURRENT]
        if not current:
            return []
        named = ", ".join(current[:3]) + f" and {len(current) - 3:,} more" * (len(current) > 3)
        return [Problem("over-budget", f"{named} come from MySQL, slowly: raise RANKDECK_BOARD_BUDGET")]
