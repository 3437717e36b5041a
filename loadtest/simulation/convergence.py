"""The convergence check: faults and traffic stop, and the system must reach the right state by itself."""

import json
from collections.abc import Callable
from typing import NamedTuple

from msgspec import msgpack

from loadtest.simulation import shelves
from loadtest.simulation.checks import counts, pairs, results, suspects
from loadtest.simulation.checks.oracle import require
from loadtest.simulation.environment.roles import actor_for
from loadtest.simulation.environment.scheduler import InvariantViolated
from loadtest.simulation.operations import work_out_pairs
from loadtest.simulation.reference.model import COUNTERS, Job
from loadtest.simulation.reference.orders import parts_of
from loadtest.simulation.scene import Scene
from loadtest.simulation.traffic import USERS
from rankdeck.ledger.results import progress

TIMEOUT_SECONDS = 60
ROUND_SECONDS, STALLED_SECONDS = 0.05, 1
LETTERS = "SELECT letters, (SELECT COUNT(*) FROM dead_letter) FROM rankdeck_ledger"
# The reasons for which a job may fail when nothing is wrong with the product.
EXPECTED_ERRORS = (
    "cancelled by",
    "given up after",
    "there is no formula",
    "its events are gone",
    "was evicted or edited",
    "Redis lost the pairs",
)


class Work(NamedTuple):
    what: str
    roles: tuple[str, ...]
    helped_by: tuple[str, ...] = ()


def _finish(scene: Scene, work_left: Callable[[Scene], Work | None]) -> None:
    world = scene.world
    deadline, before = world.elapsed + TIMEOUT_SECONDS, None
    while left := work_left(scene):
        if world.elapsed > deadline:
            raise InvariantViolated(f"after {TIMEOUT_SECONDS} s of quiet, {left.what}")
        world.note(left.what, notable=False)
        # Most steps find nothing to do, so the other roles are scheduled only when those with the work make no
        # progress.
        stalled, before = left == before, left
        world.elapsed += STALLED_SECONDS if stalled else ROUND_SECONDS
        for actor in scene.runnable():
            if actor.in_step or actor.role in left.roles or (stalled and actor.role in left.helped_by):
                scene.run_actor(actor)


def converge(scene: Scene) -> None:
    world = scene.world
    world.note("quiet")
    world.down_until = dict.fromkeys(world.down_until, 0)
    for log in scene.cluster.logs.values():
        log.leaderless_until = 0
    for process in [world.mysql, *world.processes.values()]:
        process.frozen_until = process.skewed_until = 0
    _finish(scene, lambda scene: _ledger_work(scene) or _publishing_work(scene))
    (counters,), letters = scene.servers.query(f"SELECT {', '.join(COUNTERS)} FROM rankdeck_ledger", LETTERS)
    scene.oracle.compare_counters(counters)
    require(letters == ((len(scene.model.letters),) * 2,), f"{letters} are kept of {len(scene.model.letters)} letters")
    scene.oracle.compare_ids([sim_event.tag for sim_event in scene.traffic.named])
    excess = counts.difference(scene.own_stores.ledger, scene.model)
    require(not excess, f"the ledger's counts are off by {excess}")
    needed = scene.model.visits_of_kept()
    lost = needed - counts.remembered(scene.own_stores.ledger, sorted(needed))
    require(not lost, f"these visits have kept events, and are forgotten: {sorted(lost)}")
    _check_jobs(scene)
    _check_parents(scene)
    results.check(scene.oracle)
    suspects.check(scene.oracle, scene.suspect_events)
    _expire_leftovers(scene)
    world.trace.reached["convergence checks"] += 1
    for event in scene.model.kept.values():
        if event.parts != tuple(parts_of(event.sim_event)):
            world.trace.reached[f"{event.sim_event.kind}s seen reduced by their order"] += 1


def check_pairs(scene: Scene) -> None:
    """Has the pairs worked out again, and compares them. Call it after `converge`."""
    work_out_pairs(scene)
    _finish(scene, _ledger_work)
    pairs.check(scene.oracle, scene.own_stores.boards)


def check_amendments(scene: Scene) -> None:
    """Compares shelves' results after each change to one order. Call it after `converge`."""
    for change in shelves.amend_an_order(scene):
        scene.world.note(f"amend_an_order {change}")
        _finish(scene, _ledger_work)
        results.check(scene.oracle)


