"""Changes to shelves and their experiments, and the check that the published shelves converge."""

import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import product as each_of
from typing import Any

import msgspec

from loadtest.plain_shelf import ReferenceProduct, boosted, plain_shelf
from loadtest.simulation.checks.boards import BEAT_SECONDS, BY_HOUR, PERIODS
from loadtest.simulation.checks.oracle import require
from loadtest.simulation.environment.world import DAY
from loadtest.simulation.operations import OPERATOR, forget_user, operation, patch_catalogue, request, void_where
from loadtest.simulation.reference.model import BoardQuery, Experiment, Model
from loadtest.simulation.scene import Scene
from loadtest.simulation.traffic import BRANDS, CATEGORIES, COUNTRIES, PRODUCTS
from rankdeck.boards.shelves import ShelfReader
from rankdeck.ledger.merchandising import experiments, shelves
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.results.arms import ARMS
from rankdeck.rules.shelves.definition import Shelf, ShelfKey

NAMES = ("home", "side")
VIEWS = [(segment, "") for segment in each_of(["", *CATEGORIES], ["", BRANDS[0]])]
VIEWS += [(("", ""), COUNTRIES[0]), ((CATEGORIES[1], ""), COUNTRIES[1])]
REFUSALS = (shelves.ShelfRefused, shelves.ShelfInExperiment, experiments.NoSuchShelf, experiments.NoneRunning)


def _any_rules(scene: Scene) -> dict[str, Any]:
    random = scene.random

    def partly(**fields: Any) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if scene.world.chance(0.5)}

    def board() -> dict[str, str]:
        return {"period": random.choice(PERIODS), "formula": random.choice(list(scene.model.formulas))}

    size = random.randint(2, 6)
    start, until = (
        (scene.world.local + timedelta(seconds=random.choice(n))).isoformat() for n in ((-5, 20), (40, 9000))
    )
    pinned = zip(random.sample(PRODUCTS, 2), random.sample(range(1, size + 1), 2), strict=True)
    return {"size": size} | partly(
        where=partly(category=random.sample(CATEGORIES, 2)),
        boosts=[
            {"where": {"brand": [BRANDS[0]]}, "factor": 8, **partly(until=until, **{"from": start})},
            {"where": {"productId": random.sample(PRODUCTS, 2)}, "factor": 0.125},
        ],
        maxPerBrand=random.randint(1, 2),
        pins=[{"productId": key, "slot": slot, **partly(until=until, **{"from": start})} for key, slot in pinned],
        fill=[partly(category="parent", **board()) for _ in range(random.randint(1, 2))],
        **{"except": partly(brand=[BRANDS[1]], productId=random.sample(PRODUCTS, 2))},
        **board(),
    )


@operation(3)
def change_a_shelf(scene: Scene) -> object:
    return _put(scene, scene.random.choice(NAMES), None if scene.world.chance(0.2) else _any_rules(scene))


def _put(scene: Scene, name: str, rules: dict[str, Any] | None) -> object:
    def action(ledger: Ledger) -> None:
        with suppress(*REFUSALS):
            shelves.put(ledger, name, msgspec.convert(rules, Shelf | None), OPERATOR)

    def effect(model: Model) -> None:
        if rules:
            model.shelves[name] = rules
            model.ever_named.add(name)
        else:
            model.shelves.pop(name, None)

    request(scene, action, effect)
    return name, rules


def open_shelves(scene: Scene) -> object:
    return [_put(scene, name, _any_rules(scene)) for name in NAMES], start_an_experiment(scene)


def _running(model: Model) -> dict[str, int]:
    return {each.shelf: number for number, each in model.experiments.items() if each.end == math.inf}


@operation(1.5)
def start_an_experiment(scene: Scene) -> object:
    """Some are dated back, as for a history that is about to be recorded, so that late impressions enter them too."""
    name, rules = scene.random.choice(NAMES), _any_rules(scene)
    started_at = scene.random.choice([None, scene.world.now - 2 * DAY, scene.world.now - 4 * DAY])

    def action(ledger: Ledger) -> None:
        with suppress(*REFUSALS):
            experiments.start(ledger, name, msgspec.convert(rules, Shelf), 100, OPERATOR, started_at=started_at)

    def effect(model: Model) -> None:
        require(name in model.shelves and name not in _running(model), f"an experiment on {name} should be refused")
        row = experiments.newest_first().first(scene.own_stores.ledger)
        model.experiments[row.id] = Experiment(name, rules, row.started_at, model.serial)

    request(scene, action, effect)
    return name, started_at, rules


