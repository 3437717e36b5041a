"""A reference implementation of a shelf's five rules, for checking Rankdeck. It shares no code with Rankdeck."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from typing import Any, NamedTuple

Json = Mapping[str, Any]


class Ware(NamedTuple):
    listed: bool = True
    parent: str | None = None
    categories: Sequence[str] = ()
    brand: str | None = None
    price: Any = None
    released: date | None = None
    attributes: Mapping[str, str] = {}

    def is_in(self, category: str) -> bool:
        return not category or any(f"{own} > ".startswith(f"{category} > ") for own in self.categories)

    def is_shown_under(self, category: str, brand: str) -> bool:
        return self.listed and not self.parent and self.is_in(category) and brand in ("", self.brand)


def _lists_met(ware: Ware, part: Json) -> list[bool]:
    met = [any(map(ware.is_in, part["category"]))] if part.get("category") else []
    met += [ware.brand in part["brand"]] if part.get("brand") else []
    return met + [ware.attributes.get(name) in some for name, some in part.get("attributes", {}).items() if some]


def _meets(ware: Ware, where: Json, today: date) -> bool:
    met = _lists_met(ware, where)
    if "minPrice" in where:
        met.append(ware.price is not None and float(ware.price) >= where["minPrice"])
    if "maxPrice" in where:
        met.append(ware.price is not None and float(ware.price) <= where["maxPrice"])
    if "newWithinDays" in where:
        met.append(ware.released is not None and (today - ware.released).days in range(where["newWithinDays"] + 1))
    return all(met)


def _holds(pin: Json, now: datetime) -> bool:
    start, until = (datetime.fromisoformat(pin[name]) if name in pin else None for name in ("from", "until"))
    return (start is None or start <= now) and (until is None or now < until)


def plain_shelf(
    rules: Json,
    board: Callable[[str, str], Sequence[str]],
    ware: Callable[[str], Ware],
    now: datetime,
    category: str = "",
    brand: str = "",
) -> list[tuple[str, str]]:
    """Returns each slot's product and reason. `board` returns all the ranked products of a period and a formula."""
    slots: list[tuple[str, str] | None] = [None] * rules.get("size", 12)
    excepted = rules.get("except", {})
    excluded = [ware(product).parent or product for product in excepted.get("productId", [])]

    def placed() -> list[str]:
        return [slot[0] for slot in slots if slot]

    for pin in sorted(rules.get("pins", []), key=lambda pin: pin["slot"]):
        product = ware(pin["productId"]).parent or pin["productId"]
        if _holds(pin, now) and ware(product).is_shown_under(category, brand) and product not in placed():
            slots[pin["slot"] - 1] = product, "pinned"

    steps: list[Json] = [{}, *rules.get("fill", [])]
    for number, step in enumerate(steps):
        within = " > ".join(category.split(" > ")[:-1]) if step.get("category") == "parent" else category
        chosen = {"period": "daily", "formula": "default", **rules, **step}
        for product in board(chosen["period"], chosen["formula"]):
            it = ware(product)
            if None not in slots or product in placed() or product in excluded or not it.is_shown_under(within, brand):
                continue
            if not _meets(it, rules.get("where", {}), now.date()) or any(_lists_met(it, excepted)):
                continue
            if it.brand and sum(ware(other).brand == it.brand for other in placed()) >= rules.get("maxPerBrand", 999):
                continue
            slots[slots.index(None)] = product, "fill" if number else "ranked"
    return [slot for slot in slots if slot]
