"""How long requests take, summed over this API's processes."""

import os
import time
from collections.abc import Callable
from functools import cache

from flask import Flask, Response, request
from prometheus_client import CollectorRegistry, Histogram, multiprocess

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5)
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


class Latency:
    def __init__(self) -> None:
        self.registry, shared = CollectorRegistry(), SHARED_FOLDER in os.environ
        if shared:
            multiprocess.MultiProcessCollector(self.registry)
        self._histogram = Histogram(
            "rankdeck_request_seconds",
            "Time to answer a request.",
            ["method", "route", "status"],
            buckets=BUCKETS,
            registry=None if shared else self.registry,
        )
        self.observer = cache(self._observer)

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
