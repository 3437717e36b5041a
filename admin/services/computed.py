"""Boards worked out in this process from the ledger: for previews, and while Redis or the aggregator is away."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from werkzeug.exceptions import NotFound

from rankdeck.boards.reader import Entry, Extract
from rankdeck.errors import RankdeckError
from rankdeck.ledger import catalogue, formulas, metrics
from rankdeck.ledger.database import Ledger
from rankdeck.rules.boards import Board
from rankdeck.rules.products import placements
from rankdeck.rules.scoring import Scorer
from rankdeck.rules.variants import under_parents
from rankdeck.rules.weights import Weights

MAX_KEPT = 6
MAX_UNDER_WAY = 4
FRESH_SECONDS = 1
REST_FACTOR = 2  # a slow board is reused for this many times what it took, which bounds the load on MySQL


class NotReady(RankdeckError):
    def __init__(self) -> None:
        super().__init__("the board is being computed: try again in a moment")


def unknown_formula(name: str) -> NotFound:
    return NotFound(f"there is no formula {name!r}")


@dataclass
class ComputedBoard:
    ranked: list[tuple[float, str]]
    fresh_until: float

    def page(self, first: int, count: int) -> Extract:
        some = self.ranked[first : first + count]
        entries = [Entry(product, rank, score) for rank, (score, product) in enumerate(some, first + 1)]
        return Extract(entries, len(self.ranked), None, None)

    def places(self, products: list[str]) -> Extract:
        entries = {product: Entry(product, None, None) for product in products}
        for rank, (score, product) in enumerate(self.ranked, 1):
            if product in entries:
                entries[product] = Entry(product, rank, score)
        return Extract(list(entries.values()), len(self.ranked), None, None)


class ComputedBoards:
    """Each is computed once for all who wait for it, and only a few at a time."""

    def __init__(self, ledger: Ledger, catalogue_only: bool, fresh_seconds: float = FRESH_SECONDS) -> None:
        self.ledger, self.catalogue_only, self.fresh_seconds = ledger, catalogue_only, fresh_seconds
        self._threads = ThreadPoolExecutor(2, "compute")
        self._lock = threading.Lock()
        self._boards: dict[tuple[Board, Weights | None], Future[ComputedBoard]] = {}

    def get(self, board: Board, weights: Weights | None, seconds: float) -> ComputedBoard:
        """Under `weights`, or else the board's own formula."""
        with self._lock:
            boards = self._boards = {key: future for key, future in self._boards.items() if not _expired(future)}
            if (board, weights) not in boards:
                if sum(not future.done() for future in boards.values()) >= MAX_UNDER_WAY:
                    raise NotReady
                if len(boards) >= MAX_KEPT:
                    del boards[next(key for key, future in boards.items() if future.done())]
                boards[board, weights] = self._threads.submit(self._compute, board, weights)
            future = boards[board, weights]
        if not wait([future], max(seconds, 0)).done:
            raise NotReady
        return future.result()

    def _compute(self, board: Board, weights: Weights | None) -> ComputedBoard:
        ledger, started = self.ledger, time.monotonic()
        with ledger.snapshot():
            rules = formulas.rules(ledger)
            scoring = Scorer.of(board.span, weights, rules.rates) if weights else rules.scoring(board)
            if scoring is None:
                raise unknown_formula(board.formula)
            totals = under_parents(metrics.totals(ledger, scoring), catalogue.parents(ledger))
            if board.segment in placements(None, self.catalogue_only):  # which spares reading the whole catalogue
                listed = totals.keys() - {product.id for product in catalogue.unlisted(ledger)}
            else:
                products = catalogue.everything(ledger) if totals else ()
                listed = totals.keys() & {p.id for p in products if board.segment in placements(p)}
        # Python orders text by code point, which is UTF-8's byte order.
        ranked = sorted(((score, key) for key in listed if (score := scoring.score(totals[key])) > 0), reverse=True)
        finished = time.monotonic()
        return ComputedBoard(ranked, finished + max(self.fresh_seconds, REST_FACTOR * (finished - started)))


def _expired(future: Future[ComputedBoard]) -> bool:
    return future.done() and (future.exception() is not None or future.result().fresh_until < time.monotonic())
