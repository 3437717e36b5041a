"""What gives way when Redis is short of memory."""

import math
from typing import Any

from peewee import chunked

from rankdeck.boards.server import BoardServer
from rankdeck.errors import log
from rankdeck.rules.scoring.boards import Board
from rankdeck.runtime.host import Clock
from rankdeck.runtime.problems import Problem
from workers.aggregator.boards.board_cache import WantedBoards

DETAILS, OTHERS = "details", "others"
REFUSAL_SECONDS = 0.3  # from one to the next, in which cancelled builds drop their drafts
RETRY_SECONDS, MAX_RETRY_SECONDS = 3, 30
CALM_SECONDS = 10  # with nothing refused, after which the shortage is over
OUR_KINDS = ("all", "board", "draft", "scroll", "stamp:all", "stamp:board")

Claim = Board | str


class Room:
    """The claims on Redis are, in order: each live board, the products' details, and all the other boards together.

    Each time that Redis is full, the last claim still admitted is refused. Later they are tried again, one at a time.
    """

    def __init__(self, server: BoardServer, wanted: WantedBoards, monotonic: Clock) -> None:
        self.server, self.wanted, self._monotonic = server, wanted, monotonic
        self.is_short = False
        self._refused = 0  # claims, counted from the last
        self._changed_at = -math.inf
        self._patience, self._is_trying = RETRY_SECONDS, False
        self._evictions: int | None = None

    @property
    def refused(self) -> list[Claim]:
        claims: list[Claim] = [*self.wanted.live, DETAILS, OTHERS]
        return claims[max(len(claims) - self._refused, 1) :]

    def admits(self, claim: Claim) -> bool:
        if not self._refused:
            return True
        return (claim == DETAILS or claim in self.wanted.live) and claim not in self.refused

    @property
    def is_exhausted(self) -> bool:
        """Only the first live board is left."""
        return self._refused > len(self.wanted.live)

    def refuse_more(self) -> bool:
        """Says whether it did: not while Redis is still freeing what was last refused."""
        now = self._monotonic()
        if not self._is_trying and now < self._changed_at + REFUSAL_SECONDS:
            return False
        if self._refused and not self._is_trying and self._figure("memory", "lazyfree_pending_objects"):
            return False
        if self._is_trying:
            self._patience = min(2 * self._patience, MAX_RETRY_SECONDS)
        self._refused += not self.is_exhausted
        self._changed_at, self._is_trying = now, False
        if not self.is_short:
            self.is_short = True
            log.warning("Redis is out of memory: giving up the boards that matter least, until it has room")
        return True

    def clear_out(self) -> None:
        """Deletes what is refused, whichever publisher wrote it."""
        server = self.server
        keys = [key for claim in self.refused if isinstance(claim, Board) for key in server.place(claim)]
        keys += [] if self.admits(DETAILS) else server.details
        with server.reached() as client:
            if self._refused == 1:
                live = {key for board in self.wanted.live for key in server.place(board)}
                ours = tuple(f"{server.prefix}:{kind}:" for kind in OUR_KINDS)
                found = client.scan_iter(f"{server.prefix}:*", count=5000)
                keys += [key for key in found if key.startswith(ours) and key not in live]
            for some in chunked(keys, 1000):
                client.unlink(*some)

    def try_more(self) -> None:
        """Call when everything that is admitted is published."""
        now = self._monotonic()
        if self._refused and (self._is_trying or now >= self._changed_at + self._patience):
            self._refused -= 1
            self._changed_at, self._is_trying = now, True
        elif self.is_short and not self._refused and now >= self._changed_at + CALM_SECONDS:
            self.is_short, self._patience, self._is_trying = False, RETRY_SECONDS, False
            log.info("Redis has room again")

    def is_evicting(self) -> bool:
        """Whether Redis has evicted keys since this was last asked. Such a Redis never says that it is full."""
        before, self._evictions = self._evictions, self._figure("stats", "evicted_keys")
        return before is not None and self._evictions > before

    def _figure(self, section: str, name: str) -> int:
        with self.server.reached() as client:
            figures: Any = client.info(section)
        return figures.get(name, 0)

    @property
    def problems(self) -> list[Problem]:
        if not self.is_short:
            return []
        lost = [str(claim) for claim in self.refused if isinstance(claim, Board)]
        effect = f"{', '.join(lost)} and all boards that are not live" if lost else "boards that are not live"
        cause = f"Redis is out of memory, so {effect} come from MySQL, slowly"
        remedy = "raise its maxmemory, free what other programs keep there, or lower RANKDECK_BOARD_BUDGET"
        return [Problem("redis-full", f"{cause}: {remedy}")]
