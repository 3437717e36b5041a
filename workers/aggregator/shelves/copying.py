"""Builds one published copy of a shelf from the publisher's memory."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice

import msgspec

from rankdeck.boards.shelves import ShelfCopy, slot_of
from rankdeck.rules.scoring.boards import Board, Segment
from rankdeck.rules.shelves.arrangement import Catalogue, Conditions, arrange
from rankdeck.rules.shelves.definition import Shelf
from workers.aggregator.shelves.rankings import Ranking, Shortlist
from workers.aggregator.shelves.store import IndexKey, NotSynced, RankingCache
from workers.aggregator.state.totals import RunningTotals


class NotSummed(Exception):
    pass


def series_of(board: Board) -> tuple[str, str]:
    return board.span.period, board.formula


class CopyBuilder:
    """Builds one copy, without awaiting anything. Raises NotSummed or NotSynced."""

    def __init__(self, store: RankingCache, catalogue: Catalogue, shelf: Shelf, now: datetime) -> None:
        self.store, self.catalogue, self.shelf, self.now = store, catalogue, shelf, now
        self._conditions = Conditions(shelf, catalogue, now.date())
        self._criteria = _criteria(shelf, self._conditions)
        self._rankings: dict[Board, Ranking] = {}
        self._instants = [store.as_of]

    def make(self, segment: Segment) -> ShelfCopy:
        shelf, now = self.shelf, self.now.timestamp()
        shown = arrange(shelf, segment, self.ranked, self.catalogue, self.now)
        slots = [slot_of(placed, self) for placed in shown]
        as_of = None if None in self._instants else min(filter(None, self._instants))
        copy = ShelfCopy(slots, shelf.period, shelf.formula, now, shelf.next_pin_change(now), as_of)
        with suppress(NotSummed, NotSynced):
            before = {board: self._before(board) for board in dict.fromkeys(each.board for each in shown)}
            for slot, placed in zip(slots, shown, strict=True):
                slot.previous_rank = before[placed.board].rank_of(slot.product_id)[0]
            copy.previous_ready = True
        return copy

    def _ranking(self, board: Board, totals: RunningTotals | None) -> Ranking:
        if board not in self._rankings:
            if totals is None:
                raise NotSummed
            self._rankings[board] = self.store.ranking(totals, board.segment)
            self._instants.append(self._rankings[board].as_of)
        return self._rankings[board]

    def _before(self, board: Board) -> Ranking:
        return self._ranking(board.previous, self.store.follower.totals_by_board.get(board.previous.whole))

    def _totals(self, board: Board) -> RunningTotals:
        """Returns a board's totals. Until a span that could not be prepared is summed, the last one shown is used."""
        kept, last_shown, series = self.store.follower.totals_by_board, self.store.last_shown, series_of(board)
        if board.whole in kept:
            last_shown[series] = board.whole
        else:
            self._instants.append(None)
        if (totals := kept.get(last_shown.get(series, board.whole))) is None:
            raise NotSummed
        return totals

    def place(self, board: Board, product: str) -> tuple[int, float] | tuple[None, None]:
        return (self._rankings.get(board) or self._ranking(board, self._totals(board))).rank_of(product)

    def ranked(self, board: Board) -> Iterator[str]:
        """Yields a board's products in rank order.

        Most shelves fill from the top few; one that doesn't gets a shortlist.
        """
        totals = self._totals(board)
        if (few := self.store.few_candidates(totals, board.segment, self._criteria)) is not None:
            yield from few
            return
        ranking = self._ranking(board, totals)
        if ranking.size <= self.store.limits.small_ranking_products:
            yield from ranking
            return
        name: IndexKey = totals, board.segment, self._criteria
        if name not in self.store:
            yield from islice(ranking, self.store.limits.small_ranking_products)
        shortlist = self.store.synced(
            name, lambda: Shortlist(ranking.limits, ranking.index, totals, board.segment, self.shelf, self._conditions)
        )
        self._instants.append(shortlist.as_of)
        yield from shortlist


def _criteria(shelf: Shelf, conditions: Conditions) -> Hashable:
    """Returns a shortlist's cache key: everything that decides its contents, which pins and fill do not."""
    today = None if shelf.where.new_within_days is None else conditions.today
    rules = shelf.where, shelf.excepted, shelf.size, shelf.max_per_brand, today
    return msgspec.json.encode(rules), conditions.excluded
