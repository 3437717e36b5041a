"""What producers, operators, readers and the calendar do. To add an operation, write a function under `@operation`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any

import msgspec

from loadtest.simulation.checks.boards import board_of
from loadtest.simulation.checks.oracle import require
from loadtest.simulation.environment.world import DAY, KEEP_DAYS, ORDER_DAYS
from loadtest.simulation.reference.model import Job, Model
from loadtest.simulation.reference.sim_events import SimEvent
from loadtest.simulation.scene import Scene
from loadtest.simulation.traffic import BRANDS, CATEGORIES, PRODUCTS, USERS
from rankdeck.errors import RankdeckError
from rankdeck.ledger.abuse import blocks
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.counts import folding
from rankdeck.ledger.merchandising import formulas
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.ops import jobs
from rankdeck.rules.events import Rejected
from rankdeck.rules.reading import EventReader, parse_message
from rankdeck.rules.scoring.weights import Weights
from rankdeck.stores import Stores
from workers.importing.reading.events import Batch
from workers.importing.rows.keys import RowKeys
from workers.importing.writing.recorder import Recorder

Operation = Callable[[Scene], object]  # returns a description for the trace
OPERATIONS: dict[Operation, float] = {}
OPERATOR = "operator"
FORMULAS: list[dict[str, float]] = [
    {"view": 1, "like": 2.5, "cart": 0.3, "carryOver": 0.5},
    {"view": 0.000001, "order": 3, "unit": 0.25, "logAmount": 1.5},
    {"view": 0.1, "amount": 0.7, "amountUnit": 7, "carryOver": 0.333333},
    {"visitor": 0.1, "liker": 0.2, "carter": 0.3, "buyer": 0.7, "carryOver": 0.9},
    {"visitor": 1, "buyer": 100, "view": 0.001},
]


def operation(weight: float) -> Callable[[Operation], Operation]:
    def register(function: Operation) -> Operation:
        OPERATIONS[function] = weight
        return function

    return register


def request(scene: Scene, action: Callable[[Ledger], object], effect: Callable[[Model], object]) -> None:
    """Queues an operator's action of one transaction. If that commits, `effect` is applied to the model."""

    def command(stores: Stores) -> None:
        scene.oracle.intent = effect
        action(stores.ledger)

    scene.requests.append(command)


def submit(
    scene: Scene, kind: str, required: Callable[[Model], Any] = lambda _: (), /, **params: Any
) -> dict[str, Any]:
    def effect(model: Model) -> None:
        (((job_id,),),) = scene.servers.query("SELECT MAX(id) FROM operator_job")
        model.jobs[job_id] = Job(kind, params, frozenset(required(model)), max(model.letters, default=0))
        scene.world.note(f"job {job_id} is {kind}")

    request(scene, lambda ledger: jobs.submit(ledger, kind, params, OPERATOR), effect)
    return params


def _send(scene: Scene, sim_events: list[SimEvent]) -> str:
    for sim_event in sim_events:
        scene.cluster.send(sim_event)
    return " ".join(sim_event.tag for sim_event in sim_events)


@operation(36)
def send(scene: Scene) -> object:
    return _send(scene, [scene.traffic.message() for _ in range(scene.random.choice([1, 2, 5, 15]))])


@operation(5)
def click_and_buy(scene: Scene) -> object:
    return _send(scene, scene.traffic.journey())


@operation(2)
def send_tied_states(scene: Scene) -> object:
    return _send(scene, scene.traffic.tied_states())


@operation(1.5)
def flood_a_product(scene: Scene) -> object:
    events = scene.suspect_events + scene.random.choice([-1, 0, 8])
    return _send(scene, scene.traffic.visit(scene.random.choice(USERS), events))


def import_a_flood(scene: Scene) -> object:
    """Makes a new visitor a suspect in one commit, so that no later one can make up for a lost signal."""
    return _import(scene, scene.traffic.visit(f"guest{len(scene.traffic.made)}", scene.suspect_events + 8), 50)


@operation(3)
def split_a_visit(scene: Scene) -> object:
    """Gives a new visitor's events to the workers and to the importer at once."""
    user = f"guest{len(scene.traffic.made)}"
    *streamed, imported = scene.traffic.visit(user, 4 * scene.world.limits.min_events_to_plan)
    return _send(scene, streamed), _import(scene, [imported])


@operation(3)
def send_voided_again(scene: Scene) -> object:
    tags = {tag for _, tag in scene.model.voided}
    return _send(scene, [each for each in scene.traffic.named if each.tag in tags and scene.world.chance(0.3)])


def _batches(scene: Scene, rows: list[SimEvent], size: int) -> Iterator[Batch]:
    reader, keys = EventReader(scene.world.zone), RowKeys()
    for first in range(0, len(rows), size):
        batch = Batch()
        for row in rows[first : first + size]:
            try:
                event = reader.read(parse_message(row.message()), scene.world.now)
            except Rejected:
                batch.rejected += 1
                continue
            if event is None:
                batch.ignored += 1
            else:
                event.key = event.key or keys.next(event)
                batch.events.append(event)
        yield batch


