"""What the publisher knows of the ledger, kept current by following the journal."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from functools import lru_cache
from typing import Any

from peewee import chunked

from rankdeck.ledger import catalogue, formulas, journal, metrics
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.journal import Change, Position
from rankdeck.rules.boards import EVERYTHING, Board
from rankdeck.rules.counts import HourlyCounts
from rankdeck.rules.scoring import Rules, Scorer, add_points
from workers.aggregator.catalogue_index import CatalogueIndex
from workers.aggregator.totals import RunningTotals, Watcher

ENTRIES_PER_READ = 10
CATCH_UP_SECONDS = 0.4  # of reading before the boards are written again

Offload = Callable[..., Awaitable[Any]]  # runs a slow call, given with its arguments, off the event loop


class JournalFollower:
    """Owns the rules, the catalogue and the totals, and tells their watchers what changed.

    Used from the publisher's thread only. Raises HistoryChanged when it must be made anew.
    """

    def __init__(self, ledger: Ledger, catalogue_only: bool, offload: Offload = asyncio.to_thread) -> None:
        self.ledger, self._offload = ledger, offload
        self.catalogue = CatalogueIndex(catalogue_only)
        self.kept: dict[Board, RunningTotals] = {}  # what each whole board was last published from
        self.details_watcher: Watcher | None = None
        self._followed: list[RunningTotals] = []
        with ledger.snapshot():
            self.position = journal.latest(ledger)
            self._adopt(formulas.rules(ledger))
            for products in chunked(catalogue.everything(ledger), 5000):
                self.catalogue.put(products)

    def _adopt(self, rules: Rules) -> None:
        self.rules = rules
        self.scoring = lru_cache(maxsize=4096)(rules.scoring)

    def keep(self, whole: Board, totals: RunningTotals) -> None:
        """So that losing Redis costs no new sums."""
        totals.hold()
        if whole in self.kept:
            self.kept[whole].close()
        self.kept[whole] = totals

    def keep_only(self, wholes: Collection[Board]) -> None:
        for whole in self.kept.keys() - set(wholes):
            self.kept.pop(whole).close()

    def watch_details(self, watcher: Watcher) -> None:
        """In place of any other."""
        self.details_watcher = watcher

    def drop_watchers(self) -> None:
        self.details_watcher = None
        for totals in self._followed:
            totals.watchers.clear()

    def advance(self) -> None:
        self._followed = [totals for totals in self._followed if totals.in_use]
        monotonic = self.ledger.host.monotonic
        deadline = monotonic() + CATCH_UP_SECONDS
        while True:
            start = self.position.number
            for position, change in journal.after(self.ledger, self.position, ENTRIES_PER_READ):
                self._apply(position, change)
            if self.position.number - start < ENTRIES_PER_READ or monotonic() > deadline:
                return

    def _apply(self, position: Position, change: Change) -> None:
        if change.rules:
            self._adopt(change.rules)
        if change.products:
            moved = self.catalogue.put(change.products)
            if self.details_watcher:
                self.details_watcher.note([product.id for product in change.products])
            for each in self._followed:
                each.mark({key: moved[key] & each.totals.keys() for key in moved.keys() & each.watchers.keys()})
        self._count(change.counts, [totals for totals in self._followed if totals.position < position.number])
        self.position = position

    def _count(self, hours: HourlyCounts, followed: list[RunningTotals]) -> None:
        for hour, products in hours.items():
            concerned = [(each, factor) for each in followed if (factor := each.scoring.window.factor(hour))]
            narrowed = any(each.is_narrowed for each, _ in concerned)
            changed = {**(self.catalogue.by_segment(products) if narrowed else {}), EVERYTHING: products.keys()}
            weighed: dict[tuple[int, ...], dict[str, int]] = {}
            for each, factor in concerned:
                coefficients = each.scoring.coefficients
                if coefficients not in weighed:
                    weighed[coefficients] = each.scoring.weigh(products)
                add_points(each.totals, weighed[coefficients], factor)
                each.mark(changed)

    async def recount(self, scoring: Scorer) -> RunningTotals:
        """Sums the ledger's counts and brings them level with the journal. They come held, so close them."""
        position, sums = await self._offload(self._sum, scoring)
        totals = RunningTotals(scoring, sums, position.number)
        while self.position.number != position.number:
            if (behind := self.position.number - position.number) < 0:
                self.advance()
            else:
                start = position
                for position, change in journal.after(self.ledger, start, min(behind, ENTRIES_PER_READ)):  # noqa: B007
                    self._count(change.counts, [totals])
                if position == start:
                    raise journal.HistoryChanged
            if self.position.number != position.number:
                await asyncio.sleep(0)
        if position != self.position:  # the same number in another history
            raise journal.HistoryChanged
        self._followed.append(totals)
        return totals.hold()

    def _sum(self, scoring: Scorer) -> tuple[Position, dict[str, int]]:
        with self.ledger.snapshot():
            return journal.latest(self.ledger), metrics.totals(self.ledger, scoring)
