"""Suspects and other warnings. They are worked out on one thread, and shared for a few seconds."""

from collections.abc import Callable
from typing import NamedTuple

from rankdeck.errors import RankdeckError
from rankdeck.ledger.abuse import suspects
from rankdeck.ledger.abuse.suspects import Suspect
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.runtime.caches import ComputingCache

REST_SECONDS = 2
REST_FACTOR = 20  # or this many times what it took,
LONGEST_REST_SECONDS = 20  # up to this
OUTDATED_SECONDS = 45


class Watched(NamedTuple):
    suspects: list[Suspect]
    nameless_views: tuple[str, str] | None


class Watch:
    def __init__(self, ledger: Ledger, leaders: Callable[[int], list[str]]) -> None:
        self._watched = ComputingCache[None, Watched](
            lambda _: Watched(suspects.find(ledger, leaders), suspects.nameless_views(ledger)),
            lambda took: min(max(REST_FACTOR * took, REST_SECONDS), LONGEST_REST_SECONDS),
            keep=OUTDATED_SECONDS,
        )

    def get(self, seconds: float) -> Watched | None:
        """Waits so long for a new look, and then gives the last, unless that is outdated."""
        try:
            return self._watched.get(None, seconds)
        except (TimeoutError, RankdeckError):
            return self._watched.last(None)
