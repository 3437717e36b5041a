"""Checks that the status reports a problem whenever the boards stop updating."""

import time
from contextlib import suppress

from console.client import Refused, Unreachable
from loadtest.chaos.traffic import Traffic
from loadtest.installation import Installation

UNEXPLAINED_SECONDS = 30  # status reports a stall after 20 s, and most failovers take less
NO_EXPLANATION = {"log-cut", "drift", "job-failed"}  # these can persist while the boards update


class Watcher:
    def __init__(self, shop: Installation, traffic: Traffic) -> None:
        self.shop, self.traffic = shop, traffic
        self.longest_unexplained = 0.0
        self.named: set[str] = set()
        self._score, self._accounted_at = 0.0, time.monotonic()

    def poll(self) -> None:
        asked_at = time.monotonic()
        if self.traffic.is_paused or self._has_moved() or self._is_explained():
            self._accounted_at = time.monotonic()
        self.longest_unexplained = max(self.longest_unexplained, asked_at - self._accounted_at)

    def _has_moved(self) -> bool:
        """Returns whether the leader's score has grown, as it should with every burst."""
        before = self._score
        with suppress(Refused, Unreachable):
            self._score = max([before, *(item["score"] for item in self.shop.api.get("/api/v1/rankings", size=1).data)])
        return self._score > before

    def _is_explained(self) -> bool:
        codes: set[str] = set()
        with suppress(Refused, Unreachable):
            codes = set(self.shop.status()["problemCodes"])
        self.named |= codes
        return bool(codes - NO_EXPLANATION)

    @property
    def faults(self) -> list[str]:
        if self.longest_unexplained <= UNEXPLAINED_SECONDS:
            return []
        return [f"the daily board stood still for {self.longest_unexplained:.0f} s while status named no cause"]
