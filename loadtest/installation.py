"""A throwaway Rankdeck on a local stack, with its own database, Redis keys, topics and port."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self, TypeVar

from confluent_kafka import Producer

from console.client import Client, Refused, Unreachable
from rankdeck.errors import StoreDown
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import FormulaVersion
from rankdeck.rules.scoring.presets import ACTIVITY
from rankdeck.runtime.host import THIS_HOST, Clock
from rankdeck.settings import PREFIX, Settings
from rankdeck.stack import Stack
from rankdeck.stores import Stores

ROLES = ("worker", "aggregator", "api")
CHECKOUT = Path(__file__).parent.parent
Value = TypeVar("Value")


def eventually(check: Callable[[], Value], seconds: float = 30) -> Value:
    """Retries a check until its assertions pass and the API answers it."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(AssertionError, Unreachable, Refused, StoreDown):
            return check()
        time.sleep(0.05)
    return check()


def noon_zone(clock: Clock = time.time) -> str:
    """Returns a time zone in which it is now about noon."""
    return f"Etc/GMT{datetime.fromtimestamp(clock(), UTC).hour - 12:+d}"


def start_with_activity(ledger: Ledger) -> None:
    """Sets a new ledger's first formula to the one that recounts assume, without recording a change."""
    FormulaVersion.update(weights=ACTIVITY).where(FormulaVersion.changed_by == "migrate").execute(ledger)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Installation:
    """Settings are given as in the environment, in lower case and without the prefix. An empty one is unset.

    Unless `as_installed`, it has a zone, its scores are public, and its default formula is the preset `activity`.
    """

    host = THIS_HOST

    def __init__(
        self, stack: Stack, folder: Path, clock: Clock = time.time, as_installed: bool = False, **settings: str
    ) -> None:
        self.stack, self.folder, self.clock, self.as_installed = stack, folder, clock, as_installed
        self.name = f"scratch_{secrets.token_hex(5)}"
        self.processes: list[subprocess.Popen] = []
        self.values = {
            "home": str(stack.home),
            "mysql_url": f"{stack.url('mysql').rpartition('/')[0]}/{self.name}",
            "redis_url": stack.url("redis"),
            "kafka_servers": stack.url("kafka"),
            "topics": f"{self.name}-shop",
            "group": self.name,
            "redis_prefix": self.name,
            **({} if as_installed else {"timezone": noon_zone(clock), "public_scores": "true"}),
            "bind": f"127.0.0.1:{free_port()}",
            **{f"{role}_token": f"{role}-{secrets.token_hex(8)}" for role in ("operator", "viewer", "ingest")},
        }
        self.configure(**settings)
        self._as_created = dict(self.values)
        self.api = self.client("operator")
        self._producer: Producer | None = None

    def configure(self, **settings: str) -> None:
        """Changes settings, for whatever is started from now on."""
        self.values = {name: value for name, value in (self.values | settings).items() if value != ""}
        values: dict[str, Any] = {"_env_file": None, "_env_prefix": "NOT_THE_DEVELOPERS_", **self.values}
        self.settings = Settings(**values)
        self.stores = Stores(self.settings, self.clock, self.host)
        self.topic = self.settings.topics[0]

    def prepare(self, topics: bool = True) -> Self:
        if self.stores.migrate_ledger() and not self.as_installed:
            start_with_activity(self.stores.ledger)
        if topics:
            self.stores.kafka.create_topics(self.settings.all_topics)
        return self

    @property
    def env(self) -> dict[str, str]:
        outside = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
        return outside | {PREFIX + name.upper(): value for name, value in self.values.items()}

    @property
    def now(self) -> datetime:
        return datetime.fromtimestamp(int(self.clock()), self.stores.ledger.zone)

    def client(self, role: str) -> Client:
        return Client(self.settings.client_url, self.values[f"{role}_token"])

    def run(self, *arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
        """Runs a `rankdeck` command to its end."""
        command = [sys.executable, "-m", "rankdeck", *map(str, arguments)]
        options = {"capture_output": True, "text": True, "timeout": 120} | options
        return subprocess.run(command, env=self.env, cwd=self.folder, **options)

    def spawn(self, name: str, module: str, *arguments: str) -> subprocess.Popen:
        """Runs a module under this installation's settings, logging to `name`.log."""
        command, env = [sys.executable, "-m", module, *arguments], self.env | {"PYTHONPATH": str(CHECKOUT)}
        with (self.folder / f"{name}.log").open("a") as log:
            process = subprocess.Popen(command, env=env, cwd=self.folder, stdout=log, stderr=log, process_group=0)
        self.processes.append(process)
        return process

    def start(self, role: str) -> subprocess.Popen:
        process = self.spawn(role, "rankdeck", role)
        if role == "api":
            eventually(lambda: self.api.get("/healthz"))
        return process

    def running(self, role: str) -> list[subprocess.Popen]:
        return [process for process in self.processes if process.args[-1] == role]  # type: ignore[index]

    def end(self, process: subprocess.Popen, how: signal.Signals = signal.SIGKILL) -> int:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, how)
        self.processes.remove(process)
        return process.wait()

    def send(self, messages: Iterable[bytes | None], topic: str | None = None, flush: bool = True) -> None:
        """Produces the messages, spread over the topic's partitions."""
        if self._producer is None:
            config = {"enable.idempotence": True, "sticky.partitioning.linger.ms": 0, "message.max.bytes": 2 << 20}
            self._producer = self.stores.kafka.client(Producer, config | {"queue.buffering.max.messages": 0})
        for message in messages:
            self._producer.produce(topic or self.topic, message)
        if flush and self._producer.flush(120):
            raise StoreDown("Kafka did not take the messages")

    def board(self, **query: object) -> list[tuple[str, float]]:
        """Returns every page of a board."""
        entries: list[tuple[str, float]] = []
        while page := self.api.get("/api/v1/rankings", page=len(entries) // 100 + 1, size=100, **query).data:
            entries += [(item["productId"], item["score"]) for item in page]
            if len(page) < 100:
                break
        return entries

    def status(self) -> dict[str, Any]:
        return self.api.get("/admin/v1/status").data

    def submit(self, kind: str, **params: object) -> int:
        return self.api.call("POST", "/admin/v1/jobs", {"kind": kind, **params}).data["id"]

    def await_job(self, job_id: int, seconds: float = 60) -> dict[str, Any]:
        def finished() -> dict[str, Any]:
            job = self.api.get(f"/admin/v1/jobs/{job_id}").data
            assert job["finishedAt"], job
            return job

        return eventually(finished, seconds)

    def job(self, kind: str, **params: object) -> dict[str, Any]:
        """Runs a job that must succeed, and returns it."""
        job = self.await_job(self.submit(kind, **params))
        assert job["state"] == "succeeded", job
        return job

    def empty_redis(self) -> None:
        with self.stores.boards.connection() as client:
            client.eval(
                "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('UNLINK', key) end",
                1,
                self.stores.boards.publisher,
                f"{self.name}:*",
            )

    def close(self) -> None:
        for process in list(self.processes):
            self.end(process)
        self.api.close()
        if self._producer is not None:
            self._producer.purge()
        self.values = {}
        self.configure(**self._as_created)
        with suppress(StoreDown):
            self.empty_redis()
            self.stores.ledger.execute_sql(f"DROP DATABASE {self.name}")
            self.stores.ledger.disconnect()
            for deletion in self.stores.kafka.admin.delete_topics(self.settings.all_topics).values():
                deletion.exception()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
