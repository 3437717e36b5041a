"""A histogram of request latency, aggregated over this API's processes."""

import os
import time
from collections.abc import Callable, Iterator
from functools import cache

from flask import Flask, Response, request
from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, multiprocess

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5)
LABELS = ("method", "route", "status")
SECONDS = "rankdeck_request_seconds"
CACHE_HITS = "rankdeck_instant_requests"
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


def _series(labels: dict[str, str]) -> tuple[str | None, ...]:
    return tuple(map(labels.get, LABELS))


class Latency:
    def __init__(self) -> None:
        self._recorded, shared = CollectorRegistry(), SHARED_FOLDER in os.environ
        if shared:
            multiprocess.MultiProcessCollector(self._recorded)
        own = None if shared else self._recorded
        self._histogram = Histogram(
            SECONDS,
            "Time to answer a request.",
            LABELS,
            buckets=BUCKETS,
            registry=own,
        )
        self._cache_hits = Counter(CACHE_HITS, "Requests answered from memory.", LABELS, registry=own)
        self.observer = cache(self._observer)
        self.registry = CollectorRegistry()
        self.registry.register(self)

    def cache_hit_counter(self, method: str, route: str, status: int) -> Callable[[], None]:
        """Returns a function that counts a cache hit as taking no time, which is cheaper than observing it."""
        self.observer(method, route, status)  # so that the histogram has this series
        return self._cache_hits.labels(method, route, status).inc

    def collect(self) -> Iterator[Metric]:
        families = {family.name: family for family in self._recorded.collect()}
        counted = families.pop(CACHE_HITS).samples if CACHE_HITS in families else []
        hits = {_series(each.labels): each.value for each in counted if each.name.endswith("_total")}
        for family in families.values():
            family.samples = [
                each._replace(value=each.value + hits.get(_series(each.labels), 0))
                if each.name in (f"{SECONDS}_bucket", f"{SECONDS}_count")
                else each
                for each in family.samples
            ]
            yield family

    def _observer(self, method: str, route: str, status: int) -> Callable[[float], None]:
        return self._histogram.labels(method, route, status).observe

    def measure(self, app: Flask) -> None:
        @app.before_request
        def start() -> None:
            request.environ["rankdeck.started"] = time.monotonic()

        @app.after_request
        def finish(response: Response) -> Response:
            rule, method, environ = request.url_rule, request.method, request.environ
            observe = self.observer(
                method if method in METHODS else "other", rule.rule if rule else "other", response.status_code
            )
            observe(time.monotonic() - environ["rankdeck.started"])
            return response
