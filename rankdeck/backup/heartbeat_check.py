"""Checks that no worker or aggregator is running, since they cache parts of the ledger in memory."""

import time
from typing import Any

from rankdeck.backup.tables import Tables
from rankdeck.errors import RankdeckError
from rankdeck.ledger.ops.heartbeats import ALIVE_SECONDS

HEARTBEAT_TABLES = {"process_report", "process_heartbeat"}
POLL_SECONDS = 0.2


def _recent_heartbeats(tables: Tables) -> list[dict[str, Any]]:
    query = "SELECT role, host, pid, seen_at FROM {} WHERE role IN %s AND seen_at > FROM_UNIXTIME(%s)"
    return [
        beat
        for table in HEARTBEAT_TABLES.intersection(tables.ledger_tables())
        for beat in tables.sql(query.format(table), ("worker", "aggregator"), time.time() - ALIVE_SECONDS)
    ]


def require_stopped(tables: Tables) -> None:
    """Raises if a process is alive. One that was just killed has a recent heartbeat, so this waits for a new one."""
    deadline = time.monotonic() + ALIVE_SECONDS
    first = latest = _recent_heartbeats(tables)
    while latest and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        latest = _recent_heartbeats(tables)
        if any(beat not in first for beat in latest):
            listed = ", ".join("{role} (pid {pid} on {host})".format(**beat) for beat in latest)
            raise RankdeckError(f"stop the workers and aggregators first; heard from just now: {listed}")
