"""Peak memory of the processes under test."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from loadtest.installation import Installation
from loadtest.shop_setup import running_in_background


@contextmanager
def peak_megabytes(shop: Installation) -> Iterator[dict[str, float]]:
    """Yields each role's peak resident memory for one process, sampled ten times a second."""
    peaks: dict[str, float] = defaultdict(float)

    def sample() -> None:
        for role in ("worker", "aggregator"):
            for process in shop.running(role):
                peaks[role] = max(peaks[role], psutil.Process(process.pid).memory_info().rss / 1e6)

    with running_in_background(sample, 0.1):
        yield peaks


def redis_megabytes(shop: Installation) -> float:
    redis = shop.stores.boards.redis
    return sum(redis.memory_usage(key, samples=1000) or 0 for key in redis.scan_iter(f"{shop.name}:*")) / 1e6
