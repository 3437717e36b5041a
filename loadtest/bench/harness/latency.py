"""Measures the latency from producing an event to seeing it through the API."""

import secrets
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from loadtest.installation import Installation, eventually
from loadtest.recount import Act
from loadtest.shop_setup import running_in_background

LEADER = "1"
PROBE_CENTS, PROBE_POINTS = 10**13, 7 * 10**6
PERIODS = ("daily", "weekly", "monthly")  # the hourly board would reset during a long run


def _leading_score(shop: Installation, period: str) -> float:
    return shop.api.get("/api/v1/rankings", period=period, size=1).data[0]["score"]


@contextmanager
def delays(
    shop: Installation, seconds_apart: float = 0.1, leading_scores: Sequence[Callable[[], float]] = ()
) -> Iterator[list[float]]:
    """Sends probes during the block. Afterwards, the list has each probe's latency to all three boards.

    A probe is a sale so large that the leader's score counts the probes, whatever else it gets meanwhile.
    `leading_scores` are other places to read that score from.
    """
    sent_at: list[float] = []
    seen: list[float] = []
    scores = leading_scores or [partial(_leading_score, shop, period) for period in PERIODS]
    already = {score: int(score() // PROBE_POINTS) for score in scores}

    def probe() -> None:
        sent_at.append(time.monotonic())
        shop.send([Act(secrets.token_hex(8), "order", LEADER, shop.now, 1, PROBE_CENTS).message()], flush=False)

    def watch() -> None:
        shown = min(int(score() // PROBE_POINTS) - already[score] for score in scores)
        seen.extend(time.monotonic() - at for at in sent_at[len(seen) : shown])

    def all_seen() -> None:
        assert len(seen) == len(sent_at)

    seconds: list[float] = []
    with running_in_background(watch, seconds_apart / 5):
        probe()  # not timed: a worker that has only just started is still joining its group
        eventually(all_seen)
        with running_in_background(probe, seconds_apart):
            yield seconds
        eventually(all_seen)
    seconds += seen[1:]


def percentiles(seconds: list[float]) -> str:
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    return f"p50 {cuts[49]:.2f} s, p95 {cuts[94]:.2f} s, p99 {cuts[98]:.2f} s of {len(seconds)} probes"
