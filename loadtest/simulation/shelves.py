"""Changes to shelves, and the check that the published shelves converge."""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from itertools import product as each_of
from typing import Any

import msgspec

from loadtest.plain_shelf import ReferenceProduct, plain_shelf
from loadtest.simulation.checks.boards import BEAT_SECONDS, PERIODS
from loadtest.simulation.operations import OPERATOR, operation, request
from loadtest.simulation.reference.model import BoardQuery, Model
from loadtest.simulation.scene import Scene
from loadtest.simulation.traffic import BRANDS, CATEGORIES, PRODUCTS
from rankdeck.boards.shelves import ShelfReader
from rankdeck.ledger.merchandising import shelves
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.shelves.definition import Shelf, ShelfKey

NAMES = ("home", "side")
SEGMENTS = list(each_of(["", *CATEGORIES], ["", BRANDS[0]]))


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
        maxPerBrand=random.randint(1, 2),
        pins=[{"productId": key, "slot": slot, **partly(until=until, **{"from": start})} for key, slot in pinned],
        fill=[partly(category="parent", **board()) for _ in range(random.randint(1, 2))],
        **{"except": partly(brand=[BRANDS[1]], productId=random.sample(PRODUCTS, 2))},
        **board(),
    )


@operation(3)
def change_a_shelf(scene: Scene) -> object:
    name, rules = scene.random.choice(NAMES), None if scene.world.chance(0.2) else _any_rules(scene)

    def action(ledger: Ledger) -> None:
        with suppress(shelves.ShelfRefused):  # its formula has gone meanwhile
            shelves.put(ledger, name, msgspec.convert(rules, Shelf | None), OPERATOR)

    request(
        scene, action, lambda model: model.shelves.update({name: rules}) if rules else model.shelves.pop(name, None)
    )
    return name, rules


def _ware(model: Model, product: str) -> ReferenceProduct:
    if (listing := model.listing(product)) is None:
        return ReferenceProduct(listed=not model.catalogue_only)
    return ReferenceProduct(
        listing.is_for_sale and not listing.hidden, listing.parent_id, listing.categories, listing.brand
    )


def difference(scene: Scene) -> str | None:
    """Returns the first difference between the model and the copies in Redis, for any segment."""
    model, world = scene.model, scene.world
    now, views = datetime.fromtimestamp(world.now, world.zone), [ShelfKey(*each) for each in each_of(NAMES, SEGMENTS)]

    @cache
    def board(period: str, formula: str) -> list[str]:
        board_query = BoardQuery(
            period, now.date(), now.hour if period in ("hourly", "24h", "trending") else None, formula
        )
        return [product for product, _ in model.board(board_query)]

    scene.servers.set_beat(fresh=world.elapsed - scene.wiring.published_at < BEAT_SECONDS)
    for view, found in zip(views, ShelfReader(scene.own_stores.boards).read(views, world.now), strict=True):
        if (rules := model.shelves.get(view.name)) is None:
            if found.is_known:
                return f"the shelf {view.name} is deleted, and still published"
        elif not (found.is_current and found.copy):
            return f"the shelf {view} is not published"
        else:
            shown = [(slot.product_id, slot.reason) for slot in found.copy.slots]
            if shown != (expected := plain_shelf(rules, board, lambda key: _ware(model, key), now, *view.segment)):
                return f"the shelf {view} is {shown}, and should be {expected}"
    world.trace.reached["shelves compared"] += len(model.shelves)
    return None