@operation(4)
def import_a_file(scene: Scene) -> object:
    return _import(scene, scene.traffic.file())


def _import(scene: Scene, rows: list[SimEvent], batch_size: int | None = None) -> str:
    batches = list(_batches(scene, rows, batch_size or scene.random.choice([4, 12, 50])))

    def command(stores: Stores) -> None:
        scene.oracle.file, restores = rows, scene.world.trace.faults["mysql_restored"]
        with suppress(RankdeckError):  # the command would exit with the error
            recorder = Recorder(stores.ledger, ["events.json"])
            recorder.add_all(batches)
            recorder.finish([])
            done = scene.model.rows_imported.get(recorder.import_id, 0)
            undone = restores != scene.world.trace.faults["mysql_restored"]
            require(done == len(rows) or undone, f"an import of {len(rows)} rows ends well after {done}")

    scene.imports.append(command)
    return " ".join(row.tag for row in rows)


@operation(6)
def void(scene: Scene) -> object:
    random, now = scene.random, scene.world.local
    filters: dict[str, Any] = {
        "userId": random.choice(
            sorted({event.sim_event.user or USERS[0] for event in scene.model.kept.values()}) or USERS
        ),
        "anonymous": True,
        "orderId": random.choice([sim_event.order for sim_event in scene.traffic.orders[-20:]] or ["none"]),
        "eventId": random.choice([sim_event.tag for sim_event in scene.traffic.orders[-20:]] or ["none"]),
        "productId": random.choice(PRODUCTS),
        "topic": random.choice(scene.settings.all_topics),
        "importId": random.choice([*scene.model.rows_imported, 1]),
        "from": datetime.fromtimestamp(now.timestamp() - random.choice([5, 3600]), now.tzinfo),
        "to": datetime.fromtimestamp(now.timestamp() - random.choice([5, DAY]), now.tzinfo),
    }
    where = dict(random.sample(list(filters.items()), random.choice([1, 1, 2])))
    return void_where(scene, where, dry=scene.world.chance(0.1))


def void_where(scene: Scene, where: dict[str, Any], dry: bool = False) -> object:
    def required(model: Model) -> list[int]:
        return [event.serial for event in model.kept.values() if event.matches(where, model) and not dry]

    submit(scene, "void", required, where=where, dryRun=dry)
    return {name: str(value) for name, value in where.items()}


@operation(3)
def restore(scene: Scene) -> object:
    voids = [job_id for job_id, job in scene.model.jobs.items() if job.kind == "void"]
    return voids and submit(scene, "restore", jobId=scene.random.choice(voids[-3:]))


@operation(2)
def block_or_unblock(scene: Scene) -> object:
    if blocked := sorted(scene.model.blocked)[: scene.random.randint(0, 2)]:
        user = blocked[-1]
        request(scene, lambda ledger: blocks.unblock(ledger, user, OPERATOR), lambda model: model.blocked.discard(user))
        return f"unblocks {user}"
    user = scene.random.choice(USERS)
    request(scene, lambda ledger: blocks.block(ledger, user, OPERATOR), lambda model: model.blocked.add(user))
    return f"blocks {user}"


@operation(2)
def forget(scene: Scene) -> object:
    return forget_user(scene, scene.random.choice(USERS))


def forget_user(scene: Scene, user: str | None) -> object:
    def required(model: Model) -> list[int]:
        return [event.serial for event in model.kept.values()]

    return submit(scene, "forget", required, userId=user)


@operation(1.5)
def cancel_a_job(scene: Scene) -> object:
    (unfinished,) = scene.servers.query("SELECT id FROM operator_job WHERE finished_at IS NULL ORDER BY id")
    for (job_id,) in scene.random.sample(unfinished, min(len(unfinished), 1)):
        request(scene, lambda ledger: jobs.cancel(ledger, job_id, OPERATOR), lambda _: None)  # noqa: B023
        return job_id
    return None


@operation(2)
def replay_dead_letters(scene: Scene) -> object:
    def required(model: Model) -> list[int]:
        surely = scene.world.now - 3600  # safe even on a clock that is behind
        return [key for key, letter in model.letters.items() if not letter.sim_event.is_rejected(surely)]

    return submit(scene, "replay-dead-letters", required)


@operation(2)
def purge(scene: Scene) -> object:
    return submit(scene, "purge")


@operation(1)
def fold(scene: Scene) -> None:
    request(scene, folding.fold_all, lambda _: None)


@operation(1)
def rebuild(scene: Scene) -> object:
    period, day, hour, formula, category, brand, country, _ = board_query = scene.readers.new_favourite()
    span = board_of(board_query).span
    when = {"from": span.first, "to": span.last} if span.length else {"period": period, "date": day, "hour": hour or 0}
    one = when | {"formula": formula, "category": category, "brand": brand, "country": country}
    return submit(scene, "rebuild", **scene.random.choice([one, one, {}]))


