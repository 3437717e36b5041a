"""A quiet point: the faults and the traffic stop, and everything must come right by itself."""

import json
from typing import NamedTuple

from msgspec import msgpack

from loadtest.simulation import shelves, visits
from loadtest.simulation.model import COUNTERS, Job
from loadtest.simulation.orders import parts_of
from loadtest.simulation.roles import actor_for
from loadtest.simulation.scene import Scene
from loadtest.simulation.traffic import USERS
from loadtest.simulation.turns import Broken
from loadtest.simulation.witness import require

PATIENCE_SECONDS = 60
ROUND_SECONDS, STALLED_SECONDS = 0.05, 1
LETTERS = "SELECT letters, (SELECT COUNT(*) FROM dead_letter) FROM rankdeck_ledger"
# Why a job may fail when nothing is wrong with the product.
EXCUSES = ("cancelled by", "given up after", "there is no formula", "its events are gone", "was evicted or edited")


class Work(NamedTuple):
    what: str
    roles: tuple[str, ...]
    helped_by: tuple[str, ...] = ()


def settle(scene: Scene) -> None:
    world = scene.world
    world.note("quiet")
    world.down_until = dict.fromkeys(world.down_until, 0)
    for log in scene.cluster.logs.values():
        log.leaderless_until = 0
    for process in [world.mysql, *world.processes.values()]:
        process.frozen_until = process.skewed_until = 0
    deadline, before = world.elapsed + PATIENCE_SECONDS, None
    while left := _work_left(scene):
        if world.elapsed > deadline:
            raise Broken(f"after {PATIENCE_SECONDS} s of quiet, {left.what}")
        world.note(left.what, notable=False)
        # Most steps find nothing to do, so the others get turns only when those that have the work get no further.
        stalled, before = left == before, left
        world.elapsed += STALLED_SECONDS if stalled else ROUND_SECONDS
        for actor in scene.able():
            if actor.in_step or actor.role in left.roles or (stalled and actor.role in left.helped_by):
                scene.give_turn(actor)
    (counters,), letters = scene.servers.query(f"SELECT {', '.join(COUNTERS)} FROM rankdeck_ledger", LETTERS)
    scene.witness.compare_counters(counters)
    require(letters == ((len(scene.model.letters),) * 2,), f"{letters} are kept of {len(scene.model.letters)} letters")
    scene.witness.compare_ids([deed.tag for deed in scene.traffic.named])
    excess = visits.difference(scene.own_stores.ledger, scene.model)
    require(not excess, f"the ledger's counts are off by {excess}")
    needed = scene.model.visits_of_kept()
    lost = needed - visits.remembered(scene.own_stores.ledger, sorted(needed))
    require(not lost, f"these visits have kept events, and are forgotten: {sorted(lost)}")
    _check_jobs(scene)
    _check_parents(scene)
    _expire_leftovers(scene)
    world.trace.reached["quiet points"] += 1
    for event in scene.model.kept.values():
        if event.parts != tuple(parts_of(event.deed)):
            world.trace.reached[f"{event.deed.kind}s seen lessened by their order"] += 1


def _work_left(scene: Scene) -> Work | None:
    if scene.requests or scene.imports or any(actor.in_step for actor in scene.able()):
        return Work(f"{len(scene.requests) + len(scene.imports)} commands wait", ("operator", "importer"))
    read = scene.model.records
    if unread := [r.deed.tag for log in scene.cluster.logs.values() for r in log.records if r.serial not in read]:
        return Work(f"these records are not counted: {unread}", ("worker",))
    if jobs := scene.servers.query("SELECT id, kind FROM operator_job WHERE finished_at IS NULL ORDER BY id")[0]:
        return Work(f"these jobs have not ended: {jobs}", (actor_for(jobs[0][1]),), ("duties",))
    if difference := scene.readers.difference() or shelves.difference(scene):
        return Work(difference, ("publisher",), ("duties",))
    if staleness := scene.readers.staleness():
        return Work(staleness, ("publisher", "freshness"), ("duties", "worker"))
    return None


def _check_jobs(scene: Scene) -> None:
    model = scene.model
    query = f"SELECT id, kind, result, error FROM operator_job WHERE id > {scene.checked_jobs} ORDER BY id"
    for job_id, kind, result, error in scene.servers.query(query)[0]:
        scene.checked_jobs, job = job_id, model.jobs.get(job_id, Job(kind, {}))
        scene.world.trace.reached["jobs failed" if error else "jobs succeeded"] += 1
        left: object = None
        if error:
            require(any(excuse in error for excuse in EXCUSES), f"job {job_id} ({kind}) has failed: {error}")
        elif kind == "void":
            owed = (event for event in model.kept.values() if event.serial in job.owed)
            # A forget that was cancelled has renamed events, but not the voids that waited.
            left = [event.deed.tag for event in owed if job.params["where"].get("userId") in (None, event.deed.user)]
        elif kind == "forget":
            left = job.params["userId"] in USERS and "it has not ended as it should"
        elif kind == "restore":
            left = [tag for void, tag in model.voided if void == job.params["jobId"] and void < job_id]
        elif kind == "replay-dead-letters":
            left = sorted(job.owed & model.letters.keys())
        elif kind == "drift-check" and not scene.redis_was_harmed:  # its repairs would hide a wrong board
            left = json.loads(result)["samples"]
        require(not left, f"job {job_id} ({kind}) has succeeded, but: {left}")
    scene.redis_was_harmed = False


def _check_parents(scene: Scene) -> None:
    """Unless the last recount was cancelled or given up."""
    model, query = scene.model, "SELECT error FROM operator_job WHERE kind = 'recount-people' ORDER BY id DESC LIMIT 1"
    if (last := scene.servers.query(query)[0]) and not last[0][0]:
        stale = [tag for tag, event in model.kept.items() if event.parents != model.parents_of(event.deed)]
        require(not stale, f"the people of {stale} are counted under other parents than they have")


def _expire_leftovers(scene: Scene) -> None:
    """Boards that no publisher follows any more go, as they would in time. So all that stay are current."""
    redis = scene.servers.redis
    epoch = redis.hget(scene.own_stores.boards.publisher, "epoch")
    is_ahead = False  # a stamp keeps the time of its board's last change, by whatever clock that had
    for stamp in (key for key in scene.servers.redis_keys() if ":stamp:" in key):
        if epoch.encode() not in (packed := redis.execute_command("GET", stamp, NEVER_DECODE=True)):
            redis.unlink(stamp, stamp.replace(":stamp:", ":"))
        else:
            is_ahead |= float(msgpack.decode(packed).get("asOf") or 0) > scene.world.now
    scene.readers.earliest = len(scene.witness.history) - 1
    scene.world.clock_was_ahead &= is_ahead
