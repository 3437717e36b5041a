"""Load shedding when Redis is out of memory: what is given up, and when it is tried again."""

import math
from typing import Any

from peewee import chunked

from rankdeck.boards.server import BoardServer
from rankdeck.errors import log
from rankdeck.rules.scoring.boards import Board
from rankdeck.runtime.host import Clock
from rankdeck.runtime.problems import Problem
from workers.aggregator.boards.board_cache import BoardCache

DETAILS, OTHERS = "details", "others"
SHED_INTERVAL_SECONDS = 0.3  # between two sheds, so that cancelled builds can drop their drafts
RETRY_SECONDS, MAX_RETRY_SECONDS = 3, 30
RECOVERY_SECONDS = 10  # with nothing shed, after which the memory pressure is over
OUR_KINDS = ("all", "board", "draft", "scroll", "stamp:all", "stamp:board")

Claim = Board | str


class MemoryPressure:
    """Tracks what Redis has capacity for. In order of priority: each live board, the product details, all other boards.

    Each time Redis is full, the lowest one still admitted is shed. They are retried later, one at a time, with backoff.
    """

    def __init__(self, server: BoardServer, cache: BoardCache, monotonic: Clock) -> None:
        self.server, self.cache, self._monotonic = server, cache, monotonic
        self.is_active = False
        self._shed_count = 0  # counted from the lowest priority
        self._changed_at = -math.inf
        self._backoff, self._is_retrying = RETRY_SECONDS, False
        self._evictions: int | None = None

    @property
    def shed(self) -> list[Claim]:
        claims: list[Claim] = [*self.cache.live, DETAILS, OTHERS]
        return claims[max(len(claims) - self._shed_count, 1) :]

    def admits(self, claim: Claim) -> bool:
        if not self._shed_count:
            return True
        return (claim == DETAILS or claim in self.cache.live) and claim not in self.shed

    @property
    def is_exhausted(self) -> bool:
        """Whether only the first live board is left."""
        return self._shed_count > len(self.cache.live)

    def shed_more(self) -> bool:
        """Sheds one more claim, and returns whether it did. It does not while Redis is still freeing the last one."""
        now = self._monotonic()
        if not self._is_retrying and now < self._changed_at + SHED_INTERVAL_SECONDS:
            return False
        if self._shed_count and not self._is_retrying and self._info("memory", "lazyfree_pending_objects"):
            return False
        if self._is_retrying:
            self._backoff = min(2 * self._backoff, MAX_RETRY_SECONDS)
        self._shed_count += not self.is_exhausted
        self._changed_at, self._is_retrying = now, False
        if not self.is_active:
            self.is_active = True
            log.warning("Redis is out of memory: evicting the boards that matter least, until it has memory")
        return True

    def delete_shed_keys(self) -> None:
        """Deletes the keys of everything that is shed, whichever publisher wrote them."""
        server = self.server
        keys = [key for claim in self.shed if isinstance(claim, Board) for key in server.place(claim)]
        keys += [] if self.admits(DETAILS) else server.details
        with server.connection() as client:
            if self._shed_count == 1:
                live = {key for board in self.cache.live for key in server.place(board)}
                ours = tuple(f"{server.prefix}:{kind}:" for kind in OUR_KINDS)
                found = client.scan_iter(f"{server.prefix}:*", count=5000)
                keys += [key for key in found if key.startswith(ours) and key not in live]
            for some in chunked(keys, 1000):
                client.unlink(*some)

    def retry_shed(self) -> None:
        """Admits one more claim if the backoff has passed. Call it when everything admitted is published."""
        now = self._monotonic()
        if self._shed_count and (self._is_retrying or now >= self._changed_at + self._backoff):
            self._shed_count -= 1
            self._changed_at, self._is_retrying = now, True
        elif self.is_active and not self._shed_count and now >= self._changed_at + RECOVERY_SECONDS:
            self.is_active, self._backoff, self._is_retrying = False, RETRY_SECONDS, False
            log.info("Redis has enough memory again")

    def is_evicting(self) -> bool:
        """Returns whether Redis has evicted keys since the last call.

        An evicting Redis never reports that it is full.
        """
        before, self._evictions = self._evictions, self._info("stats", "evicted_keys")
        return before is not None and self._evictions > before

    def _info(self, section: str, name: str) -> int:
        with self.server.connection() as client:
            figures: Any = client.info(section)
        return figures.get(name, 0)

    @property
    def problems(self) -> list[Problem]:
        if not self.is_active:
            return []
        lost = [str(claim) for claim in self.shed if isinstance(claim, Board)]
        effect = f"{', '.join(lost)} and all boards that are not live" if lost else "boards that are not live"
        cause = f"Redis is out of memory, so {effect} come from MySQL, slowly"
        remedy = "raise its maxmemory, free what other programs keep there, or lower RANKDECK_BOARD_BUDGET"
        return [Problem("redis-full", f"{cause}: {remedy}")]
