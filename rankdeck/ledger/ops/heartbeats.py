"""Process heartbeats, and the lease that elects the leading aggregator."""

import os
import socket
from contextlib import suppress
from typing import Any

from rankdeck.errors import StoreDown
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import ProcessHeartbeat, PublisherLease

BEAT_SECONDS = 2
ALIVE_SECONDS = 10
LISTED_SECONDS = 600
LEASE_SECONDS = 8
MAX_LEASE_SECONDS = 20  # one that ends later was taken while MySQL's clock was ahead


class Heartbeat:
    def __init__(self, ledger: Ledger, role: str) -> None:
        self.ledger = ledger
        self.id = ledger.host.token(8)
        self._process = {"role": role, "host": socket.gethostname(), "pid": os.getpid(), "started_at": ledger.clock()}
        self._due = 0.0

    def beat(self, **details: Any) -> None:
        """Writes a heartbeat if one is due, so it is cheap to call often."""
        if self.ledger.host.monotonic() >= self._due:
            details["problems"] = [*self.ledger.problems, *details.get("problems", [])]
            row = {"id": self.id, "seen_at": self.ledger.clock(), "details": details, **self._process}
            self.ledger.defer(ProcessHeartbeat.replace(**row))
            self._due = self.ledger.host.monotonic() + BEAT_SECONDS * 0.9

    def leave(self) -> None:
        with suppress(StoreDown):
            ProcessHeartbeat.delete().where(ProcessHeartbeat.id == self.id).execute(self.ledger)


def processes(ledger: Ledger) -> list[ProcessHeartbeat]:
    """Returns the processes with a recent heartbeat, including those that have died since."""
    table = ProcessHeartbeat
    recent = table.select().where(table.seen_at > ledger.clock() - LISTED_SECONDS)
    return list(recent.order_by(table.role.desc(), table.seen_at.desc()).execute(ledger))


def is_alive(ledger: Ledger, process: ProcessHeartbeat) -> bool:
    return abs(ledger.clock() - process.seen_at) < ALIVE_SECONDS


def purge(ledger: Ledger) -> None:
    is_recent = ProcessHeartbeat.seen_at.between(ledger.clock() - LISTED_SECONDS, ledger.clock() + LISTED_SECONDS)
    ProcessHeartbeat.delete().where(~is_recent).execute(ledger)


def try_writing(ledger: Ledger) -> None:
    """Tries to write a heartbeat, to raise any MySQL error that blocks them. The row is too old to be listed."""
    row = {"id": "probe", "role": "probe", "host": "", "pid": 0, "started_at": ledger.clock(), "seen_at": 0}
    ProcessHeartbeat.replace(**row, details={}).execute(ledger)


class Lease:
    """The lease on publishing and running jobs. Its token is random, because a restored backup would reuse a number."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.token = ledger.host.token(16)

    def hold(self) -> bool:
        """Renews the lease, or acquires it if it has expired. Returns False if another aggregator holds it."""
        ledger = self.ledger
        with ledger.writing():
            ledger.defer(
                "UPDATE publisher_lease SET owner = %s, held_until = NOW(6) + INTERVAL %s SECOND"
                " WHERE owner = %s OR held_until NOT BETWEEN NOW(6) AND NOW(6) + INTERVAL %s SECOND",
                [self.token, LEASE_SECONDS, self.token, MAX_LEASE_SECONDS],
            )
            return is_leader(ledger, self.token)

    def release(self) -> None:
        with suppress(StoreDown):
            PublisherLease.update(held_until=0).where(PublisherLease.owner == self.token).execute(self.ledger)


def is_leader(ledger: Ledger, token: str) -> bool:
    return PublisherLease.select().where(PublisherLease.owner == token).exists(ledger)
