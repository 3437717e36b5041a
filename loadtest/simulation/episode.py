"""One short life of an installation: storms of operations and faults, each followed by a check that it converges."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from types import SimpleNamespace
from unittest.mock import patch

from loadtest.simulation import convergence, shelves
from loadtest.simulation.environment import roles
from loadtest.simulation.environment.scheduler import Actor, Crashed, InvariantViolated, Process
from loadtest.simulation.environment.servers import Servers
from loadtest.simulation.environment.wiring import Call
from loadtest.simulation.environment.world import DAY, Choice, Trace, World
from loadtest.simulation.faults import FAULTS, LOST, SINGLE_FAULTS, Fault
from loadtest.simulation.operations import (
    OPERATIONS,
    Operation,
    back_up_mysql,
    change_the_catalogue,
    click_and_buy,
    days_pass,
    import_a_flood,
    send,
    send_tied_states,
    snapshot_redis,
    split_a_visit,
)
from loadtest.simulation.scene import Scene
from rankdeck.errors import log

STORMS = 3
CALLS_PER_STORM = 1500
# How often each role is scheduled. The rare ones mostly find nothing to do.
SCHEDULE_WEIGHTS = {
    "worker": 4,
    "publisher": 6,
    "scheduler": 2,
    "watermark": 0.7,
    "void": 2,
    "purge": 1,
    "recount-people": 1,
    "together": 0.5,
    "compaction": 2,
    "credit": 1.5,
    "operator": 5,
    "importer": 4,
}
STEP_SECONDS, WAITING_SECONDS = 0.15, 1.0  # at most. The second applies while a store or a role is down.
OPERATION_CHANCE, READ_CHANCE = 0.3, 0.3
PAUSE_CHANCES = (0.03, 0.12)
GIVE_WAY_CHANCE, GIVE_WAY_SECONDS = 0.3, 2  # for a writer that has made its plan, and is about to take the lock
RACE_STEPS = 10
PLANNING_ROLES = ("worker", "importer", "void")
FAULT_CHANCES = (0.002, 0.008, 0.025)  # before a call, and again after it. Long work finishes only in calmer storms.
CREDIT_FAULT_CHANCE = 0.008  # in every storm, since crediting has work only a few times in one
WRITE_FAULT_FACTOR = 4  # times as likely at a call that writes, or inside a transaction that does


class Episode(logging.Handler):
    """Runs one episode. It is also the gate that every call to a store passes, and a handler of the product's log."""

    def __init__(self, servers: Servers, seed: str, trace: Trace) -> None:
        super().__init__()
        self.world = World(seed, trace)
        self.servers, self.random = servers, self.world.random
        self._stormy = self._racing = False
        self._calls, self._pause_chance, self._faults = 0, 0.0, FAULTS
        self._fault_chances: dict[str, float] = {}

    def run(self) -> None:
        self.servers.reset()
        self.scene = Scene(self.world, self.servers, self)
        clock = SimpleNamespace(monotonic=lambda: self.world.elapsed, sleep=self._sleep)
        with ExitStack() as context:
            for name, stand_in in {
                "rankdeck.ledger.mysql.database.Connection": self.scene.wiring.connection,
                "workers.aggregator.aggregator.LeaderSession": roles.Session,
                "workers.importing.writing.recorder.time": clock,
                "workers.jobs.together._in_subprocess": roles.work_out_pairs,
                # Redis times the queue of shelves by its own clock, which is the real one.
                "rankdeck.boards.shelves.QUEUE_SECONDS": DAY,
                "rankdeck.boards.shelves.MAX_GRACE": 0,
                "rankdeck.ledger.abuse.suspects.MIN_EVENTS": self.scene.suspect_events,
            }.items():
                context.enter_context(patch(name, stand_in))
            context.callback(self.scene.close)
            log.addHandler(self)
            context.callback(log.removeHandler, self)
            self.scene.restart_crashed()
            opening = self.random.choice([0, 0, 1])  # a shop may have orders long before its first click
            for number in range(STORMS):
                self._operate(days_pass if number and self.world.chance(0.4) else change_the_catalogue)
                if number == opening:
                    self._operate(shelves.open_shelves)
                self._storm()
                convergence.converge(self.scene)
                convergence.check_pairs(self.scene)
                if number == opening:
                    convergence.check_amendments(self.scene)
                    self._operate(import_a_flood)
                    convergence.converge(self.scene)
                self._race()
                self._single_fault()
                convergence.converge(self.scene)

    def _skewed(self, weights: Mapping[Choice, float]) -> dict[Choice, float]:
        """Randomises weights per storm. Some interleavings occur only when one thing is common and another is rare."""
        return {key: weight * self.random.choice([0.1, 1, 1, 3]) for key, weight in weights.items()}

    def _storm(self) -> None:
        world, scene = self.world, self.scene
        operations, self._faults = self._skewed(OPERATIONS), self._skewed(FAULTS)
        self._fault_chances = self._skewed(dict.fromkeys(SCHEDULE_WEIGHTS, self.random.choice(FAULT_CHANCES)))
        self._fault_chances["credit"] = CREDIT_FAULT_CHANCE
        self._pause_chance = self.random.choice(PAUSE_CHANCES)
        self._stormy, self._calls = True, 0
        while self._calls < CALLS_PER_STORM:
            runnable = {actor: SCHEDULE_WEIGHTS[actor.role] * (1 + actor.in_step) for actor in scene.runnable()}
            world.elapsed += self.random.random() * (STEP_SECONDS if self._is_working(runnable) else WAITING_SECONDS)
            if world.chance(OPERATION_CHANCE / (1 + len(scene.requests) + len(scene.imports))):
                self._operate(world.pick(operations))
            if world.chance(READ_CHANCE):
                scene.readers.check_consistent(self.random.choice(scene.readers.live() + scene.readers.favourites))
            if runnable:
                scene.run_actor(world.pick(runnable))
        self._stormy = False
        scene.end_giving_way()

    def _race(self) -> None:
        """Has an import count a person while a worker, which has planned to count them too, waits for the lock."""
        scene, self._racing = self.scene, True
        self._operate(split_a_visit)
        for _ in range(RACE_STEPS):
            self.world.elapsed += STEP_SECONDS
            for actor in [actor for actor in scene.runnable() if actor.role == "worker"]:
                scene.run_actor(actor)
            if scene.giving_way():
                self.world.trace.reached["workers overtaken by an import"] += 1
                break
        self._racing = False
        scene.run_actor(self.world.processes["importer"].actors[0])
        scene.end_giving_way()

    def _single_fault(self) -> None:
        """Injects a single fault. In a storm, the next fault soon rebuilds the boards, which would hide a wrong one."""
        scene, fault = self.scene, self.random.choice(SINGLE_FAULTS)
        for operation in (back_up_mysql, snapshot_redis, send, send_tied_states, click_and_buy):
            self._operate(operation)
        convergence.converge(scene)
        self._inject(fault, self.world.mysql, Call("", ""), "alone")
        self._operate(send)

    def _operate(self, operation: Operation) -> None:
        self.world.note(f"{operation.__name__} {operation(self.scene) or ''}")
        self.world.trace.reached[operation.__name__] += 1

    def _inject(self, fault: Fault, process: Process, call: Call, when: str) -> object:
        if (outcome := fault(self.scene, process, call)) is not None:
            self.world.trace.faults[fault.__name__] += 1
            self.world.note(f"FAULT {fault.__name__} {when}: {outcome}")
        return outcome

    def _is_working(self, runnable: Iterable[Actor]) -> bool:
        roles = {actor.role for actor in runnable}
        return {"worker", "publisher"} <= roles and max(self.world.down_until.values()) <= self.world.elapsed

    def _sleep(self, seconds: float) -> None:
        actor = self.world.scheduler.running
        assert actor
        if actor.process.dead:
            raise Crashed
        actor.process.frozen_until = self.world.elapsed + seconds
        self.world.scheduler.pause()

    def passes(self, call: Call, done: bool) -> bool:
        world, actor, outcome = self.world, self.world.scheduler.running, None
        assert actor
        process, locking = actor.process, bool(call.connection and call.connection.transaction)
        if not done:
            self._calls += 1
            world.note(f"{call.store} {call.what}", notable=False)
        if self._stormy and world.chance(
            self._fault_chances[actor.role] * (WRITE_FAULT_FACTOR if call.writes or locking else 1)
        ):
            when = f"{'after' if done else 'before'} {call.store} {call.what}"
            outcome = self._inject(world.pick(self._faults), process, call, when)
        # Pausing while holding locks would block other actors for ever.
        may_pause = self._stormy and not locking and world.chance(self._pause_chance)
        is_planned = call.takes_lock and not done and actor.has_just_read and actor.role in PLANNING_ROLES
        if done:
            actor.has_just_read = call.what == "COMMIT" and not call.writes
        is_racing = self._racing and actor.role == "worker"
        if is_planned and (is_racing or (self._stormy and world.chance(GIVE_WAY_CHANCE))):
            actor.gives_way_until, may_pause = world.elapsed + GIVE_WAY_SECONDS, True
        if not process.dead and (may_pause or process.frozen_until > world.elapsed):
            world.scheduler.pause()
        return outcome != LOST and world.down_until[call.store] <= world.elapsed

    def committed(self, statements: list[str]) -> None:
        assert self.world.scheduler.running
        try:
            before = self.scene.model.serial
            self.scene.oracle.committed(self.world.scheduler.running, statements)
            if self.scene.model.serial != before:
                self.scene.end_giving_way()
        except Exception as failure:
            self.world.scheduler.fail(failure)

    def emit(self, record: logging.LogRecord) -> None:
        actor = self.world.scheduler.running
        if record.exc_info and actor and not actor.process.dead:
            failure = InvariantViolated(f"{actor} logs: {record.getMessage()}")
            failure.__cause__ = record.exc_info[1]
            self.world.scheduler.fail(failure)
