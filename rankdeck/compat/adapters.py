"""Released functions and classes whose successors work differently. `names.py` says where each is served."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from datetime import date
from fractions import Fraction
from typing import Any

from marshmallow import fields
from pymysql.constants import ER

from admin.web.fields import read_by
from rankdeck.ledger.presence import Lease
from rankdeck.rules.periods import PERIOD_NAMED, Rolling, Span, Window
from rankdeck.rules.rankers import Ranker
from rankdeck.rules.scoring import Scorer, window_of
from rankdeck.stores import Stores
from workers.aggregator.freshness import SETTLE_SECONDS, Freshness
from workers.aggregator.publisher import Publisher
from workers.aggregator.session import TICK_SECONDS, LeaderSession

ROLLING_DAYS = {name: period.length for name, period in PERIOD_NAMED.items() if isinstance(period, Rolling)}
UNKNOWN_DATABASE = ER.BAD_DB_ERROR


class _StandsForScorer(type):
    def __call__(cls, coefficients: tuple[int, ...], shares: dict[int, int], hour: int | None, denominator: int) -> Any:
        window = Window(shares) if hour is None else Window(hours={hour: shares.get(hour // 24, 0)})
        return Scorer(coefficients, window, Ranker(denominator))

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Scorer)

    def __getattr__(cls, name: str) -> Any:
        return super().__getattribute__(name) if name.startswith("__") else getattr(Scorer, name)


class Scoring(metaclass=_StandsForScorer):
    @property
    def shares(self: Any) -> dict[int, int]:
        return _by_day(self.window)

    @property
    def hour(self: Any) -> int | None:
        return next(iter(self.window.hours), None)


def _by_day(window: Window) -> dict[int, Any]:
    return window.days | {hour // 24: factor for hour, factor in window.hours.items()}


def day_shares(span: Span, carry_over: float, rates: Mapping[date, float]) -> dict[date, Fraction]:
    return {date.fromordinal(day): share for day, share in _by_day(window_of(span, carry_over, rates)).items()}


class Checked(fields.Raw):
    def __init__(self, read: Callable[[Any], Any], expected: str, schema: dict[str, Any], **options: Any) -> None:
        vars(self).update(vars(read_by(read, expected, schema, **options)), read=read, expected=expected)


class Term(LeaderSession):
    def __init__(self, stores: Stores, lease: Lease, freshness: Freshness) -> None:
        super().__init__(stores, lease, freshness)
        self.start()


async def run_publisher(self: Publisher, stopped: Callable[[], bool]) -> None:
    with closing(self):
        while not stopped():
            self.step()
            await asyncio.sleep(TICK_SECONDS)


def measure(self: Freshness) -> None:
    self.step()
    time.sleep(SETTLE_SECONDS)
    self.step()


unwritten = property(lambda totals: {segment: keys[-1].unwritten for segment, keys in totals.watchers.items()})