def _ledger_work(scene: Scene) -> Work | None:
    if scene.requests or scene.imports or any(actor.in_step for actor in scene.runnable()):
        return Work(f"{len(scene.requests) + len(scene.imports)} commands wait", ("operator", "importer"))
    read = scene.model.records
    if unread := [r.sim_event.tag for log in scene.cluster.logs.values() for r in log.records if r.serial not in read]:
        return Work(f"these records are not counted: {unread}", ("worker",))
    if jobs := scene.servers.query("SELECT id, kind FROM operator_job WHERE finished_at IS NULL ORDER BY id")[0]:
        return Work(f"these jobs have not ended: {jobs}", (actor_for(jobs[0][1]),), ("scheduler",))
    if progress.has_work(scene.own_stores.ledger):
        (waiting,) = scene.servers.query("SELECT COUNT(*) FROM result_change")
        return Work(f"shelves' results are behind by {waiting[0][0]} changes", ("credit",), ("scheduler",))
    return None


def _publishing_work(scene: Scene) -> Work | None:
    if difference := scene.readers.difference() or shelves.difference(scene):
        return Work(difference, ("publisher",), ("scheduler",))
    if staleness := scene.readers.staleness():
        return Work(staleness, ("publisher", "watermark"), ("scheduler", "worker"))
    return None


def _check_jobs(scene: Scene) -> None:
    model = scene.model
    query = f"SELECT id, kind, result, error FROM operator_job WHERE id > {scene.checked_jobs} ORDER BY id"
    for job_id, kind, result, error in scene.servers.query(query)[0]:
        scene.checked_jobs, job = job_id, model.jobs.get(job_id, Job(kind, {}))
        scene.world.trace.reached["jobs failed" if error else "jobs succeeded"] += 1
        left: object = None
        if error:
            require(
                any(expected in error for expected in EXPECTED_ERRORS), f"job {job_id} ({kind}) has failed: {error}"
            )
        elif kind == "void":
            required = (event for event in model.kept.values() if event.serial in job.required)
            # A forget that was cancelled has renamed events, but not the voids that waited.
            left = [
                event.sim_event.tag
                for event in required
                if job.params["where"].get("userId") in (None, *event.sim_event.senders)
            ]
        elif kind == "forget":
            left = job.params["userId"] in USERS and "it has not ended as it should"
        elif kind == "restore":
            left = [tag for void, tag in model.voided if void == job.params["jobId"] and void < job_id]
        elif kind == "replay-dead-letters":
            left = sorted(job.required & model.letters.keys())
        elif kind == "drift-check" and not scene.redis_was_damaged:  # its repairs would hide a wrong board
            left = json.loads(result)["samples"]
        require(not left, f"job {job_id} ({kind}) has succeeded, but: {left}")
    scene.redis_was_damaged = False


def _check_parents(scene: Scene) -> None:
    """Checks that events are counted under their current parents, unless the last recount was cancelled or failed."""
    model, query = scene.model, "SELECT error FROM operator_job WHERE kind = 'recount-people' ORDER BY id DESC LIMIT 1"
    if (last := scene.servers.query(query)[0]) and not last[0][0]:
        stale = [tag for tag, event in model.kept.items() if event.parents != model.parents_of(event.sim_event)]
        require(not stale, f"the people of {stale} are counted under other parents than they have")


def _expire_leftovers(scene: Scene) -> None:
    """Deletes the boards that no publisher maintains, as their TTL would. All that remain are then current."""
    redis = scene.servers.redis
    epoch = redis.hget(scene.own_stores.boards.publisher, "epoch")
    is_ahead = False  # a stamp keeps the time of its board's last change, by whatever clock that had
    for stamp in (key for key in scene.servers.redis_keys() if ":stamp:" in key):
        if epoch.encode() not in (packed := redis.execute_command("GET", stamp, NEVER_DECODE=True)):
            redis.unlink(stamp, stamp.replace(":stamp:", ":"))
        else:
            is_ahead |= float(msgpack.decode(packed).get("asOf") or 0) > scene.world.now
    scene.readers.earliest = len(scene.oracle.history) - 1
    scene.world.clock_was_ahead &= is_ahead
