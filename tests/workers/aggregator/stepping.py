"""A publisher that a test steps by hand, on clocks that move only with its steps."""

from contextlib import suppress
from datetime import datetime

from rankdeck.boards.reader import BoardReader, NotPublished
from rankdeck.ledger.ops.heartbeats import Lease
from rankdeck.rules.scoring.boards import Board, live_boards
from rankdeck.rules.scoring.periods import Span
from rankdeck.runtime.host import Host
from rankdeck.stores import Stores
from workers.aggregator.health.watermark import Reading, Watermark
from workers.aggregator.session import LeaderSession


class StillClock:
    def __init__(self, moment="2026-05-20T12:20:00+00:00"):
        self.now = datetime.fromisoformat(moment).timestamp()

    def __call__(self):
        return self.now


class Stepped:
    """The publisher of a shop on a StillClock. Its workers always seem to have caught up."""

    def __init__(self, shop):
        self.shop, self.clock = shop, shop.clock
        self.stores = Stores(shop.settings, self.clock, Host(self.clock, limits=shop.host.limits))
        self.watermark, self.lease = Watermark(self.stores), Lease(self.stores.ledger)
        self.session = LeaderSession(self.stores, self.lease, self.watermark)
        self.reader = BoardReader(shop.stores.boards, lambda: self.live)

    def restart(self):
        self.session.end()
        self.session = LeaderSession(self.stores, self.lease, self.watermark)

    @property
    def live(self):
        return live_boards(self.clock(), self.shop.settings.zone)

    @property
    def problems(self):
        return {problem.code: problem.text for problem in self.session.problems}

    def board(self, period, day=None, **more):
        return Board(Span.containing(period, day or self.shop.today, self.shop.now.hour), **more)

    def step(self, seconds=0.1):
        self.clock.now += seconds
        self.watermark.reading = Reading(self.clock(), 0)
        self.session.step()

    def run(self, seconds):
        for _ in range(round(seconds * 10)):
            self.step()

    def until(self, condition, seconds=60):
        for _ in range(seconds * 10):
            if outcome := condition():
                return outcome
            self.step()
        raise AssertionError(f"it never came true; problems: {self.problems}")

    def read(self, board):
        """Reads a board as a storefront would, which also requests it. Returns None if Redis lacks it."""
        with suppress(NotPublished):
            return [(entry.product_id, entry.score) for entry in self.reader.page(board, 0, 5000).entries]
        return None

    def score(self, board, product):
        with suppress(NotPublished):
            return self.reader.places(board, [product]).entries[0].score
        return None

    def has(self, board):
        with suppress(NotPublished):
            return bool(self.reader.page(board, 0, 1))
        return False

    def publish(self, *boards):
        """Steps until these boards and the live ones are published."""
        self.until(lambda: all(list(map(self.has, boards))) and self.reader.as_of())
