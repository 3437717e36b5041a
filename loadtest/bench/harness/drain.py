"""How fast a backlog in Kafka becomes exact boards.

Each consumer joins its group, is paused while the backlog is produced, and is timed from the moment it is resumed.
"""

import os
import signal
import subprocess
import time
from typing import Any

from loadtest.bench.harness.timing import moment_when
from loadtest.installation import Installation, eventually
from loadtest.recount import Act, recount
from loadtest.shop_setup import LIVE_PERIODS
from rankdeck.rules.scoring.boards import Board
from rankdeck.rules.scoring.periods import Span

POLL_SECONDS = 0.01
Boards = dict[str, list[tuple[str, float]]]


def _release_backlog(shop: Installation, consumers: list[subprocess.Popen], messages: list[bytes]) -> float:
    for consumer in consumers:
        os.kill(consumer.pid, signal.SIGSTOP)
    shop.send(messages)
    for consumer in consumers:
        os.kill(consumer.pid, signal.SIGCONT)
    return time.monotonic()


def drain_baseline(shop: Installation, style: str, messages: list[bytes]) -> float:
    """Returns a baseline consumer's rate, in messages per second."""
    consumer = shop.spawn(style, "loadtest.bench.baselines.consumer", style)

    def consumed() -> int:
        count: Any = shop.stores.boards.redis.get(f"{shop.name}:usual:progress")
        return int(count or 0)

    shop.send([Act("warm-up", "view", "1", shop.now).message()])
    moment_when(consumed, POLL_SECONDS)
    started = _release_backlog(shop, [consumer], messages)
    moment_when(lambda: consumed() > len(messages), POLL_SECONDS)
    return len(messages) / (time.monotonic() - started)


def expected_boards(shop: Installation, acts: list[Act]) -> Boards:
    now = shop.now
    return {
        period: recount(acts, period, now.date(), now.hour if period == "hourly" else None) for period in LIVE_PERIODS
    }


def start_rankdeck(shop: Installation, workers: int = 1) -> None:
    for role in ["aggregator", *["worker"] * workers]:
        shop.start(role)

    def ready() -> None:
        ledger = shop.stores.ledger
        shares = ledger.execute_sql("SELECT details->>'$.partitions' FROM process_report WHERE role = 'worker'")
        assert (counts := [int(share) for (share,) in shares]) and len(counts) == workers and all(counts)
        assert sum(counts) == len(shop.stores.kafka.extents(shop.settings.all_topics))
        assert ledger.execute_sql("SELECT MIN(state = 'succeeded') FROM operator_job").fetchone()[0]

    eventually(ready, 600)


def drain_rankdeck(shop: Installation, messages: list[bytes], expected: Boards | None = None) -> float:
    """Returns messages per second until the live boards have them all, and checks the boards against `expected`."""
    ledger, server, now = shop.stores.ledger, shop.stores.boards, shop.now
    keys = {period: server.place(Board(Span.containing(period, now.date(), now.hour))).key for period in LIVE_PERIODS}

    def counted() -> int:
        return ledger.execute_sql("SELECT applied + duplicate FROM rankdeck_ledger").fetchone()[0]

    def published() -> int:
        position: Any = server.redis.hget(server.publisher, "position")
        return int(position or 0)

    total = counted() + len(messages)
    started = _release_backlog(shop, shop.running("worker"), messages)
    moment_when(lambda: counted() == total, POLL_SECONDS)
    position = ledger.head().position
    moment_when(lambda: published() >= position, POLL_SECONDS)
    rate = len(messages) / (time.monotonic() - started)

    if expected:  # read with the publisher paused, so that it can't catch up while they are compared
        (aggregator,) = shop.running("aggregator")
        os.kill(aggregator.pid, signal.SIGSTOP)
        for period, key in keys.items():
            assert server.redis.zrevrange(key, 0, -1, withscores=True) == expected[period], f"{period} is not exact"
        os.kill(aggregator.pid, signal.SIGCONT)
    return rate
