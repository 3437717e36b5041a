"""What the publisher knows of the ledger, kept current by following the journal."""

import asyncio
import time
from functools import lru_cache
from weakref import WeakSet

from peewee import chunked

from rankdeck.ledger import catalogue, formulas, journal, metrics
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.journal import Change, Position
from rankdeck.rules.counts import HourlyCounts
from rankdeck.rules.periods import EVERYTHING, Board
from rankdeck.rules.scoring import Rules, Scoring, add_points
from workers.aggregator.shelving import Shelving
from workers.aggregator.tally import Tally

ENTRIES_PER_READ = 10
CATCH_UP_SECONDS = 0.4  # of reading before the boards are written again


class Mirror:
    """Used from the publisher's thread only. Raises HistoryChanged when it must be made anew."""

    def __init__(self, ledger: Ledger, catalogue_only: bool) -> None:
        self.ledger = ledger
        self.shelving = Shelving(catalogue_only)
        self.tallies: dict[Board, Tally] = {}  # what each whole board was last published from
        self.unwritten_details: set[str] = set()
        self._followed: WeakSet[Tally] = WeakSet()  # those, and any that a rebuild or a check is still using
        with ledger.snapshot():
            self.position = journal.latest(ledger)
            self._adopt(formulas.rules(ledger))
            for products in chunked(catalogue.everything(ledger), 5000):
                self.shelving.put(products)

    def _adopt(self, rules: Rules) -> None:
        self.rules = rules
        self.scoring = lru_cache(maxsize=4096)(rules.scoring)

    def advance(self) -> None:
        deadline = time.monotonic() + CATCH_UP_SECONDS
        while time.monotonic() < deadline:
            start = self.position.number
            for position, change in journal.after(self.ledger, self.position, ENTRIES_PER_READ):
                self._apply(position, change)
            if self.position.number - start < ENTRIES_PER_READ:
                return

    def _apply(self, position: Position, change: Change) -> None:
        if change.rules:
            self._adopt(change.rules)
        if change.products:
            moved = self.shelving.put(change.products)
            self.unwritten_details.update(product.id for product in change.products)
            for tally in self._followed:
                tally.mark(moved)
        self._count(change.counts, [tally for tally in self._followed if tally.position < position.number])
        self.position = position

    def _count(self, hours: HourlyCounts, tallies: list[Tally]) -> None:
        for hour, products in hours.items():
            concerned = [(tally, share) for tally in tallies if (share := tally.scoring.share_of(hour))]
            weighed: dict[tuple[int, ...], dict[str, int]] = {}
            for tally, share in concerned:
                coefficients = tally.scoring.coefficients
                if coefficients not in weighed:
                    weighed[coefficients] = tally.scoring.weigh(products)
                add_points(tally.totals, weighed[coefficients], share)
                if EVERYTHING in tally.unwritten:
                    tally.unwritten[EVERYTHING].update(products)
            if narrowed := [tally for tally, _ in concerned if len(tally.unwritten) > (EVERYTHING in tally.unwritten)]:
                groups = self.shelving.by_segment(products)
                groups.pop(EVERYTHING, None)
                for tally in narrowed:
                    tally.mark(groups)

    async def recount(self, scoring: Scoring) -> Tally:
        """Sums the ledger's counts and brings them level with the journal, which they follow while in use."""
        position, totals = await asyncio.to_thread(self._sum, scoring)
        tally = Tally(scoring, totals, position.number)
        while behind := min(max(self.position.number - position.number, 0), ENTRIES_PER_READ):
            start = position
            for position, change in journal.after(self.ledger, start, behind):  # noqa: B007
                self._count(change.counts, [tally])
            if position == start:
                raise journal.HistoryChanged
        self._followed.add(tally)
        while self.position.number < tally.position:
            self.advance()
            await asyncio.sleep(0)
        return tally

    def _sum(self, scoring: Scoring) -> tuple[Position, dict[str, int]]:
        with self.ledger.snapshot():
            return journal.latest(self.ledger), metrics.totals(self.ledger, scoring)
