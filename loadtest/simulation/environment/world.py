"""What every part of one episode shares: randomness, time, the processes and the trace."""

from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import blake2b
from random import Random
from typing import TypeVar
from zoneinfo import ZoneInfo

from loadtest.simulation.environment.limits import small_limits
from loadtest.simulation.environment.scheduler import Process, Scheduler

Choice = TypeVar("Choice")

KEEP_DAYS, ORDER_DAYS = 3, 6
STATES_TOPIC = "states"  # whose messages are each an order's whole state
DAY = 86400
LAST_STEPS = 60
ZONES = ("Asia/Seoul", "Europe/Berlin", "Asia/Kolkata", "America/Sao_Paulo")
STARTS = ((2027, 3, 25), (2027, 10, 28), (2027, 12, 28), (2028, 2, 25))  # before a change of clocks, year or month


@dataclass
class Trace:
    echo: Callable[[str], None] | None = None
    faults: Counter[str] = field(default_factory=Counter)
    reached: Counter[str] = field(default_factory=Counter)  # operations and their outcomes
    last: deque[str] = field(default_factory=lambda: deque(maxlen=LAST_STEPS))
    digest: blake2b = field(default_factory=lambda: blake2b(digest_size=8))

    def begin_episode(self) -> None:
        self.last.clear()
        self.digest = blake2b(digest_size=8)

    def add(self, line: str, notable: bool) -> None:
        self.digest.update(line.encode())
        if notable:
            self.last.append(line)
        if self.echo:
            self.echo(line)


class World:
    def __init__(self, seed: str, trace: Trace) -> None:
        self.random, self.trace, self.scheduler = Random(seed), trace, Scheduler()
        self.zone = ZoneInfo(self.random.choice(ZONES))
        self.limits = small_limits(self.random)
        self.elapsed = 1000.0  # every host's monotonic clock
        self.epoch = datetime(*self.random.choice(STARTS), self.random.randrange(24), tzinfo=self.zone).timestamp()
        self.clock_was_ahead = False  # since the last convergence check
        self.mysql = Process("mysql")
        self.processes: dict[str, Process] = {}
        self.down_until = dict.fromkeys(["mysql", "redis", "kafka"], 0.0)

    @property
    def now(self) -> float:
        """The true time."""
        return self.epoch + self.elapsed

    @property
    def local(self) -> datetime:
        return datetime.fromtimestamp(int(self.now), self.zone)

    def clock_of(self, process: Process) -> float:
        return self.now + (process.skew if self.elapsed < process.skewed_until else 0)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, weights: Mapping[Choice, float]) -> Choice:
        return self.random.choices(list(weights), list(weights.values()))[0]

    def note(self, text: str, notable: bool = True) -> None:
        self.trace.add(f"{self.elapsed:8.2f} {self.scheduler.running or '-'}: {text}", notable)
