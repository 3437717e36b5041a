"""Which orders are kept in memory, and which is brought level next."""

import asyncio
import math
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from typing import TypeVar, cast

from rankdeck.rules.scoring.boards import EVERYTHING, Board, Segment
from rankdeck.runtime.host import Clock
from workers.aggregator.shelves.rankings import Order, Ranking, Shortlist
from workers.aggregator.state.follower import JournalFollower
from workers.aggregator.state.totals import RunningTotals

MAX_ENTRIES = 400_000  # beside the rankings of whole boards
IDLE_SECONDS = 600
RECENT_SECONDS = 3

AnyOrder = TypeVar("AnyOrder", bound=Order)
Name = tuple[RunningTotals, Segment, Hashable]  # the last is None for a ranking


class NotLevel(Exception):
    """An order has too much to file at once. `OrderStore.catch_up` will do it."""


@dataclass
class _Kept:
    order: Order
    used_at: float = -math.inf
    is_awaited: bool = False  # whether a shelf needed it, and has not found it level since
    passed_at: float = -math.inf  # when a pass last ended meanwhile


class OrderStore:
    def __init__(self, follower: JournalFollower, monotonic: Clock) -> None:
        self.follower, self._monotonic, self.limits = follower, monotonic, follower.ledger.host.limits
        self.as_of: float | None = None  # of the totals
        self.last_shown: dict[tuple[str, str], Board] = {}  # by period and formula
        self._kept: dict[Name, _Kept] = {}
        self._behind: dict[Name, _Kept] = {}
        follower.products_watcher = self

    def note(self, products: Collection[str], urgent: bool = False) -> None:
        """Their prices or attributes may have changed, of which the totals' watchers hear nothing."""
        for kept in self._kept.values():
            if isinstance(kept.order, Shortlist):
                kept.order.note(products)

    def __contains__(self, name: Name) -> bool:
        return name in self._kept

    @property
    def is_behind(self) -> bool:
        return bool(self._behind)

    def level(self, name: Name, make: Callable[[], AnyOrder]) -> AnyOrder:
        """Raises NotLevel. Where changes come faster than they can be filed, a recent pass must do."""
        kept = self._kept.get(name) or self._add(name, make())
        order, kept.used_at = kept.order, self._monotonic()
        while order.backlog <= self.limits.max_inline_updates:
            if order.advance(self.as_of) and not order.backlog:
                kept.is_awaited, kept.passed_at = False, -math.inf
                return cast(AnyOrder, order)
        self._behind[name], kept.is_awaited = kept, True
        if not order.is_whole or kept.used_at - kept.passed_at > RECENT_SECONDS:
            raise NotLevel
        return cast(AnyOrder, order)

    def ranking(self, totals: RunningTotals, segment: Segment) -> Ranking:
        """Raises NotLevel."""
        return self.level((totals, segment, None), lambda: self._new_ranking(totals, segment))

    def _new_ranking(self, totals: RunningTotals, segment: Segment) -> Ranking:
        index, whole = self.follower.catalogue, self._nearly_level((totals, EVERYTHING, None))
        if isinstance(whole, Ranking) and len(index.members(segment)) <= self.limits.max_inline_updates:
            return whole.narrowed(segment)
        return Ranking(self.limits, index, totals, segment)

    def few_candidates(self, totals: RunningTotals, segment: Segment, criteria: Hashable) -> list[str] | None:
        """The best first, where the whole board's shortlist knows that only those of a segment can be eligible."""
        whole = self._nearly_level((totals, EVERYTHING, criteria)) if segment != EVERYTHING else None
        if (
            not isinstance(whole, Shortlist)
            or (found := whole.candidates(segment)) is None
            or len(found) > self.limits.small_ranking_products
        ):
            return None
        scores = self.follower.catalogue.scores(totals, segment, found)
        return sorted(scores, key=lambda product: (scores[product], product), reverse=True)

    def _nearly_level(self, name: Name) -> Order | None:
        kept = self._kept.get(name)
        return kept.order if kept and kept.order.backlog <= self.limits.max_inline_updates else None

    def _add(self, name: Name, order: Order) -> _Kept:
        kept = _Kept(order)
        if order.size + order.backlog > self.limits.small_ranking_products:
            self._kept[name] = kept
            order.totals.watch(order.segment, order)
        return kept

    async def catch_up(self) -> None:
        """First those that a shelf waits for, and of them the one that is soonest done."""
        while self._behind:
            name, kept = min(self._behind.items(), key=lambda each: (not each[1].is_awaited, each[1].order.backlog))
            if kept.order.advance(self.as_of):
                kept.passed_at = self._monotonic() if kept.is_awaited else -math.inf
                del self._behind[name]
            await asyncio.sleep(0)

    def keep_for(self, totals: Collection[RunningTotals]) -> None:
        """Has each one's whole ranking ready. Drops the orders of any others, the idle, and those over the limit."""
        for each in totals:
            name: Name = each, EVERYTHING, None
            kept = self._kept.get(name) or self._add(
                name, Ranking(self.limits, self.follower.catalogue, each, EVERYTHING)
            )
            if name in self._kept and kept.order.backlog > self.limits.small_ranking_products:
                self._behind[name] = kept
        now, entries = self._monotonic(), 0
        for name, kept in sorted(self._kept.items(), key=lambda each: -each[1].used_at):
            if name[0] not in totals:
                self._drop(name)
            elif name[1:] != (EVERYTHING, None):
                entries += kept.order.size + kept.order.backlog + self.limits.small_ranking_products
                if now - kept.used_at > (RECENT_SECONDS if entries > MAX_ENTRIES else IDLE_SECONDS):
                    self._drop(name)

    def _drop(self, name: Name) -> None:
        order = self._kept.pop(name).order
        order.totals.unwatch(order.segment, order)
        self._behind.pop(name, None)
