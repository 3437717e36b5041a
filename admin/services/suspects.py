"""Suspects and other warnings, computed on one thread and cached for a few seconds."""

from collections.abc import Callable
from typing import NamedTuple

from rankdeck.errors import RankdeckError
from rankdeck.ledger.abuse import suspects
from rankdeck.ledger.abuse.suspects import Suspect
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.runtime.caches import ComputingCache

MIN_REUSE_SECONDS = 2
REUSE_FACTOR = 20  # or this multiple of the computing time, if that is longer,
MAX_REUSE_SECONDS = 20  # up to this
EXPIRY_SECONDS = 45


class SuspectReport(NamedTuple):
    suspects: list[Suspect]
    anonymous_views_warning: tuple[str, str] | None


class SuspectMonitor:
    def __init__(self, ledger: Ledger, leaders: Callable[[int], list[str]]) -> None:
        self._cache = ComputingCache[None, SuspectReport](
            lambda _: SuspectReport(suspects.find(ledger, leaders), suspects.anonymous_views_warning(ledger)),
            lambda took: min(max(REUSE_FACTOR * took, MIN_REUSE_SECONDS), MAX_REUSE_SECONDS),
            keep=EXPIRY_SECONDS,
        )

    def get(self, seconds: float) -> SuspectReport | None:
        """Waits up to `seconds` for a new result. After that, returns the previous one, unless it has expired."""
        try:
            return self._cache.get(None, seconds)
        except (TimeoutError, RankdeckError):
            return self._cache.last(None)
