"""Compares today's suspects with what the model's events show, by the rules in docs/guides/corrections.md."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, time
from decimal import Decimal

from loadtest.simulation.checks.oracle import Oracle, require
from loadtest.simulation.environment.world import DAY
from loadtest.simulation.reference.model import BoardQuery, Counted, Listing, Model
from loadtest.simulation.reference.orders import Part
from rankdeck.ledger.abuse import suspects
from rankdeck.ledger.abuse.suspects import Suspect

PRICE_FACTOR = 10


def check(oracle: Oracle, min_events: int) -> None:
    """Checks nothing if signals may be missing, which a writer leaves out when it takes their day for long past."""
    model, world = oracle.model, oracle.world
    today = world.local.date()
    if model.signals_lost_at > datetime.combine(today, time(), world.zone).timestamp() - DAY / 12:
        return
    top = [product for product, _ in model.board(BoardQuery("daily", today))]
    found = suspects.find(oracle.ledger, lambda size: top[:size])
    events = [event for event in model.kept.values() if event.sim_event.at.date() == today]
    overpriced = Counter({each.product: each.events for each in found if each.kind == suspects.PRICE})
    expected = Counter(_overpriced(model, events))
    require(overpriced == expected, f"the overpriced lines are {overpriced}, and should be {expected}")
    if all(event.parents == model.parents_of(event.sim_event) for event in events):
        _check_people(model, events, top, [each for each in found if each.kind == suspects.PERSON], min_events)
    world.trace.reached.update(f"suspects compared by {each.kind}" for each in found)


def _listed_as(model: Model, part: Part) -> str:
    return model.catalogue.get(part.product, Listing()).parent_id or part.product


def _overpriced(model: Model, events: list[Counted]) -> Iterator[str]:
    for part in (part for event in events for part in event.parts if part.kind == "order"):
        own, parent = ((model.listing(key) or Listing()).price for key in (part.product, _listed_as(model, part)))
        if (price := own or parent) and Decimal(part.amount) / part.quantity >= PRICE_FACTOR * price * 10**4:
            yield _listed_as(model, part)


def _check_people(model: Model, events: list[Counted], top: list[str], found: list[Suspect], min_events: int) -> None:
    """An unlike or a refund may add to a product's events or subtract from them."""
    sent, adding, subtracting = Counter[tuple[str, str | None]](), Counter[str](), Counter[str]()
    for event in events:
        for part in (part for part in event.parts if part.kind != "deduction"):
            product = _listed_as(model, part)
            (subtracting if part.kind in ("unlike", "refund") else adding)[product] += 1
            sent[product, event.sim_event.user] += part.kind != "refund"
    named = {(each.product, each.user): each.events for each in found if each.user}
    busy = {key: n for key, n in sent.items() if key[0] in top and key[1] and n >= min_events}
    erased = {name for each in model.erasures for name in (each.user, each.stand_in)}  # signals are renamed last
    certain = {k: n for k, n in busy.items() if 2 * n > adding[k[0]] + subtracting[k[0]] and k[1] not in erased}
    possible = {key: n for key, n in busy.items() if 2 * n > adding[key[0]] - subtracting[key[0]]}
    require(certain.items() <= named.items() <= possible.items(), f"the suspects are {named}, and should be {certain}")
