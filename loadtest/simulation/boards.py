"""Reads boards as the API does, and compares them with the model's."""

from contextlib import suppress
from datetime import timedelta
from itertools import dropwhile

from loadtest.simulation.model import Model, Question, Rules
from loadtest.simulation.traffic import BRANDS, CATEGORIES, PRODUCTS
from loadtest.simulation.turns import Broken
from loadtest.simulation.wiring import Wiring
from loadtest.simulation.witness import Witness
from rankdeck.boards.reader import BoardReader, Extract, NotPublished
from rankdeck.rules.scoring.boards import Board, live_boards
from rankdeck.rules.scoring.periods import Span
from rankdeck.stores import Stores

LIVE_PERIODS = ("hourly", "daily", "weekly", "monthly")
PERIODS = (*LIVE_PERIODS, "7d", "30d")
RANGES = {"2d": 2, "5d": 5}  # asked for by their dates
SPANS = (*PERIODS, "24h", "trending", *RANGES)
BY_HOUR = ("hourly", "24h", "trending")
BEAT_SECONDS = 5
FAVOURITES = 4


def board_of(question: Question) -> Board:
    if days := RANGES.get(question.period):
        span = Span.between(question.day - timedelta(days - 1), question.day)
    else:
        span = Span.containing(question.period, question.day, question.hour or 0)
    return Board(span, question.formula, (question.category, question.brand))


def _has_stood(product: str, score: float | None, question: Question, rules: Rules, states: list[Model]) -> bool:
    """The latest state is first. The catalogue goes ahead of counts that are held back, so a listing may be newer."""
    if score is None:
        return any(state.score(product, question, rules) is None for state in states)
    until_listed = dropwhile(lambda state: not state.lists(product, question), states)
    return any(state.earned(product, question, rules) == score for state in until_listed)


class Readers:
    def __init__(self, witness: Witness, wiring: Wiring, stores: Stores) -> None:
        self.witness, self.wiring, self.world, self.servers = witness, wiring, witness.world, witness.servers
        self.server = stores.boards
        self.favourites: list[Question] = []
        self.earliest = 0  # in the witness's history: no board in Redis is older
        self._reader = BoardReader(stores.boards, lambda: live_boards(self.world.now, self.world.zone))

    def live(self) -> list[Question]:
        now = self.world.local
        return [Question(period, now.date(), now.hour if period == "hourly" else None) for period in LIVE_PERIODS]

    def new_favourite(self) -> Question:
        random = self.world.random
        period, at = random.choice(SPANS), self.world.local - timedelta(hours=random.choice([0, 0, 0, 1, 24, 100]))
        formula = "default" if period == "trending" else random.choice(list(self.witness.model.formulas))
        segment = random.choice(["", "", *CATEGORIES]), random.choice(["", "", "", *BRANDS])
        question = Question(period, at.date(), at.hour if period in BY_HOUR else None, formula, *segment)
        self.favourites = [*self.favourites, question][-FAVOURITES:]
        return question

    def _read(self, question: Question) -> Extract | None:
        self.servers.set_beat(fresh=self.world.elapsed - self.wiring.published_at < BEAT_SECONDS)
        with suppress(NotPublished):
            return self._reader.page(board_of(question), 0, 1000)
        return None

    def check_whole(self, question: Question) -> None:
        """A board is written some products at a time. So each must stand as it did at some time, under one formula."""
        if (extract := self._read(question)) is None:
            return
        found = {entry.product_id: entry.score for entry in extract.entries}
        self.world.note(f"reads {question}: {found}", notable=False)
        self.world.trace.reached["boards read during faults"] += 1
        states, misfits = self.witness.history[self.earliest :][::-1], []
        recent = self.witness.history[self._earliest_as_of(extract.as_of) :][::-1]
        for rules in filter(None, dict.fromkeys(state.rules(question.formula) for state in states)):
            wrong = (each for each in PRODUCTS if not _has_stood(each, found.get(each), question, rules, recent))
            if (product := next(wrong, None)) is None:
                return
            misfits.append(product)
        raise Broken(f"the board {question} is not whole as of {extract.as_of}: see {misfits} in {found}")

    def _earliest_as_of(self, instant: float | None) -> int:
        """The first state that had all that reached Kafka before the instant.

        Left out are records at offsets that a cut log has used again, which nobody sees until a worker finds the cut.
        """
        if instant is None or self.world.clock_was_ahead:
            return self.earliest
        earliest = self.earliest
        for log in self.witness.cluster.logs.values():
            for record in (each for each in log.records if each.time < instant - 0.001 and not each.reuses_offset):
                if record.serial not in self.witness.first_read:
                    raise Broken(f"a board is as of {instant}, but {record.deed.tag} of {record.time} is not counted")
                earliest = max(earliest, self.witness.first_read[record.serial])
        return earliest

    def difference(self) -> str | None:
        """Between Redis and the model as it is now."""
        model = self.witness.model
        asked = [*self.live(), *(question for question in self.favourites if question.formula in model.formulas)]
        for question, extract in [(question, self._read(question)) for question in asked]:
            if extract is None:
                return f"the board {question} is not published"
            found = [(entry.product_id, entry.score) for entry in extract.entries]
            if found != (expected := model.board(question)):
                return f"the board {question} is {found}, and should be {expected}"
            if extract.details is None:
                return "the products' details are not published"
            shown = {key: (product.categories, product.brand) for key, product in extract.details.items()}
            if shown != {key: listing[:2] for key, _ in found if (listing := model.listing(key))}:
                return f"the products' details are {shown}, and the catalogue is {model.catalogue}"
        today = Question("daily", self.world.local.date())
        found = self.servers.redis.zrevrange(f"{self.servers.name}:all:{today.day:%Y%m%d}", 0, -1, withscores=True)
        if found != (expected := model.board(today)):
            return f"the daily sorted set is {found}, and should be {expected}"
        return None

    def staleness(self) -> str | None:
        as_of = self._reader.as_of()
        is_fresh = as_of and abs(self.world.now - as_of) <= BEAT_SECONDS
        return None if is_fresh else f"the live boards are as of {as_of}"
