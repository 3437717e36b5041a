"""One short life of an installation: storms of operations and faults, each followed by a quiet point."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from types import SimpleNamespace
from unittest.mock import patch

from loadtest.simulation import quiet, roles
from loadtest.simulation.faults import FAULTS, LONE_FAULTS, LOST, Fault
from loadtest.simulation.operations import OPERATIONS, Operation, back_up_mysql, send, snapshot_redis
from loadtest.simulation.scene import Scene
from loadtest.simulation.servers import Servers
from loadtest.simulation.turns import Actor, Broken, Crashed, Process
from loadtest.simulation.wiring import Call
from loadtest.simulation.world import Choice, Trace, World
from rankdeck.errors import log

STORMS = 3
CALLS_PER_STORM = 1500
# How often each gets a turn. Most of what the rare ones do is to find nothing due.
TURNS = {
    "worker": 4,
    "publisher": 6,
    "duties": 2,
    "freshness": 0.7,
    "void": 2,
    "purge": 1,
    "recount-people": 1,
    "merging": 2,
    "operator": 5,
    "importer": 4,
}
TURN_SECONDS, WAITING_SECONDS = 0.15, 1.0  # at most. The second is while a store or a role is away.
OPERATION_CHANCE, READ_CHANCE = 0.3, 0.3
PAUSE_CHANCES = (0.03, 0.12)
FAULT_CHANCES = (0.002, 0.008, 0.025)  # before a call, and again after it. Long work ends only in the calmer storms.
WEIGHTY = 4  # times as likely at a call that writes, or inside a transaction that does


class Episode(logging.Handler):
    """Also the gate that every call to a store passes, and the reader of the product's log."""

    def __init__(self, servers: Servers, seed: str, trace: Trace) -> None:
        super().__init__()
        self.world = World(seed, trace)
        self.servers, self.random = servers, self.world.random
        self._stormy = False
        self._calls, self._pause_chance, self._faults = 0, 0.0, FAULTS
        self._aim: dict[str, float] = {}

    def run(self) -> None:
        self.servers.reset()
        self.scene = Scene(self.world, self.servers, self)
        clock = SimpleNamespace(monotonic=lambda: self.world.elapsed, sleep=self._sleep)
        with ExitStack() as context:
            for name, stand_in in {
                "rankdeck.ledger.mysql.database.Connection": self.scene.wiring.connection,
                "workers.aggregator.aggregator.LeaderSession": roles.Session,
                "workers.importing.writing.recorder.time": clock,
            }.items():
                context.enter_context(patch(name, stand_in))
            context.callback(self.scene.close)
            log.addHandler(self)
            context.callback(log.removeHandler, self)
            self.scene.restart_the_dead()
            for _ in range(STORMS):
                self._storm()
                quiet.settle(self.scene)
                self._lone_fault()
                quiet.settle(self.scene)

    def _skewed(self, weights: Mapping[Choice, float]) -> dict[Choice, float]:
        """Storms differ in kind: some orders of events come only where one thing is common and another is rare."""
        return {key: weight * self.random.choice([0.1, 1, 1, 3]) for key, weight in weights.items()}

    def _storm(self) -> None:
        world, scene = self.world, self.scene
        operations, self._faults = self._skewed(OPERATIONS), self._skewed(FAULTS)
        self._aim = self._skewed(dict.fromkeys(TURNS, self.random.choice(FAULT_CHANCES)))
        self._pause_chance = self.random.choice(PAUSE_CHANCES)
        self._stormy, self._calls = True, 0
        while self._calls < CALLS_PER_STORM:
            able = {actor: TURNS[actor.role] * (1 + actor.in_step) for actor in scene.able()}
            world.elapsed += self.random.random() * (TURN_SECONDS if self._is_working(able) else WAITING_SECONDS)
            if world.chance(OPERATION_CHANCE / (1 + len(scene.requests) + len(scene.imports))):
                self._operate(world.pick(operations))
            if world.chance(READ_CHANCE):
                scene.readers.check_whole(self.random.choice(scene.readers.live() + scene.readers.favourites))
            if able:
                scene.give_turn(world.pick(able))
        self._stormy = False

    def _lone_fault(self) -> None:
        """In a storm, the next fault soon has the boards built again, which would hide one that was left wrong."""
        scene, fault = self.scene, self.random.choice(LONE_FAULTS)
        for operation in (back_up_mysql, snapshot_redis, send, send):
            self._operate(operation)
        quiet.settle(scene)
        self._inflict(fault, self.world.mysql, Call("", ""), "alone")
        self._operate(send)

    def _operate(self, operation: Operation) -> None:
        self.world.note(f"{operation.__name__} {operation(self.scene) or ''}")
        self.world.trace.reached[operation.__name__] += 1

    def _inflict(self, fault: Fault, process: Process, call: Call, when: str) -> object:
        if (outcome := fault(self.scene, process, call)) is not None:
            self.world.trace.faults[fault.__name__] += 1
            self.world.note(f"FAULT {fault.__name__} {when}: {outcome}")
        return outcome

    def _is_working(self, able: Iterable[Actor]) -> bool:
        roles = {actor.role for actor in able}
        return {"worker", "publisher"} <= roles and max(self.world.down_until.values()) <= self.world.elapsed

    def _sleep(self, seconds: float) -> None:
        actor = self.world.turns.running
        assert actor
        if actor.process.dead:
            raise Crashed
        actor.process.frozen_until = self.world.elapsed + seconds
        self.world.turns.pause()

    def passes(self, call: Call, done: bool) -> bool:
        world, actor, outcome = self.world, self.world.turns.running, None
        assert actor
        process, locking = actor.process, bool(call.connection and call.connection.transaction)
        if not done:
            self._calls += 1
            world.note(f"{call.store} {call.what}", notable=False)
        if self._stormy and world.chance(self._aim[actor.role] * (WEIGHTY if call.writes or locking else 1)):
            when = f"{'after' if done else 'before'} {call.store} {call.what}"
            outcome = self._inflict(world.pick(self._faults), process, call, when)
        # Another actor would wait for good on the locks of one that paused.
        may_pause = self._stormy and not locking and world.chance(self._pause_chance)
        if not process.dead and (may_pause or process.frozen_until > world.elapsed):
            world.turns.pause()
        return outcome != LOST and world.down_until[call.store] <= world.elapsed

    def committed(self, statements: list[str]) -> None:
        assert self.world.turns.running
        try:
            self.scene.witness.committed(self.world.turns.running, statements)
        except Exception as failure:
            self.world.turns.fail(failure)

    def emit(self, record: logging.LogRecord) -> None:
        actor = self.world.turns.running
        if record.exc_info and actor and not actor.process.dead:
            failure = Broken(f"{actor} logs: {record.getMessage()}")
            failure.__cause__ = record.exc_info[1]
            self.world.turns.fail(failure)