@operation(0.5)
def check_drift(scene: Scene) -> object:
    return submit(scene, "drift-check", repair=scene.world.chance(0.5))


@operation(1)
def work_out_pairs(scene: Scene) -> None:
    """Queues the job as the schedule does, which lets it skip the rows in which its last run found no sale."""

    def action(ledger: Ledger) -> None:
        with ledger.change():
            jobs.submit_once(ledger, "together")

    request(scene, action, lambda _: None)


@operation(1)
def set_a_rate(scene: Scene) -> object:
    day = scene.world.local.date() + timedelta(scene.random.randint(-2, 1))
    return submit(scene, "carry-over", date=day, rate=scene.random.choice([0, 0.25, 1]))


@operation(2)
def change_a_formula(scene: Scene) -> object:
    name = scene.random.choice(["default", "other"])
    weights = None if name != "default" and scene.world.chance(0.2) else scene.random.choice(FORMULAS)

    def action(ledger: Ledger) -> None:
        with suppress(formulas.FormulaRefused):  # a shelf uses it
            formulas.put(ledger, name, msgspec.convert(weights, Weights) if weights else None, OPERATOR)

    request(
        scene,
        action,
        lambda model: model.formulas.update({name: weights}) if weights else model.formulas.pop(name, None),
    )
    return name, weights


@operation(4)
def change_the_catalogue(scene: Scene) -> object:
    random = scene.random
    values: dict[str, list[Any]] = {
        "category": [*CATEGORIES, None],
        "brand": [*BRANDS, None],
        "active": [True, True, False],
        "hidden": [False, False, True],
        "in_stock": [None, True, True, False],
        "price": [None, Decimal("19.99"), Decimal(250), Decimal("250.01")],
    }
    changes = {
        product: {name: random.choice(choices) for name, choices in values.items() if random.random() < 0.6}
        for product in random.sample(PRODUCTS, random.choice([1, 3, 8]))
    }
    for fields in changes.values():
        if "category" not in fields and random.random() < 0.5:
            fields["categories"] = tuple(random.sample(CATEGORIES, random.randint(0, 3)))
    return patch_catalogue(scene, changes)


@operation(3)
def change_parents(scene: Scene) -> object:
    """Changes parents, sometimes of a whole family at once. Some of the changes must be refused."""
    random = scene.random
    parent = random.choice([*PRODUCTS[:4], None])
    moving = random.sample(PRODUCTS, random.choice([1, 2]))
    if scene.world.chance(0.5):
        moving = [member for product in moving for member in scene.model.family(product)]
    changes: dict[str, dict[str, Any]] = {product: {"parent_id": parent} for product in moving}
    if parent and scene.world.chance(0.5):
        changes[parent] = {"parent_id": None}
    return patch_catalogue(scene, changes)


def patch_catalogue(scene: Scene, changes: dict[str, dict[str, Any]]) -> object:
    def effect(model: Model) -> None:
        after = model.catalogue_after(changes)
        require(after, f"{changes} are taken, and make a parent a variant")
        model.catalogue = after or {}
        for job_id, job in model.jobs.items():
            if job.kind == "void":  # it need not void a variant that has left its product
                still = (each.serial for each in model.kept.values() if each.matches(job.params["where"], model))
                model.jobs[job_id] = job._replace(required=job.required.intersection(still))

    def action(ledger: Ledger) -> None:
        since = len(scene.oracle.history) - 1  # a backup may be restored meanwhile
        try:
            product_store.update(ledger, [{"id": product, **fields} for product, fields in changes.items()], OPERATOR)
        except product_store.ParentRefused:
            states = scene.oracle.history[since:]
            require(not all(state.catalogue_after(changes) for state in states), f"{changes} are refused")
            scene.world.trace.reached["parents refused"] += 1

    request(scene, action, effect)
    return changes


@operation(3)
def ask_for_a_board(scene: Scene) -> object:
    scene.readers.check_consistent(board_query := scene.readers.new_favourite())
    return board_query


@operation(1.5)
def near_rollover(scene: Scene) -> object:
    """Advances every clock to just before the next hour or midnight."""
    world = scene.world
    midnight = datetime.combine(world.local.date() + timedelta(1), time(), world.zone).timestamp()
    rollover = scene.random.choice([midnight, world.now + (midnight - world.now) % 3600])
    world.epoch += max(rollover - scene.random.choice([2, 8, 602]) - world.now, 0)
    return world.local


@operation(1)
def days_pass(scene: Scene) -> object:
    scene.world.epoch += scene.random.choice([1, KEEP_DAYS - 1, KEEP_DAYS + 0.1, ORDER_DAYS + 0.1]) * DAY
    submit(scene, "purge")
    return scene.world.local


@operation(1.5)
def back_up_mysql(scene: Scene) -> None:
    scene.backup = scene.servers.backup(), scene.model.copy()


@operation(2)
def snapshot_redis(scene: Scene) -> None:
    scene.snapshot = scene.servers.snapshot(), scene.readers.earliest, scene.world.clock_was_ahead
