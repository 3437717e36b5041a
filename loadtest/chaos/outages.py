"""The failures of managed servers: truncated logs, unresponsive connections and rejected writes."""

import os
import random
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Self
from urllib.parse import urlsplit

import psutil
import redis

from loadtest.chaos.traffic import PULSE, Traffic
from loadtest.endpoint import Endpoint
from loadtest.installation import Installation, eventually, free_port
from rankdeck.stack import programs

LOOPBACK = "127.0.0.1"
CATCH_UP_SECONDS = 120
REPORTING_SECONDS = 60
MOVING_SECONDS = 90


class Outages:
    """Injects outages through proxies in front of MySQL and Redis, so create it before the processes start."""

    def __init__(self, shop: Installation, traffic: Traffic, seed: int) -> None:
        self.shop, self.traffic, self.random = shop, traffic, random.Random(seed)
        self._closing = ExitStack()
        self._ledger = shop.stores.ledger  # not through the endpoint
        self._redis = self._closing.enter_context(redis.Redis.from_url(shop.stack.url("redis")))
        self._mysql_endpoint, self._redis_endpoint = self._add_proxy("mysql_url"), self._add_proxy("redis_url")
        self.all: dict[str, Callable[[], None]] = {
            "cut kafka's log short": self.truncate_log,
            "silence mysql's connections": self.silence_mysql,
            "make mysql read-only": self.make_mysql_read_only,
            "demote redis": self.demote_redis,
            "fill redis": self.fill_redis,
        }

    def _add_proxy(self, setting: str) -> Endpoint:
        url = self.shop.values[setting]
        port = urlsplit(url).port or 0
        endpoint = self._closing.enter_context(Endpoint(port))
        self.shop.configure(**{setting: url.replace(f":{port}/", f":{endpoint.port}/")})
        return endpoint

    def truncate_log(self) -> None:
        """Truncates Kafka's log, so that offsets are reused. Only counted messages are lost, so outcomes stay known."""
        shop, traffic = self.shop, self.traffic
        with traffic.paused():
            folders = shop.stack.folder("kafka").glob(f"{shop.topic}-[0-9]")
            segments = self.random.sample(sorted(max(f.glob("*.log")) for f in folders), self.random.randint(1, 2))
            sizes = {segment: segment.stat().st_size for segment in segments}
            for _ in range(self.random.choice([1, 20])):
                traffic.burst()
            traffic.flush()
            eventually(traffic.check_counters, CATCH_UP_SECONDS)
            broker = psutil.Process(shop.stack.pid("kafka"))
            broker.kill()
            broker.wait(CATCH_UP_SECONDS)
            for segment, size in sizes.items():
                os.truncate(segment, size)
            shop.stack.up(["kafka"])
            traffic.replace_producer()

    def silence_mysql(self) -> None:
        self._mysql_endpoint.silence()
        time.sleep(1)  # for what was already counted to show
        self._await_moving(self._redis, "MySQL's connections went silent")

    def make_mysql_read_only(self) -> None:
        self._set_in_mysql("super_read_only = ON")
        try:
            self._await_problem("mysql-read-only")
        finally:
            self._set_in_mysql("read_only = OFF")  # and with it, super_read_only

    def _set_in_mysql(self, assignment: str) -> None:
        eventually(partial(self._ledger.execute_sql, f"SET GLOBAL {assignment}"), CATCH_UP_SECONDS)

    def demote_redis(self) -> None:
        """Fails over to a replica and back. Each time, the former primary keeps its connections."""
        with self._spare_redis() as spare:
            for old, new in ((self._redis, spare), (spare, self._redis)):
                eventually(partial(_check_in_sync, new), CATCH_UP_SECONDS)
                new.replicaof("NO", "ONE")
                port = self._redis_endpoint.server_port = new.get_connection_kwargs()["port"]
                old.replicaof(LOOPBACK, str(port))
                self._await_moving(new, "Redis was demoted")

    @contextmanager
    def _spare_redis(self) -> Iterator[redis.Redis]:
        port, password = free_port(), self._redis.get_connection_kwargs()["password"]
        replication = {"masterauth": password, "repl-diskless-sync-delay": 0}
        for name, value in replication.items():
            self._redis.config_set(name, value)
        settings = replication | {"bind": LOOPBACK, "port": port, "requirepass": password, "save": ""}
        command = [str(programs.redis_server()), "--replicaof", LOOPBACK, str(self._redis_endpoint.server_port)]
        command += [part for name, value in settings.items() for part in (f"--{name}", str(value))]
        with subprocess.Popen(command, cwd=self.shop.folder, stdout=subprocess.DEVNULL) as server:
            try:
                with redis.Redis(LOOPBACK, port, password=password) as client:
                    yield client
            finally:
                server.kill()

    def fill_redis(self) -> None:
        """Leaves Redis no free memory at all, so that even the live boards stop updating."""
        self._redis.config_set("maxmemory", 1)
        try:
            self._await_problem("redis-full")
        finally:
            self._redis.config_set("maxmemory", 0)

    def _await_problem(self, code: str) -> None:
        def named() -> None:
            time.sleep(0.5)
            status = self.shop.status()
            assert code in status["problemCodes"], f"status lacks {code}, and says {status['problems']}"

        eventually(named, REPORTING_SECONDS)

    def _await_moving(self, server: redis.Redis, after: str) -> None:
        score: Callable[[], Any] = partial(server.zscore, f"{self.shop.name}:all:{self.shop.now:%Y%m%d}", PULSE)
        before = score() or 0

        def moved() -> None:
            assert (score() or 0) > before, f"the daily board stood still for {MOVING_SECONDS} s after {after}"

        eventually(moved, MOVING_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()


def _check_in_sync(replica: redis.Redis) -> None:
    try:
        figures: Any = replica.info("replication")
    except redis.ConnectionError:
        figures = {}
    assert figures.get("master_link_status") == "up", "the replica of Redis never caught up"
