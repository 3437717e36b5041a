"""Boards computed from the ledger in this process: for previews, and while Redis or the aggregator is down."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial

from werkzeug.exceptions import NotFound

from rankdeck.boards.reader import BoardSlice, Entry
from rankdeck.errors import RankdeckError
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.counts import metrics
from rankdeck.ledger.merchandising import formulas
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.catalogue.groups import groups_of
from rankdeck.rules.catalogue.products import Product, placements
from rankdeck.rules.catalogue.variants import under_parents
from rankdeck.rules.scoring.boards import Board
from rankdeck.rules.scoring.rankers import MICRO
from rankdeck.rules.scoring.scorer import Scorer
from rankdeck.rules.scoring.weights import Weights
from rankdeck.runtime.caches import ComputingCache

CURRENT_BYTES, COUNTRIES_BYTES, PAST_BYTES = 256 << 20, 64 << 20, 64 << 20
PLACE_BYTES = 150  # the memory for one entry, excluding its product id
MAX_PENDING, MAX_PENDING_COUNTRIES, MAX_PENDING_PAST = 4, 12, 2
FRESH_SECONDS = 1
REUSE_FACTOR = 2  # a slow board is reused for this multiple of its computing time, to bound the load on MySQL


class NotReady(RankdeckError):
    def __init__(self) -> None:
        super().__init__("the board is being computed: try again in a moment")


def unknown_formula(name: str) -> NotFound:
    return NotFound(f"there is no formula {name!r}")


@dataclass
class ComputedBoard:
    ranked: list[tuple[float, str]]

    def nbytes(self) -> int:
        return sum(PLACE_BYTES + len(product) for _, product in self.ranked)

    def page(self, first: int, count: int) -> BoardSlice:
        page = self.ranked[first : first + count]
        entries = [Entry(product, rank, score) for rank, (score, product) in enumerate(page, first + 1)]
        return BoardSlice(entries, len(self.ranked), None, None)

    def places(self, products: list[str]) -> BoardSlice:
        entries = {product: Entry(product, None, None) for product in products}
        for rank, (score, product) in enumerate(self.ranked, 1):
            if product in entries:
                entries[product] = Entry(product, rank, score)
        return BoardSlice(list(entries.values()), len(self.ranked), None, None)


def _grouped(board: Board, scoring: Scorer, totals: dict[str, int], products: Iterable[Product]) -> ComputedBoard:
    sums, groups = Counter[str](), cache(partial(groups_of, board=board))
    for product in products:
        if (score := scoring.ranker.millionths(totals.get(product.id, 0))) > 0:
            for group in groups(placements(product)):
                sums[group] += score
    return ComputedBoard(sorted(((score / MICRO, group) for group, score in sums.items()), reverse=True))


BoardKey = tuple[Board, Weights | None]


class ComputedBoards:
    """Computes a board once for all concurrent requests, and only a few at a time.

    Countries and past dates each have their own queue.
    """

    def __init__(
        self,
        ledger: Ledger,
        catalogue_only: bool,
        is_past: Callable[[Board], bool] = lambda _: False,
        fresh_seconds: float = FRESH_SECONDS,
    ) -> None:
        self.ledger, self.catalogue_only, self.is_past = ledger, catalogue_only, is_past
        new_cache = partial(
            ComputingCache[BoardKey, ComputedBoard],
            lambda key: self._compute(*key),
            lambda took: max(fresh_seconds, REUSE_FACTOR * took),
            size=ComputedBoard.nbytes,
        )
        self._current = new_cache(max_bytes=CURRENT_BYTES, threads=2, max_pending=MAX_PENDING)
        self._countries = new_cache(max_bytes=COUNTRIES_BYTES, max_pending=MAX_PENDING_COUNTRIES)
        self._past = new_cache(max_bytes=PAST_BYTES, max_pending=MAX_PENDING_PAST)

    def get(self, board: Board, weights: Weights | None, seconds: float) -> ComputedBoard:
        """Returns the board under `weights`, or else under its own formula. Raises NotReady after `seconds`."""
        queue = self._past if self.is_past(board) else self._countries if board.country else self._current
        try:
            return queue.get((board, weights), seconds)
        except TimeoutError:
            raise NotReady from None

    def _compute(self, board: Board, weights: Weights | None) -> ComputedBoard:
        ledger = self.ledger
        with ledger.snapshot():
            rules = formulas.rules(ledger)
            scoring = Scorer.of(board.span, weights, rules.rates, board.country) if weights else rules.scoring(board)
            if scoring is None:
                raise unknown_formula(board.formula)
            totals = under_parents(metrics.totals(ledger, scoring, quick=True), product_store.parents(ledger))
            if board.by:
                return _grouped(board, scoring, totals, product_store.everything(ledger) if totals else ())
            if board.segment in placements(None, self.catalogue_only):  # avoids reading the catalogue
                listed = totals.keys() - {product.id for product in product_store.unlisted(ledger)}
            else:
                products = product_store.everything(ledger) if totals else ()
                listed = totals.keys() & {p.id for p in products if board.segment in placements(p)}
        # Python orders text by code point, which is UTF-8's byte order.
        ranked = sorted(((score, key) for key in listed if (score := scoring.score(totals[key])) > 0), reverse=True)
        return ComputedBoard(ranked)