@operation(0.7)
def end_an_experiment(scene: Scene) -> object:
    name, keep = scene.random.choice(NAMES), scene.random.choice(ARMS)

    def action(ledger: Ledger) -> None:
        with suppress(*REFUSALS):
            experiments.end(ledger, name, keep, OPERATOR)

    def effect(model: Model) -> None:
        number = _running(model)[name]
        end = experiments.newest_first().filter(id=number).first(scene.own_stores.ledger).ended_at
        model.experiments[number] = model.experiments[number]._replace(end=end, last_made=len(scene.traffic.made))
        if keep == "B":
            model.shelves[name] = model.experiments[number].rules

    request(scene, action, effect)
    return name, keep


def amend_an_order(scene: Scene) -> Iterator[object]:
    """Sends an order, and then changes its credit in one way at each step. A storm seldom aims at a credited order."""
    random, shelf = scene.random, next(iter(_running(scene.model)), NAMES[0])
    sold, cancelled = random.sample(PRODUCTS[4:], 2)
    parent = random.choice([each for each in PRODUCTS[:4] if sold not in scene.model.family(each)])
    impression, _, click, *_, cancel = sim_events = scene.traffic.amended_order(shelf, parent, sold, cancelled)
    for sim_event in random.sample(sim_events, len(sim_events)):
        scene.cluster.send(sim_event)
    yield [sim_event.tag for sim_event in sim_events]
    yield void_where(scene, {"eventId": cancel.tag})
    yield void_where(scene, {"eventId": click.tag})
    scene.cluster.send(click)
    yield click.tag
    yield patch_catalogue(scene, {sold: {"parent_id": parent}, parent: {"parent_id": None}})
    yield forget_user(scene, impression.user)
    yield void_where(scene, {"eventId": impression.tag})


def _ware(model: Model, product: str) -> ReferenceProduct:
    if (listing := model.listing(product)) is None:
        return ReferenceProduct(listed=not model.catalogue_only)
    return ReferenceProduct(
        listing.is_for_sale and not listing.hidden, listing.parent_id, listing.categories, listing.brand
    )


def difference(scene: Scene) -> str | None:
    """Returns the first difference between the model and the copies in Redis, for any segment."""
    model, world = scene.model, scene.world
    now, running = datetime.fromtimestamp(world.now, world.zone), _running(model)
    views = [ShelfKey(name, *view) for name, view in each_of(NAMES, VIEWS)]
    views += [ShelfKey(f"{each.shelf}@{number}") for number, each in model.experiments.items()]
    in_force = model.shelves | {f"{name}@{number}": model.experiments[number].rules for name, number in running.items()}

    @cache
    def board(name: str, country: str, period: str, formula: str) -> list[str]:
        board_query = BoardQuery(period, now.date(), now.hour if period in BY_HOUR else None, formula, country=country)
        return boosted(in_force[name], model.board(board_query), partial(_ware, model), now)

    scene.servers.set_beat(fresh=world.elapsed - scene.wiring.published_at < BEAT_SECONDS)
    for view, found in zip(views, ShelfReader(scene.own_stores.boards).read(views, world.now), strict=True):
        if (rules := in_force.get(view.name)) is None:
            if found.is_known:
                return f"the shelf {view.name} is deleted, and still published"
        elif not (found.is_current and found.copy):
            return f"the shelf {view} is not published"
        elif view.name in NAMES and found.copy.experiment != running.get(view.name):
            return f"the shelf {view} names the experiment {found.copy.experiment}"
        else:
            shown = [(slot.product_id, slot.reason) for slot in found.copy.slots]
            whole, local = (
                partial(board, view.name, ""),
                partial(board, view.name, view.country) if view.country else None,
            )
            if shown != (expected := plain_shelf(rules, whole, partial(_ware, model), now, *view.segment, local)):
                return f"the shelf {view} is {shown}, and should be {expected}"
    world.trace.reached["shelves compared"] += len(model.shelves)
    return None
